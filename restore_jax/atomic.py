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


def _create_like(path: Path, model: Path, *, folder: bool = False) -> None:
    """Creates what its owner can use, and nobody else unless they can use `model`."""
    status = model.stat()
    if folder:
        path.mkdir(status.st_mode & 0o777 | 0o700, exist_ok=True)
    else:
        path.touch(status.st_mode & 0o666 | 0o600, exist_ok=False)
    if path.stat().st_gid != status.st_gid:
        try:
            os.chown(path, -1, status.st_gid)
        except OSError:  # Another group may do only what everyone may.
            mode = path.stat().st_mode
            with contextlib.suppress(OSError):  # A memory card has neither groups nor modes.
                path.chmod(mode & ~0o070 | mode & mode << 3 & 0o070)


def _make_folder_like(folder: Path, model: Path) -> None:
    if not folder.is_dir():
        _make_folder_like(folder.parent, model.parent)
        _create_like(folder, model, folder=True)


@contextlib.contextmanager
def atomically(path: Path, *, like: Path | None = None) -> Iterator[Path]:
    """Yields a hidden path to write to, which becomes `path` if the block succeeds.

    With `like`, the file and any new folders are never more readable than that file and its
    folders, and it takes that file's modification time.
    """
    partial = path.with_name(f".limpid-{secrets.token_hex(6)}{path.suffix}")
    try:
        if like:
            _make_folder_like(path.parent, like.resolve().parent)
            _create_like(partial, like)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        if like:
            status = like.stat()
            os.utime(partial, ns=(status.st_atime_ns, status.st_mtime_ns))
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            partial.unlink()
