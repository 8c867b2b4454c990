"""A grid of tone curves that cannot lift black or swap two tones.

Each cell's curve is a polyline through fixed levels, and serves all three channels. Interpolating
or averaging such curves gives another of the same kind.
"""

import functools
import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from restore_jax.imaging import bilateral
from restore_jax.imaging.colour import ramp
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.types import Features, Images, PerFrame, Plane, Window

DEPTH = 8
_BEND = 4.0
LEVELS = (np.expm1(_BEND * np.arange(DEPTH + 2) / (DEPTH + 1)) / np.expm1(_BEND)).astype("f4")
"""Black, a level for each depth of the grid, and white: 0, 2.7, 6.8, 13, 23 ... 162, 255."""

_OFFSETS = (2 * np.arange(BLOCK, dtype=np.float32) + 1) / BLOCK - 1
_DOWN = _OFFSETS.repeat(3 * BLOCK).reshape(1, 1, 1, -1)
_ACROSS = np.tile(_OFFSETS.repeat(3), BLOCK).reshape(1, 1, 1, -1)
"""Where each of a block's numbers lies in it, from -1 to 1."""


class Limits(NamedTuple):
    """What no curve may do."""

    least_slopes: tuple[float, float]
    """In a frame that is dim all over, whose upper levels are empty, and in any other."""
    ceilings: tuple[float, ...]
    """How high, of 255, each level may rise in a frame with bright parts."""

    def least_slope(self, highlights: PerFrame) -> Features:
        dim, bright = self.least_slopes
        return (dim + (bright - dim) * highlights)[:, :, None, None]


LIMITS = Limits((0.05, 0.18), (17, 58, 120, *[255] * 5))


def depth_of(level: Plane) -> Plane:
    """The guide that takes each of the inner `LEVELS` to the centre of its cell."""
    return (jnp.log(1 + np.expm1(_BEND) * level) * (DEPTH + 1) / _BEND - 0.5) / DEPTH


def brightness_of_highlights(overview: Images) -> PerFrame:
    """1 if the frame has bright parts, so that its black is truly black, and 0 if all is dim."""
    return ramp(overview.max(axis=(1, 2, 3))[:, None], 0.48, 0.65)


def slopes(
    log_gains: bilateral.Grid,
    highlights: PerFrame,
    limits: Limits = LIMITS,
    ceilings: Float[Array, "batch depth"] | float = 1.0,
) -> bilateral.Grid:
    """The slope of each piece of each cell's curve, from the gain wished for at each level.

    Levels are settled from white down, so that a sky keeps its tone and the shadows give way.
    `ceilings` are each frame's own, from 0 to 1, beside those of `limits`.
    """
    heights = [jnp.ones_like(log_gains[:, :, :, 0])]
    slack = jnp.square(1 - highlights)[:, :, None, None]
    least = limits.least_slope(highlights)
    most = jnp.minimum(ceilings, np.array([limits.ceilings], np.float32) / 255)
    for depth in reversed(range(DEPTH)):
        level, gain = LEVELS[depth + 1], jnp.exp(log_gains[:, :, :, depth])
        height = gain * level / (1 + (gain - 1) * level)
        height = jnp.minimum(height, heights[0] - least * (LEVELS[depth + 2] - level))
        height = jnp.minimum(height, most[:, depth, None, None, None] + slack)
        heights.insert(0, jnp.maximum(height, least * level))
    rises = [heights[0], *(high - low for low, high in itertools.pairwise(heights))]
    return jnp.stack([r / run for r, run in zip(rises, np.diff(LEVELS), strict=True)], axis=3)


def through(curves: bilateral.Grid, values: Features, window: Window) -> Features:
    """Takes every channel at each position through the curve there: slicing, along a polyline."""
    local = bilateral.stretch_grid(curves, window, *values.shape[1:3])[:, :, 0, :, :, None]
    slopes: list[Array | int] = [*jnp.unstack(local, axis=2), 0]
    pieces: list[Array] = [
        (slope - following) * jnp.minimum(values, end)
        for (slope, following), end in zip(itertools.pairwise(slopes), LEVELS[1:], strict=True)
    ]
    return functools.reduce(jnp.add, pieces)


def through_blocks(
    curves: bilateral.Grid, blocks: Features, level: Features, window: Window
) -> tuple[Features, Features]:
    """`through` with one curve for each block, at a sixteenth of the cost, and each block's gain.

    A tilt across the block, found at its `level`, keeps the steps between curves from showing.
    """
    level, (_, rows, columns, _) = jnp.maximum(level, 1e-4), blocks.shape
    steps = np.array([[0, 0], [0.5 / rows, 0], [0, 0.5 / columns]], np.float32)[:, None]
    here, below, beside = (
        through(curves, level, window.at[:, :2].add(step * window[:, 2:])) for step in steps
    )
    down, across = ((there / here - 1).clip(-0.3, 0.3) for there in (below, beside))
    # XLA would recompute a product in each loop that uses it, but keeps a quotient.
    return through(curves, blocks, window) / (1 - down * _DOWN - across * _ACROSS), here / level
