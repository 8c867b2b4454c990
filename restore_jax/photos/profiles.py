"""Colour management."""

import dataclasses
import functools

import numpy as np
import pyvips

from restore_jax.errors import UserError
from restore_jax.imaging.colour import from_float, linear_to_srgb, to_float, white
from restore_jax.imaging.types import Pixels
from restore_jax.photos.photo import Photo, from_vips, to_vips

_TOLERANCE = 1.5 / 255
_RAMP = np.linspace(0, 1, 4096)


@functools.cache
def display_p3() -> bytes:
    """An ICC profile for Display P3."""
    return bytes(pyvips.Image.profile_load("p3"))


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
    return dataclasses.replace(photo, pixels=colour)


def check_profile(photo: Photo) -> None:
    """Refuses a profile that cannot be applied, since the photo's colours are then unknown."""
    if photo.icc:
        tone_curve(photo.icc, photo.colours)


def srgb_pixels(photo: Photo) -> Pixels:
    """Three sRGB channels, without alpha."""
    colour = photo.pixels[..., : photo.colours]
    if photo.icc and not _is_srgb(photo.icc, photo.colours):
        return _to_srgb(colour, photo.icc)
    return colour if photo.colours == 3 else colour.repeat(3, axis=-1)


def as_srgb(photo: Photo) -> Photo:
    """The same colours with no need of a profile."""
    return dataclasses.replace(_with_colour(photo, srgb_pixels(photo)), icc=None)


def bake_gamma(photo: Photo, gamma: float) -> Photo:
    """Re-encodes a PNG that has a gAMA chunk as sRGB, since the chunk is not written back."""
    dtype = photo.pixels.dtype
    table = from_float(np.asarray(linear_to_srgb(_levels(dtype) ** (1 / gamma))), dtype)  # type: ignore[arg-type]
    return _with_colour(photo, table[photo.pixels[..., : photo.colours]])
