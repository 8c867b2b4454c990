"""The options of the commands that restore photos and clips."""

from pathlib import Path
from typing import Any

from restore_jax.cli.arguments.shared import OVERWRITE, WEIGHTS, add_command
from restore_jax.inference.controls import RANGES


def add_restore(commands: Any, name: str, task: str, summary: str, photo: str) -> None:
    parser = add_command(
        commands, name, "restore", summary,
        f"{name} {photo}", f"{name} photos/ -o out/ --exposure=-0.5", f"{name} clip.mp4 -o out.mp4",
    )  # fmt: skip
    parser.set_defaults(task=task, tag=f"{name}d")
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, help="photos, clips, or folders of them")
    add("-o", "--output", help=f"a file or folder (default: beside the input, as *_{name}d)")
    add("--weights", default=task, help=WEIGHTS)
    for control, (low, high, meaning) in RANGES.items():
        add(f"--{control}", type=float, metavar="N", help=f"{low} to {high}: {meaning}")
    add("--format", type=str.lower, help="jpeg, png, tiff, webp, avif, heic or bmp")
    add("--quality", type=int, help="of lossy photo formats, 1 to 100 (default 95)")
    add("--strip-metadata", action="store_true", help="drop all tags (GPS too) and embedded clips")
    add("--ensemble", action="store_true", help="average 8 flips and turns of each photo")
    add("--overwrite", **OVERWRITE)
