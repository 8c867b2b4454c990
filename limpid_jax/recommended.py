"""The recommended LIMPID: a curve network, a grid of tones and one of colours, and fusion."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np

from limpid_jax import curves, tones
from restore_jax.imaging import bilateral, pyramid, wide_fusion
from restore_jax.imaging.colour import ramp, value
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.types import Features, Images, PerFrame, Window
from restore_jax.models.interface import Plan, TwoStreamModel, amount_of
from restore_jax.models.registry import register_model

_TINT_BY_DEPTH = np.array([1, 1, 1, 1, 0.8, 0.4, 0, 0], np.float32).reshape(1, 1, 1, -1, 1)
"""Only what was dark may be tinted, and hardly that beside bright parts: skies keep their hue."""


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


@register_model("limpid_tones")
class ToneLimpid(TwoStreamModel):
    """LIMPID with tone curves in its grid, where the paper has free colour matrices.

    Attributes:
        width, blocks: the curve network's trunk.
        fusion_width: the denoiser's features for each 4x4 block.
    """

    width: int = 64
    blocks: int = 2
    fusion_width: int = 32

    stride, halo = wide_fusion.STRIDE, wide_fusion.HALO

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
        histogram = 4 * bilateral.tent_weights(depth, tones.DEPTH).mean(axis=(2, 3))
        cues = [*curves.moments(features), *curves.moments(inputs), histogram, frame]
        reading = self.meter(jnp.concatenate(cues, axis=-1))

        need = 2 * reading[:, :1] + 2 * metered
        # Decisive, since the maps already hedge: half of half a correction helps nobody.
        amount = amount_of(2.5 * need + 0.8)
        log_gain = amount * (metered + reading[:, 1:2])
        maps *= amount[:, None, None]
        fine = pyramid.repeat_pixels(maps, 2)
        grids = bilateral.splat(fine, depth, size=curves.GRID_SIZE, depth=tones.DEPTH, spread=0.7)
        by_level = (log_gain + amount * reading[:, 2:])[:, None, None, :, None]
        saturation = 0.6 * jnp.tanh(grids[:, :, 1:2])
        tint = 0.2 * jnp.tanh(grids[:, :, 2:]) * _TINT_BY_DEPTH
        tint *= 1 - 0.8 * highlights[:, :, None, None, None]
        return TonePlan(
            need=need,
            denoise=amount,
            curves=maps,
            tones=tones.slopes(by_level + grids[:, :, :1], highlights),
            colours=jnp.concatenate([saturation, tint], axis=2),
            highlights=highlights * jnp.minimum(4 * amount, 1),
            log_gain=log_gain,
        )

    def render_inside(self, plan: TonePlan, tile: Images, window: Window) -> Images:
        # Fusion can overshoot at a lamp's edge. Only what was white may come out white.
        original = pyramid.trimmed(pyramid.to_blocks(tile, BLOCK), self.trim // BLOCK)
        blocks = pyramid.to_blocks(self.render(plan, tile, window, self.trim), BLOCK)
        ceiling = 1 - tones.LEAST_SLOPE * (1 - original)
        return pyramid.from_blocks(jnp.minimum(blocks, ceiling), BLOCK)

    def render(self, plan: TonePlan, crop: Images, window: Window, trim: int = 0) -> Images:
        level = value(crop)
        gain = pyramid.to_blocks(tones.gain_at(plan.tones, level, window)[..., None], BLOCK)
        original = pyramid.to_blocks(crop, BLOCK)
        mean = jnp.matmul(original, pyramid.block_mean_matrix(BLOCK), precision="highest")
        level = value(mean)
        blocks = self.fusion(
            original * wide_fusion.per_channel(gain),
            gain.mean(axis=-1, keepdims=True),
            plan.denoise,
            grade=self._grade(plan, level, window),
            colourfulness=self._colourfulness(plan, level),
            trim=trim,
        )
        return pyramid.from_blocks(blocks, BLOCK)

    def tone_map(self, plan: TonePlan, frames: Images) -> Images:
        level, window = value(frames), bilateral.whole_frame(len(frames))
        toned = frames * tones.gain_at(plan.tones, level, window)[..., None]
        return wide_fusion.graded(toned, self._grade(plan, level, window))

    @nn.nowrap
    def _grade(self, plan: TonePlan, level: Features, window: Window) -> Images:
        sliced = bilateral.slice_grid(plan.colours, tones.depth_of(level), window)
        return jnp.moveaxis(sliced, 1, -1)

    @nn.nowrap
    def _colourfulness(self, plan: TonePlan, level: Features) -> Features:
        """The colour of what was all but black is the sensor's, not the scene's."""
        return (
            1 - 0.8 * plan.highlights[:, None, None] * ramp(-level, -7 / 255, -3 / 255)[..., None]
        )
