"""The options of the commands that restore photos and clips."""

from pathlib import Path
from typing import Any

from restore_jax.cli.arguments.shared import OVERWRITE, WEIGHTS, add_command
from restore_jax.inference.controls import RANGES
from restore_jax.media.options import COMMANDS


def add_restore(commands: Any, name: str, summary: str, photo: str) -> None:
    parser = add_command(
        commands, name, "restore", summary,
        f"{name} {photo}", f"{name} photos/ -o out/ --exposure=-0.5", f"{name} clip.mp4 -o out.mp4",
    )  # fmt: skip
    parser.set_defaults(command=name, report=None)
    add, (task, tag) = parser.add_argument, COMMANDS[name]
    add("inputs", nargs="+", type=Path, help="photos, clips, or folders of them")
    add("-o", "--output", help=f"a file or folder (default: beside the input, as *_{tag})")
    each = "" if task else "; give one for each task whose work it should do"
    add("--weights", action="append", default=[], help=WEIGHTS + each)
    if not task:
        add(
            "--report", nargs="?", const="", metavar="FILE.html",
            help="write a before and after page (default: report.html, with the results)",
        )  # fmt: skip
    for control, (low, high, meaning) in RANGES.items():
        add(f"--{control}", type=float, metavar="N", help=f"{low} to {high}: {meaning}")
    add("--format", type=str.lower, help="jpeg, png, tiff, webp, avif, heic or bmp")
    add("--quality", type=int, help="of lossy photo formats, 1 to 100 (default 95)")
    add("--strip-metadata", action="store_true", help="drop all tags (GPS too) and embedded clips")
    add("--ensemble", action="store_true", help="average 8 flips and turns of each photo")
    add("--overwrite", **OVERWRITE)


def add_ui(commands: Any) -> None:
    summary = "open a page on which to compare and adjust results"
    add = add_command(commands, "ui", "ui", summary, "ui", "ui --weights=runs/mine").add_argument
    add("--weights", default="", help=f"open on these: {WEIGHTS}")
    add("--port", type=int, help="default: the first free one from 7860")
    add("--no-browser", action="store_true", help="only print the page's address")
