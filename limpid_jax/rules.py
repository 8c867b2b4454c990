"""Rules for backlight and night, which a plan heeds. Data alone taught them unreliably."""

import jax.numpy as jnp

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


def backlit_share(overview: Images) -> PerFrame:
    """1 if much of the frame is dark and the bright parts lie behind it, and 0 if not.

    A lit subject on a dark ground is as it should be.
    """
    rows = overview.shape[1]
    dark = ramp(-luma(overview[:, rows // 4 :]), -0.17, -0.13).mean(axis=(1, 2))
    bright = ramp(value(overview[:, : rows // 2]), 0.47, 0.53).mean(axis=(1, 2))
    return ramp(dark * bright, 0.095, 0.13)[:, None] * ramp(key_of(overview), 0.37, 0.42)


def shadow_lift(level: AnyArray) -> AnyArray:
    """The gain, less 1, that a backlit frame gets at each level.

    Tones keep over half their contrast: a steeper fall turns lifted shadows milky.
    """
    return 2.2 * (1 - level) ** 5 + 1.5 * (1 - level) ** 20
