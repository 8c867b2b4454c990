"""Restoring many files, with decoding, computing and encoding overlapped."""

import collections
import filecmp
import itertools
import logging
from pathlib import Path

from tqdm import tqdm

from restore_jax.devices import describe_devices
from restore_jax.errors import UserError
from restore_jax.inference.automatic import Automatic
from restore_jax.media.files import AnyRestorer, restore_file, restorers_in
from restore_jax.media.gallery import Entry, picture_side, write_page
from restore_jax.media.jobs import Job, Work
from restore_jax.media.options import Options
from restore_jax.media.outcome import Outcome
from restore_jax.media.pictures import thumbnail
from restore_jax.threads import ordered_map

log = logging.getLogger(__name__)

_COUNTED = {
    "copied": "copied (nothing to restore)",
    "present": "already there",
    "failed": "failed",
}
_ALONE = {
    "written": "Wrote {}",
    "copied": "Wrote {}, an exact copy",
    "present": "{} is already there",
}


def _attempt(restorer: AnyRestorer, job: Job, options: Options) -> Outcome | UserError:
    with tqdm(unit="frame", disable=None if job.is_clip else True, leave=False) as bar:

        def progress(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        try:
            return restore_file(restorer, job, options, progress)
        except UserError as error:
            return error
        except (OSError, MemoryError) as error:
            return UserError(f"{job.source}: {str(error) or 'out of memory'}")


def _summary(counts: collections.Counter[str], passed_over: collections.Counter[str]) -> str:
    parts = [f"{counts['written']} written"]
    parts += [f"{counts[state]} {words}" for state, words in _COUNTED.items() if counts[state]]
    if sorts := [f"{count} {sort}" for sort, count in sorted(passed_over.items()) if count]:
        return f"{', '.join(parts)}; {passed_over.total()} passed over ({', '.join(sorts)})"
    return ", ".join(parts)


def _entry(job: Job, result: Outcome | UserError, side: int) -> Entry:
    name = str(job.source)
    if isinstance(result, UserError):
        return Entry(name, str(result).removeprefix(f"{name}: "))
    try:
        is_copy = filecmp.cmp(job.source, job.output, shallow=False)
        paths = [job.source] if is_copy else [job.source, job.output]
        pictures = [thumbnail(path, side, is_clip=job.is_clip) for path in paths]
    except (UserError, OSError) as error:
        return Entry(name, result.said, [*result.notes, str(error)])
    return Entry(name, result.said, result.notes, pictures)


def run_jobs(restorer: AnyRestorer, work: Work, options: Options, page: Path | None = None) -> None:
    """Does every job that is not done yet. Failures are named, and raised at the end.

    Args:
        page: where to write the before and after page, if anywhere.
    """
    entries: dict[Job, Entry] = {}

    def attempt(job: Job) -> tuple[Job, Outcome | UserError]:
        result = _attempt(restorer, job, options)
        if page:
            entries[job] = _entry(job, result, picture_side(len(work.jobs)))
        return job, result

    counts = collections.Counter(failed=len(work.unreadable))
    for error in work.unreadable:
        log.error("%s: cannot be read (%s)", error.filename, error.strerror)
    single, models = work.is_single, restorers_in(restorer)
    device = f"(on {describe_devices([models[0].device])})"
    photos, clips = ([job for job in work.jobs if job.is_clip == is_clip] for is_clip in (0, 1))
    # Clips run in this thread, where Ctrl-C reaches them; so does a model that fills memory alone.
    alone = len(photos) < 2 or any(model.executor.fills_memory for model in models)
    results = itertools.chain((map if alone else ordered_map)(attempt, photos), map(attempt, clips))
    for job, result in tqdm(results, total=len(work.jobs), unit="file", disable=single or None):
        with tqdm.external_write_mode():
            if isinstance(result, UserError):
                if single:
                    raise result
                counts["failed"] += 1
                log.error("%s", result)
                continue
            counts[result.state] += 1
            for note in [result.said] * isinstance(restorer, Automatic) + [*result.notes]:
                log.info("%s: %s", job.source, note)
            if single:
                log.info("%s %s", _ALONE[result.state].format(job.output), device)
    summary = _summary(counts, work.passed_over)
    if page:
        write_page(page, [entries[job] for job in work.jobs], summary)
        log.info("Report: %s", page)
    if counts["failed"]:
        raise UserError(f"{summary} {device}")
    if not single:
        log.info("%s %s", summary, device)
