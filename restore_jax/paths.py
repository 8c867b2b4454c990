"""Telling a path from a URL, which `Path` would turn into a local folder with a name like `gs:`."""

import os
import re
from pathlib import Path

from restore_jax.errors import UserError


def local_path(location: str | os.PathLike[str]) -> Path:
    """The path, with `~` expanded."""
    if scheme := re.match(r"[A-Za-z][\w+.-]+(?=:[/\\])", os.fspath(location)):
        raise UserError(
            f"{scheme[0]}:// locations are not supported; "
            "give a local folder, or one where the bucket is mounted"
        )
    return Path(os.path.expanduser(location))
