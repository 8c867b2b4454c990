"""Restoring a clip frame by frame, with everything else in the file passed through."""

import functools
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import av
import numpy as np

from restore_jax.errors import UserError
from restore_jax.imaging.hdr import HDR_TRANSFERS
from restore_jax.imaging.types import Pixels
from restore_jax.inference.fades import Fade
from restore_jax.inference.space import Space, in_ordinary_range
from restore_jax.media import tags, timeline
from restore_jax.media.containers import CONTAINERS, opened
from restore_jax.media.encoder import Converter, add_encoder, video_notes
from restore_jax.media.outcome import Outcome, Progress
from restore_jax.media.tracks import Tracks
from restore_jax.photos.photo import Photo, from_vips, to_vips
from restore_jax.threads import ordered_map


class RestoreNext(Protocol):
    """Restores a clip's frames in order, as `SteadyRestorer` does."""

    def __call__(self, frame: Pixels, *, seconds: float, fade: Fade) -> Pixels: ...


class Restored(NamedTuple):
    """A decoded frame, and its RGB pixels before and after."""

    frame: Any
    before: Pixels
    after: Pixels


def restore_clip(
    start: Callable[[Space], RestoreNext],
    source: Path,
    output: Path,
    *,
    strip_metadata: bool,
    progress: Progress,
) -> Outcome:
    """Streams one clip into another. `start` is called for each pass over the frames."""
    try:
        found = timeline.survey(source)
        restored = functools.partial(restored_frames, start, found, progress)
        with opened(source) as (reader, video):
            notes = video_notes(video, found.first, CONTAINERS[output.suffix.lower()])
            if source.suffix.lower() == output.suffix.lower() and not strip_metadata:
                results = restored(timeline.frames(reader, video, found, lambda _: None))
                if all(np.array_equal(before, after) for _, before, after in results):
                    shutil.copyfile(source, output)
                    return Outcome("copied")
                del results  # It holds frames that were restored ahead.
        if found.interlaced:
            notes.append("it was deinterlaced, to a frame for each field")
        return Outcome(
            "written", [*notes, *_write(source, output, found, restored, strip_metadata)]
        )
    except UserError as error:
        raise UserError(f"{source}: {error}") from error
    except av.InvalidDataError as error:
        raise UserError(f"{source}: is damaged or cut short") from error
    except av.FFmpegError as error:
        raise UserError(f"{source}: cannot be converted ({error.strerror})") from error


def restored_frames(
    start: Callable[[Space], RestoreNext],
    found: timeline.Survey,
    progress: Progress,
    frames: Iterator[tuple[Any, Fade]],
) -> Iterator[Restored]:
    """Each frame through the working space and the model, which runs beside the codecs."""
    first, converter = found.first, Converter(found.first)
    restore = start(Space.of_transfer(first.color_trc))

    def decoded() -> Iterator[tuple[Any, Pixels, functools.partial[Pixels]]]:
        last_time = None
        for frame, fade in frames:
            seconds, last_time = 0.0 if last_time is None else frame.time - last_time, frame.time
            step = functools.partial(restore, seconds=seconds, fade=fade)
            yield frame, converter.pixels(frame, found.size), step

    def restored(item: tuple[Any, Pixels, functools.partial[Pixels]]) -> Restored:
        frame, pixels, step = item
        upright = in_ordinary_range(step, _turn(pixels, first.rotation), first.color_trc)
        return Restored(frame, pixels, _turn(upright, -first.rotation))

    total = len(found.stamps) * (2 if found.interlaced else 1)
    for done, result in enumerate(ordered_map(restored, decoded(), workers=1), 1):
        yield result
        progress(done, total)


def _write(
    source: Path,
    output: Path,
    found: timeline.Survey,
    restored: Callable[[Iterator[tuple[Any, Fade]]], Iterator[Restored]],
    strip: bool,
) -> list[str]:
    container, converter = CONTAINERS[output.suffix.lower()], Converter(found.first)
    with opened(source) as (reader, video), output.open("w+b", buffering=0) as file:
        boxes_kept = tags.keeps_boxes(reader, container) and not strip
        options = tags.writer_options(reader, container)
        with av.open(file, "w", container, container_options=options) as writer:
            encoder = add_encoder(writer, video, found)
            tracks = Tracks(reader, writer, video, strip=strip, boxes_kept=boxes_kept)
            tags.copy_tags(reader, writer, {video.index: encoder, **tracks.streams}, strip=strip)
            for frame, _, pixels in restored(timeline.frames(reader, video, found, tracks)):
                new = converter.frame(pixels, encoder.codec_context)
                new.pts, new.duration, new.time_base = frame.pts, frame.duration, frame.time_base
                writer.mux(encoder.encode(new))
            writer.mux(encoder.encode())
            tracks.finish()
    if boxes_kept:
        tags.graft_boxes(source, output)
    return tracks.notes


def poster(path: Path) -> Photo:
    """The frame a second into a clip, by when most have faded in, or else its last."""
    try:
        with opened(path) as (reader, video):
            frames = reader.decode(video)
            frame = first = next(frames)
            for frame in frames:
                if (frame.time or 0) - (first.time or 0) >= 1:
                    break
            pixels = Converter(frame).pixels(frame, (frame.width, frame.height))
    except (av.FFmpegError, StopIteration) as error:
        raise UserError(f"{path}: has no frame to show") from error
    cicp = frame.color_primaries, frame.color_trc
    return Photo(_turn(pixels, frame.rotation), cicp=cicp if cicp[1] in HDR_TRANSFERS else None)


def _turn(pixels: Pixels, degrees: int) -> Pixels:
    """Anticlockwise quarter turns, since the models learnt from upright pictures."""
    clockwise = round(-degrees / 90) % 4 * 90
    return from_vips(to_vips(pixels).rot(f"d{clockwise}")) if clockwise else pixels
