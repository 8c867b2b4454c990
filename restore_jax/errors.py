"""Failures that the user can fix. The command line prints them as one line, with no traceback."""

import importlib
from collections.abc import Collection, Iterable
from types import ModuleType


class UserError(ValueError):
    """Bad input, settings or environment. The message names the cause and, if known, the fix."""


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Imports an optional dependency, or says which extra provides it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(
            f"{purpose} needs the '{extra}' extra ({error.name} is missing): "
            f"run pip install '.[{extra}]' in Limpid's folder"
        ) from error


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuses a setting that is not one of its choices."""
    if value not in choices:
        raise UserError(f"{name} must be one of {', '.join(choices)}, not {value!r}")


def listing(items: Iterable[object], limit: int = 5) -> str:
    """The first few items and a count of the rest, to keep a message on one line."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + rest


def printable(text: str) -> str:
    """Escapes what a file name could use to break a line, steer a terminal or defeat UTF-8."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
