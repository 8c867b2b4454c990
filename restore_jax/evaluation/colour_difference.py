"""CIEDE2000 of 8-bit sRGB images, with the equation numbers of Sharma, Wu and Dalal (2005)."""

import functools

import numpy as np
from jaxtyping import Float, UInt8

from restore_jax.imaging.colour import srgb_to_linear
from restore_jax.imaging.types import Pixels

Lab = Float[np.ndarray, "3 colours"]
PerColour = Float[np.ndarray, " colours"]

_PIECE = 8192  # Pixels at a time, so that every intermediate stays in the processor's cache.
_XYZ = np.array(
    [(0.412453, 0.357580, 0.180423), (0.212671, 0.715160, 0.072169), (0.019334, 0.119193, 0.950227)]
)
_D65 = np.array([0.95047, 1.0, 1.08883])
_RELATIVE_XYZ = (_XYZ / _D65[:, None]).astype(np.float32)


@functools.cache
def _linear_levels() -> Float[np.ndarray, " 256"]:
    return np.asarray(srgb_to_linear(np.arange(256, dtype=np.float32) / 255))  # type: ignore[arg-type]


def _lab(colours: UInt8[np.ndarray, "colours 3"]) -> Lab:
    xyz = _RELATIVE_XYZ @ _linear_levels().take(colours).T
    x, y, z = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (29 / 6) ** 2 / 3 + 4 / 29)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)])


def _length(a: PerColour, b: PerColour) -> PerColour:
    return np.sqrt(a * a + b * b)


def _vividness(chroma: PerColour) -> PerColour:
    """The root that Eq. 4 and 17 share."""
    seventh = np.square(chroma * chroma * chroma) * chroma
    return np.sqrt(seventh / (seventh + 25.0**7))


def delta_e(first: Lab, second: Lab) -> PerColour:
    """Eq. 2 to 22, with unit weights."""
    (l1, a1, b1), (l2, a2, b2) = first, second
    stretch = 1.5 - _vividness((_length(a1, b1) + _length(a2, b2)) / 2) / 2
    c1, c2 = _length(a1 * stretch, b1), _length(a2 * stretch, b2)
    h1, h2 = np.arctan2(b1, a1 * stretch), np.arctan2(b2, a2 * stretch)
    # The short way round. Where a colour is grey the hue term is 0, whatever these angles are.
    turn = h2 - h1 - 2 * np.pi * np.rint((h2 - h1) / (2 * np.pi))
    hue, chroma, level = h1 + turn / 2, (c1 + c2) / 2, np.square((l1 + l2) / 2 - 50)
    hue -= 2 * np.pi * np.floor(hue / (2 * np.pi))

    waves = ((-0.17, 1, -30), (0.24, 2, 0), (0.32, 3, 6), (-0.2, 4, -63))
    t = 1 + sum(size * np.cos(n * hue + phase * np.pi / 180) for size, n, phase in waves)
    blue = np.exp(-np.minimum(np.square((hue * (180 / np.pi) - 275) / 25), 30))
    rotation = -2 * _vividness(chroma) * np.sin(np.pi / 3 * blue)

    dl = (l2 - l1) / (1 + 0.015 * level / np.sqrt(20 + level))
    dc = (c2 - c1) / (1 + 0.045 * chroma)
    dh = 2 * np.sqrt(c1 * c2) * np.sin(turn / 2) / (1 + 0.015 * chroma * t)
    return np.sqrt(dl * dl + dc * dc + dh * dh + rotation * dc * dh)


def ciede2000(result: Pixels, target: Pixels) -> float:
    """The mean over pixels, under D65. Lower is better."""
    ours, theirs = result.reshape(-1, 3), target.reshape(-1, 3)
    pieces = (slice(start, start + _PIECE) for start in range(0, len(ours), _PIECE))
    return sum(float(delta_e(_lab(ours[at]), _lab(theirs[at])).sum()) for at in pieces) / len(ours)
