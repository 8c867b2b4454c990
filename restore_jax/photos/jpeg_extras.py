"""What a phone's JPEG holds beside its picture: XMP, makers' segments, a gain map and a clip."""

import re
import struct
from collections.abc import Iterator

import pyvips
from PIL import Image

from restore_jax.errors import UserError
from restore_jax.photos import jpeg, xmp
from restore_jax.photos.jpeg import APP0, APP1, APP2, APP11, APP14, COMMENT, Segment, Stream
from restore_jax.photos.photo import CREDENTIALS_LOST, Block, Photo, trailer_block, upright

_XMP = b"http://ns.adobe.com/xap/1.0/\0"
_EXTENSION = b"http://ns.adobe.com/xmp/extension/\0"
_ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496:-1\0"
_MPF, _ICC, _EXIF = b"MPF\0", b"ICC_PROFILE\0", b"Exif\0"
_WRITTEN_AFRESH = (_XMP, _EXTENSION, _ISO_GAIN_MAP, _MPF, _ICC, _EXIF, b"JFIF\0", b"JFXX\0")
_GAIN_MAP = re.compile(rb"hdr-gain-map|aux:hdrgainmap|HDRGainMapVersion")
_MP_ENTRIES, _MP_PRIMARY, _MP_PREVIEW = 0xB002, 0x030000, 0x01
_PHOTOSHOP = 0xED
_LABELS = {COMMENT: "the comment", _PHOTOSHOP: "Photoshop's resources"}


def read_extras(photo: Photo, stream: Stream, data: bytes) -> Photo:
    """The photo with all that its file holds, EXIF and IPTC aside."""
    blocks = []
    for segment in stream.segments:
        if segment.marker == APP11 and segment.payload.startswith(b"JP"):
            photo = photo.replace(CREDENTIALS_LOST)
        elif (
            segment.is_metadata
            and not segment.payload.startswith(_WRITTEN_AFRESH)
            and not (segment.marker == APP14 and segment.payload.startswith(b"Adobe"))
        ):
            label = _LABELS.get(segment.marker, "the camera's own segments")
            blocks.append(Block("jpeg", label, segment))
    packet = next(iter(stream.payloads(_XMP)), None)
    # Each part starts with the extension's name, its length and the part's offset.
    parts = sorted(part for part in stream.payloads(_EXTENSION) if part[:32] in (packet or b""))
    extension = b"".join(part[40:] for part in parts) or None
    photo = photo.replace(xmp=packet, xmp_extension=extension, blocks=tuple(blocks))
    photo = _read_appended(photo, stream, data)
    if not photo.gain_map and (stream.payloads(_ISO_GAIN_MAP) or b'"GainMap"' in (packet or b"")):
        photo = photo.replace("the HDR gain map that it mentions cannot be found")
    described = (packet or b"") + (extension or b"")
    if photo.orientation != 1 and re.search(rb'GDepth:Data|Semantic="Depth"', described):
        return photo.replace("its depth map is kept as it was, and not turned with the picture")
    return photo


def _further_pictures(stream: Stream, data: bytes) -> Iterator[tuple[int, int, Stream]]:
    """The type, offset and content of each that the Multi-Picture Format lists (CIPA DC-007)."""
    for segment in stream.segments:
        if not segment.payload.startswith(_MPF):
            continue
        index, after = Image.Exif(), stream.end
        try:
            index.load(segment.payload[4:])
            for kind, _, offset in struct.iter_unpack(f"{index.endian}III4x", index[_MP_ENTRIES]):
                start = segment.at + 4 + offset
                if offset and not data.startswith(jpeg.START, start):  # An editor moved it.
                    start = data.find(jpeg.START + b"\xff", after or len(data))
                if offset and after and start >= after:
                    picture = jpeg.parse(data, start)
                    after = picture.end
                    yield kind, start, picture
        except (SyntaxError, KeyError, TypeError, struct.error, UserError):
            return  # Whatever follows is then kept as a trailer.


def _read_appended(photo: Photo, stream: Stream, data: bytes) -> Photo:
    rest, at = [], stream.end or len(data)
    # Google's directory finds its items by their lengths, so those must all stay.
    listed = len(re.findall(rb"Item:Mime(?:=.|>)image/", photo.xmp or b"")) > 2
    for kind, start, picture in _further_pictures(stream, data):
        is_gain_map = picture.payloads(_ISO_GAIN_MAP) or any(
            map(_GAIN_MAP.search, picture.payloads(_XMP))
        )
        if is_gain_map and picture.end:
            photo = photo.replace(gain_map=_upright_gain_map(picture, photo.orientation))
        elif listed:
            continue
        elif kind >> 16 & 0xFF != _MP_PREVIEW:
            photo = photo.replace("only the main picture of this multi-picture JPEG was kept")
        rest.append(data[at:start] if listed and data[at:start].strip(b"\0") else b"")
        at = picture.end or len(data)
    return photo.replace(trailer=trailer_block("jpeg", b"".join([*rest, data[at:]])))


