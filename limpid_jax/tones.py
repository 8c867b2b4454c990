"""A grid of tone curves that cannot lift black, swap two tones or change a hue.

Each cell's curve is a polyline through fixed levels, and a pixel is scaled by what the curve does
to its brightest channel. Interpolating or averaging such curves gives another of the same kind.
"""

import functools
import itertools

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from restore_jax.imaging import bilateral
from restore_jax.imaging.colour import ramp
from restore_jax.imaging.types import Images, PerFrame, Plane, Window

DEPTH = 8
_BEND = 4.0
LEVELS = (np.expm1(_BEND * np.arange(DEPTH + 2) / (DEPTH + 1)) / np.expm1(_BEND)).astype("f4")
"""Black, a level for each depth of the grid, and white: 0, 2.7, 6.8, 13, 23 ... 162, 255."""

LEAST_SLOPE = 0.18
_CEILINGS = (15 / 255, 46 / 255, 105 / 255)
"""How high the darkest levels may rise in a frame with bright parts."""


def depth_of(level: Plane) -> Plane:
    """The guide that takes each of the inner `LEVELS` to the centre of its cell."""
    return (jnp.log(1 + np.expm1(_BEND) * level) * (DEPTH + 1) / _BEND - 0.5) / DEPTH


def brightness_of_highlights(overview: Images) -> PerFrame:
    """1 if the frame has bright parts, so that its black is truly black, and 0 if all is dim."""
    return ramp(overview.max(axis=(1, 2, 3))[:, None], 0.48, 0.65)


def slopes(log_gains: bilateral.Grid, highlights: PerFrame) -> bilateral.Grid:
    """The slope of each piece of each cell's curve, from the gain wished for at each level.

    Levels are settled from white down, so that a sky keeps its tone and the shadows give way.
    """
    heights = [jnp.ones_like(log_gains[:, :, :, 0])]
    slack = jnp.square(1 - highlights)[:, :, None, None]
    for depth in reversed(range(DEPTH)):
        level, gain = LEVELS[depth + 1], jnp.exp(log_gains[:, :, :, depth])
        height = gain * level / (1 + (gain - 1) * level)
        height = jnp.minimum(height, heights[0] - LEAST_SLOPE * (LEVELS[depth + 2] - level))
        if depth < len(_CEILINGS):
            height = jnp.minimum(height, _CEILINGS[depth] + slack)
        heights.insert(0, jnp.maximum(height, LEAST_SLOPE * level))
    rises = [heights[0], *(high - low for low, high in itertools.pairwise(heights))]
    return jnp.stack([r / run for r, run in zip(rises, np.diff(LEVELS), strict=True)], axis=3)


def gain_at(curves: bilateral.Grid, level: Plane, window: Window) -> Plane:
    """What each pixel is multiplied by: slicing, with a sum along the curve in place of a tent."""
    level = jnp.maximum(level, 1e-5)
    local = bilateral.stretch_grid(curves, window, *level.shape[1:])[:, :, 0]
    pieces: list[Array] = [
        slope * jnp.clip(level - start, 0, run)
        for slope, start, run in zip(
            jnp.unstack(local, axis=2), LEVELS, np.diff(LEVELS), strict=False
        )
    ]
    return functools.reduce(jnp.add, pieces) / level
