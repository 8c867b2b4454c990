"""PQ and HLG (ITU-R BT.2100), and an ordinary picture within an HDR one.

Light is relative to reference white, which BT.2408 puts at 203 cd/m² in PQ and at 75% in HLG. An
HDR picture is taken as an ordinary one times a headroom, as a gain-map photo is. The headroom is 1
up to the mid-tones and holds all that is brighter than white.
"""

import functools

import numpy as np
from jaxtyping import Float

from restore_jax.imaging.colour import from_float, linear_to_srgb, srgb_to_linear, white
from restore_jax.imaging.types import Pixels

PQ, HLG = HDR_TRANSFERS = (16, 18)
"""As ITU-T H.273 numbers them."""

Levels = Float[np.ndarray, " levels"]

_KNEE = 0.5
_STEPS = 4096
"""To a stop, in the tables of logarithms."""
_DARKEST, _BRIGHTEST = -26, 6
_ROWS = 32


def to_light(signal: Levels, transfer: int) -> Levels:
    """The EOTF. HLG's system gamma of 1.2 is applied to each channel."""
    if transfer == PQ:
        root = signal ** (32 / 2523)
        ratio = np.maximum(root - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * root)
        return ratio ** (8192 / 1305) * 10_000 / 203
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2 * 1000 / 203


def _shoulder(light: Levels) -> Levels:
    """Leaves the lower tones alone and eases the rest towards 1."""
    over = np.maximum(light - _KNEE, 0) / (1 - _KNEE)
    return np.minimum(light, _KNEE) + (1 - _KNEE) * over / (1 + over)


@functools.cache
def _tables(transfer: int, dtype: np.dtype) -> tuple[np.ndarray, ...]:
    """Signal to ordinary level; signal to log headroom; level to log light; log light to signal."""
    light = to_light(np.linspace(0, 1, white(dtype) + 1), transfer)
    ordinary = from_float(np.asarray(linear_to_srgb(_shoulder(light))), np.uint16)  # type: ignore[arg-type]
    floor = 2.0**_DARKEST
    headroom = np.log2(np.maximum(light, floor) / np.maximum(_shoulder(light), floor))
    fine = np.linspace(0, 1, 65536)
    stops = np.log2(np.maximum(np.asarray(srgb_to_linear(fine)), floor)) - _DARKEST  # type: ignore[arg-type]
    grid = np.exp2(np.arange(_DARKEST, _BRIGHTEST, 1 / _STEPS))
    signal = from_float(np.interp(grid, to_light(fine, transfer), fine), dtype)
    signal[0] = 0
    return ordinary, *((_STEPS * x).round().astype(np.int32) for x in (headroom, stops)), signal


def ordinary_picture(signal: Pixels, transfer: int) -> Pixels:
    """Integer HDR pixels as 16-bit ones on sRGB's curve, with their highlights rolled off."""
    return np.asarray(_tables(transfer, signal.dtype)[0][signal])


def with_headroom(changed: Pixels, signal: Pixels, transfer: int) -> Pixels:
    """HDR pixels again, after their `ordinary_picture` was changed.

    Inverting the shoulder instead would turn every wall that the model made white into a lamp.
    """
    ordinary, headroom, stops, to_signal = _tables(transfer, signal.dtype)
    result = np.empty_like(signal)
    for top in range(0, len(signal), _ROWS):  # A band at a time stays in the cache.
        old, new = signal[top : top + _ROWS], changed[top : top + _ROWS]
        relit = to_signal.take(stops.take(new) + headroom.take(old), mode="clip")
        result[top : top + _ROWS] = np.where(new == ordinary.take(old), old, relit)
    return result
