"""HEIC, through pillow-heif, and AVIF, through libvips. The two share a container."""

import io
import re
import struct
from typing import Any

import numpy as np
import pyvips

from restore_jax.errors import UserError, require
from restore_jax.photos import profiles, xmp
from restore_jax.photos.boxes import Box, boxes, named
from restore_jax.photos.headers import check_single, check_size
from restore_jax.photos.jpeg_extras import gain_map_file
from restore_jax.photos.photo import Block, Photo, photo_of, to_vips, trailer_block

_APPLE_GAIN_MAP = "urn:com:apple:photo:2020:aux:hdrgainmap"
_LIGHT = (
    "content_light_level",
    "mastering_display_colour_volume",
    "ambient_viewing_environment",
    "nominal_diffuse_white_luminance",
)
_APPENDED = (b"mpvd", b"sefd")
"""A motion photo's clip, and Samsung's index."""
_BT601, _BT2020 = 6, 9
"""Matrices, as ITU-T H.273 numbers them."""
_GAIN_MAP_LOST = "the HDR gain map was left out, as it cannot be read from this format"


def _meta(data: bytes) -> dict[bytes, Box]:
    """The boxes that describe the pictures."""
    file = io.BytesIO(data)
    if (meta := named(file).get(b"meta")) is None:
        raise UserError("is damaged or cut short")
    return named(file, meta._replace(body=meta.body + 4))


def _code_points(data: bytes) -> tuple[int, int] | None:
    """The main picture's. A gain map or a preview beside it has its own."""
    file, meta = io.BytesIO(data), _meta(data)
    parts = named(file, meta[b"iprp"])
    properties, links = list(boxes(file, parts[b"ipco"])), parts[b"ipma"]
    primary = int.from_bytes(data[meta[b"pitm"].body + 4 : meta[b"pitm"].end])
    id_size, link_size = 4 if data[links.body] else 2, 1 + data[links.body + 3] % 2
    file.seek(links.body + 8)
    owned: dict[int, list[Box]] = {}
    while file.tell() < links.end:
        item, count = int.from_bytes(file.read(id_size)), ord(file.read(1))
        numbers = [
            int.from_bytes(file.read(link_size)) % 2 ** (8 * link_size - 1) for _ in range(count)
        ]
        owned[item] = [
            properties[n - 1] for n in numbers if n and properties[n - 1].name == b"colr"
        ]
    # A grid may leave its colours to its tiles, which come first.
    for box in owned.get(primary) or (
        owned[min(owned)] if b"grid" in meta[b"iinf"].read(file) else []
    ):
        if data.startswith(b"nclx", box.body):
            return struct.unpack_from(">HH", data, box.body + 4)
    return None


def _finished(photo: Photo, data: bytes, pictures: int) -> Photo:
    file = io.BytesIO(data)
    if pictures > 1:
        photo = photo.replace("only its main picture was kept, not the other views")
    if b"tmap" in _meta(data)[b"iinf"].read(file) and not photo.gain_map:
        photo = photo.replace(_GAIN_MAP_LOST)
    return profiles.with_code_points(photo, _code_points(data))


def read_avif(data: bytes) -> Photo:
    """Decodes the main picture."""
    check_single(2 if data[8:12] == b"avis" else 1)
    image = pyvips.Image.heifload_buffer(data, access="sequential", fail_on="error")
    exif = image.get("exif-data") if image.get_typeof("exif-data") else None
    # A grid's tiles and a gain map can be counted as pictures.
    has_parts = re.search(rb"grid|tmap", _meta(data)[b"iinf"].read(io.BytesIO(data)))
    photo = photo_of(image).replace(exif=exif)
    return _finished(photo, data, 1 if has_parts else image.get("n-pages"))


def _apple_gain_map(heif: Any, data: bytes) -> bytes | None:
    """As Apple stores it in a JPEG."""
    if not (items := heif.info.get("aux", {}).get(_APPLE_GAIN_MAP)):
        return None
    packets = re.findall(rb"<x:xmpmeta.*?</x:xmpmeta>", data, re.DOTALL)
    packet = next((packet for packet in packets if b"HDRGainMapVersion" in packet), None)
    try:
        gains = to_vips(np.atleast_3d(np.array(heif.get_aux_image(items[0]))))
    except NotImplementedError:  # It has more than 8 bits.
        return None
    same_shape = abs(gains.width / gains.height - heif.size[0] / heif.size[1]) < 0.02
    if not (packet and same_shape):
        return None
    if _APPLE_GAIN_MAP.encode() not in packet:
        kind = f'xmlns:apdi="{xmp.APPLE_PIXEL_DATA}" apdi:AuxiliaryImageType="{_APPLE_GAIN_MAP}"'
        packet = xmp.joined(packet, xmp.packet(kind))
    return gain_map_file(gains, packet)


