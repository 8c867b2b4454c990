"""Decoding photos: libvips for most, as Pillow would drop the low byte of 16-bit colour."""

import io
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyvips
from PIL import BmpImagePlugin

from restore_jax.errors import UserError, require
from restore_jax.imaging.types import Pixels
from restore_jax.photos import heif, jpeg, profiles
from restore_jax.photos.headers import check_opened, check_size, naming, photo_kind
from restore_jax.photos.jpeg_extras import read_extras
from restore_jax.photos.metadata import read_metadata
from restore_jax.photos.photo import (
    MOTION_CLIP,
    Photo,
    from_vips,
    photo_of,
    trailer_block,
)
from restore_jax.photos.png import read_png


def read_photo(path: Path) -> Photo:
    """Decodes a photo with all its metadata. Any failure is a `UserError` that names the file."""
    with naming(path):
        kind, data = photo_kind(path), path.read_bytes()
        photo = _read_whole_jpeg(data) if kind == "jpeg" else _READERS[kind](data)
        return photo if kind in ("bmp", "gif") else read_metadata(photo, data, kind)


def read_rgb(path: Path) -> Pixels:
    """A photo as three sRGB channels at its own depth, for training and scoring."""
    with naming(path):
        photo = _READERS[photo_kind(path)](path.read_bytes())
        if photo.hdr_transfer:
            raise UserError("HDR (PQ or HLG) photos have no sRGB values; export an SDR copy")
        return profiles.srgb_pixels(photo)


def decode_png(data: bytes) -> Pixels:
    """The pixels of a PNG that we encoded ourselves."""
    return from_vips(pyvips.Image.pngload_buffer(data, access="sequential"))


def _open_jpeg(stream: jpeg.Stream) -> pyvips.Image:
    # With its end marker supplied, a file that was cut short only draws a warning.
    fail_on = "error" if stream.end else "warning"
    return pyvips.Image.jpegload_buffer(stream.file(), access="sequential", fail_on=fail_on)


def _read_jpeg(data: bytes) -> Photo:
    return profiles.with_code_points(photo_of(_open_jpeg(jpeg.parse(data))), None)


def _read_whole_jpeg(data: bytes) -> Photo:
    """With its data checked, and with all that it holds beside the picture."""
    stream = jpeg.parse(data)
    image, pixels, damaged = _open_jpeg(stream), None, False
    check_size(image.width, image.height)
    try:
        pixels = jpeg.decode_strictly(stream, image.bands)
    except UserError:
        trailer = trailer_block("jpeg", data[stream.end :]) if stream.end else None
        if not (damaged := trailer is not None and trailer.label == MOTION_CLIP):
            raise
    photo = photo_of(image, pixels if image.bands < 4 else None).replace(damaged=damaged)
    return read_extras(profiles.with_code_points(photo, None), stream, data)


def _read_tiff(data: bytes) -> Photo:
    from restore_jax.photos.tiff import read_tiff  # tifffile is slow to import.

    return profiles.with_code_points(read_tiff(data), None)


def _read_webp(data: bytes) -> Photo:
    lossless = re.search(rb"VP8[L ]|$", data)[0] == b"VP8L"  # type: ignore[index]
    photo = _read_still(pyvips.Image.webpload_buffer(data, access="sequential", fail_on="error"))
    return profiles.with_code_points(photo.replace(lossless=lossless), None)


def _read_gif(data: bytes) -> Photo:
    return _read_still(pyvips.Image.gifload_buffer(data, access="sequential", fail_on="error"))


def _read_still(image: pyvips.Image) -> Photo:
    check_opened(image, counts_pages=True)
    return photo_of(image)


def _read_bmp(data: bytes) -> Photo:
    with BmpImagePlugin.BmpImageFile(io.BytesIO(data)) as image:
        check_size(*image.size)
        mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
        return Photo(np.atleast_3d(np.asarray(image.convert(mode))))


def _read_raw(data: bytes) -> Photo:
    """Develops to 16-bit sRGB with the camera's white balance, and no scaling by content."""
    rawpy = require("rawpy", extra="raw", purpose="camera RAW")
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(io.BytesIO(data))
            check_size(raw.sizes.width, raw.sizes.height)
            pixels = raw.postprocess(
                use_camera_wb=True,
                no_auto_bright=True,
                adjust_maximum_thr=0,
                output_bps=16,
                gamma=(2.4, 12.92),
            )
    except rawpy.LibRawError as error:
        raise UserError(f"cannot be developed ({type(error).__name__})") from error
    return Photo(pixels, notes=("RAW was developed to 16-bit sRGB",))


_READERS: dict[str, Callable[[bytes], Photo]] = {
    "jpeg": _read_jpeg,
    "png": read_png,
    "tiff": _read_tiff,
    "webp": _read_webp,
    "avif": heif.read_avif,
    "heic": heif.read_heic,
    "bmp": _read_bmp,
    "gif": _read_gif,
    "raw": _read_raw,
}
