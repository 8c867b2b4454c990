"""The page's parts, and what each one sets off."""

from pathlib import Path
from typing import Any

import gradio as gr

from restore_jax.inference.controls import RANGES, Controls
from restore_jax.photos.formats import SUFFIXES
from restore_jax.ui.actions import OWN, Actions

_MODES = [
    ("Automatic", "auto"),
    ("Low light", "enhance"),
    ("Haze", "dehaze"),
    ("Your weights", OWN),
]
_SAVE = """watch("value", () => props.value?.url && Object.assign(
  document.createElement("a"), { href: props.value.url, download: props.value.name }).click());"""
_QUIET: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}
_AT_ONCE: dict[str, Any] = _QUIET | {"queue": False, "trigger_mode": "always_last"}


def asset(name: str) -> str:
    """The text of a file in this package."""
    return Path(__file__).with_name(name).read_text("utf-8")


def _slider(name: str, value: float) -> gr.Slider:
    low, high, _ = RANGES[name]
    return gr.Slider(low, high, value, step=0.05, label=name.capitalize(), elem_classes="control")


def build_page(actions: Actions, weights: str) -> gr.Blocks:
    """With `weights`, the page opens on those."""
    with gr.Blocks(title="Limpid", analytics_enabled=False, fill_width=True) as page:
        gr.HTML("<h1>Limpid</h1><p>Your photos stay on this computer.</p>", elem_id="title")
        with gr.Row():
            with gr.Column(scale=3, min_width=320, elem_id="left"):
                viewer = gr.HTML(
                    {}, html_template=asset("viewer.html"), js_on_load=asset("viewer.js"),
                    apply_default_css=False, elem_id="viewer",
                )  # fmt: skip
                with gr.Row(equal_height=True):
                    drop = gr.File(file_count="multiple", show_label=False, elem_id="drop")
                    with gr.Column(scale=1, min_width=260):
                        photo = gr.Dropdown(label="Photo", filterable=False, interactive=True)
                        remove = gr.Button("Remove this photo", size="sm")
                command = gr.Textbox(
                    label="The same from a terminal",
                    buttons=["copy"],
                    max_lines=4,
                    elem_id="command",
                )
            with gr.Column(scale=1, min_width=320, elem_id="right"):
                mode = gr.Radio(_MODES, value=OWN if weights else "auto", show_label=False)
                own = gr.Textbox(
                    weights, label="Work directory or weights file", visible=bool(weights)
                )
                levels = [_slider(name, getattr(Controls(), name)) for name in [*RANGES][:-1]]
                levels.append(_slider("denoise", 1))
                by_itself = gr.Checkbox(True, label="Denoise automatically")
                with gr.Accordion("File", open=False):
                    formats = [("As the original", ""), *((k.upper(), k) for k in SUFFIXES)]
                    kind = gr.Dropdown(formats, value="", label="Format", filterable=False)
                    strip = gr.Checkbox(label="Remove metadata, GPS too")
                with gr.Row():
                    small: dict[str, Any] = {"size": "md", "min_width": 70}
                    one = gr.Button("Download", variant="primary", scale=4, **small)
                    every = gr.Button("Download all", scale=6, **small)
                    cancel = gr.Button("Cancel", interactive=False, scale=3, **small)
                status = gr.HTML(elem_id="status")
                saver = gr.HTML({}, html_template="", js_on_load=_SAVE, elem_id="saver")

        form: list[Any] = [photo, mode, own, kind, strip, by_itself, *levels]
        show: dict[str, Any] = {"fn": actions.show, "inputs": form, "outputs": [viewer, command]}
        changes = [part.change for part in form if part is not own]
        # One listener, so that answers come in order and the last is for the last change.
        gr.on([page.load, own.submit, own.blur, viewer.input, *changes], **show, **_AT_ONCE)
        viewer.select(actions.look, **_AT_ONCE).then(None, js="() => window.limpidLooked()")
        mode.change(lambda value: gr.update(visible=value == OWN), mode, own, **_AT_ONCE)
        levels[-1].input(None, None, by_itself, js="() => false")
        drop.upload(actions.add, drop, [drop, photo, status], preprocess=False, **_QUIET)
        remove.click(actions.remove, photo, photo, **_QUIET)
        for button, download in ((one, actions.download_one), (every, actions.download_all)):
            button.click(download, form, [status, saver, one, every, cancel], **_QUIET)
        cancel.click(actions.cancel, **_AT_ONCE)
        page.unload(actions.leave)
    return page
