"""LIMPID: both streams joined (Section 3.4)."""

import flax.linen as nn
import jax.numpy as jnp

from limpid_jax import curves
from limpid_jax.fusion import PyramidFusion
from restore_jax.errors import check_choice
from restore_jax.imaging import bilateral
from restore_jax.imaging.fusion import BLOCK, AdaptiveFusion, protect_highlights
from restore_jax.imaging.pyramid import from_blocks, to_blocks
from restore_jax.imaging.types import Features, Images, PerFrame, Window
from restore_jax.models.interface import Plan, TwoStreamModel, amount_of, plain_plan
from restore_jax.models.registry import register_model


class GridPlan(Plan):
    """Everything that the low-resolution stream decides about a frame."""

    curves: Features
    grid: bilateral.Grid
    log_gain: PerFrame


@register_model("limpid")
class Limpid(TwoStreamModel):
    """The published model, with a switch for each ablation and addition.

    Attributes:
        network: "paper", "shallow" or "context".
        combine: how `refine` joins the two grids.
        exposure: whether a predicted global curve brightens the frame before the grid, and
            highlights are kept from clipping after it.
        fusion: "pyramid" (Eq. 13 to 15 on three levels), "adaptive", or "none".
        width, blocks: the curve network's.
        fusion_width: adaptive fusion's features for each 4x4 block.
    """

    network: str
    combine: str
    exposure: bool
    fusion: str
    width: int = 32
    blocks: int = 3
    fusion_width: int = 32

    def __post_init__(self) -> None:
        check_choice("network", self.network, ("paper", "context", "shallow"))
        check_choice("combine", self.combine, ("compose", "add"))
        check_choice("fusion", self.fusion, ("pyramid", "adaptive", "none"))
        super().__post_init__()

    @property
    def denoises(self) -> bool:
        return self.fusion == "adaptive"

    def setup(self) -> None:
        size = self.width, self.blocks, self.dtype
        self.curve_network = (
            curves.ContextCurveNetwork(*size)
            if self.network == "context"
            else curves.CurveNetwork(self.network == "shallow", *size)
        )
        self.meter = nn.Sequential([nn.Dense(128), nn.relu, nn.Dense(2, kernel_init=nn.zeros)])
        self.adaptive_fusion = AdaptiveFusion(self.dtype, self.fusion_width)
        self.pyramid_fusion = PyramidFusion(levels=1 if self.fusion == "none" else 3)

    def plan(self, survey: Images) -> GridPlan:
        if not self.exposure:
            maps, _ = self.curve_network(survey)
            grid = curves.refine(maps, survey, combine=self.combine)
            plain = plain_plan(len(survey))
            return GridPlan(plain.need, plain.denoise, maps, grid, jnp.zeros_like(plain.need))

        metered = curves.metered_log_gain(survey)
        level = jnp.broadcast_to(metered[:, None, None], (*survey.shape[:3], 1))
        normalised = curves.expose(survey, jnp.exp(metered))
        inputs = jnp.concatenate([4 * normalised - 2, 2 * survey, level / 2 - 1], axis=-1)
        maps, features = self.curve_network(inputs)
        cues = [*curves.moments(features), *curves.moments(inputs)]
        reading = self.meter(jnp.concatenate(cues, axis=-1))
        need = reading[:, 1:] + 2 * metered - 1
        amount = amount_of(need)
        log_gain = amount * (metered + 2 * jnp.tanh(reading[:, :1] / 2))
        maps *= amount[:, None, None]
        grid = curves.refine(maps, curves.expose(survey, jnp.exp(log_gain)), combine=self.combine)
        # The brightest cells stay the identity, so that no map can push a lamp into clipping.
        brightest = bilateral.identity_affine(grid[..., -1:, :])
        grid = jnp.concatenate([grid[..., :-1, :], brightest], axis=-2)
        return GridPlan(need, amount, maps, grid, log_gain)

    def render(self, plan: GridPlan, crop: Images, window: Window) -> Images:
        original = blocks = to_blocks(crop, BLOCK)
        if self.exposure:
            blocks = curves.expose(blocks, jnp.exp(plan.log_gain))
        if self.fusion == "adaptive":
            blocks = self.adaptive_fusion(plan.grid, blocks, window, plan.log_gain, plan.denoise)
        else:
            fused = self.pyramid_fusion(plan.grid, from_blocks(blocks, BLOCK), window)
            blocks = to_blocks(fused, BLOCK)
        return from_blocks(protect_highlights(blocks, original) if self.exposure else blocks, BLOCK)

    @nn.nowrap
    def is_idle(self, plan: Plan) -> bool:
        return self.fusion != "pyramid" and super().is_idle(plan)  # Its weights always act.

    def tone_map(self, plan: GridPlan, frames: Images) -> Images:
        exposed = curves.expose(frames, jnp.exp(plan.log_gain))
        mapped = bilateral.apply_grid(plan.grid, exposed, bilateral.whole_frame(len(frames)))
        return protect_highlights(mapped, frames) if self.exposure else mapped
