"""Colour management."""

import functools
import struct

import numpy as np
import pyvips

from restore_jax.errors import UserError
from restore_jax.imaging.colour import (
    TRANSFER_GAMMAS,
    from_float,
    linear_to_srgb,
    to_float,
    to_uint8,
    white,
)
from restore_jax.imaging.hdr import HDR_TRANSFERS, ordinary_picture
from restore_jax.imaging.types import Pixels
from restore_jax.photos.photo import Photo, from_vips, to_vips

_TOLERANCE = 1.5 / 255
_RAMP = np.linspace(0, 1, 4096)
_BT2020, _P3, _SRGB_TRANSFER = 9, 12, 13
_BT2020_COLORANTS = {
    b"rXYZ": (0.67348, 0.27904, -0.00193),
    b"gXYZ": (0.16567, 0.67534, 0.02998),
    b"bXYZ": (0.12505, 0.04561, 0.79684),
}
"""Adapted to D50, as ICC profiles hold them."""


@functools.cache
def display_p3() -> bytes:
    """An ICC profile for Display P3."""
    return bytes(pyvips.Image.profile_load("p3"))


def _tag_offsets(icc: bytes) -> dict[bytes, int]:
    table = icc[132 : 132 + 12 * int.from_bytes(icc[128:132])]
    return {name: offset for name, offset, _ in struct.iter_unpack(">4sII", table)}


@functools.cache
def _bt2020() -> bytes:
    """An ICC profile with BT.2020's primaries and sRGB's curve."""
    icc = bytearray(display_p3().replace("sP3C".encode("utf-16be"), "2020".encode("utf-16be")))
    icc[84:100] = bytes(16)  # The checksum, which is optional.
    for name, xyz in _BT2020_COLORANTS.items():
        at = _tag_offsets(display_p3())[name] + 8
        struct.pack_into(">3i", icc, at, *(round(65536 * x) for x in xyz))
    return bytes(icc)


def _profile_of(primaries: int) -> bytes | None:
    return {_BT2020: _bt2020(), _P3: display_p3()}.get(primaries)


def with_code_points(photo: Photo, cicp: tuple[int, int] | None) -> Photo:
    """Applies H.273's primaries and transfer, from the file or its profile. libvips ignores both.

    It refuses a profile that cannot be applied, since the photo's colours are then unknown.
    """
    if photo.icc:
        tone_curve(photo.icc, photo.colours)
        if (at := _tag_offsets(photo.icc).get(b"cicp")) and photo.icc[at + 9] in HDR_TRANSFERS:
            cicp = photo.icc[at + 8], photo.icc[at + 9]
    if cicp is None:
        return photo
    if cicp[1] in HDR_TRANSFERS:
        return photo.replace(cicp=cicp)
    if not photo.icc and cicp[1] in TRANSFER_GAMMAS:
        photo = bake_gamma(photo, 1 / TRANSFER_GAMMAS[cicp[1]])
        cicp = cicp[0], _SRGB_TRANSFER
    if photo.icc or photo.colours == 1:
        return photo
    return photo.replace(icc=_profile_of(cicp[0]), cicp=cicp if cicp[0] == _BT2020 else None)


def as_sdr(photo: Photo) -> Photo:
    """An HDR photo's ordinary picture, in sRGB."""
    assert photo.cicp
    primaries, transfer = photo.cicp
    colour = ordinary_picture(photo.pixels[..., : photo.colours], transfer)
    if photo.pixels.dtype == np.uint8:
        colour = to_uint8(colour)
    icc = _profile_of(primaries) if photo.colours == 3 else None
    return as_srgb(_with_colour(photo, colour).replace(icc=icc, cicp=None))


def _to_srgb(pixels: Pixels, icc: bytes) -> Pixels:
    image = to_vips(pixels)
    image.set_type(pyvips.GValue.blob_type, "icc-profile-data", icc)
    return from_vips(image.icc_transform("srgb", embedded=True, depth=8 * pixels.itemsize))


@functools.lru_cache(maxsize=16)
def tone_curve(icc: bytes, colours: int) -> np.ndarray | None:
    """The sRGB level of each grey in `_RAMP`, or None if the profile has sRGB's curve."""
    ramp = from_float(_RAMP, np.uint16)[None, :, None].repeat(colours, axis=-1)
    try:
        curve = np.maximum.accumulate(to_float(_to_srgb(ramp, icc))[0, :, 1])
    except pyvips.Error as error:
        raise UserError("its colour profile is damaged") from error
    return curve if np.abs(curve - _RAMP).max() > _TOLERANCE else None


@functools.lru_cache(maxsize=16)
def _is_srgb(icc: bytes, colours: int) -> bool:
    levels = np.meshgrid(*[np.array([10, 100, 200], np.uint8)] * colours)
    probe = np.stack(levels, axis=-1).reshape(1, -1, colours)
    return bool(np.abs(to_float(_to_srgb(probe, icc)) - to_float(probe)).max() <= _TOLERANCE)


def _levels(dtype: np.dtype) -> np.ndarray:
    return np.linspace(0, 1, white(dtype) + 1)


def _with_colour(photo: Photo, colour: Pixels) -> Photo:
    if photo.has_alpha:
        colour = np.concatenate([colour, photo.pixels[..., -1:]], axis=-1)
    return photo.replace(pixels=colour)


def srgb_pixels(photo: Photo) -> Pixels:
    """Three sRGB channels, without alpha."""
    colour = photo.pixels[..., : photo.colours]
    if photo.icc and not _is_srgb(photo.icc, photo.colours):
        return _to_srgb(colour, photo.icc)
    return colour if photo.colours == 3 else colour.repeat(3, axis=-1)


def as_srgb(photo: Photo) -> Photo:
    """The same colours with no need of a profile."""
    return _with_colour(photo, srgb_pixels(photo)).replace(icc=None, cicp=None)


def bake_gamma(photo: Photo, gamma: float) -> Photo:
    """Re-encodes a plain gamma as sRGB's curve, since its label is not written back."""
    dtype = photo.pixels.dtype
    table = from_float(np.asarray(linear_to_srgb(_levels(dtype) ** (1 / gamma))), dtype)  # type: ignore[arg-type]
    return _with_colour(photo, table[photo.pixels[..., : photo.colours]])
