"""A JPEG stream: its segments, and whether its compressed data is whole."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from restore_jax.errors import UserError
from restore_jax.imaging.types import Pixels

START, END = b"\xff\xd8", b"\xff\xd9"
APP0, APP1, APP2, APP11, APP14, COMMENT = 0xE0, 0xE1, 0xE2, 0xEB, 0xEE, 0xFE
MOST_PAYLOAD = 65533

_SEQUENTIAL, _HUFFMAN, _SCAN = (0xC0, 0xC1), 0xC4, 0xDA
_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_HARMLESS = re.compile("JFIF revision|Adobe color transform|subsampling|precision", re.IGNORECASE)
"""What the strict decoder complains of in whole files."""
_SLACK = 8
"""The spare bytes that some cameras leave after whole data."""


class Segment(NamedTuple):
    """A marker and its payload."""

    marker: int
    payload: bytes
    at: int = 0
    """Where the payload lay in its file."""

    def __bytes__(self) -> bytes:
        return bytes([0xFF, self.marker]) + (len(self.payload) + 2).to_bytes(2) + self.payload

    @property
    def is_metadata(self) -> bool:
        return self.marker >= APP0


class Stream(NamedTuple):
    """One picture."""

    segments: list[Segment]
    """Those before the first scan."""
    scans: bytes
    end: int | None
    """The offset after the end marker, if there is one."""

    def payloads(self, prefix: bytes) -> list[bytes]:
        """What follows `prefix` in each segment that starts with it."""
        return [s.payload[len(prefix) :] for s in self.segments if s.payload.startswith(prefix)]

    def file(self, segments: Iterable[Segment] | None = None) -> bytes:
        """The picture as a file, with these segments or its own."""
        chosen = self.segments if segments is None else segments
        return b"".join([START, *map(bytes, chosen), self.scans, END])


def parse(data: bytes, start: int = 0) -> Stream:
    """The picture that starts at an offset."""
    segments, at, scans = [], start + 2, None
    while (found := _MARKER.search(data, at)) and found[0] != END:
        marker, body = found[0][1], found.end() + 2
        at = found.end() + max(int.from_bytes(data[found.end() : body]), 2)
        if marker == _SCAN and scans is None:
            scans = found.start()
        elif scans is None:
            segments.append(Segment(marker, data[body:at], body))
    if scans is None:
        raise UserError("is damaged or cut short")
    return Stream(segments, data[scans : found and found.start()], found and found.end())


def _has_zeroed_data(stream: Stream) -> bool:
    """Zeros can decode without a fault. They are natural only if they stand for empty blocks."""
    if bytes(256) not in stream.scans.rstrip(b"\0"):
        return False
    for tables in (segment.payload for segment in stream.segments if segment.marker == _HUFFMAN):
        while len(tables) > 17:
            is_ac, first_symbol = tables[0] >> 4, tables[17]
            if is_ac and first_symbol:
                return True
            tables = tables[17 + sum(tables[1:17]) :]
    return False


def decode_strictly(stream: Stream, channels: int) -> Pixels | None:
    """Refuses damaged data, which libvips passes. None leaves a harmless oddity to libvips."""
    import simplejpeg

    if any(segment.marker in _SEQUENTIAL for segment in stream.segments):
        if _has_zeroed_data(stream):
            raise UserError("is damaged (part of its data is zeroed)")
        # Samsung leaves three fixed bytes at 0, and the warning would end the check.
        end = 2 + int.from_bytes(stream.scans[2:4])
        stream = stream._replace(scans=stream.scans[: end - 3] + b"\0?\0" + stream.scans[end:])
    try:
        space = {1: "gray", 4: "cmyk"}.get(channels, "rgb")
        return simplejpeg.decode_jpeg(stream.file(), space, strict=True)
    except ValueError as error:
        spare = re.search(r"(\d+) extraneous bytes", str(error))
        if _HARMLESS.search(str(error)) or (spare and int(spare[1]) <= _SLACK):
            return None
        if spare and stream.scans.endswith(bytes(_SLACK)):  # Padding, or else lost data.
            unpadded = stream._replace(scans=stream.scans.rstrip(b"\0") + bytes(2))
            return decode_strictly(unpadded, channels)
        raise UserError(f"is damaged or cut short ({error})") from error
