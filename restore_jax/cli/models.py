"""Making every model known that a command may meet: ours, and those in the user's files."""

import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import restore_jax.api  # noqa: F401  (Importing it registers our models.)
from restore_jax.errors import UserError


def run_file(path: Path) -> dict[str, Any]:
    """Runs a Python file that the user named, and returns what it defines."""
    try:
        return runpy.run_path(str(path))
    except Exception as error:  # It is the user's own code, so any failure is theirs to see.
        raise UserError(f"{path} failed: {error!r}") from error


def register_plugins(paths: Sequence[Path]) -> None:
    """Runs each --plugin."""
    for path in paths:
        run_file(path)
