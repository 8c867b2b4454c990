"""The before and after page of a run."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from restore_jax.atomic import atomically, check_free
from restore_jax.errors import UserError, printable
from restore_jax.media.jobs import Job

_TEMPLATE = Path(__file__).with_name("gallery.html")
_SIDE, _SMALL_SIDE, _MANY = 720, 360, 300


class Entry(NamedTuple):
    """One file on the page."""

    name: str
    said: str
    notes: Sequence[str] = ()
    pictures: Sequence[str] = ()
    """Data URLs: before and after, one if they are the same, or none after a failure."""


def picture_side(files: int) -> int:
    """A browser must hold them all."""
    return _SMALL_SIDE if files > _MANY else _SIDE


def page_path(asked: str, jobs: Sequence[Job], *, overwrite: bool) -> Path:
    """Where the page goes: as `asked`, or with the results. Only an earlier page gives way."""
    if asked:
        path = Path(asked).expanduser()
    else:
        folders = [os.path.abspath(job.output.parent) for job in jobs] or [os.curdir]
        path = Path(os.path.commonpath(folders), "report.html")
        path = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
    if path.suffix.lower() != ".html" or path.is_dir():
        raise UserError(f"--report must name an .html file, not {path}")
    mark = _TEMPLATE.read_bytes().partition(b"\n")[0]
    if path.is_file():
        with path.open("rb") as file:
            overwrite |= file.read(len(mark)) == mark
    check_free(path, overwrite=overwrite)
    return path


def write_page(path: Path, entries: Sequence[Entry], summary: str) -> None:
    """One file that needs no other. Only its owner can read it, as it shows every photo."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["printable"] = printable
    template = environment.from_string(_TEMPLATE.read_text("utf-8"))
    with atomically(path) as partial:
        partial.touch(0o600)
        template.stream(entries=entries, summary=summary).dump(str(partial), "utf-8")
