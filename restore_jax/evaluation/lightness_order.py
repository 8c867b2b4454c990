"""Lightness-order error (Wang, Zheng, Hu and Li, 2013) of an 8-bit RGB image against its input."""

import numpy as np
from jaxtyping import Int
from scipy import ndimage

from restore_jax.imaging.types import Pixels

_SIDE, _WINDOW = 50, 15


def _lightness(image: Pixels) -> Int[np.ndarray, " samples"]:
    """The brightest channel's local maximum, at about 50 places along the shorter side."""
    step = max(1, min(image.shape[:2]) // _SIDE)
    plane = np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])
    rows = ndimage.maximum_filter1d(plane, _WINDOW, axis=1)[:, step - 1 :: step]
    return ndimage.maximum_filter1d(rows, _WINDOW, axis=0)[step - 1 :: step].ravel().astype(int)


def loe(result: Pixels, degraded: Pixels) -> float:
    """How many other samples each sample changes order with, on average. Lower is better."""
    before, after = _lightness(degraded), _lightness(result)
    joint = np.bincount(256 * before + after, minlength=256**2).reshape(256, 256)
    below = joint.cumsum(axis=0).cumsum(axis=1)
    # Those that were no lighter, and those that are no lighter, less those that are both.
    return float((below[before, -1] + below[-1, after] - 2 * below[before, after]).mean())
