"""Restoring many files, with decoding, computing and encoding overlapped."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from restore_jax.errors import UserError, require
from restore_jax.inference.controls import Controls
from restore_jax.inference.restorer import Restorer
from restore_jax.inference.space import Space
from restore_jax.media.jobs import Job
from restore_jax.photos.reading import read_photo
from restore_jax.photos.writing import DEFAULT_QUALITY, write_photo
from restore_jax.threads import ordered_map

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's options of the same names."""

    controls: Controls = Controls()
    ensemble: bool = False
    quality: int = DEFAULT_QUALITY
    strip_metadata: bool = False
    overwrite: bool = False


def restore_photo(restorer: Restorer, source: Path, output: Path, options: Options) -> list[str]:
    """Restores one file, and returns notes on anything that the output could not keep."""
    photo = read_photo(source)
    space = Space.of_profile(photo.icc, photo.colours)
    pixels = restorer.restore(
        photo.pixels, space, controls=options.controls, ensemble=options.ensemble
    )
    photo = dataclasses.replace(photo, pixels=pixels)
    if options.strip_metadata:
        photo = photo.without_metadata()
    return [*photo.notes, *write_photo(output, photo, quality=options.quality)]


def _restore_clip(restorer: Restorer, source: Path, output: Path, options: Options) -> list[str]:
    require("av", extra="video", purpose=f"{source}: video")
    from restore_jax.media.video import restore_clip

    if options.ensemble:
        raise UserError(f"{source}: --ensemble is for photos only")
    return restore_clip(
        restorer, source, output, controls=options.controls, strip_metadata=options.strip_metadata
    )


def run_jobs(restorer: Restorer, jobs: Sequence[Job], options: Options) -> None:
    """Does every job whose output is not there yet. Failures are named, and raised at the end."""

    def attempt(job: Job) -> tuple[Job, list[str] | UserError]:
        work = _restore_clip if job.is_clip else restore_photo
        try:
            return job, work(restorer, job.source, job.output, options)
        except UserError as error:
            return job, error
        except (OSError, MemoryError) as error:
            return job, UserError(f"{job.source}: {str(error) or 'out of memory'}")

    pending = [job for job in jobs if options.overwrite or not os.path.exists(job.output)]
    # Clips run in this thread, where Ctrl-C reaches them; so does a model that fills memory alone.
    alone = (
        len(pending) < 2 or restorer.executor.fills_memory or any(job.is_clip for job in pending)
    )
    results = map(attempt, pending) if alone else ordered_map(attempt, pending)
    failed = 0
    for job, result in tqdm(
        results, total=len(pending), unit="file", disable=len(jobs) == 1 or None
    ):
        with tqdm.external_write_mode():
            if isinstance(result, UserError):
                if len(jobs) == 1:
                    raise result
                failed += 1
                log.error("%s", result)
                continue
            for note in result:
                log.info("%s: %s", job.source, note)
    summary = f"{len(pending) - failed} written"
    if skipped := len(jobs) - len(pending):
        summary += f", {skipped} already there (--overwrite replaces them)"
    if failed:
        raise UserError(f"{summary}, {failed} failed")
    log.info("%s", f"Wrote {jobs[0].output}" if len(jobs) == len(pending) == 1 else summary)