def read_heic(data: bytes) -> Photo:
    """Decodes the main picture, and Apple's gain map."""
    pillow_heif = require("pillow_heif", extra="heic", purpose="HEIC")
    file = io.BytesIO(data)
    heif = pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    check_size(*heif.size)
    info = heif.info
    blocks = [Block("heic", "the HDR light levels", {k: info[k]}) for k in _LIGHT if k in info]
    if items := [item for item in info.get("metadata", ()) if item["type"] != "uri "]:
        blocks.append(Block("heic", "the camera's own metadata", {"metadata": items}))
    appended = b"".join(box.read(file) for box in boxes(file) if box.name in _APPENDED)
    photo = Photo(
        np.atleast_3d(np.array(heif)),
        icc=info.get("icc_profile") or None,
        exif=info.get("exif"),
        xmp=info.get("xmp"),
        blocks=tuple(blocks),
        trailer=trailer_block("heic", appended),
        bits=info["bit_depth"],
    )
    kinds = info.get("aux", {})
    if gain_map := _apple_gain_map(heif, data):
        photo = photo.replace(gain_map=gain_map)
    elif any("gainmap" in kind for kind in kinds):
        photo = photo.replace(_GAIN_MAP_LOST)
    if info.get("depth_images") or any("gainmap" not in kind for kind in kinds):
        photo = photo.replace("its depth map or mattes were left out, as they cannot be written")
    if len(items) < len(info.get("metadata", ())):
        photo = photo.replace("the camera's editing data was left out")
    return _finished(photo, data, len(heif))


def encode_heic(photo: Photo, quality: int) -> bytes:
    """The bytes of a HEIC file."""
    pillow_heif = require("pillow_heif", extra="heic", purpose="HEIC")
    height, width, channels = photo.pixels.shape
    mode = ("L", "LA", "RGB", "RGBA")[channels - 1] + ";16" * (photo.pixels.dtype == np.uint16)
    options = {name: value for block in photo.blocks for name, value in block.content.items()}
    if photo.cicp:
        options |= {
            "color_primaries": photo.cicp[0],
            "transfer_characteristics": photo.cicp[1],
            "matrix_coefficients": _BT2020 if photo.cicp[0] == _BT2020 else _BT601,
            "full_range_flag": 1,
        }
    buffer = io.BytesIO()
    pillow_heif.encode(
        mode.replace("L;16", "I;16"),
        (width, height),
        photo.pixels.tobytes(),
        buffer,
        quality=quality,
        icc_profile=None if photo.cicp else photo.icc,
        exif=photo.exif and b"Exif\0\0" + photo.exif,
        xmp=photo.xmp,
        enc_params={"preset": "ultrafast"},
        **options,
    )
    data = buffer.getvalue()
    return data + _relocated(photo.trailer.content, len(data)) if photo.trailer else data


def _relocated(trailer: bytes, offset: int) -> bytes:
    """Samsung's index finds the clip by its offset in the file."""
    clip = named(io.BytesIO(trailer)).get(b"mpvd")
    head, tag, tail = trailer.rpartition(b"MotionPhoto_Datampv2")
    return head + tag + (offset + clip.body).to_bytes(4) + tail[4:] if clip and tag else trailer


def with_code_points(avif: bytes, cicp: tuple[int, int]) -> bytes:
    """Relabels an AVIF that libvips wrote with a profile, as it can write no code points.

    The profile's box becomes theirs, and the picture's own header, which says sRGB, is changed too.
    """
    data, file = bytearray(avif), io.BytesIO(avif)
    properties = named(file, _meta(avif)[b"iprp"])[b"ipco"]
    colour = named(file, properties)[b"colr"]
    label = struct.pack(">I8sHHHB", 19, b"colrnclx", *cicp, _BT601, 0x80)
    spare = colour.end - colour.start - len(label)  # It goes last, so that nothing is renumbered.
    filler = (spare.to_bytes(4) + b"free").ljust(spare, b"\0")
    data[colour.start : properties.end] = label + avif[colour.end : properties.end] + filler
    header = avif.index(b"\x12\x00\x0a", named(file)[b"mdat"].body) + 4
    size = avif[header - 1]
    bits = f"{int.from_bytes(avif[header : header + size]):0{8 * size}b}"
    old, new = (f"{p:08b}{t:08b}{_BT601:08b}" for p, t in ((1, 13), cicp))
    data[header : header + size] = int(new.join(bits.rsplit(old, 1)), 2).to_bytes(size)
    return bytes(data)
