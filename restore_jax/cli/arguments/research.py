"""The options of the commands that train, score and export models."""

from pathlib import Path
from typing import Any

from restore_jax.cli.arguments.shared import OVERWRITE, WEIGHTS, add_command


def add_train(commands: Any) -> None:
    add = add_command(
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


def add_eval(commands: Any) -> None:
    parser = add_command(
        commands, "eval", "evaluate", "score a model, or another method's results, on pairs",
        "eval --weights=runs/lol --data=LOLdataset --output=report/",
        "eval --results=their_outputs/ --data=LOLdataset --output=theirs/",
    )  # fmt: skip
    method, add = parser.add_mutually_exclusive_group(required=True), parser.add_argument
    method.add_argument("--weights", help=WEIGHTS)
    method.add_argument("--results", type=Path, help="a folder of images named like the inputs")
    add("--data", type=Path, required=True, help="a data set, or with --targets a folder of inputs")
    add("--targets", type=Path, help="the folder of references")
    add("--layout", default="auto", help="the data set's layout, if it is not recognised")
    add("--split", choices=("train", "validation", "test"), help="default: test, or all if unsplit")
    add("-o", "--output", type=Path, help="a folder for metrics.json, per_image.csv and index.html")
    add("--match-brightness", action="store_true", help="scale results to the reference's mean")
    add("--ensemble", action="store_true", help="average 8 flips and turns of each photo")
    add("--overwrite", **OVERWRITE)


def add_align(commands: Any) -> None:
    add = add_command(
        commands, "align", "align", "match a data set's colours to another's by gamma correction",
        "align NH-HAZE20 --to=NH-HAZE23 -o aligned/",
    ).add_argument  # fmt: skip
    add("source", type=Path, help="the data set whose training pairs are corrected")
    add("--to", type=Path, required=True, help="the data set to match")
    add("-o", "--output", type=Path, required=True, help="a folder for images, gammas and a plot")
    add(
        "--mode", choices=("rgb", "grey"), default="rgb", help="a gamma per channel, or one for all"
    )
    add("--overwrite", **OVERWRITE)


def add_export(commands: Any) -> None:
    add = add_command(
        commands, "export", "export", "write a model for another runtime, or as one weights file",
        "export --weights=limpid --format=onnx --size=1920x1080 -o model.onnx",
        "export --weights=runs/lol --format=weights -o lol.npz",
    ).add_argument  # fmt: skip
    add("--weights", required=True, help=WEIGHTS)
    add("--format", required=True, choices=("onnx", "litert", "stablehlo", "weights"))
    add("--size", default="1920x1080", help="the frames' WIDTHxHEIGHT (default 1920x1080)")
    add("-o", "--output", type=Path, required=True, help="the file to write")
    add("--overwrite", **OVERWRITE)
