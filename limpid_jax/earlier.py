"""The recommended model of release 0.3, which the weights and runs of that release name."""

import flax.linen as nn
import jax.numpy as jnp

from limpid_jax import tones
from limpid_jax.recommended import CurveLimpid, TonePlan
from restore_jax.imaging import bilateral, pyramid, wide_fusion
from restore_jax.imaging.colour import value
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.types import Features, Images, Plane, Window
from restore_jax.models.registry import register_model


def _gain(plan: TonePlan, image: Images, window: Window) -> Features:
    level = jnp.maximum(value(image), 1e-5)[..., None]
    return tones.through(plan.tones, level, window) / level


@register_model("limpid_tones")
class ToneLimpid(CurveLimpid):
    """Scales each pixel by what its curve does to its brightest channel, within tighter limits."""

    limits = tones.Limits((0.18, 0.18), (15, 46, 105, *[255] * 5))
    bands, bends_hue, colourless = 1, False, (3, 7)

    def tone_map(self, plan: TonePlan, frames: Images) -> Images:
        window = bilateral.whole_frame(len(frames))
        toned = frames * _gain(plan, frames, window)
        return wide_fusion.graded(toned, self._grade(plan, value(frames), window))

    @nn.nowrap
    def toned(
        self, plan: TonePlan, crop: Images, level: Plane, window: Window
    ) -> tuple[Features, Features]:
        gain = pyramid.to_blocks(_gain(plan, crop, window), BLOCK)
        toned = pyramid.to_blocks(crop, BLOCK) * wide_fusion.per_channel(gain)
        return toned, gain.mean(axis=-1, keepdims=True)
