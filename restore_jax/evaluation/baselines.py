"""Classical methods to compare with. Each takes RGB pixels of any depth, and returns the same."""

import itertools
from collections.abc import Callable

import numpy as np
from jaxtyping import Float, UInt8
from scipy import ndimage

from restore_jax.imaging.colour import from_float, luma, to_float, to_uint8, white
from restore_jax.imaging.guided import guided_fit
from restore_jax.imaging.types import Pixels

Plane = Float[np.ndarray, "height width"]
Levels = UInt8[np.ndarray, "height width"]

_TILES, _CLIP_LIMIT = 8, 2


def gamma(pixels: Pixels) -> Pixels:
    """Raises each channel to the power 1 / 2.2."""
    levels = np.linspace(0, 1, white(pixels.dtype) + 1)
    return np.asarray(from_float(levels ** (1 / 2.2), pixels.dtype)[pixels])


def _tile_curve(tile: Levels) -> Float[np.ndarray, " 256"]:
    """The cumulative histogram, with what passes the limit shared among all levels."""
    counts = np.bincount(tile.ravel(), minlength=256).clip(
        0, max(_CLIP_LIMIT * tile.size // 256, 1)
    )
    share, rest = divmod(tile.size - counts.sum(), 256)
    counts[np.arange(rest) * (256 // max(rest, 1))] += 1
    return np.asarray(np.rint((counts + share).cumsum() * 255 / tile.size))


def equalise(plane: Levels) -> Plane:
    """Zuiderveld's CLAHE (1994) with OpenCV's conventions: 8x8 tiles and a clip limit of 2."""
    uneven = any(side % _TILES for side in plane.shape)
    padded = np.pad(plane, [(0, uneven * (_TILES - n % _TILES)) for n in plane.shape], "reflect")
    tiles = (np.hsplit(band, _TILES) for band in np.vsplit(padded, _TILES))
    curves = np.array([[_tile_curve(tile) for tile in band] for band in tiles], np.float32)
    # Each tile's curve fades out towards its neighbours' centres.
    rows, columns = (
        [np.interp(np.arange(n) * _TILES / m - 0.5, range(_TILES), one) for one in np.eye(_TILES)]
        for n, m in zip(plane.shape, padded.shape, strict=True)
    )
    result = np.zeros(plane.shape, np.float32)
    for (i, down), (j, across) in itertools.product(enumerate(rows), enumerate(columns)):
        near = np.ix_(down > 0, across > 0)
        result[near] += curves[i, j][plane[near]] * np.outer(down[down > 0], across[across > 0])
    return result


def clahe(pixels: Pixels) -> Pixels:
    """Equalises the brightest channel, and keeps hue and saturation."""
    value = np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    wanted, black = equalise(to_uint8(value)) / 255, value == 0
    gain = wanted / (value + black)
    planes = (from_float((pixels[..., c] + black) * gain, pixels.dtype) for c in range(3))
    return np.stack([*planes], axis=-1)


def dark_channel_prior(pixels: Pixels) -> Pixels:
    """He, Sun and Tang (2009), with 15 pixel patches and a guided filter on the transmission."""
    image = to_float(pixels)
    dark = ndimage.minimum_filter(image.min(axis=-1), 15)
    airlight = image[dark >= np.quantile(dark, 0.999)].mean(axis=0).clip(1e-3)
    rough = 1 - 0.95 * ndimage.minimum_filter((image / airlight).min(axis=-1), 15)
    slope, offset = guided_fit(grey := luma(image), rough, side=61, ridge=1e-3)
    transmission = (slope * grey + offset).clip(0.1, 1)[..., None]
    return from_float((image - airlight) / transmission + airlight, pixels.dtype)


BASELINES: dict[str, tuple[str, Callable[[Pixels], Pixels]]] = {
    "clahe": ("CLAHE", clahe),
    "gamma": ("Gamma", gamma),
    "dark_channel": ("Dark channel", dark_channel_prior),
}
"""By the name that chooses it: its name in a table, and the method."""
