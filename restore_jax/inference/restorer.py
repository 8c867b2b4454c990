"""A model with its weights, ready to restore images."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from restore_jax.errors import UserError
from restore_jax.imaging.colour import from_float, to_float
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.pyramid import from_blocks, to_blocks
from restore_jax.imaging.types import Images, Pixels, Tree
from restore_jax.inference.arrays import Picture, map_rgb
from restore_jax.inference.model import TwoStreamModel
from restore_jax.inference.tiles import render_tiled


@functools.cache
def _compiled(model: TwoStreamModel) -> tuple[Callable[..., Any], ...]:
    """Each stream, and both together, under jit, shared by every set of weights for this model."""

    def plan(params: Tree, survey: jax.Array) -> Tree:
        return model.apply({"params": params}, survey[None], method="plan")

    def render(
        params: Tree, plan: Tree, strength: float, gain: float, tile: jax.Array, window: jax.Array
    ) -> jax.Array:
        # Loops over three channels run ten times slower than over blocks. XLA cancels the changes
        # of layout between here and the model, and the last one is left to the host.
        before = to_float(to_blocks(tile[None], BLOCK))
        crop = from_blocks(jnp.minimum(gain * before, 1), BLOCK)
        restored: Any = model.apply({"params": params}, plan, crop, window[None], method="render")
        after = to_blocks(restored, BLOCK).clip(0, 1)
        return from_float(before + strength * (after - before), tile.dtype)

    def whole(params: Tree, strength: float, image: jax.Array) -> jax.Array:
        before = to_float(image)[None]
        after: Any = model.apply({"params": params}, before)
        return from_float(before + strength * (after - before), image.dtype)[0]

    return jax.jit(plan), jax.jit(render), jax.jit(whole)


def check_strength(strength: float) -> None:
    """Refuses a strength outside 0 to 1."""
    if not 0 <= strength <= 1:
        raise UserError(f"strength must be from 0 to 1, not {strength}")


class Restorer:
    """Call it on an image. `apply` and `params` are there for jit, vmap and grad."""

    def __init__(self, model: TwoStreamModel, params: Tree) -> None:
        self.model = model
        self.params = jax.device_put(params)
        self._plan, self._render, self._whole = _compiled(model)

    def __call__(self, image: Picture, *, strength: float = 1.0, ensemble: bool = False) -> Picture:
        """Restores an array or a PIL image, and returns the same kind.

        Args:
            image: uint8, uint16, or float from 0 to 1; grey, RGB or RGBA with channels last; one
                image or a batch.
            strength: 0 returns the input exactly, 1 the full result, and between is a blend.
            ensemble: averages over the eight flips and rotations, at eight times the cost.
        """
        check_strength(strength)
        restore = self._ensemble if ensemble else self._once
        return map_rgb(functools.partial(restore, strength=strength) if strength else None, image)

    def apply(self, params: Tree, images: Images) -> Images:
        """The model as a pure function of float RGB images, (N, H, W, 3) or (H, W, 3)."""
        restored: Any = self.model.apply({"params": params}, images.reshape(-1, *images.shape[-3:]))
        return restored.reshape(images.shape)

    def plan(self, rgb: Pixels) -> Tree:
        """Runs the low-resolution stream on one RGB image."""
        return self._plan(self.params, self.model.survey(rgb))

    def render(
        self, plan: Tree, rgb: Pixels, *, strength: float = 1.0, gain: float = 1.0
    ) -> Pixels:
        """Runs the full-resolution stream on one RGB image, multiplied first by `gain`."""

        def render(tile: Pixels, window: np.ndarray) -> Pixels:
            blocks = self._render(self.params, plan, float(strength), gain, tile, window)
            return from_blocks(np.asarray(blocks), BLOCK)[0]

        return render_tiled(rgb, render, self.model.tiling)

    def _once(self, rgb: Pixels, strength: float) -> Pixels:
        (height, width, _), tiling = rgb.shape, self.model.tiling
        if height * width <= tiling.whole:
            # Padded here, so that frames of nearly one size share a compilation.
            pads = [(0, -height % tiling.stride), (0, -width % tiling.stride), (0, 0)]
            padded = self._whole(self.params, float(strength), np.pad(rgb, pads, "symmetric"))
            return np.asarray(padded)[:height, :width].copy()
        plan = self.plan(rgb)
        return rgb.copy() if self.model.is_idle(plan) else self.render(plan, rgb, strength=strength)

    def _ensemble(self, rgb: Pixels, strength: float) -> Pixels:
        total = np.zeros(rgb.shape, np.float32)
        for turns in range(4):
            for step in (1, -1):
                view = np.ascontiguousarray(np.rot90(rgb[::step], turns))
                total += np.rot90(to_float(self._once(view, strength)), -turns)[::step] / 8
        return from_float(total, rgb.dtype)
