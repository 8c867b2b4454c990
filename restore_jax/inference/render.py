"""Step 5: the pure function from pixels, a plan and controls to pixels."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from restore_jax.imaging.colour import (
    from_float,
    linear_to_srgb,
    power,
    srgb_to_linear,
    to_float,
    value,
)
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.pyramid import from_blocks, to_blocks, trimmed
from restore_jax.imaging.types import Features, Plane, Tree, Window
from restore_jax.inference.controls import Controls
from restore_jax.models.interface import Plan, TwoStreamModel

_WARM = np.tile(np.array([0.13, -0.03, -0.19], np.float32), BLOCK**2).reshape(1, 1, 1, -1)
"""Each channel's change at a warmth of 1, which keeps a grey's brightness."""


def _overdriven(before: Features, after: Features, strength: float) -> Features:
    """Goes further the way that the model went, easing off so as never to reach black or white."""
    push = jnp.maximum(strength - 1, 0) * (after - before)
    room = jnp.where(push > 0, 1 - after, after)
    return after + push * room / (room + jnp.abs(push) + 1e-9)


def _exposed(level: Plane, stops: float) -> Plane:
    """A gain in linear light, with a shoulder that takes white to white."""
    gain, light = jnp.exp2(stops), srgb_to_linear(level)
    shoulder = power(1 + (jnp.maximum(gain, 1) ** 3 - 1) * light**3, -1 / 3)
    return linear_to_srgb(gain * light * shoulder)


def _adjusted(before: Features, after: Features, controls: Controls) -> Features:
    after = _overdriven(before, after, controls.strength)
    after *= 1 + controls.warmth * _WARM * (1 - after**6)
    level = jnp.maximum(value(after.reshape(*after.shape[:3], -1, 3)), 1e-6)
    exposed = _exposed(level, controls.exposure)
    gain = exposed / level * jnp.exp2(1.2 * controls.shadows * (1 - exposed) ** 5)
    return after * gain.repeat(3, axis=-1)


def render_blocks(
    model: TwoStreamModel,
    params: Tree,
    plan: Plan,
    controls: Controls | None,
    pixels: Array,
    window: Window,
    level: float | None = None,
) -> Array:
    """Restores a batch of tiles of any depth, and returns their insides in block layout.

    Loops over three channels run ten times slower than over blocks. XLA cancels the changes of
    layout between here and the model, and the last one is cheapest on the host.

    Args:
        controls: None leaves them out of the graph. Their `denoise` is the plan's to carry.
        level: a gain for the model's input, with which a clip's flicker is evened out.
    """
    crop = to_float(pixels) if level is None else jnp.minimum(level * to_float(pixels), 1)
    plan = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(pixels), *x.shape[1:])), plan)
    restored: Any = model.apply({"params": params}, plan, crop, window, method="render_inside")
    after = to_blocks(restored, BLOCK)
    if controls is None:
        return from_float(after, pixels.dtype)

    def controlled(after: Features) -> Array:
        before = to_float(to_blocks(trimmed(pixels, model.trim), BLOCK))
        after = before + jnp.minimum(controls.strength, 1) * (after.clip(0, 1) - before)
        adjusts = controls.adjusts | (controls.strength > 1)
        after = jax.lax.cond(adjusts, _adjusted, lambda _, x, __: x, before, after, controls)
        return from_float(after, pixels.dtype)

    neutral = jnp.logical_not(controls.adjusts) & (controls.strength == 1)
    return jax.lax.cond(neutral, lambda x: from_float(x, pixels.dtype), controlled, after)


def render_frames(model: TwoStreamModel, params: Tree, frames: Array) -> Array:
    """Plans and renders whole frames in one piece, for tracing: `Restorer.apply` and exports."""
    plan: Any = model.apply({"params": params}, frames, method="plan_whole")
    tile, window = model.as_one_tile(frames)
    blocks = render_blocks(model, params, plan, None, tile, jnp.asarray(window))
    return from_blocks(blocks, BLOCK)[:, : frames.shape[1], : frames.shape[2]]
