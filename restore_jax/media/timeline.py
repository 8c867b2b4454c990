"""Reading a clip's packets and frames on one unbroken clock, and noticing what is missing."""

import itertools
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import av.filter
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from restore_jax.errors import UserError
from restore_jax.inference.fades import Fade, find_fades
from restore_jax.media.containers import opened

_DAMAGED = "is damaged or cut short"
_LONGEST_GAP = 10
"""Seconds. In a broadcast or camcorder stream, a longer one is a change of clock."""
_STATE_THEIR_LENGTH = ("mov", "asf", "flv")


class Survey(NamedTuple):
    """What must be known of all a clip's frames before the first is written."""

    first: Any
    size: tuple[int, int]
    """The largest frame's width and height."""
    interlaced: bool
    stamps: list[int]
    """Each frame's time in the video's time base, strictly rising."""
    fades: list[Fade]


def fraction(rational: Any) -> Fraction:
    """PyAV's own type as Python's."""
    return Fraction(rational.numerator, rational.denominator)


def start_of(reader: Any) -> Fraction:
    """The seconds that are taken off every timestamp, so that the clip starts at 0."""
    return Fraction(max(reader.start_time or 0, 0), av.time_base)


def packets(reader: Any, video: Any) -> Iterator[Any]:
    """Every stream's packets, timed from the clip's start and across changes of clock."""
    may_jump = bool(reader.format.flags & av.format.Flags.ts_discont.value)
    shifts, begun = {video.index: start_of(reader)}, not may_jump
    last: dict[int, tuple[Fraction, Fraction]] = {}
    for packet in reader.demux():
        if packet.is_corrupt and not may_jump:  # Streams joined end to end flag the join.
            raise UserError(_DAMAGED)
        begun = begun or (packet.stream is video and packet.is_keyframe)
        if packet.stream is video and not begun:
            continue  # A recording starts wherever the stream had got to.
        index, unit = packet.stream.index, fraction(packet.stream.time_base or Fraction(1))
        if may_jump and packet.dts is not None and packet.stream.type in ("video", "audio"):
            now, shift = packet.dts * unit, shifts.setdefault(index, start_of(reader))
            before, step = last.get(index, (now - shift, unit))
            # Another stream's new shift is tried before a fresh one, to keep the two in step.
            fits = (s for s in (shift, *shifts.values()) if 0 <= now - s - before <= _LONGEST_GAP)
            shifts[index] = shift = next(fits, now - before - step)
            last[index] = now - shift, (packet.duration or 0) * unit or now - shift - before or step
        ticks = round(shifts.get(index, shifts[video.index]) / unit)
        if ticks and packet.pts is not None:
            packet.pts -= ticks
        if ticks and packet.dts is not None:
            packet.dts -= ticks
        yield packet


def _stated_size(head: bytes) -> int:
    """The length that a Matroska or AVI file's header gives it, or 0."""
    if head.startswith(b"RIFF"):
        size = int.from_bytes(head[4:8], "little")
        return size if size < 2**32 - 1 else 0
    if not (segment := re.match(rb"\x1aE\xdf\xa3.*?\x18S\x80g(?=[^\0])", head, re.DOTALL)):
        return 0
    at = segment.end()
    length = 9 - head[at].bit_length()
    unknown = 2 ** (7 * length) - 1
    size = int.from_bytes(head[at : at + length]) & unknown
    return at + length + size if size != unknown else 0


def _rising(stamps: list[int | None], step: int) -> list[int]:
    """AVI stamps frames in the order of decoding, and a bare stream not at all."""
    known = iter(sorted(stamp for stamp in stamps if stamp is not None))
    result: list[int] = []
    for stamp in stamps:
        before = result[-1] if result else None
        if stamp is None:
            result.append(0 if before is None else before + step)
        else:
            result.append(next(known) if before is None else max(next(known), before + 1))
    return result


def survey(source: Path) -> Survey:
    """Decodes a clip once, quickly, so that damage is found before any work is done."""
    with source.open("rb") as file:
        if _stated_size(file.read(256)) > source.stat().st_size:
            raise UserError(_DAMAGED)
    first, interlaced, stamps, levels, sizes, end = None, False, [], [], {}, 0.0
    shrink, flags = VideoReformatter().reformat, Interpolation.POINT | Interpolation.ACCURATE_RND
    with opened(source) as (reader, video):
        video.codec_context.options = {"skip_loop_filter": "all"}
        for packet in packets(reader, video):
            if packet.pts is not None and packet.time_base:
                end = max(end, (packet.pts + (packet.duration or 0)) * float(packet.time_base))
            for frame in packet.decode() if packet.stream is video else ():
                if frame.is_corrupt:
                    raise UserError(_DAMAGED)
                first, interlaced = first or frame, interlaced or frame.interlaced_frame
                sizes[frame.width, frame.height] = frame.width * frame.height
                stamps.append(frame.pts)
                small = shrink(frame, 64, 64, "rgb24", interpolation=flags, threads=1)
                levels.append(small.to_ndarray().mean() / 255)
        if first is None:
            raise UserError("holds no video frames")
        length = (reader.duration or 0) / av.time_base - float(start_of(reader))
        if reader.format.name.startswith(_STATE_THEIR_LENGTH) and end < 0.9 * length - 0.5:
            raise UserError(_DAMAGED)
        unit = float(video.time_base)
        rising = _rising(stamps, max(round(1 / float(video.guessed_rate or 25) / unit), 1))
    fades = find_fades(np.array(rising) * unit, np.array(levels))
    return Survey(first, max(sizes, key=sizes.__getitem__), interlaced, rising, fades)


def frames(
    reader: Any, video: Any, found: Survey, others: Callable[[Any], None]
) -> Iterator[tuple[Any, Fade]]:
    """Each whole picture with its fade. Meanwhile the other streams' packets go to `others`."""

    def decoded() -> Iterator[Any]:
        stamps = iter(found.stamps)
        for packet in packets(reader, video):
            if packet.stream is not video:
                others(packet)
                continue
            for frame, stamp in zip(packet.decode(), stamps, strict=False):
                frame.pts, frame.time_base = stamp, video.time_base
                yield frame

    if not found.interlaced:
        yield from zip(decoded(), found.fades, strict=False)
        return
    stamps = 2 * np.array(found.stamps)
    for frame in _deinterlaced(decoded(), video):
        yield frame, found.fades[max(int(np.searchsorted(stamps, frame.pts, "right")) - 1, 0)]


def _deinterlaced(source: Iterator[Any], video: Any) -> Iterator[Any]:
    """A picture for each field, so that motion stays as smooth. The time base is halved."""
    for _, run in itertools.groupby(source, lambda f: (f.width, f.height, f.format.name)):
        first, graph = next(run), av.filter.Graph()
        graph.link_nodes(
            graph.add_buffer(first, time_base=video.time_base),
            graph.add("bwdif", mode="send_field", deint="interlaced"),
            graph.add("buffersink"),
        ).configure()
        for frame in itertools.chain([first], run, [None]):
            graph.vpush(frame)
            try:
                while True:
                    yield graph.vpull()
            except (av.BlockingIOError, av.EOFError):
                continue
