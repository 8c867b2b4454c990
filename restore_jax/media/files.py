"""Restoring one file with given settings, and saying what was done. Nothing here prints."""

import dataclasses
import functools
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from restore_jax.errors import UserError, require
from restore_jax.imaging.types import Pixels
from restore_jax.inference.controls import Controls
from restore_jax.inference.restorer import Restorer
from restore_jax.inference.space import Space, in_ordinary_range
from restore_jax.inference.temporal import SteadyRestorer
from restore_jax.media.jobs import Job
from restore_jax.media.ledger import write_once
from restore_jax.media.outcome import Outcome, Progress
from restore_jax.photos.formats import FORMAT_OF_SUFFIX, sniff
from restore_jax.photos.reading import read_photo
from restore_jax.photos.writing import DEFAULT_QUALITY, photo_file


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's options of the same names."""

    controls: Controls = Controls()
    ensemble: bool = False
    quality: int | None = None
    """Given one, even a photo that needs nothing is encoded again."""
    strip_metadata: bool = False
    overwrite: bool = False


def restore_file(
    restorer: Restorer, job: Job, options: Options, progress: Progress = lambda *_: None
) -> Outcome:
    """Restores a photo or a clip. A failure is a `UserError` or `OSError`, and changes nothing."""

    def write(path: Path) -> Outcome:
        if not job.is_clip:
            restore = functools.partial(
                restorer.restore, controls=options.controls, ensemble=options.ensemble
            )
            return restore_photo(restore, job.source, path, options)
        require("av", extra="video", purpose=f"{job.source}: video")
        from restore_jax.media.video import restore_clip

        start = functools.partial(SteadyRestorer, restorer, options.controls)
        state, notes = restore_clip(
            start, job.source, path, strip_metadata=options.strip_metadata, progress=progress
        )
        return Outcome(state, [*notes, *["--ensemble is for photos only"] * options.ensemble])

    return write_once(write, job, _settings(restorer, job, options), overwrite=options.overwrite)


def restore_photo(
    restore: Callable[[Pixels, Space], Pixels], source: Path, output: Path, options: Options
) -> Outcome:
    """Writes a photo in the format that `output` names, after `restore` has changed its pixels."""
    photo, kind = read_photo(source), FORMAT_OF_SUFFIX[output.suffix.lower()]
    if photo.damaged:
        pixels, notes = photo.pixels, ["its picture is damaged, so it was not restored"]
    else:
        space = Space() if photo.hdr_transfer else Space.of_profile(photo.icc, photo.colours)
        pixels = in_ordinary_range(lambda x: restore(x, space), photo.pixels, photo.hdr_transfer)
        notes = []
    as_it_was = kind == sniff(source) and options.quality is None and not options.strip_metadata
    if as_it_was and all(map(np.array_equal, pixels, photo.pixels)):
        shutil.copyfile(source, output)
        return Outcome("copied", notes)
    photo = photo.replace(pixels=pixels)
    if options.strip_metadata:
        photo = photo.without_metadata()
    try:
        data, lost = photo_file(photo, kind, quality=options.quality or DEFAULT_QUALITY)
    except UserError as error:
        raise UserError(f"{source}: {error}") from error
    output.write_bytes(data)
    return Outcome("written", list(dict.fromkeys([*notes, *photo.notes, *lost])))


@functools.lru_cache(maxsize=4)
def _fingerprint(restorer: Restorer) -> str:
    digest = hashlib.sha256(repr(restorer.model).encode())
    for leaf in jax.tree.leaves(restorer.params):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()


def _settings(restorer: Restorer, job: Job, options: Options) -> str:
    """All but the source that decides a result."""
    of_photos = () if job.is_clip else (options.ensemble, options.quality)
    return repr((_fingerprint(restorer), options.controls, options.strip_metadata, *of_photos))
