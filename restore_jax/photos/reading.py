"""Decoding photos: libvips for most, as Pillow would drop the low byte of 16-bit colour."""

import contextlib
import dataclasses
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyvips
from PIL import BmpImagePlugin, PngImagePlugin

from restore_jax.errors import UserError, require
from restore_jax.imaging.types import Pixels
from restore_jax.photos import profiles
from restore_jax.photos.formats import HDR_TRANSFERS, sniff
from restore_jax.photos.metadata import tiff_exif
from restore_jax.photos.photo import Photo, check_size, from_vips

_HEAD_BYTES = 1 << 18
_GAIN_MAP = re.compile(rb"hdrgm:|urn:iso:std:iso:ts:21496|HDRGainMap|aux:hdrgainmap")


def read_photo(path: Path) -> Photo:
    """Decodes a photo. Any failure is a `UserError` that names the file."""
    with _naming(path):
        kind = sniff(path)
        if kind == "hdr":
            raise UserError("HDR files are not supported; export an SDR copy")
        if kind in (None, "video"):
            raise UserError("not a JPEG, PNG, TIFF, WebP, AVIF, HEIC, BMP, GIF or RAW photo")
        if kind == "raw":
            return _read_raw(path)
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
        code_point_profile = _code_point_profile(kind, head)
        if kind == "bmp":
            photo = _read_bmp(path)
        elif kind == "heic":
            photo = _read_heic(path)
        elif kind == "png":
            photo = _read_png(path)
        else:
            photo = _read_with_vips(path, kind, head)
        profiles.check_profile(photo)
        return dataclasses.replace(
            photo,
            icc=photo.icc or code_point_profile,
            notes=photo.notes + _extra_images(kind, head),
        )


def read_rgb(path: Path) -> Pixels:
    """A photo as three sRGB channels at its own depth, for training and scoring."""
    return profiles.srgb_pixels(read_photo(path))


def decode_png(data: bytes) -> Pixels:
    """The pixels of a PNG that we encoded ourselves."""
    return from_vips(pyvips.Image.pngload_buffer(data, access="sequential"))


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    except (pyvips.Error, OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        detail = getattr(error, "strerror", None) or getattr(error, "detail", None) or str(error)
        reason = detail.strip().partition("\n")[0]
        raise UserError(f"{path}: cannot be read ({reason})") from error


def _check_single(frames: int) -> None:
    if frames > 1:
        raise UserError("animated and multi-page files are not supported; export single images")


def _code_point_profile(kind: str, head: bytes) -> bytes | None:
    """The profile that H.273 code points stand for. libvips passes them by, HDR ones too."""
    if kind in ("avif", "heic") and (box := re.search(rb"colrnclx(.{4})", head, re.DOTALL)):
        primaries, transfer = struct.unpack(">HH", box[1])
    elif kind == "png" and (box := re.search(rb"\0\0\0\x04cICP(..)", head, re.DOTALL)):
        primaries, transfer = box[1]
    else:
        return None
    if transfer in HDR_TRANSFERS or primaries == 9:
        raise UserError("HDR (PQ, HLG or BT.2020) photos are not supported; export an SDR copy")
    return profiles.display_p3() if primaries == 12 else None


def _extra_images(kind: str, head: bytes) -> tuple[str, ...]:
    if _GAIN_MAP.search(head):
        return ("the HDR gain map was left out, as it describes the old tones",)
    if kind == "jpeg" and re.search(rb"\xff\xe2..MPF\0", head, re.DOTALL):
        return ("only the main picture of this multi-picture JPEG was kept",)
    return ()


def _read_with_vips(path: Path, kind: str, head: bytes = b"") -> Photo:
    _check_single(2 if kind == "avif" and head[8:12] == b"avis" else 1)
    load = getattr(pyvips.Image, f"{'heif' if kind == 'avif' else kind}load_source")
    with path.open("rb") as file:  # By descriptor, as libvips reads [...] in a name as options.
        source = pyvips.Source.new_from_descriptor(file.fileno())
        image = load(source, access="sequential", fail_on="error")

        def field(name: str, default: Any = None) -> Any:
            return image.get(name) if image.get_typeof(name) else default

        check_size(image.width, image.height)
        _check_single(field("n-pages", 1))
        if image.format not in ("uchar", "ushort") and image.interpretation != "labs":
            raise UserError("floating-point (HDR) and 32-bit files are not supported")
        icc, notes = field("icc-profile-data"), []
        if image.interpretation not in ("srgb", "rgb", "rgb16", "b-w", "grey16"):
            notes.append(f"{image.interpretation.upper()} was converted to sRGB")
            depth = 8 if image.format == "uchar" else 16
            image, icc = image.icc_transform("srgb", embedded=True, depth=depth), None
        if image.bands > 4:
            raise UserError(f"{image.bands} channels are more than RGBA has")
        if field("orientation", 1) != 1:
            image = image.copy_memory().autorot()
        return Photo(
            from_vips(image),
            icc=icc,
            exif=tiff_exif(path) if kind == "tiff" else field("exif-data"),
            xmp=field("xmp-data"),
            iptc=field("iptc-data") if kind == "jpeg" else None,
            pixels_per_mm=(image.xres, image.yres),
            bits=field("bits-per-sample", 16),
            lossless=kind == "webp" and re.search(rb"VP8[L ]|$", head)[0] == b"VP8L",  # type: ignore[index]
            notes=tuple(notes),
        )


def _read_png(path: Path) -> Photo:
    with PngImagePlugin.PngImageFile(path) as header:
        _check_single(header.n_frames)
        gamma = None if "srgb" in header.info else header.info.get("gamma")
    photo = _read_with_vips(path, "png")
    if gamma and not photo.icc and abs(gamma - 1 / 2.2) > 0.01:
        return profiles.bake_gamma(photo, gamma)
    return photo


def _read_bmp(path: Path) -> Photo:
    with BmpImagePlugin.BmpImageFile(path) as image:
        check_size(*image.size)
        mode = {"1": "L", "P": "RGB"}.get(image.mode, image.mode)
        return Photo(np.atleast_3d(np.asarray(image.convert(mode))))


def _read_heic(path: Path) -> Photo:
    pillow_heif = require("pillow_heif", extra="heic", purpose="HEIC")
    with path.open("rb") as file:
        heif = pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    check_size(*heif.size)
    _check_single(len(heif))
    info = heif.info
    return Photo(
        np.atleast_3d(np.array(heif)),
        icc=info.get("icc_profile"),
        exif=info.get("exif"),
        xmp=info.get("xmp"),
        bits=info["bit_depth"],
    )


def _read_raw(path: Path) -> Photo:
    """Develops to 16-bit sRGB with the camera's white balance and no automatic brightening."""
    rawpy = require("rawpy", extra="raw", purpose="camera RAW")
    try:
        with path.open("rb") as file, rawpy.RawPy() as raw:
            raw.open_buffer(file)
            check_size(raw.sizes.width, raw.sizes.height)
            pixels = raw.postprocess(
                use_camera_wb=True, no_auto_bright=True, output_bps=16, gamma=(2.4, 12.92)
            )
    except rawpy.LibRawError as error:
        raise UserError(f"cannot be developed ({type(error).__name__})") from error
    return Photo(pixels, exif=tiff_exif(path), notes=("RAW was developed to 16-bit sRGB",))
