"""The two ways to run the network: on every pixel, as published, or on an overview."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from dehaze_jax import cues
from dehaze_jax.layers import own_mean
from dehaze_jax.network import STRIDE, TwoBranch
from dehaze_jax.swin import ENCODERS
from restore_jax.errors import UserError, check_choice
from restore_jax.imaging import bilateral
from restore_jax.imaging.colour import AnyArray, luma, to_float
from restore_jax.imaging.fusion import BLOCK, AdaptiveFusion
from restore_jax.imaging.pyramid import average_pool, from_blocks, to_blocks
from restore_jax.imaging.types import Features, Images, Window
from restore_jax.models.interface import Plan, TwoStreamModel, amount_of, plain_plan
from restore_jax.models.registry import register_model

_SURVEY_CROP = 256


def _conv_by_rows(image: Features, kernel: Array, *args: Any, **options: Any) -> Features:
    """An unpadded convolution as the sum of its kernel's rows, which are convolved side by side.

    On a CPU, JAX 0.10 takes three times as long over a 7x7 kernel whole.
    """
    side_by_side = jnp.concatenate(jnp.split(kernel, len(kernel)), axis=-1)
    rows = jax.lax.conv_general_dilated(image, side_by_side, *args, **options)
    parts, height = jnp.split(rows, len(kernel), axis=-1), image.shape[1] - len(kernel) + 1
    return functools.reduce(jnp.add, (part[:, y : y + height] for y, part in enumerate(parts)))


class Dehazer(TwoStreamModel):
    """The settings that both forms share. See `TwoBranch`."""

    encoder: str
    rcan: tuple[int, int, int]


class GatePlan(Plan):
    """The mean that each channel gate sees, in the order of the gates."""

    means: list[Features]


class DirectDehazer(Dehazer):
    """The published network.

    Its channel gates average over their whole input, so tiles run alone would differ in colour. The
    plan is therefore each gate's mean over nine crops spread across the frame, for all tiles.
    """

    stride, halo, sees_past_halo, scratch_bytes = STRIDE, 64, True, 1280

    def setup(self) -> None:
        self.network = TwoBranch(self.encoder, self.rcan, self.dtype, self.remat)
        init = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
        self.tail = nn.Conv(
            3, (7, 7), padding="VALID", kernel_init=init, conv_general_dilated=_conv_by_rows
        )

    def forward(self, images: Images, **options: Any) -> Images:
        """Both branches and the fusion tail, for sides that are multiples of 32."""
        features = self.network(images, **options)
        return jnp.tanh(self.tail(jnp.pad(features, [(0, 0), (3, 3), (3, 3), (0, 0)], "reflect")))

    def rehearse(
        self, survey: Images, crop: Images, window: Window, **options: Any
    ) -> tuple[Plan, Images]:
        return plain_plan(len(crop)), self.forward(crop, **options)

    @nn.nowrap
    def survey(self, image: AnyArray) -> AnyArray:
        """A 3x3 mosaic of crops at native resolution."""
        crop = np.arange(_SURVEY_CROP)
        rows, columns = (
            np.concatenate([crop + max(n - _SURVEY_CROP, 0) * i // 6 for i in (1, 3, 5)]) % n
            for n in image.shape[:2]
        )
        return to_float(image[rows][:, columns])

    def plan(self, survey: Images) -> GatePlan:
        means: list[Features] = []

        def record(x: Features) -> Features:
            means.append(own_mean(x))
            return means[-1]

        self.network(survey, pool=record)
        plain = plain_plan(len(survey))
        return GatePlan(plain.need, plain.denoise, means)

    def render(self, plan: Plan, crop: Images, window: Window) -> Images:
        if not isinstance(plan, GatePlan):
            return self.forward(crop)
        means = iter(plan.means)
        return self.forward(crop, pool=lambda _: next(means))


class GridPlan(Plan):
    """A colour matrix for each position and grey level."""

    grid: bilateral.Grid


class GridDehazer(Dehazer):
    """Runs the network on the overview, and corrects full resolution through a bilateral grid.

    Haze is locally an affine map of colour, J = (I - A (1 - t)) / t, with a smooth t.

    Attributes:
        cued: whether the network sees 32x32 cells of the overview, with each one's dark channel and
            contrast, instead of its pixels.
    """

    cued: bool = False

    @property
    def denoises(self) -> bool:
        return True

    def setup(self) -> None:
        self.network = TwoBranch(self.encoder, self.rcan, self.dtype, self.remat)
        self.tail = nn.Dense(13, kernel_init=nn.initializers.normal(1e-3))
        self.meter = nn.Sequential([nn.Dense(32), nn.relu, nn.Dense(14, kernel_init=nn.zeros)])
        self.fusion = AdaptiveFusion(self.dtype)

    def plan(self, survey: Images, **options: Any) -> GridPlan:
        local, most_need = [], jnp.array(jnp.inf)
        if self.cued:
            cell = self.overview // STRIDE
            contrast = cues.cell_contrast(survey, cell)
            local = cues.local_cues(to_blocks(survey, cell), contrast)
            most_need = cues.most_need(contrast)
            survey = average_pool(survey, cell)
        mean = own_mean(survey)
        spread = jnp.sqrt(own_mean(jnp.square(survey - mean)) + 1e-4)
        inputs = jnp.concatenate([(survey - mean) / spread, 4 * survey - 2, *local], axis=-1)
        features = self.network(inputs, **options)
        # Haze lifts the darkest channel and flattens contrast; means of features see neither well.
        dark = survey.min(axis=-1, keepdims=True)
        signs = [
            4 * mean - 2,
            jnp.log(spread) + 2,
            8 * own_mean(dark) - 2,
            8 * _soft_minimum(dark) - 1,
        ]
        reading = self.meter(jnp.concatenate([own_mean(features), *signs], axis=-1))
        need = jnp.minimum(reading[..., 13:] + 1, most_need)
        maps = amount_of(need) * (self.tail(features) + reading[..., :13])
        grid = bilateral.splat(_affine_maps(maps, mean), luma(survey), size=16, depth=8)
        return GridPlan(need[:, 0, 0], amount_of(need[:, 0, 0]), grid)

    def render(self, plan: GridPlan, crop: Images, window: Window) -> Images:
        no_gain = jnp.zeros_like(plan.need)
        blocks = self.fusion(plan.grid, to_blocks(crop, BLOCK), window, no_gain, plan.denoise)
        return from_blocks(blocks, BLOCK)

    def tone_map(self, plan: GridPlan, frames: Images) -> Images:
        return bilateral.apply_grid(plan.grid, frames, bilateral.whole_frame(len(frames)))


def _soft_minimum(x: Features) -> Features:
    weights = jnp.exp(-30 * x)
    return own_mean(weights * x) / own_mean(weights)


def _affine_maps(maps: Features, pivot: Features) -> Features:
    """3x4 matrices from a log gain (1 / t), a colour mix and a shift.

    The gain pivots on the frame's mean colour, so that contrast and level can be learnt apart.
    """
    gain = jnp.exp(2.5 * jnp.tanh(maps[..., :1]))[..., None]
    matrix = gain * (
        jnp.eye(3)[None, None, None] + maps[..., 1:10].reshape(*maps.shape[:3], 3, 3) / 2
    )
    offset = pivot + maps[..., 10:] / 2 - (matrix * pivot[..., None, :]).sum(axis=-1)
    return jnp.concatenate([matrix, offset[..., None]], axis=-1).reshape(*maps.shape[:3], 12)


@register_model("dehaze")
def two_branch_dehazer(
    *, output: str, encoder: str, rcan_width: int, rcan_groups: int, rcan_blocks: int, **shared: Any
) -> Dehazer:
    """The paper's network, with its `output` as published ("direct") or as a grid."""
    check_choice("output", output, ("direct", "grid", "cued_grid"))
    check_choice("encoder", encoder, (*ENCODERS, "none"))
    if encoder == "none" and not rcan_width:
        raise UserError("both branches are off: set model.encoder or model.rcan_width")
    if encoder != "none" and len(ENCODERS[encoder].depths) != 4:
        raise UserError(f"the paper's decoder needs an encoder of four stages, not {encoder}")
    rcan = (rcan_width, rcan_groups, rcan_blocks)
    if output == "direct":
        return DirectDehazer(encoder, rcan, **shared)
    least = STRIDE * (1 + (output == "cued_grid"))
    if shared["overview"] % STRIDE or shared["overview"] < least:
        raise UserError(f"model.overview must be a multiple of {STRIDE}, and at least {least}")
    return GridDehazer(encoder, rcan, cued=output == "cued_grid", **shared)
