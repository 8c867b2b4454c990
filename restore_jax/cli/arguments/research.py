"""The options of the commands that train, score and export models."""

import argparse
from pathlib import Path
from typing import Any

from restore_jax.cli.arguments.shared import OVERWRITE, WEIGHTS, add_command
from restore_jax.errors import UserError
from restore_jax.paths import local_path


def _local(text: str) -> Path:
    try:
        return local_path(text)
    except UserError as error:
        raise argparse.ArgumentTypeError(error) from error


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
    add("--workdir", type=_local, help="where checkpoints and logs go (default: runs/RECIPE)")
    add("--config.NAME", metavar="VALUE", help="change any setting of the recipe")
    add("--distributed", action="store_true", help="join the other hosts of a Slurm job or TPU pod")
    add("--cluster", nargs=3, metavar=("HOST:PORT", "HOSTS", "INDEX"), help="or join hosts by hand")


def add_eval(commands: Any) -> None:
    parser = add_command(
        commands, "eval", "evaluate", "score and compare models, results and classical baselines",
        "eval --weights=runs/lol --data=LOLdataset --output=report/",
        "eval --weights=limpid --results=theirs/ --baseline=clahe --data=LOLdataset -o table/",
        "eval --weights=dehaze --baseline=dark_channel --data=RTTS -o fog/    # no references",
    )  # fmt: skip
    add = parser.add_argument_group(
        "methods: any number, each compared with the first"
    ).add_argument
    for option, metavar, meaning in (
        ("weights", "WEIGHTS", WEIGHTS),
        ("results", "FOLDER", "images named like the inputs, perhaps with one suffix for all"),
        ("baseline", "NAME", "clahe, gamma or dark_channel"),
        ("name", "TEXT", "what tables call the method before it"),
    ):
        add(
            f"--{option}", dest="methods", action="append", default=[], metavar=metavar,
            type=lambda value, option=option: (option, value), help=meaning,
        )  # fmt: skip
    add("--ensemble", action="store_true", help="weights average 8 flips and turns of each photo")

    add = parser.add_argument_group("data").add_argument
    add("--data", type=_local, required=True, help="a data set, or a folder of inputs")
    add("--targets", type=_local, help="the folder of references, if --data has only the inputs")
    add("--layout", default="auto", help="the data set's layout, if it is not recognised")
    add(
        "--split", choices=("train", "validation", "test"),
        help="default: test, or all if unsplit; validation is what a run in --weights held out",
    )  # fmt: skip
    add("--no-reference", action="store_true", help="take every photo under --data as an input")

    add = parser.add_argument_group("metrics").add_argument
    add(
        "--metrics", default="", metavar="A,B",
        help="default: psnr,ssim,ms_ssim,fsim,gmsd,ciede2000, or with no references niqe,loe",
    )  # fmt: skip
    add(
        "--lpips", nargs="?", const="vgg", metavar="FILE",
        help="add LPIPS, on VGG16 (a download of 550 MB) or on an AlexNet or VGG16 checkpoint",
    )  # fmt: skip
    add("--lpips-layers", type=_local, metavar="FILE", help="default: from the lpips package")
    add("--niqe", type=_local, metavar="FILE", help="add NIQE, with the parameters in this file")
    add("--match-brightness", action="store_true", help="scale results to the reference's mean")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", type=_local, help="a folder for scores, tables, a figure and a web page")
    add("--show", action="append", default=[], metavar="IMAGE", help="choose a row of the figure")
    add("--save-results", action="store_true", help="also write OUTPUT/results/METHOD/*.png")
    add("--overwrite", **OVERWRITE)


def add_align(commands: Any) -> None:
    add = add_command(
        commands, "align", "align", "match a data set's colours to another's by gamma correction",
        "align NH-HAZE20 --to=NH-HAZE23 -o aligned/",
    ).add_argument  # fmt: skip
    add("source", type=_local, help="the data set whose training pairs are corrected")
    add("--to", type=_local, required=True, help="the data set to match")
    add("-o", "--output", type=_local, required=True, help="a folder for images, gammas and a plot")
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
    add("-o", "--output", type=_local, required=True, help="the file to write")
    add("--overwrite", **OVERWRITE)
