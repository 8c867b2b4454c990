"""The chunks of a PNG that libvips passes by: text, code points and other programs' own."""

import struct
import zlib
from collections.abc import Iterator

import pyvips

from restore_jax.photos import profiles
from restore_jax.photos.headers import check_single
from restore_jax.photos.photo import CREDENTIALS_LOST, Block, Photo, photo_of

_AFTER_HEADER = 33
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_NOT_TEXT = (b"XML:com.adobe.xmp\0", b"Raw profile type ")
"""Text chunks that hold XMP, EXIF or IPTC, which are written afresh."""
_STILL_TRUE = (b"tIME", b"sCAL", b"mDCV", b"mDCv", b"cLLI", b"cLLi")


def _chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The name and content of each, but for the pixels."""
    at, name = 8, b""
    while at + 12 <= len(data) and name != b"IEND":
        size, name = struct.unpack_from(">I4s", data, at)
        if name != b"IDAT":
            yield name, data[at + 8 : at + 8 + size]
        at += size + 12


def _chunk(name: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)


def read_png(data: bytes) -> Photo:
    """Decodes a still PNG."""
    chunks = list(_chunks(data))
    found = dict(chunks)
    check_single(int.from_bytes(found.get(b"acTL", b"")[:4]))
    photo = photo_of(pyvips.Image.pngload_buffer(data, access="sequential", fail_on="error"))
    blocks = []
    for name, content in chunks:
        safe_to_copy = name[3:].islower() and name not in (b"pHYs", b"eXIf", *_TEXT)
        if name in _TEXT and not content.startswith(_NOT_TEXT):
            blocks.append(Block("png", "the text chunks", _chunk(name, content)))
        elif safe_to_copy or name in _STILL_TRUE:
            blocks.append(Block("png", f"the {name.decode('latin1')} chunk", _chunk(name, content)))
    if b"caBX" in found:
        photo = photo.replace(CREDENTIALS_LOST)
    cicp = struct.unpack_from("BB", found[b"cICP"]) if b"cICP" in found else None
    photo = profiles.with_code_points(photo.replace(blocks=tuple(blocks)), cicp)
    gamma = int.from_bytes(found.get(b"gAMA", b"")) / 100_000
    if gamma and abs(gamma - 1 / 2.2) > 0.01 and not (cicp or photo.icc or b"sRGB" in found):
        return profiles.bake_gamma(photo, gamma)
    return photo


def with_chunks(data: bytes, photo: Photo) -> bytes:
    """A fresh PNG with the photo's code points and carried chunks."""
    chunks = [_chunk(b"cICP", bytes([*photo.cicp, 0, 1]))] if photo.cicp else []
    chunks += [block.content for block in photo.blocks]
    return b"".join([data[:_AFTER_HEADER], *chunks, data[_AFTER_HEADER:]]) if chunks else data
