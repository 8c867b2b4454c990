"""Restoring one file with given settings, and saying what was done. Nothing here prints."""

import collections
import functools
import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

import jax
import numpy as np

from restore_jax.errors import UserError, require
from restore_jax.imaging.types import Pixels
from restore_jax.inference.automatic import Automatic
from restore_jax.inference.restorer import Restorer
from restore_jax.inference.shots import ShotRestorer
from restore_jax.inference.space import Space, in_ordinary_range, ordinary_range
from restore_jax.inference.temporal import SteadyRestorer
from restore_jax.media.jobs import Job
from restore_jax.media.ledger import write_once
from restore_jax.media.options import Options
from restore_jax.media.outcome import Outcome, Progress
from restore_jax.photos.formats import FORMAT_OF_SUFFIX, sniff
from restore_jax.photos.photo import Photo
from restore_jax.photos.reading import read_photo
from restore_jax.photos.writing import DEFAULT_QUALITY, photo_file

AnyRestorer = Restorer | Automatic


def restorers_in(restorer: AnyRestorer) -> tuple[Restorer, ...]:
    """Every model that has a say in a result."""
    return restorer.restorers if isinstance(restorer, Automatic) else (restorer,)


def restore_file(
    restorer: AnyRestorer, job: Job, options: Options, progress: Progress = lambda *_: None
) -> Outcome:
    """Restores a photo or a clip. A failure is a `UserError` or `OSError`, and changes nothing."""

    def write(path: Path) -> Outcome:
        return write_restored(restorer, job._replace(output=path), options, progress)

    return write_once(write, job, _settings(restorer, job, options), overwrite=options.overwrite)


def write_restored(
    restorer: AnyRestorer, job: Job, options: Options, progress: Progress = lambda *_: None
) -> Outcome:
    """`restore_file` for a scratch folder: it writes in place, and keeps no record."""
    if job.is_clip:
        return _restore_clip(restorer, job, options, progress)
    return _restore_photo(restorer, job, options)


def _space_of(photo: Photo) -> Space:
    return Space() if photo.hdr_transfer else Space.of_profile(photo.icc, photo.colours)


def changed_pixels(photo: Photo, change: Callable[[Pixels, Space], Pixels]) -> Pixels:
    """A photo's pixels after `change`, which is given its `ordinary_frame`."""
    space = _space_of(photo)
    return in_ordinary_range(lambda frame: change(frame, space), photo.pixels, photo.hdr_transfer)


def ordinary_frame(photo: Photo) -> tuple[Pixels, Space]:
    """What the models see of a photo."""
    return ordinary_range(photo.pixels, photo.hdr_transfer), _space_of(photo)


def _restore_clip(restorer: AnyRestorer, job: Job, options: Options, progress: Progress) -> Outcome:
    require("av", extra="video", purpose=f"{job.source}: video")
    from restore_jax.media.video import restore_clip

    passes: list[ShotRestorer] = []

    def start(space: Space) -> SteadyRestorer | ShotRestorer:
        if isinstance(restorer, Restorer):
            return SteadyRestorer(restorer, options.controls, space)
        passes.append(ShotRestorer(restorer, options.controls, space))
        return passes[-1]

    outcome = restore_clip(
        start, job.source, job.output, strip_metadata=options.strip_metadata, progress=progress
    )
    notes = [*outcome.notes, *["--ensemble is for photos only"] * options.ensemble]
    shots = collections.Counter(tuple(sorted(shot)) for last in passes[-1:] for shot in last.shots)
    return Outcome(outcome.state, notes, shots)


def _restore_photo(restorer: AnyRestorer, job: Job, options: Options) -> Outcome:
    shots: collections.Counter[tuple[str, ...]] = collections.Counter()

    def restore(frame: Pixels, space: Space) -> Pixels:
        controls, ensemble = options.controls, options.ensemble
        if isinstance(restorer, Restorer):
            return restorer.restore(frame, space, controls=controls, ensemble=ensemble)
        frame, actions = restorer.restore(frame, space, controls=controls, ensemble=ensemble)
        shots[actions] += 1
        return frame

    source, output = job.source, job.output
    photo, kind = read_photo(source), FORMAT_OF_SUFFIX[output.suffix.lower()]
    if photo.damaged:
        pixels, notes = photo.pixels, ["its picture is damaged, so it was not restored"]
    else:
        pixels, notes = changed_pixels(photo, restore), []
    as_it_was = kind == sniff(source) and options.quality is None and not options.strip_metadata
    if as_it_was and all(map(np.array_equal, pixels, photo.pixels)):
        shutil.copyfile(source, output)
        return Outcome("copied", notes, shots)
    photo = photo.replace(pixels=pixels)
    if options.strip_metadata:
        photo = photo.without_metadata()
    try:
        data, lost = photo_file(photo, kind, quality=options.quality or DEFAULT_QUALITY)
    except UserError as error:
        raise UserError(f"{source}: {error}") from error
    output.write_bytes(data)
    return Outcome("written", list(dict.fromkeys([*notes, *photo.notes, *lost])), shots)


@functools.lru_cache(maxsize=4)
def _fingerprint(restorer: Restorer) -> str:
    digest = hashlib.sha256(repr(restorer.model).encode())
    for leaf in jax.tree.leaves(restorer.params):
        digest.update(np.asarray(leaf).tobytes())
    return digest.hexdigest()


def _settings(restorer: AnyRestorer, job: Job, options: Options) -> str:
    """All but the source that decides a result."""
    of_photos = () if job.is_clip else (options.ensemble, options.quality)
    models = map(_fingerprint, restorers_in(restorer))
    return repr((*models, options.controls, options.strip_metadata, *of_photos))
