"""LIMPID: both streams joined (Section 3.4)."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from limpid_jax import curves
from limpid_jax.fusion import PyramidFusion
from restore_jax.imaging import bilateral
from restore_jax.imaging.fusion import (
    BLOCK,
    AdaptiveFusion,
    amount_of,
    needs_nothing,
    protect_highlights,
)
from restore_jax.imaging.pyramid import from_blocks, to_blocks
from restore_jax.imaging.types import Features, Images, Window
from restore_jax.inference.model import FUSION_TILING, Tiling, TwoStreamModel


class Plan(NamedTuple):
    """Everything that the low-resolution stream decides about a frame."""

    curves: Features
    grid: bilateral.Grid
    log_gain: Float[Array, "batch 1"]
    need: Float[Array, "batch 1"]
    """The log odds that the frame needs enhancing."""


class Limpid(TwoStreamModel):
    """The published model or the recommended one, by its settings.

    Attributes:
        network: "paper", "shallow" or "context".
        combine: how `refine` joins the two grids.
        exposure: whether a predicted global curve brightens the frame before the grid, and
            highlights are kept from clipping after it.
        fusion: "pyramid" (Eq. 13 to 15 on three levels), "adaptive", or "none".
        dtype: what the convolutions compute in.
    """

    network: str
    combine: str
    exposure: bool
    fusion: str
    dtype: str = "float32"

    @property
    def tiling(self) -> Tiling:
        return FUSION_TILING

    def setup(self) -> None:
        self.curve_network = (
            curves.ContextCurveNetwork(self.dtype)
            if self.network == "context"
            else curves.CurveNetwork(self.network == "shallow", self.dtype)
        )
        self.meter = nn.Sequential([nn.Dense(128), nn.relu, nn.Dense(2, kernel_init=nn.zeros)])
        self.adaptive_fusion = AdaptiveFusion(self.dtype)
        self.pyramid_fusion = PyramidFusion(levels=1 if self.fusion == "none" else 3)

    def plan(self, survey: Images) -> Plan:
        if not self.exposure:
            maps, _ = self.curve_network(survey)
            grid = curves.refine(maps, survey, combine=self.combine)
            return Plan(maps, grid, jnp.zeros((len(survey), 1)), jnp.full((len(survey), 1), 9.0))

        metered = curves.metered_log_gain(survey)
        level = jnp.broadcast_to(metered[:, None, None], (*survey.shape[:3], 1))
        normalised = curves.expose(survey, jnp.exp(metered))
        inputs = jnp.concatenate([4 * normalised - 2, 2 * survey, level / 2 - 1], axis=-1)
        maps, features = self.curve_network(inputs)
        reading = self.meter(jnp.concatenate([*_moments(features), *_moments(inputs)], axis=-1))
        need = reading[:, 1:] + 2 * metered - 1
        amount = amount_of(need)
        log_gain = amount * (metered + 2 * jnp.tanh(reading[:, :1] / 2))
        maps *= amount[:, None, None]
        grid = curves.refine(maps, curves.expose(survey, jnp.exp(log_gain)), combine=self.combine)
        # The brightest cells stay the identity, so that no map can push a lamp into clipping.
        brightest = bilateral.identity_affine(grid[..., -1:, :])
        grid = jnp.concatenate([grid[..., :-1, :], brightest], axis=-2)
        return Plan(maps, grid, log_gain, need)

    def render(self, plan: Plan, crop: Images, window: Window) -> Images:
        original = blocks = to_blocks(crop, BLOCK)
        if self.exposure:
            blocks = curves.expose(blocks, jnp.exp(plan.log_gain))
        if self.fusion == "adaptive":
            amount = amount_of(plan.need)
            blocks = self.adaptive_fusion(plan.grid, blocks, window, plan.log_gain, amount)
        else:
            fused = self.pyramid_fusion(plan.grid, from_blocks(blocks, BLOCK), window)
            blocks = to_blocks(fused, BLOCK)
        return from_blocks(protect_highlights(blocks, original) if self.exposure else blocks, BLOCK)

    @nn.nowrap
    def is_idle(self, plan: Plan) -> bool:
        return self.fusion != "pyramid" and needs_nothing(plan.need)  # Its weights always act.

    def tone_map(self, plan: Plan, frames: Images) -> Images:
        """A plan applied to whole frames with no fusion: their tones and colours only."""
        exposed = curves.expose(frames, jnp.exp(plan.log_gain))
        mapped = bilateral.apply_grid(plan.grid, exposed, bilateral.whole_frame(len(frames)))
        return protect_highlights(mapped, frames) if self.exposure else mapped


def _moments(x: Features) -> tuple[Array, Array]:
    return x.mean(axis=(1, 2)), jnp.sqrt(x.var(axis=(1, 2)) + 1e-4)


def build_model(settings: Mapping[str, Any], **options: Any) -> Limpid:
    """The model that a config's `model` section describes."""
    return Limpid(**settings, **options)
