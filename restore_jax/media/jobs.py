"""Deciding which file goes where, before anything is read or written."""

import collections
import os
import struct
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from restore_jax.errors import UserError, listing
from restore_jax.media.containers import CONTAINERS, holds_video
from restore_jax.photos import formats

_STAND_IN = {"raw": "tiff", "gif": "png"}


class Job(NamedTuple):
    """One input and its output."""

    source: Path
    output: Path
    is_clip: bool = False
    output_is_input: bool = False
    """As when a pattern matches last run's results. Only such a result may be replaced."""
    rivals: tuple[Path, ...] = ()
    """Other inputs whose results would have had this name, and may have it from an earlier run."""


class Work(NamedTuple):
    """What a command line asks for."""

    jobs: list[Job]
    passed_over: collections.Counter[str]
    """How many files of each sort are left alone."""
    unreadable: list[OSError]

    @property
    def is_single(self) -> bool:
        """Whether there is one file to speak of, and so no summary."""
        return len(self.jobs) == 1 and not (self.unreadable or self.passed_over.total())


def _kind(path: Path) -> str | None:
    try:
        kind = formats.sniff(path) if path.is_file() else None
        if kind not in (None, "video") or not path.is_file():
            return kind
        return "video" if holds_video(path, looks_like_one=kind == "video") else None
    except (OSError, ValueError, LookupError, struct.error):
        return None  # Reading it will give the reason, in its turn.


def _job(source: Path, kind: str | None, output: Path, wanted: str | None) -> Job:
    """Gives `output` the extension of the format wanted, or else of the source's content."""
    if kind == "video":
        known = output.suffix.lower() in CONTAINERS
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
    allowed = CONTAINERS if is_clip else formats.FORMAT_OF_SUFFIX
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
    claims = collections.defaultdict(list)
    for job in jobs:
        claims[_identity(job.output)].append(job.source)
    taken: dict[str, Path] = {}
    for index, job in enumerate(jobs):
        source, output = job.source, job.output
        if len(claims[_identity(output)]) > 1 and source.suffix.lower() != output.suffix.lower():
            output = output.with_name(output.stem + source.suffix + output.suffix)
        while rival := taken.get(_identity(output)):
            if rival.parent != source.parent:
                raise UserError(f"{rival} and {source} would be written to one file")
            output = output.with_stem(f"{output.stem}_")
        rivals = tuple(other for other in claims.get(_identity(output), ()) if other != source)
        taken[_identity(output)], jobs[index] = source, job._replace(output=output, rivals=rivals)
    return jobs


def _inode(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _without_results(jobs: list[Job]) -> list[Job]:
    """Leaves out the inputs that are where another input's result goes."""
    outputs = {_inode(job.output) for job in jobs if _inode(job.output) != _inode(job.source)}
    outputs.discard(None)
    return [job for job in jobs if _inode(job.source) not in outputs]


def _settled(jobs: list[Job], passed_over: collections.Counter[str]) -> list[Job]:
    """Gives each job an output of its own, and marks those whose output was given as an input."""
    inputs = {_inode(job.source) for job in jobs} - {None}
    kept = _without_results(_separate(_without_results(jobs)))
    for job in kept:
        if _inode(job.output) in inputs and _inode(job.output) == _inode(job.source):
            raise UserError(f"{job.output} is an input, and inputs are never replaced")
    passed_over["earlier results"] = len(jobs) - len(kept)
    return [job._replace(output_is_input=_inode(job.output) in inputs) for job in kept]


def _add_folder(
    work: Work, folder: Path, mirror: Path, skip: Path | None, wanted: str | None
) -> None:
    def hidden(_: Path) -> None:
        work.passed_over["hidden"] += 1

    walk = formats.visible_files(
        folder, skip=skip, on_error=work.unreadable.append, on_hidden=hidden
    )
    for path in walk:
        try:
            # What is named like a photo should be one, and fails in its turn if not.
            named = path.suffix.lower() in formats.PHOTO_SUFFIXES and formats.is_photo(path)
            if not named and path.is_file():
                path.open("rb").close()
        except OSError as error:
            work.unreadable.append(error)
            continue
        if (kind := _kind(path)) or named:
            work.jobs.append(_job(path, kind, mirror / path.relative_to(folder), wanted))
        else:
            work.passed_over["neither photo nor clip"] += 1


def plan_jobs(inputs: Sequence[Path], output: str | None, *, tag: str, format: str | None) -> Work:
    """Lists the work. With no `output`, results go beside their inputs, named with `tag`."""
    wanted = format and formats.FORMAT_OF_SUFFIX.get(f".{format}")
    if format and not wanted:
        raise UserError(f"--format must be one of {', '.join(formats.SUFFIXES)}, not {format}")
    if missing := [path for path in inputs if not (path.is_file() or path.is_dir())]:
        raise UserError(f"no such file or folder: {listing(missing)}")
    inputs, work = list(dict.fromkeys(inputs)), Work([], collections.Counter(), [])
    root = Path(output).expanduser() if output else None
    if root and output and not root.is_dir() and not output.endswith(("/", os.sep)):
        like_a_file = root.suffix.lower() in (*formats.FORMAT_OF_SUFFIX, *CONTAINERS)
        if like_a_file or (root.suffix and len(inputs) == 1 and inputs[0].is_file()):
            job = _to_named_file(inputs, root, wanted)
            return work._replace(jobs=_settled([job], work.passed_over))

    folders = sum(path.is_dir() for path in inputs)
    for path in inputs:
        if path.is_file():
            place = root / path.name if root else path.with_stem(f"{path.stem}_{tag}")
            work.jobs.append(_job(path, _kind(path), place, wanted))
            continue
        full = Path(os.path.abspath(path))
        mirror = root or full.parent / f"{full.name}_{tag}"
        mirror = mirror / full.name if root and folders > 1 else mirror
        _add_folder(work, path, mirror, root, wanted)
    if not (work.jobs or work.unreadable):
        raise UserError(f"no photos or clips in {listing(inputs)}")
    return work._replace(jobs=_settled(work.jobs, work.passed_over))
