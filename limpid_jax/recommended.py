"""The recommended LIMPID: a curve network, a grid of tones and one of colours, and fusion."""

from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from limpid_jax import curves, tones
from limpid_jax.rules import backlit_share, least_log_gain, most_heights, most_log_gain, shadow_lift
from restore_jax.imaging import bilateral, pyramid, wide_fusion
from restore_jax.imaging.colour import ramp, value
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.types import Features, Images, PerFrame, Plane, Window
from restore_jax.models.interface import Plan, TwoStreamModel, amount_of
from restore_jax.models.registry import register_model

_TINT_BY_DEPTH = np.array([1, 1, 1, 1, 0.8, 0.4, 0, 0], np.float32).reshape(1, 1, 1, -1, 1)
"""Only what was dark may be tinted, and hardly that beside bright parts: skies keep their hue."""
_BACKLIT_LOG_GAINS = np.log1p(shadow_lift(tones.LEVELS[1:-1])).reshape(1, 1, 1, -1, 1)
"""The least that each level of a backlit frame gets."""


def _raised(log_gains: bilateral.Grid, floor: ArrayLike, share: PerFrame) -> bilateral.Grid:
    """Makes up each frame's `share` of what falls short of a floor."""
    return log_gains + share[:, :, None, None, None] * nn.relu(floor - log_gains)


class TonePlan(Plan):
    """Everything that the low-resolution stream decides about a frame."""

    curves: Features
    """The curve network's maps: a log gain, and changes of saturation, red and blue."""
    tones: bilateral.Grid
    colours: bilateral.Grid
    highlights: PerFrame
    log_gain: PerFrame
    """The frame's overall gain, from which the maps depart."""

    @property
    def grid(self) -> bilateral.Grid:
        """Both grids as 3x4 colour matrices, to look at: the gain at each level, and the tint."""
        runs = np.diff(tones.LEVELS).reshape(1, 1, 1, -1, 1)
        gain = (self.tones * runs).cumsum(axis=3)[:, :, :, :-1] / runs.cumsum(axis=3)[:, :, :, :-1]
        red, blue, zeros = self.colours[:, :, 1:2], self.colours[:, :, 2:], [0 * gain] * 4
        return jnp.concatenate(
            [gain * (1 + red), *zeros, gain, *zeros, gain * (1 + blue), 0 * gain], 2
        )


