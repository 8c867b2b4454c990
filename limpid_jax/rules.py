"""Rules for backlight, night and near black, which data alone taught unreliably."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from restore_jax.imaging.colour import AnyArray, luma, ramp, value
from restore_jax.imaging.types import Images, PerFrame


def key_of(overview: Images) -> PerFrame:
    """The level of a frame's lit parts."""
    grey = luma(overview)
    return ((jnp.square(grey).mean(axis=(1, 2)) + 1e-6) / (grey.mean(axis=(1, 2)) + 1e-6))[:, None]


def most_log_gain(overview: Images) -> PerFrame:
    """What takes the lit parts to a good level. A meter misled by a black ground asks for more."""
    key = key_of(overview).clip(1e-3, 0.99)
    return jnp.log(jnp.maximum(1.3 * (1 - key) / key, 1))


def least_log_gain(overview: Images) -> tuple[PerFrame, PerFrame]:
    """What takes the mean to a good level, and 1 if the frame is darker than data can teach.

    Its mean is then under one level of 255, and mostly zeros, which no gain can lift.
    """
    mean = overview.mean(axis=(1, 2, 3))[:, None]
    return jnp.log(1.3 / (mean + 1e-4)), ramp(-255 * mean, -1.0, -0.6)


def backlit_share(overview: Images) -> PerFrame:
    """1 if much of the frame is dark and the bright parts lie behind it, and 0 if not.

    A lit subject on a dark ground is as it should be.
    """
    rows = overview.shape[1]
    lower = overview[:, rows // 4 :]
    level = jnp.maximum(luma(lower), 0.7 * value(lower))  # A deep red or blue is no shadow.
    dark = ramp(-level, -0.17, -0.13).mean(axis=(1, 2))
    bright = ramp(value(overview[:, : rows // 2]), 0.47, 0.53).mean(axis=(1, 2))
    share = ramp(dark * bright, 0.095, 0.13) * ramp(dark, 0.17, 0.205)
    return share[:, None] * ramp(key_of(overview), 0.37, 0.42)


def most_heights(
    overview: Images, levels: Float[np.ndarray, " levels"]
) -> Float[Array, "batch levels"]:
    """How high each level may rise. A frame whose darkest part is lifted too looks milky."""
    black = value(overview).min(axis=(1, 2))[:, None]
    return 0.02 + 1.3 * levels[None] + 6 * jnp.maximum(levels[None] - black, 0)


def shadow_lift(level: AnyArray) -> AnyArray:
    """The gain, less 1, that a backlit frame gets at each level.

    Tones keep over half their contrast: a steeper fall turns lifted shadows milky.
    """
    return 2.2 * (1 - level) ** 5 + 1.5 * (1 - level) ** 20
