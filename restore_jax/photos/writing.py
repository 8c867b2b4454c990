"""Encoding photos."""

import io
from pathlib import Path
from xml.parsers.expat import ExpatError

import numpy as np
import pyvips
from PIL import Image

from restore_jax.atomic import atomically
from restore_jax.errors import UserError
from restore_jax.imaging.colour import to_uint8, white
from restore_jax.photos import heif, jpeg_extras, metadata, png, profiles, xmp
from restore_jax.photos.formats import FORMAT_OF_SUFFIX
from restore_jax.photos.photo import Photo, from_vips, to_vips

DEFAULT_QUALITY = 95
_MOST_BITS = {"jpeg": 8, "webp": 8, "bmp": 8, "heic": 10, "avif": 12}
_HOLD_HDR = ("avif", "heic", "png")
_HOLDERS = {
    "exif": ("EXIF", ("jpeg", "png", "tiff", "webp", "avif", "heic")),
    "xmp": ("XMP", ("jpeg", "png", "tiff", "webp", "avif", "heic")),
    "iptc": ("IPTC", ("jpeg", "png", "tiff")),
    "gain_map": ("the HDR gain map (JPEG keeps it)", ("jpeg",)),
}
"""For fields of a photo, what the user calls them and the formats in which they can be written."""


def write_photo(path: Path, photo: Photo, *, quality: int = DEFAULT_QUALITY) -> list[str]:
    """Writes the format that the extension names, atomically. Returns what it could not keep."""
    try:
        data, notes = photo_file(photo, FORMAT_OF_SUFFIX[path.suffix.lower()], quality=quality)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    with atomically(path) as partial:
        partial.write_bytes(data)
    return notes


def photo_file(photo: Photo, kind: str, *, quality: int) -> tuple[bytes, list[str]]:
    """The bytes of a file, and notes on what its format could not keep."""
    fitted = _fit_metadata(_fit_pixels(photo, kind), kind)
    try:
        return encode(fitted, kind, quality=quality), list(fitted.notes[len(photo.notes) :])
    except UserError:
        raise
    except (pyvips.Error, ValueError, RuntimeError, ExpatError) as error:
        reason = (getattr(error, "detail", None) or str(error)).strip().partition("\n")[0]
        raise UserError(f"cannot be written as {kind.upper()} ({reason})") from error


def _fit_pixels(photo: Photo, kind: str) -> Photo:
    name = kind.upper()
    if photo.hdr_transfer and kind not in _HOLD_HDR:
        note = f"{name} cannot hold HDR, so highlights were rolled off; AVIF, HEIC and PNG keep it"
        photo = profiles.as_sdr(photo).replace(note)
    if photo.icc and (kind == "bmp" or (photo.colours == 1 and kind in ("webp", "avif"))):
        note = f"{name} cannot hold the colour profile, so colours were converted to sRGB"
        photo = profiles.as_srgb(photo).replace(note)
    if photo.has_alpha and kind in ("jpeg", "bmp"):
        top = white(photo.pixels.dtype)
        pixels = from_vips(to_vips(photo.pixels).flatten(background=top, max_alpha=top))
        note = f"{name} has no transparency, so the photo was laid on white"
        photo = photo.replace(note, pixels=pixels)
    most = _MOST_BITS.get(kind, 16)
    # 16-bit pixels never fit in 8, whatever depth their file declared.
    if photo.pixels.dtype == np.uint16 and max(photo.bits, 9) > most:
        note = f"{name} is written with {most} bits a channel; PNG and TIFF keep 16"
        photo = photo.replace(note, pixels=to_uint8(photo.pixels) if most == 8 else photo.pixels)
    return photo


def _fit_metadata(photo: Photo, kind: str) -> Photo:
    lost = []
    for field, (label, holders) in _HOLDERS.items():
        if getattr(photo, field) and kind not in holders:
            lost.append(label)
            photo = photo.replace(**{field: None})
    lost += [
        block.label for block in (*photo.blocks, photo.trailer) if block and block.home != kind
    ]
    blocks = tuple(block for block in photo.blocks if block.home == kind)
    trailer = photo.trailer if photo.trailer and photo.trailer.home == kind else None
    packet, extension = photo.xmp, photo.xmp_extension
    if packet and extension and kind != "jpeg":
        packet, extension = xmp.joined(packet, extension), None
    packet = packet and xmp.describing(packet, gain_map=photo.gain_map, trailer=bool(trailer))
    photo = photo.replace(blocks=blocks, trailer=trailer, xmp=packet, xmp_extension=extension)
    if not lost:
        return photo
    return photo.replace(f"left out of the {kind.upper()}: {', '.join(dict.fromkeys(lost))}")


def encode(photo: Photo, kind: str, *, quality: int = DEFAULT_QUALITY) -> bytes:
    """The bytes of a file, for a photo that the format can hold."""
    if kind == "heic":
        return heif.encode_heic(photo, quality)
    if kind == "bmp":
        buffer, grey = io.BytesIO(), photo.colours == 1
        Image.fromarray(photo.pixels[..., 0] if grey else photo.pixels).save(buffer, "BMP")
        return buffer.getvalue()
    xres, yres = photo.pixels_per_mm or (72 / 25.4,) * 2
    image = to_vips(photo.pixels).copy(xres=xres, yres=yres)
    for name, blob in {"icc-profile-data": photo.icc, "xmp-data": photo.xmp}.items():
        if blob:
            image.set_type(pyvips.GValue.blob_type, name, blob)
    if kind == "avif":
        return _encode_avif(image, photo, quality)
    if kind == "jpeg":
        tagged = photo.replace(iptc=None) if jpeg_extras.holds_iptc(photo) else photo
        data = metadata.with_tags(image.jpegsave_buffer(Q=quality, keep="icc"), tagged)
        return jpeg_extras.with_extras(data, photo)
    if kind == "png":
        data = image.pngsave_buffer(compression=3, filter="up", keep="icc|xmp")
        return png.with_chunks(metadata.with_tags(data, photo), photo)
    if kind == "webp":
        effort = 4 if photo.lossless else 1
        data = image.webpsave_buffer(
            Q=quality, lossless=photo.lossless, effort=effort, keep="icc|xmp"
        )
    else:
        data = image.tiffsave_buffer(compression="deflate", level=1)
    return metadata.with_tags(data, photo)


def _encode_avif(image: pyvips.Image, photo: Photo, quality: int) -> bytes:
    if photo.exif:  # libvips writes only the tags that it parsed itself.
        parsed = pyvips.Image.webpload_buffer(metadata.exif_carrier(photo))
        for name in parsed.get_fields():
            if name.startswith("exif-"):
                image.set_type(parsed.get_typeof(name), name, parsed.get(name))
    data = image.heifsave_buffer(
        Q=quality,
        compression="av1",
        bitdepth=8 if photo.pixels.dtype == np.uint8 else 10 if photo.bits <= 10 else 12,
        effort=1,
        keep="all" if photo.exif else "icc|xmp",  # Or libvips makes up an EXIF block.
        **({"profile": "srgb"} if photo.cicp else {}),
    )
    return heif.with_code_points(data, photo.cicp) if photo.cicp else bytes(data)