@register_model("limpid_curves")
class CurveLimpid(TwoStreamModel):
    """LIMPID with tone curves in its grid, where the paper has free colour matrices.

    Attributes:
        width, blocks: the curve network's trunk.
        fusion_width: the denoiser's features for each 4x4 block.
        rules: whether the plan heeds those of `limpid_jax.rules`, or the meter alone.
    """

    width: int = 64
    blocks: int = 2
    fusion_width: int = 32
    rules: bool = False

    stride, halo = wide_fusion.STRIDE, wide_fusion.HALO
    limits: ClassVar[tones.Limits] = tones.LIMITS
    bands: ClassVar[int] = 4
    """The strips, from top to bottom, whose levels the meter counts apart."""
    bends_hue: ClassVar[bool] = True
    colourless: ClassVar[tuple[float, float]] = (2.5, 5)
    """The levels, of 255, between which black regains its colour."""

    @property
    def denoises(self) -> bool:
        return True

    def setup(self) -> None:
        self.curve_network = curves.PyramidCurveNetwork(self.width, self.blocks, self.dtype)
        self.meter = nn.Sequential(
            [nn.Dense(128), nn.relu, nn.Dense(2 + tones.DEPTH, kernel_init=nn.zeros)]
        )
        self.fusion = wide_fusion.WideFusion(self.dtype, self.fusion_width, keeps_level=True)

    def plan(self, survey: Images) -> TonePlan:
        metered, level = curves.metered_log_gain(survey), value(survey)
        depth, highlights = tones.depth_of(level), tones.brightness_of_highlights(survey)
        frame = jnp.concatenate([metered / 2 - 1, highlights], axis=-1)
        normalised = curves.expose(survey, jnp.exp(metered))
        inputs = jnp.concatenate([4 * normalised - 2, 2 * survey, 3 * depth[..., None] - 1.5], -1)
        maps, features = self.curve_network(inputs, frame)
        counts = bilateral.tent_weights(depth, tones.DEPTH)
        histogram = 4 * counts.reshape(len(survey), tones.DEPTH * self.bands, -1).mean(axis=2)
        cues = [*curves.moments(features), *curves.moments(inputs), histogram, frame]
        reading = self.meter(jnp.concatenate(cues, axis=-1))

        backlit = self.rules * backlit_share(survey)
        need = 2 * reading[:, :1] + 2 * metered + 5 * backlit
        # Decisive, since the maps already hedge: half of half a correction helps nobody.
        amount = amount_of(2.5 * need + 0.8)
        excess = self.rules * highlights * nn.relu(metered - most_log_gain(survey))
        log_gain = amount * (metered - excess + reading[:, 1:2])
        maps *= amount[:, None, None]
        fine = pyramid.repeat_pixels(maps, 2)
        grids = bilateral.splat(fine, depth, size=curves.GRID_SIZE, depth=tones.DEPTH, spread=0.7)
        wished = (log_gain + amount * reading[:, 2:])[:, None, None, :, None] + grids[:, :, :1]
        wished = _raised(wished, _BACKLIT_LOG_GAINS, amount * backlit)
        least, near_black = least_log_gain(survey)
        wished = _raised(wished, least[:, :, None, None, None], self.rules * amount * near_black)
        ceilings = most_heights(survey, tones.LEVELS[1:-1]) if self.rules else 1.0
        saturation = 0.6 * jnp.tanh(grids[:, :, 1:2])
        tint = 0.2 * jnp.tanh(grids[:, :, 2:]) * _TINT_BY_DEPTH
        tint *= 1 - 0.8 * highlights[:, :, None, None, None]
        return TonePlan(
            need=need,
            denoise=amount,
            curves=maps,
            tones=tones.slopes(wished, highlights, self.limits, ceilings),
            colours=jnp.concatenate([saturation, tint], axis=2),
            highlights=highlights * jnp.minimum(4 * amount, 1),
            log_gain=log_gain,
        )

    def render_inside(self, plan: TonePlan, tile: Images, window: Window) -> Images:
        # Fusion can overshoot at a lamp's edge. Only what was white may come out white.
        original = pyramid.trimmed(pyramid.to_blocks(tile, BLOCK), self.trim // BLOCK)
        blocks = pyramid.to_blocks(self.render(plan, tile, window, self.trim), BLOCK)
        ceiling = 1 - self.limits.least_slope(plan.highlights) * (1 - original)
        return pyramid.from_blocks(jnp.minimum(blocks, ceiling), BLOCK)

    def render(self, plan: TonePlan, crop: Images, window: Window, trim: int = 0) -> Images:
        mean = pyramid.block_means(pyramid.to_blocks(crop, BLOCK), BLOCK)
        level = value(mean)
        toned, gain = self.toned(plan, crop, level, window)
        revival = self._revival(plan, mean, pyramid.block_means(toned, BLOCK))
        blocks = self.fusion(
            toned,
            gain,
            plan.denoise,
            hues=mean if self.bends_hue else None,
            revival=revival if self.bends_hue else None,
            grade=self._grade(plan, level, window),
            colourfulness=self._colourfulness(plan, level),
            trim=trim,
        )
        return pyramid.from_blocks(blocks, BLOCK)

    def tone_map(self, plan: TonePlan, frames: Images) -> Images:
        window = bilateral.whole_frame(len(frames))
        toned = tones.through(plan.tones, frames, window)
        toned = wide_fusion.revived(toned, self._revival(plan, frames, toned))
        toned = wide_fusion.with_hue_of(frames, toned)
        return wide_fusion.graded(toned, self._grade(plan, value(frames), window))

    @nn.nowrap
    def toned(
        self, plan: TonePlan, crop: Images, level: Plane, window: Window
    ) -> tuple[Features, Features]:
        """A crop through its curves, in block layout, and each block's gain."""
        blocks = pyramid.to_blocks(crop, BLOCK)
        return tones.through_blocks(plan.tones, blocks, level[..., None], window)

    @nn.nowrap
    def _revival(self, plan: TonePlan, original: Images, toned: Images) -> Features:
        """A frame with bright parts has its true colours already, which lifting must not pale."""
        return plan.highlights[:, None, None] * wide_fusion.lost_saturation(original, toned)

    @nn.nowrap
    def _grade(self, plan: TonePlan, level: Features, window: Window) -> Images:
        sliced = bilateral.slice_grid(plan.colours, tones.depth_of(level), window)
        return jnp.moveaxis(sliced, 1, -1)

    @nn.nowrap
    def _colourfulness(self, plan: TonePlan, level: Features) -> Features:
        """The colour of what was all but black is the sensor's, not the scene's."""
        black = 1 - ramp(255 * level, *self.colourless)
        return 1 - 0.8 * plan.highlights[:, None, None] * black[..., None]
