"""The commands and their options."""

import argparse

from restore_jax import __version__
from restore_jax.cli.arguments.research import add_align, add_eval, add_export, add_train
from restore_jax.cli.arguments.restoring import add_restore, add_ui
from restore_jax.cli.arguments.shared import Parser, examples_text


def parse(argv: list[str]) -> argparse.Namespace:
    """Parses a command line. `overrides` holds each --config.NAME=VALUE."""
    parser = Parser(
        prog="limpid",
        description="Restores photos and clips taken in the dark or in haze.",
        epilog=examples_text("auto holiday/ -o out/", "enhance night.jpg", "--config=limpid"),
    )
    parser.add_argument("--version", action="version", version=f"limpid {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    add_restore(commands, "auto", "brighten, dehaze or copy each file, as it needs", "holiday/")
    add_restore(commands, "enhance", "brighten dark photos and clips", "night.jpg")
    add_restore(commands, "dehaze", "clear hazy photos and clips", "fog.jpg")
    for add in (add_ui, add_train, add_eval, add_align, add_export):
        add(commands)
    if argv and argv[0].startswith("--") and argv[0] not in ("--help", "--version"):
        argv = ["train", *argv]
    rest: list[str] = []
    overrides, words = {}, iter(argv or ["--help"])
    for word in words:
        if argv[:1] == ["train"] and word.startswith("--config."):
            name, equals, value = word.removeprefix("--config.").partition("=")
            overrides[name] = value if equals else next(words, "")
        else:
            if rest[-1:] == ["--report"] and not word.lower().endswith(".html"):
                rest[-1] = "--report="  # What follows is an input, not the page's name.
            rest.append(word)
    return parser.parse_args(rest, argparse.Namespace(overrides=overrides))
