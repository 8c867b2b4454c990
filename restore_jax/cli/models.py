"""Making every model known that a command may meet: ours, and those in the user's files."""

import contextlib
import runpy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import platformdirs

import restore_jax.api  # noqa: F401  (Importing it registers our models.)
from restore_jax.errors import UserError
from restore_jax.inference.traces import kept_in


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


def kept_traces(plugins: Sequence[Path]) -> contextlib.AbstractContextManager[None]:
    """Keeps traced models in the user's cache, unless a plugin may have changed what they do."""
    folder = platformdirs.user_cache_path("limpid") / "traces"
    return contextlib.nullcontext() if plugins else kept_in(folder)
