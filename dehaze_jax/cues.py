"""Signs of haze that averaging would lose, measured in each cell of an overview."""

import flax.linen as nn
import jax.numpy as jnp

from restore_jax.imaging.colour import luma
from restore_jax.imaging.pyramid import average_pool, to_blocks
from restore_jax.imaging.types import Features, Images


def cell_contrast(survey: Images, cell: int) -> Features:
    """The spread of grey levels in each cell."""
    variance = to_blocks(luma(survey)[..., None], cell).var(axis=-1, keepdims=True)
    return jnp.sqrt(variance + 1e-12)  # The root's slope at 0 is infinite.


def cell_slope(survey: Images, cell: int) -> Features:
    """The mean step between neighbours in each cell. An edge counts the same wherever it falls."""
    grey = luma(survey)[..., None]
    padded = jnp.pad(grey, [(0, 0), (0, 1), (0, 1), (0, 0)], mode="edge")
    steps = jnp.abs(padded[:, 1:, :-1] - grey) + jnp.abs(padded[:, :-1, 1:] - grey)
    return average_pool(steps, cell)


def local_cues(cells: Features, contrast: Features) -> list[Features]:
    """The dark channel and the log contrast in each cell, and over the 5x5 cells around it.

    Haze raises the first by A (1 - t) and shifts the second by log t.
    """
    dark = cells.min(axis=-1, keepdims=True)
    wide_dark = -nn.max_pool(-dark, (5, 5), padding="SAME")
    wide_contrast = nn.max_pool(contrast, (5, 5), padding="SAME")
    logs = (jnp.log(c + 4e-3) + 3.5 for c in (contrast, wide_contrast))
    return [6 * dark - 2, 6 * wide_dark - 1.5, *logs]


def most_need(contrast: Features) -> Features:
    """A frame with no edge at all looks like the thickest haze, but has nothing to reveal.

    The work fades out as the best cell's contrast falls from 0.012, under Dense-Haze's, to 0.006.
    """
    return 6.5 * jnp.log(contrast.max(axis=(1, 2), keepdims=True) / 0.0085)