def gain_map_file(image: pyvips.Image, packet: bytes) -> bytes:
    """A gain map as a JPEG that describes itself."""
    return _described(_encoded(image), [Segment(APP1, _XMP + packet)])


def _encoded(image: pyvips.Image) -> Stream:
    return jpeg.parse(image.jpegsave_buffer(Q=95, keep="none"))


def _described(picture: Stream, description: list[Segment]) -> bytes:
    """The picture with its coding tables and what says how to apply it, and nothing personal."""
    kept = [s for s in description if s.payload.startswith((_ISO_GAIN_MAP, _ICC))]
    for segment in description:
        if segment.payload.startswith(_XMP) and (
            packet := xmp.gain_map_only(segment.payload.removeprefix(_XMP))
        ):
            kept.insert(0, Segment(APP1, _XMP + packet))
    coding = [s for s in picture.segments if not s.is_metadata or s.marker == APP14]
    return picture.file([*kept, *coding])


def _upright_gain_map(picture: Stream, orientation: int) -> bytes:
    """A gain map holds the ratio of HDR to ordinary light, which fits the restored picture too."""
    if orientation == 1:
        return _described(picture, picture.segments)
    turned = upright(pyvips.Image.jpegload_buffer(picture.file()), orientation)
    return _described(_encoded(turned), picture.segments)


def _xmp_segments(packet: bytes | None, extension: bytes | None) -> Iterator[Segment]:
    if not packet:
        return
    room = jpeg.MOST_PAYLOAD - len(_XMP)
    if len(packet) > room:
        packet, extension = xmp.split(xmp.joined(packet, extension or xmp.packet()), room)
    yield Segment(APP1, _XMP + packet)
    if extension:
        name = re.search(rb"HasExtendedXMP\W+(\w{32})", packet)
        head, step = _EXTENSION + (name[1] if name else xmp.guid(extension)), 65400
        for at in range(0, len(extension), step):
            place = struct.pack(">II", len(extension), at)
            yield Segment(APP1, head + place + extension[at : at + step])


def _index(primary: int, gain_map: int, offset: int) -> Segment:
    """The Multi-Picture Format's list of two pictures, given their sizes."""
    tags = struct.pack(">HHI4s", 0xB000, 7, 4, b"0100") + struct.pack(">HHII", 0xB001, 4, 1, 2)
    tags += struct.pack(">HHII", _MP_ENTRIES, 7, 32, 50)
    entries = struct.pack(">III4xIII4x", _MP_PRIMARY, primary, 0, 0, gain_map, offset)
    return Segment(APP2, _MPF + b"MM\0*" + struct.pack(">IH", 8, 3) + tags + bytes(4) + entries)


def holds_iptc(photo: Photo) -> bool:
    """Whether a JPEG's IPTC travels within its own segment."""
    return any(block.content.marker == _PHOTOSHOP for block in photo.blocks)


def with_extras(data: bytes, photo: Photo) -> bytes:
    """A JPEG with the photo's XMP, segments, gain map and trailer. It must come last."""
    if not (photo.xmp or photo.blocks or photo.gain_map or photo.trailer):
        return data
    stream = jpeg.parse(data)
    first = [s for s in stream.segments if s.marker == APP0 or s.payload.startswith(_EXIF)]
    rest = [
        *(block.content for block in photo.blocks),
        *(s for s in stream.segments if s not in first),
    ]
    first += _xmp_segments(photo.xmp, photo.xmp_extension)
    if photo.gain_map:
        if jpeg.parse(photo.gain_map).payloads(_ISO_GAIN_MAP):
            first.append(Segment(APP2, _ISO_GAIN_MAP + bytes(4)))
        before = len(jpeg.START) + sum(len(bytes(segment)) for segment in first)
        size = len(stream.file([*first, _index(0, 0, 0), *rest]))
        first.append(_index(size, len(photo.gain_map), size - before - 8))
    trailer = photo.trailer.content if photo.trailer else b""
    return b"".join([stream.file([*first, *rest]), photo.gain_map or b"", trailer])
