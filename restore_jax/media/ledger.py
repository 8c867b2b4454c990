"""Remembering which source and settings gave each result, so that a rerun knows its own work.

The records are digests in the user's cache folder, not marks in the results: a photo that needs
nothing is an exact copy, and a folder of photos should hold only photos. Without its record a
result is made again and compared, so losing them costs only time.
"""

import contextlib
import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import platformdirs

from restore_jax.atomic import atomically
from restore_jax.errors import UserError
from restore_jax.media.jobs import Job
from restore_jax.media.outcome import Outcome


class Origin(NamedTuple):
    """Digests of a source's bytes, and of all else that decides its result."""

    source: str
    settings: str


def _digest(path: Path) -> str:
    """Of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _record(result: str) -> Path:
    return platformdirs.user_cache_path("limpid") / "results" / result[:2]


def _origins(result: str) -> list[Origin]:
    """All that are known to give the result with this digest."""
    try:
        lines = _record(result).read_text(errors="replace").splitlines()
    except OSError:
        return []
    records = (line.split() for line in lines if line.startswith(result))
    return [Origin(*record[1:]) for record in records if len(record) == 3]


def _remember(result: str, origin: Origin) -> None:
    """Appends one line, which is safe beside other threads and runs."""
    with contextlib.suppress(OSError):
        _record(result).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _record(result).open("a") as file:
            file.write(f"{result} {origin.source} {origin.settings}\n")


class _AlreadyThere(Exception):
    """Leaves `atomically` without replacing anything."""


def write_once(
    write: Callable[[Path], Outcome], job: Job, settings: str, *, overwrite: bool
) -> Outcome:
    """Calls `write` with a path that becomes the job's output, unless that is done already.

    An output that did not come from this source with these `settings` is an error.
    """
    recipe = hashlib.sha256(f"{settings}{job.output.suffix.lower()}".encode()).hexdigest()
    origin, notes = Origin(_digest(job.source), recipe), []
    existing = _digest(job.output) if os.path.isfile(job.output) else None
    known = _origins(existing) if existing else []
    if origin in known and not overwrite:
        return Outcome("present")
    ours = origin.source in {earlier.source for earlier in known}
    replace = not os.path.lexists(job.output) or (overwrite and (ours or not job.output_is_input))
    if not replace and _moves_aside(job, known, recipe):
        replace, notes = True, [f"{job.output} was another input's result, which has a new name"]
    if not replace and (known or not existing):
        reason = "was made with other settings or weights" if ours else "came from another file"
        raise _refusal(job, reason if known else "is not a file", ours)
    try:
        with atomically(job.output, like=job.source) as partial:
            outcome = write(partial)
            result = _digest(partial)
            if not replace and result != existing:
                raise _refusal(
                    job, "exists, and is not this file's result with these settings", ours
                )
            if origin not in _origins(result):
                _remember(result, origin)
            if not replace:
                raise _AlreadyThere
    except _AlreadyThere:
        return Outcome("present")
    return outcome._replace(notes=[*outcome.notes, *notes])


def _moves_aside(job: Job, known: Sequence[Origin], recipe: str) -> bool:
    """Whether the output's present content is being written again under another name."""
    return any(Origin(_digest(rival), recipe) in known for rival in job.rivals)


def _refusal(job: Job, reason: str, ours: bool) -> UserError:
    remedy = "add --overwrite to replace it"
    if job.output_is_input and not ours:
        remedy = "it is an input, and inputs are never replaced"
    return UserError(f"{job.source}: {job.output} {reason}; {remedy}")
