"""Restoring many files, with decoding, computing and encoding overlapped."""

import collections
import itertools
import logging

from tqdm import tqdm

from restore_jax.errors import UserError
from restore_jax.inference.restorer import Restorer
from restore_jax.media.files import Options, restore_file
from restore_jax.media.jobs import Job, Work
from restore_jax.media.outcome import Outcome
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


def _attempt(restorer: Restorer, job: Job, options: Options) -> Outcome | UserError:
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


def run_jobs(restorer: Restorer, work: Work, options: Options) -> None:
    """Does every job that is not done yet. Failures are named, and raised at the end."""

    def attempt(job: Job) -> tuple[Job, Outcome | UserError]:
        return job, _attempt(restorer, job, options)

    counts = collections.Counter(failed=len(work.unreadable))
    for error in work.unreadable:
        log.error("%s: cannot be read (%s)", error.filename, error.strerror)
    single = len(work.jobs) == 1 and not (work.unreadable or work.passed_over.total())
    photos, clips = ([job for job in work.jobs if job.is_clip == is_clip] for is_clip in (0, 1))
    # Clips run in this thread, where Ctrl-C reaches them; so does a model that fills memory alone.
    alone = len(photos) < 2 or restorer.executor.fills_memory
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
            for note in result.notes:
                log.info("%s: %s", job.source, note)
            if single:
                log.info("%s", _ALONE[result.state].format(job.output))
    if counts["failed"]:
        raise UserError(_summary(counts, work.passed_over))
    if not single:
        log.info("%s", _summary(counts, work.passed_over))
