"""Deciding which file goes where, before anything is read or written."""

import collections
import os
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from restore_jax.errors import UserError, listing
from restore_jax.photos import formats

CLIP_SUFFIXES = (".mp4", ".mov", ".m4v", ".mkv", ".webm")
_STAND_IN = {"raw": "tiff", "gif": "png"}


class Job(NamedTuple):
    """One input and its output."""

    source: Path
    output: Path
    is_clip: bool = False


def _kind(path: Path) -> str | None:
    try:
        return formats.sniff(path) if path.is_file() else None
    except (OSError, SyntaxError, ValueError):
        return None  # Reading it will give the reason, in its turn.


def _job(source: Path, output: Path, wanted: str | None) -> Job:
    """Gives `output` the extension of the format wanted, or else of the source's content."""
    kind = _kind(source)
    if kind == "video":
        known = output.suffix.lower() in CLIP_SUFFIXES
        return Job(source, output if known else output.with_suffix(".mkv"), is_clip=True)
    target = wanted or _STAND_IN.get(kind or "", kind)
    if target in formats.SUFFIXES and output.suffix.lower() not in formats.SUFFIXES[target]:
        stem = output.stem if output.suffix.lower() in formats.PHOTO_SUFFIXES else output.name
        output = output.with_name(stem + formats.SUFFIXES[target][0])
    return Job(source, output)


def _to_named_file(inputs: Sequence[Path], output: Path, wanted: str | None) -> Job:
    if len(inputs) > 1 or inputs[0].is_dir():
        raise UserError(f"{output} names one file, but the input is several; give a folder")
    is_clip, named = (
        _kind(inputs[0]) == "video",
        formats.FORMAT_OF_SUFFIX.get(output.suffix.lower()),
    )
    allowed = CLIP_SUFFIXES if is_clip else tuple(formats.FORMAT_OF_SUFFIX)
    if output.suffix.lower() not in allowed:
        raise UserError(
            f"{inputs[0]} cannot be written as {output.suffix}; use {' '.join(allowed)}"
        )
    if wanted and wanted != named:
        raise UserError(f"--format={wanted} contradicts the name {output}")
    return Job(inputs[0], output, is_clip)


def _identity(path: Path) -> str:
    """Equal for paths that are one file on a disk that ignores case, as most desktops' do."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def _separate(jobs: list[Job]) -> list[Job]:
    """Renames results that clash within a folder. A clash between folders is an error."""
    counts = collections.Counter(_identity(job.output) for job in jobs)
    taken: dict[str, Path] = {}
    for index, (source, output, is_clip) in enumerate(jobs):
        if counts[_identity(output)] > 1 and source.suffix.lower() != output.suffix.lower():
            output = output.with_name(output.stem + source.suffix + output.suffix)
        while rival := taken.get(_identity(output)):
            if rival.parent != source.parent:
                raise UserError(f"{rival} and {source} would be written to one file")
            output = output.with_stem(f"{output.stem}_")
        taken[_identity(output)], jobs[index] = source, Job(source, output, is_clip)
    inputs = {_inode(job.source) for job in jobs if job.source.exists()}
    for job in jobs:
        if os.path.exists(job.output) and _inode(job.output) in inputs:
            raise UserError(f"{job.output} is an input, and inputs are never replaced")
    return jobs


def _inode(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def plan_jobs(
    inputs: Sequence[Path], output: str | None, *, tag: str, format: str | None
) -> list[Job]:
    """Lists the work. With no `output`, results go beside their inputs, named with `tag`."""
    wanted = format and formats.FORMAT_OF_SUFFIX.get(f".{format}")
    if format and not wanted:
        raise UserError(f"--format must be one of {', '.join(formats.SUFFIXES)}, not {format}")
    if missing := [path for path in inputs if not (path.is_file() or path.is_dir())]:
        raise UserError(f"no such file or folder: {listing(missing)}")
    inputs = list(dict.fromkeys(inputs))
    root = Path(output).expanduser() if output else None
    if root and output and not root.is_dir() and not output.endswith(("/", os.sep)):
        like_a_file = root.suffix.lower() in (*formats.FORMAT_OF_SUFFIX, *CLIP_SUFFIXES)
        if like_a_file or (root.suffix and len(inputs) == 1 and inputs[0].is_file()):
            return _separate([_to_named_file(inputs, root, wanted)])

    jobs, folders = [], sum(path.is_dir() for path in inputs)
    for path in inputs:
        if path.is_file():
            place = root / path.name if root else path.with_stem(f"{path.stem}_{tag}")
            jobs.append(_job(path, place, wanted))
            continue
        full = Path(os.path.abspath(path))
        mirror = root or full.parent / f"{full.name}_{tag}"
        mirror = mirror / full.name if root and folders > 1 else mirror
        photos = filter(formats.is_photo, formats.visible_files(path, skip=root))
        jobs += [_job(photo, mirror / photo.relative_to(path), wanted) for photo in photos]
    if not jobs:
        raise UserError(f"no photos in {listing(inputs)}")
    return _separate(jobs)
