"""What every command's options have in common."""

import argparse
from pathlib import Path
from typing import Any, NoReturn

from restore_jax.errors import printable

WEIGHTS = (
    "a work directory, a checkpoint, a weights file, or the shipped limpid, limpid_lol or dehaze"
)
OVERWRITE: dict[str, Any] = {"action": "store_true", "help": "replace existing output"}


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **options
        )

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {printable(message)} (see {self.prog} --help)\n")


def examples_text(*lines: str) -> str:
    return "examples:\n" + "\n".join(f"  limpid {line}" for line in lines)


def add_command(commands: Any, name: str, module: str, summary: str, *examples: str) -> Any:
    parser = commands.add_parser(
        name, help=summary, description=summary, epilog=examples_text(*examples)
    )
    parser.set_defaults(module=module)
    if module != "align":
        parser.add_argument(
            "--plugin", type=Path, action="append", default=[], metavar="FILE",
            help="run this Python file first, which registers a model or a loss",
        )  # fmt: skip
    return parser
