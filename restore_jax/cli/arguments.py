"""The commands and their options."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from restore_jax import __version__
from restore_jax.errors import printable
from restore_jax.inference.controls import RANGES

_WEIGHTS = (
    "a work directory, a checkpoint, a weights file, or the shipped limpid, limpid_lol or dehaze"
)
_OVERWRITE: dict[str, Any] = {"action": "store_true", "help": "replace existing output"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


def _examples(*lines: str) -> str:
    return "examples:\n" + "\n".join(f"  limpid {line}" for line in lines)


def _command(commands: Any, name: str, module: str, summary: str, *examples: str) -> Any:
    parser = commands.add_parser(
        name, help=summary, description=summary, epilog=_examples(*examples)
    )
    parser.set_defaults(module=module)
    if module != "align":
        parser.add_argument(
            "--plugin", type=Path, action="append", default=[], metavar="FILE",
            help="run this Python file first, which registers a model or a loss",
        )  # fmt: skip
    return parser


def _add_restore(commands: Any, name: str, task: str, summary: str, photo: str) -> None:
    parser = _command(
        commands, name, "restore", summary,
        f"{name} {photo}", f"{name} photos/ -o out/ --exposure=-0.5", f"{name} clip.mp4 -o out.mp4",
    )  # fmt: skip
    parser.set_defaults(task=task, tag=f"{name}d")
    add = parser.add_argument
    add("inputs", nargs="+", type=Path, help="photos, clips, or folders of photos")
    add("-o", "--output", help=f"a file or folder (default: beside the input, as *_{name}d)")
    add("--weights", default=task, help=_WEIGHTS)
    for control, (low, high, meaning) in RANGES.items():
        add(f"--{control}", type=float, metavar="N", help=f"{low} to {high}: {meaning}")
    add("--format", type=str.lower, help="jpeg, png, tiff, webp, avif, heic or bmp")
    add("--quality", type=int, default=95, help="of lossy photo formats, 1 to 100 (default 95)")
    add("--strip-metadata", action="store_true", help="drop EXIF (GPS too), XMP and IPTC")
    add("--ensemble", action="store_true", help="average 8 flips and turns of each photo")
    add("--overwrite", **_OVERWRITE)


def _add_train(commands: Any) -> None:
    add = _command(
        commands, "train", "train", "train a model, or resume (the default command)",
        "--config=limpid    # no data: a short demo",
        "--config=configs/limpid.py --workdir=runs/lol --config.data.root=LOLdataset",
        "--config=dehaze --config.data.root=haze --config.train.steps=2000",
    ).add_argument  # fmt: skip
    add(
        "--config",
        required=True,
        help="a recipe's file or name, such as limpid or dehaze, or a work directory to resume",
    )
    add("--workdir", type=Path, help="where checkpoints and logs go (default: runs/RECIPE)")
    add("--config.NAME", metavar="VALUE", help="change any setting of the recipe")
    add("--distributed", action="store_true", help="join the other hosts of a Slurm job or TPU pod")
    add("--cluster", nargs=3, metavar=("HOST:PORT", "HOSTS", "INDEX"), help="or join hosts by hand")


def _add_eval(commands: Any) -> None:
    parser = _command(
        commands, "eval", "evaluate", "score a model, or another method's results, on pairs",
        "eval --weights=runs/lol --data=LOLdataset --output=report/",
        "eval --results=their_outputs/ --data=LOLdataset --output=theirs/",
    )  # fmt: skip
    method, add = parser.add_mutually_exclusive_group(required=True), parser.add_argument
    method.add_argument("--weights", help=_WEIGHTS)
    method.add_argument("--results", type=Path, help="a folder of images named like the inputs")
    add("--data", type=Path, required=True, help="a data set, or with --targets a folder of inputs")
    add("--targets", type=Path, help="the folder of references")
    add("--layout", default="auto", help="the data set's layout, if it is not recognised")
    add("--split", choices=("train", "validation", "test"), help="default: test, or all if unsplit")
    add("-o", "--output", type=Path, help="a folder for metrics.json, per_image.csv and index.html")
    add("--match-brightness", action="store_true", help="scale results to the reference's mean")
    add("--ensemble", action="store_true", help="average 8 flips and turns of each photo")
    add("--overwrite", **_OVERWRITE)


def _add_align(commands: Any) -> None:
    add = _command(
        commands, "align", "align", "match a data set's colours to another's by gamma correction",
        "align NH-HAZE20 --to=NH-HAZE23 -o aligned/",
    ).add_argument  # fmt: skip
    add("source", type=Path, help="the data set whose training pairs are corrected")
    add("--to", type=Path, required=True, help="the data set to match")
    add("-o", "--output", type=Path, required=True, help="a folder for images, gammas and a plot")
    add(
        "--mode", choices=("rgb", "grey"), default="rgb", help="a gamma per channel, or one for all"
    )
    add("--overwrite", **_OVERWRITE)


def _add_export(commands: Any) -> None:
    add = _command(
        commands, "export", "export", "write a model for another runtime, or as one weights file",
        "export --weights=limpid --format=onnx --size=1920x1080 -o model.onnx",
        "export --weights=runs/lol --format=weights -o lol.npz",
    ).add_argument  # fmt: skip
    add("--weights", required=True, help=_WEIGHTS)
    add("--format", required=True, choices=("onnx", "litert", "stablehlo", "weights"))
    add("--size", default="1920x1080", help="the frames' WIDTHxHEIGHT (default 1920x1080)")
    add("-o", "--output", type=Path, required=True, help="the file to write")
    add("--overwrite", **_OVERWRITE)


def parse(argv: list[str]) -> argparse.Namespace:
    """Parses a command line. `overrides` holds each --config.NAME=VALUE."""
    parser = _Parser(
        prog="limpid",
        description="Restores photos and clips taken in the dark or in haze.",
        epilog=_examples("enhance night.jpg", "dehaze fog.jpg -o clear.jpg", "--config=limpid"),
    )
    parser.add_argument("--version", action="version", version=f"limpid {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_restore(commands, "enhance", "limpid", "brighten dark photos and clips", "night.jpg")
    _add_restore(commands, "dehaze", "dehaze", "clear hazy photos and clips", "fog.jpg")
    for add in (_add_train, _add_eval, _add_align, _add_export):
        add(commands)
    if argv and argv[0].startswith("--") and argv[0] not in ("--help", "--version"):
        argv = ["train", *argv]
    overrides, rest, words = {}, [], iter(argv or ["--help"])
    for word in words:
        if argv[:1] == ["train"] and word.startswith("--config."):
            name, equals, value = word.removeprefix("--config.").partition("=")
            overrides[name] = value if equals else next(words, "")
        else:
            rest.append(word)
    return parser.parse_args(rest, argparse.Namespace(overrides=overrides))
