"""The boxes of which HEIC, AVIF, MP4 and MOV files are made (ISO/IEC 14496-12)."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple


class Box(NamedTuple):
    """A box's name, and where it and its content lie."""

    name: bytes
    start: int
    body: int
    end: int

    def read(self, file: BinaryIO) -> bytes:
        """All of it, with its header."""
        file.seek(self.start)
        return file.read(self.end - self.start)


def boxes(file: BinaryIO, parent: Box | None = None) -> Iterator[Box]:
    """The whole boxes in a file, or in one of its boxes."""
    at, end = (parent.body, parent.end) if parent else (0, file.seek(0, io.SEEK_END))
    while at + 8 <= end:
        file.seek(at)
        (size, name), body = struct.unpack(">I4s", file.read(8)), at + 8
        if size == 1:
            size, body = int.from_bytes(file.read(8)), body + 8
        size = size or end - at
        if not body <= at + size <= end:
            return
        yield Box(name, at, body, at + size)
        at += size


def named(file: BinaryIO, parent: Box | None = None) -> dict[bytes, Box]:
    """`boxes` by name."""
    return {box.name: box for box in boxes(file, parent)}
