"""The two ways to run the network: on every pixel, as published, or on an overview."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dehaze_jax.layers import own_mean
from dehaze_jax.network import STRIDE, TwoBranch
from restore_jax.imaging import bilateral
from restore_jax.imaging.colour import AnyArray, luma, to_float
from restore_jax.imaging.fusion import BLOCK, AdaptiveFusion, amount_of, needs_nothing
from restore_jax.imaging.pyramid import average_pool, from_blocks, to_blocks
from restore_jax.imaging.types import Features, Images, Window
from restore_jax.inference.model import FUSION_TILING, Tiling, TwoStreamModel

_SURVEY_CROP = 256


class Dehazer(TwoStreamModel):
    """The settings that both forms share. See `TwoBranch`."""

    encoder: str
    rcan: tuple[int, int, int]
    dtype: str = "float32"
    remat: bool = False


class DirectDehazer(Dehazer):
    """The published network.

    Its channel gates average over their whole input, so tiles run alone would differ in colour. The
    plan is therefore each gate's mean over nine crops spread across the frame, for all tiles.
    """

    @property
    def tiling(self) -> Tiling:
        return Tiling(stride=STRIDE, halo=64, sides=(640,), feather=48, whole=1600 * 1216)

    def setup(self) -> None:
        self.network = TwoBranch(self.encoder, self.rcan, self.dtype, self.remat)
        init = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")
        self.tail = nn.Conv(3, (7, 7), padding="VALID", kernel_init=init)

    def forward(self, images: Images, **options: Any) -> Images:
        """Both branches and the fusion tail, for sides that are multiples of 32."""
        features = self.network(images, **options)
        return jnp.tanh(self.tail(jnp.pad(features, [(0, 0), (3, 3), (3, 3), (0, 0)], "reflect")))

    def __call__(self, images: Images) -> Images:
        _, height, width, _ = images.shape
        pads = [(0, 0), (0, -height % STRIDE), (0, -width % STRIDE), (0, 0)]
        return self.forward(jnp.pad(images, pads, "symmetric"))[:, :height, :width].clip(0, 1)

    @nn.nowrap
    def survey(self, image: AnyArray) -> AnyArray:
        """A 3x3 mosaic of crops at native resolution."""
        crop = np.arange(_SURVEY_CROP)
        rows, columns = (
            np.concatenate([crop + max(n - _SURVEY_CROP, 0) * i // 6 for i in (1, 3, 5)]) % n
            for n in image.shape[:2]
        )
        return to_float(image[rows][:, columns])

    def plan(self, survey: Images) -> list[Features]:
        means: list[Features] = []

        def record(x: Features) -> Features:
            means.append(own_mean(x))
            return means[-1]

        self.network(survey, pool=record)
        return means

    def render(self, plan: list[Features], crop: Images, window: Window) -> Images:
        means = iter(plan)
        return self.forward(crop, pool=lambda _: next(means))


class Plan(NamedTuple):
    """What the compact dehazer decides about a frame."""

    grid: bilateral.Grid
    need: Float[Array, "batch 1"]
    """The log odds that the frame is hazy."""


class GridDehazer(Dehazer):
    """Runs the network on the overview, and corrects full resolution through a bilateral grid.

    Haze is locally an affine map of colour, J = (I - A (1 - t)) / t, with a smooth t.

    Attributes:
        cued: whether the network sees 32x32 cells of the overview, with each one's dark channel and
            contrast, instead of its pixels.
    """

    cued: bool = False

    @property
    def tiling(self) -> Tiling:
        return FUSION_TILING

    def setup(self) -> None:
        self.network = TwoBranch(self.encoder, self.rcan, self.dtype, self.remat)
        self.tail = nn.Dense(13, kernel_init=nn.initializers.normal(1e-3))
        self.meter = nn.Sequential([nn.Dense(32), nn.relu, nn.Dense(14, kernel_init=nn.zeros)])
        self.fusion = AdaptiveFusion(self.dtype)

    def plan(self, survey: Images, **options: Any) -> Plan:
        local, most_need = [], jnp.array(jnp.inf)
        if self.cued:
            cell = self.overview // STRIDE
            variance = to_blocks(luma(survey)[..., None], cell).var(axis=-1, keepdims=True)
            contrast = jnp.sqrt(variance + 1e-12)  # The root's slope at 0 is infinite.
            local, most_need = _local_cues(to_blocks(survey, cell), contrast), _most_need(contrast)
            survey = average_pool(survey, cell)
        mean = own_mean(survey)
        spread = jnp.sqrt(own_mean(jnp.square(survey - mean)) + 1e-4)
        inputs = jnp.concatenate([(survey - mean) / spread, 4 * survey - 2, *local], axis=-1)
        features = self.network(inputs, **options)
        # Haze lifts the darkest channel and flattens contrast; means of features see neither well.
        dark = survey.min(axis=-1, keepdims=True)
        cues = [
            4 * mean - 2,
            jnp.log(spread) + 2,
            8 * own_mean(dark) - 2,
            8 * _soft_minimum(dark) - 1,
        ]
        reading = self.meter(jnp.concatenate([own_mean(features), *cues], axis=-1))
        need = jnp.minimum(reading[..., 13:] + 1, most_need)
        maps = amount_of(need) * (self.tail(features) + reading[..., :13])
        grid = bilateral.splat(_affine_maps(maps, mean), luma(survey), size=16, depth=8)
        return Plan(grid, need[:, 0, 0])

    def render(self, plan: Plan, crop: Images, window: Window) -> Images:
        no_gain = jnp.zeros_like(plan.need)
        blocks = self.fusion(
            plan.grid, to_blocks(crop, BLOCK), window, no_gain, amount_of(plan.need)
        )
        return from_blocks(blocks, BLOCK)

    @nn.nowrap
    def is_idle(self, plan: Plan) -> bool:
        return needs_nothing(plan.need)


def _local_cues(cells: Features, contrast: Features) -> list[Features]:
    """The dark channel and the log contrast in each cell, and over the 5x5 cells around it.

    Haze raises the first by A (1 - t) and shifts the second by log t. Averaging loses both.
    """
    dark = cells.min(axis=-1, keepdims=True)
    wide_dark = -nn.max_pool(-dark, (5, 5), padding="SAME")
    wide_contrast = nn.max_pool(contrast, (5, 5), padding="SAME")
    logs = (jnp.log(c + 4e-3) + 3.5 for c in (contrast, wide_contrast))
    return [6 * dark - 2, 6 * wide_dark - 1.5, *logs]


def _most_need(contrast: Features) -> Features:
    """A frame with no edge at all looks like the thickest haze, but has nothing to reveal.

    The work fades out as the best cell's contrast falls from 0.012, under Dense-Haze's, to 0.006.
    """
    return 6.5 * jnp.log(contrast.max(axis=(1, 2), keepdims=True) / 0.0085)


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


def build_model(settings: Mapping[str, Any], **options: Any) -> Dehazer:
    """The model that a config's `model` section describes."""
    rcan = (settings["rcan_width"], settings["rcan_groups"], settings["rcan_blocks"])
    shared = (settings["overview"], settings["encoder"], rcan)
    if settings["output"] == "direct":
        return DirectDehazer(*shared, **options)
    return GridDehazer(*shared, cued=settings["output"] == "cued_grid", **options)
