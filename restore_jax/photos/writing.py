"""Encoding photos."""

import dataclasses
import io
import struct
from pathlib import Path

import numpy as np
import pyvips
from PIL import Image

from restore_jax.atomic import atomically
from restore_jax.errors import UserError, require
from restore_jax.imaging.colour import to_uint8, white
from restore_jax.photos import metadata, profiles
from restore_jax.photos.formats import FORMAT_OF_SUFFIX
from restore_jax.photos.photo import Photo, from_vips, to_vips

DEFAULT_QUALITY = 95
_MOST_BITS = {"jpeg": 8, "webp": 8, "bmp": 8, "heic": 10, "avif": 12}


def write_photo(path: Path, photo: Photo, *, quality: int = DEFAULT_QUALITY) -> list[str]:
    """Writes the format that the extension names, atomically. Returns what it could not keep."""
    kind = FORMAT_OF_SUFFIX[path.suffix.lower()]
    photo, notes = _fit(photo, kind)
    try:
        data = encode(photo, kind, quality=quality)
    except pyvips.Error as error:
        reason = (error.detail or str(error)).strip().partition("\n")[0]
        raise UserError(f"{path}: cannot be written as {kind.upper()} ({reason})") from error
    except (SyntaxError, struct.error) as error:
        raise UserError(f"{path}: the photo's EXIF is damaged; use --strip-metadata") from error
    with atomically(path) as partial:
        partial.write_bytes(data)
    return notes


def _fit(photo: Photo, kind: str) -> tuple[Photo, list[str]]:
    """Reduces a photo to what a format can hold."""
    notes, name = [], kind.upper()
    if photo.icc and (kind == "bmp" or (photo.colours == 1 and kind in ("webp", "avif"))):
        photo = profiles.as_srgb(photo)
        notes.append(f"{name} cannot hold the colour profile, so colours were converted to sRGB")
    if photo.exif and kind == "bmp":
        notes.append("BMP cannot hold EXIF, so it was left out")
    pixels = photo.pixels
    if photo.has_alpha and kind in ("jpeg", "bmp"):
        top = white(pixels.dtype)
        pixels = from_vips(to_vips(pixels).flatten(background=top, max_alpha=top))
        notes.append(f"{name} has no transparency, so the photo was laid on white")
    most = _MOST_BITS.get(kind, 16)
    # 16-bit pixels never fit in 8, whatever depth their file declared.
    if pixels.dtype == np.uint16 and max(photo.bits, 9) > most:
        notes.append(f"{name} is written with {most} bits a channel; PNG and TIFF keep 16")
        pixels = to_uint8(pixels) if most == 8 else pixels
    return dataclasses.replace(photo, pixels=pixels), notes


def encode(photo: Photo, kind: str, *, quality: int = DEFAULT_QUALITY) -> bytes:
    """The bytes of a file, for a photo that the format can hold."""
    if kind in ("bmp", "heic"):
        buffer = io.BytesIO()
        if kind == "heic":
            _save_heic(buffer, photo, quality)
        else:
            grey = photo.colours == 1
            Image.fromarray(photo.pixels[..., 0] if grey else photo.pixels).save(buffer, "BMP")
        return buffer.getvalue()
    image = metadata.attach(to_vips(photo.pixels), photo)
    keep = "all" if photo.exif else "icc|xmp|iptc"  # Or libvips makes up an EXIF block.
    if kind == "jpeg":
        return bytes(image.jpegsave_buffer(Q=quality, keep=keep))
    if kind == "png":
        return bytes(image.pngsave_buffer(compression=3, filter="up", keep=keep))
    if kind == "webp":
        return bytes(image.webpsave_buffer(Q=quality, lossless=photo.lossless, keep=keep))
    if kind == "avif":
        bits = 8 if photo.pixels.dtype == np.uint8 else 10 if photo.bits <= 10 else 12
        return bytes(
            image.heifsave_buffer(Q=quality, compression="av1", bitdepth=bits, effort=2, keep=keep)
        )
    tiff = bytes(image.tiffsave_buffer(compression="deflate", level=1, tile=bool(photo.exif)))
    return metadata.add_tiff_exif(tiff, photo.exif) if photo.exif else tiff


def _save_heic(buffer: io.BytesIO, photo: Photo, quality: int) -> None:
    pillow_heif = require("pillow_heif", extra="heic", purpose="HEIC")
    height, width, channels = photo.pixels.shape
    mode = ("L", "LA", "RGB", "RGBA")[channels - 1] + ";16" * (photo.pixels.dtype == np.uint16)
    pillow_heif.encode(
        mode.replace("L;16", "I;16"),
        (width, height),
        photo.pixels.tobytes(),
        buffer,
        quality=quality,
        icc_profile=photo.icc,
        exif=photo.exif and metadata.upright_exif(photo.exif),
        xmp=photo.xmp and metadata.fresh_xmp(photo.xmp),
        enc_params={"preset": "ultrafast"},
    )
