"""A rough guess at a clean photo's layers, so that synthetic haze and shade have true edges.

It need not be the scene's real depth: only one that a scene with these edges could have.
"""

import zlib

import numpy as np
from jaxtyping import Bool, Float, Int
from PIL import Image
from scipy import ndimage

from restore_jax.errors import require
from restore_jax.imaging.colour import from_float, luma, to_float, to_uint8
from restore_jax.imaging.guided import guided_fit
from restore_jax.imaging.types import Pixels

Labels = Int[np.ndarray, "height width"]
Small = Float[np.ndarray, "height width 3"]

_SEGMENTED, _KEPT = 224, 1024
"""The longest side at which regions are found, and at which their edges are refined."""


def _fitted(photo: Pixels, side: int) -> Small:
    picture = Image.fromarray(to_uint8(photo))
    picture.thumbnail((side, side))
    return to_float(np.asarray(picture))


def _regions(small: Small, scale: float, least: float) -> Labels:
    segmentation = require("skimage.segmentation", extra="train", purpose="data.clean")
    size = int(least * small[..., 0].size)
    return np.asarray(segmentation.felzenszwalb(small, scale=scale, sigma=0.7, min_size=size))


def _means(values: np.ndarray, labels: Labels) -> Float[np.ndarray, " regions"]:
    return np.bincount(labels.ravel(), values.ravel()) / np.bincount(labels.ravel())


def _sky(small: Small, labels: Labels, rows: np.ndarray) -> Bool[np.ndarray, "height width"]:
    """Smooth regions, bright or blue, that lie high and are joined to the top of the frame."""
    grey = luma(small)
    rough = _means(np.minimum(ndimage.morphological_gradient(grey, 3), 0.1), labels)
    red, green, blue = (_means(small[..., channel], labels) for channel in range(3))
    bright = (_means(grey, labels) > max(0.5, grey.mean())) & (blue > 0.65 * green)
    azure = (blue > 0.35) & (blue > 1.1 * red) & (blue > green)
    likely = ((bright | azure) & (rough < 0.055) & (_means(rows, labels) < 0.55))[labels]
    joined, _ = ndimage.label(likely)
    return np.asarray(likely & np.isin(joined, joined[:2]))


def _extents(labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Each region's lowest point and its width, as shares of the frame."""
    boxes = ndimage.find_objects(labels + 1)
    extents = np.array([(down.stop, across.stop - across.start) for down, across in boxes])
    return extents[:, 0] / labels.shape[0], extents[:, 1] / labels.shape[1]


def _footing(labels: Labels, rows: np.ndarray) -> Float[np.ndarray, "height width"]:
    """How low in the frame each thing stands. A wide region is ground, and recedes row by row."""
    lowest, span = _extents(labels)
    is_ground = np.clip(2.5 * span - 0.75, 0, 1)[labels]
    return np.asarray(lowest[labels] + is_ground * (rows - lowest[labels]))


def _subjects(small: Small, sky: np.ndarray, rows: np.ndarray) -> Bool[np.ndarray, "height width"]:
    """Up to three large regions, to stand close to the camera."""
    labels = _regions(small, 400, 0.015)
    area = np.bincount(labels.ravel()) / labels.size
    compact = (area < 0.25) & (_extents(labels)[1] < 0.65)
    fits = np.flatnonzero(compact & (_means(sky, labels) < 0.2) & (_means(rows, labels) > 0.3))
    chosen = np.random.default_rng(zlib.crc32(small.tobytes())).permutation(fits)[:3]
    return np.isin(labels, chosen) & ~sky


def _snapped(maps: Small, small: Small, large: Small) -> Small:
    """Upsamples by a guided filter."""

    def stretched(x: np.ndarray) -> np.ndarray:
        planes = (Image.fromarray(plane) for plane in np.moveaxis(x, -1, 0))
        size = large.shape[1], large.shape[0]
        return np.dstack([np.asarray(p.resize(size, Image.Resampling.BILINEAR)) for p in planes])

    slope, offset = guided_fit(luma(small)[..., None], maps, side=5, ridge=4e-4)
    return stretched(slope) * luma(large)[..., None] + stretched(offset)


def guess_layers(photo: Pixels) -> Pixels:
    """Three 8-bit maps: nearness from 0 to 1, the sky, and near subjects."""
    small = _fitted(photo, _SEGMENTED)
    rows = np.linspace(0, 1, len(small))[:, None].repeat(small.shape[1], axis=1)
    labels = _regions(small, 150, 0.004)
    sky = _sky(small, labels, rows)
    maps = np.dstack([_footing(labels, rows) * ~sky, sky, _subjects(small, sky, rows)])
    return from_float(_snapped(maps.astype(np.float32), small, _fitted(photo, _KEPT)), np.uint8)
