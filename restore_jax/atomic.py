"""Writing a file so that it is either whole or absent, and replaces nothing unasked."""

import contextlib
import os
import secrets
from collections.abc import Iterator
from pathlib import Path

from restore_jax.errors import UserError


def check_free(*paths: Path, overwrite: bool) -> None:
    """Refuses to go on if that would replace a file unasked."""
    if taken := [path for path in paths if not overwrite and path.exists()]:
        raise UserError(f"{taken[0]} exists; add --overwrite to replace it")


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yields a hidden path to write to, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".limpid-{secrets.token_hex(6)}{path.suffix}")
    try:
        yield partial
        os.replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)
