"""What the page does when it is used. Gradio calls these, and shows what they return."""

import functools
import html
import secrets
import shutil
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from restore_jax.api import load_restorer
from restore_jax.errors import UserError, printable
from restore_jax.inference.controls import make_controls
from restore_jax.inference.restorer import Restorer
from restore_jax.media.files import AnyRestorer
from restore_jax.media.options import COMMANDS, Options
from restore_jax.media.outcome import Outcome, in_words
from restore_jax.media.pictures import data_url
from restore_jax.models.weights import BEST, LATEST, SHIPPED, read_weights
from restore_jax.ui.album import Album
from restore_jax.ui.preview import SIDE
from restore_jax.ui.settings import Settings

OWN, UPLOADS = "own", "uploads"
_FAILURES = (UserError, OSError, MemoryError)


def _lines(lines: Sequence[str], progress: tuple[int, int] | None = None) -> str:
    """Text as HTML."""
    bar = '<progress value="{}" max="{}"></progress>'.format(*progress) if progress else ""
    return bar + "".join(f"<p>{html.escape(printable(line))}</p>" for line in lines)


class Actions:
    """The handlers. `form` is the values of the page's settings, in the order of `_settings`."""

    def __init__(self, root: Path, plugins: Sequence[str]) -> None:
        self._root, self._plugins = root, plugins
        self._albums: dict[str | None, Album] = {}
        self._shipped = functools.cache(load_restorer)
        self._own = functools.lru_cache(maxsize=1)(_load_own)

    def _album(self, request: gr.Request) -> Album:
        if request.session_hash not in self._albums:
            self._albums.setdefault(request.session_hash, Album(self._root))
        return self._albums[request.session_hash]

    def _settings(
        self, mode: str, weights: str, format: str, strip: bool, by_itself: bool, *levels: float
    ) -> tuple[Settings, AnyRestorer]:
        strength, exposure, shadows, warmth, denoise = levels
        controls = make_controls(
            strength=strength, exposure=exposure, shadows=shadows, warmth=warmth,
            denoise=None if by_itself else denoise,
        )  # fmt: skip
        settings = Settings(mode, None, format, Options(controls=controls, strip_metadata=strip))
        if mode != OWN:
            return settings, self._shipped(mode)
        if not (weights := weights.strip()):
            raise UserError("Enter the path of a work directory or a weights file.")
        weights = weights if weights in SHIPPED else str(Path(weights).expanduser().absolute())
        command, restorer = self._own(weights, _last_saved(Path(weights)))
        return settings._replace(command=command, weights=weights), restorer

    def add(self, request: gr.Request, files: list[dict[str, Any]] | None) -> tuple[Any, ...]:
        """Takes dropped files. Returns the drop zone, the list of photos and the status."""
        album, added, problems = self._album(request), [], []
        uploads = [(Path(file["path"]).resolve(), file["orig_name"]) for file in files or ()]
        uploads = [pair for pair in uploads if pair[0].parent.parent == self._root / UPLOADS]
        with album.lock:
            for upload, name in uploads:
                try:
                    added.append(album.add(upload, name))
                except _FAILURES as error:
                    problems.append(album.describe(error))
        for upload, _ in uploads:
            shutil.rmtree(upload.parent, ignore_errors=True)
        chosen: dict[str, Any] = {"value": added[0]} if added else {}
        return None, gr.update(choices=[*album.names], **chosen), _lines(problems)

    def remove(self, request: gr.Request, name: str | None) -> Any:
        """Forgets the photo on show. Returns the list of photos."""
        with (album := self._album(request)).lock:
            if name in album.names:
                album.remove(name)
        return gr.update(choices=[*album.names], value=next(iter(album.names), None))

    def look(self, request: gr.Request, event: gr.EventData) -> None:
        """Moves the view to a point at 100%, or back to the whole photo."""
        look = None
        if event.zoomed:
            sides = (min(int(side), 2 * SIDE) for side in (event.height, event.width))
            look = float(event.y), float(event.x), next(sides), next(sides)
        self._album(request).look = look

    def show(self, request: gr.Request, name: str | None, *form: Any) -> tuple[dict[str, Any], str]:
        """Returns what the viewer shows, and the command."""
        album = self._album(request)
        try:
            with album.lock:
                settings, restorer = self._settings(*form)
                line = settings.command_line([name or "PHOTO"], self._plugins)
                if not name:
                    return {}, line
                preview = album.preview(name)
                box = album.look and preview.box_at(*album.look)
                before, after, actions = preview.show(restorer, settings.options.controls, box)
        except _FAILURES as error:
            return {"problem": printable(album.describe(error))}, ""
        height, width = preview.size
        said = [] if actions is None else [in_words(actions)]
        return {
            "before": data_url(before, quality=92),
            "after": data_url(after, quality=92),
            "caption": " · ".join([printable(name), f"{width} x {height}", *said]),
            "size": preview.size,
            "box": box,
        }, line

    def download_one(self, request: gr.Request, name: str | None, *form: Any) -> Iterator[Any]:
        """Yields the status, and at last the address of a result."""
        yield from self._download(self._album(request), [name] if name else [], form, packed=False)

    def download_all(self, request: gr.Request, _: str | None, *form: Any) -> Iterator[Any]:
        """As `download_one`, for a ZIP file of every result."""
        album = self._album(request)
        yield from self._download(album, [*album.names], form, packed=True)

    def _download(
        self, album: Album, names: list[str], form: Sequence[Any], *, packed: bool
    ) -> Iterator[Any]:
        def working(done: int) -> tuple[Any, ...]:
            line = f"Restoring {done + 1} of {len(names)} at full size"
            return _lines([line], (done, len(names))), gr.skip(), *_buttons(busy=True)

        lines, results, address = [], [], gr.skip()
        album.cancelled.clear()
        try:
            if not names:
                raise UserError("Drop in a photo first.")
            yield working(0)
            settings, restorer = self._settings(*form)
            for done, (job, outcome) in enumerate(album.restore(names, restorer, settings), 1):
                if album.cancelled.is_set():
                    album.drop_results()
                    raise UserError("Cancelled.")
                if isinstance(outcome, Outcome):
                    results.append(job.output)
                    lines += [f"{job.source.name}: {note}" for note in outcome.notes]
                else:
                    lines.append(album.describe(outcome))
                if done < len(names):
                    yield working(done)
            if results:
                path = album.pack(results) if packed else results[0]
                lines.insert(
                    0, f"{path.name} is ready" + f" ({len(results)} of {len(names)})" * packed
                )
                url = f"gradio_api/file={urllib.parse.quote(path.as_posix())}"
                address = {"url": f"{url}?{secrets.token_hex(4)}", "name": path.name}
        except _FAILURES as error:
            lines = [album.describe(error)]
        yield _lines(lines), address, *_buttons(busy=False)

    def cancel(self, request: gr.Request) -> None:
        """Stops a download after the photo in hand."""
        self._album(request).cancelled.set()

    def leave(self, request: gr.Request) -> None:
        """Removes the files of a page that was closed."""
        if album := self._albums.pop(request.session_hash, None):
            album.close()

    def close(self) -> None:
        """Stops all work."""
        while self._albums:
            self._albums.popitem()[1].close()


def _buttons(*, busy: bool) -> list[Any]:
    """Download, download all, and cancel."""
    return [gr.update(interactive=on) for on in (not busy, not busy, busy)]


def _last_saved(path: Path) -> float:
    """Changes when a run saves a checkpoint, which the command line would then load."""
    return max(
        (p.stat().st_mtime for p in (path / BEST, path / LATEST, path) if p.exists()), default=0
    )


def _load_own(location: str, _saved: float) -> tuple[str, Restorer]:
    """Weights of either task, and the command that takes them."""
    weights = read_weights(location)
    commands = {command.task: name for name, command in COMMANDS.items()}
    return commands[weights.config["task"]], Restorer.of(weights)
