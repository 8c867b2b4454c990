"""The transfer-learning branch's decoder: attention blocks (Qin et al., 2020) and an enhancer."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike

from dehaze_jax.layers import Pool, conv, gate
from restore_jax.imaging.pyramid import average_pool, from_blocks, repeat_pixels
from restore_jax.imaging.types import Features

_OUTPUT_WIDTH = 15


def pixel_shuffle(x: Features) -> Features:
    """Doubles the size. Channel 4c + 2dy + dx goes to channel c at offset (dy, dx)."""
    return from_blocks(x.reshape(*x.shape[:3], -1, 4).swapaxes(3, 4).reshape(x.shape), 2)


class AttentionBlock(nn.Module):
    """Two convolutions, then channel attention and pixel attention."""

    pool: Pool
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features) -> Features:
        width = x.shape[-1]
        y = x + nn.relu(conv(x, width, 3, "first", self.dtype))
        y = conv(y, width, 3, "second", self.dtype)
        y *= gate(self.pool(y), width, "channel", self.dtype)
        return x + y * gate(y, 1, "pixel", self.dtype)


class Enhancer(nn.Module):
    """Mixes in context pooled at four scales (Qu et al., 2019)."""

    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features) -> Features:
        for name in ("first", "second"):
            x = nn.leaky_relu(conv(x, 20, 3, name, self.dtype), 0.2)
        scales = []
        for factor in (32, 16, 8, 4):
            pooled = conv(average_pool(x, factor), 1, 1, f"pooled{factor}", self.dtype)
            scales.append(repeat_pixels(nn.leaky_relu(pooled, 0.2), factor))
        return jnp.tanh(
            conv(jnp.concatenate([*scales, x], -1), _OUTPUT_WIDTH, 3, "last", self.dtype)
        )


class Decoder(nn.Module):
    """From the encoder's four maps to 15 channels at full resolution."""

    pool: Pool
    dtype: DTypeLike

    @nn.compact
    def __call__(self, stages: list[Features]) -> Features:
        x = AttentionBlock(self.pool, self.dtype, name="block0")(stages[3])
        for index, skip in enumerate(reversed(stages[:3]), start=1):
            x = AttentionBlock(self.pool, self.dtype, name=f"block{index}")(pixel_shuffle(x))
            x = jnp.concatenate([x, skip], axis=-1)
        if x.shape[-1] != 16 * _OUTPUT_WIDTH:  # Only a Base encoder's width comes out right.
            x = conv(x, 16 * _OUTPUT_WIDTH, 1, "widen", self.dtype)
        return Enhancer(self.dtype, name="enhancer")(pixel_shuffle(pixel_shuffle(x)))
