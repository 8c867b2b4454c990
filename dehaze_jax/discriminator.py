"""The discriminator, after SRGAN's (Ledig et al., 2017)."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from dehaze_jax.layers import conv, own_mean
from restore_jax.imaging.types import Features, Images
from restore_jax.training import parallel


class GlobalBatchNorm(nn.Module):
    """Normalises over the batch on all devices. It only ever trains, so keeps no running means."""

    @nn.compact
    def __call__(self, x: Features) -> Features:
        def mean(x: Features) -> Features:
            local = x.mean(axis=(0, 1, 2), keepdims=True, dtype=jnp.float32)
            return local if self.is_initializing() else parallel.mean(local)

        centred = x - mean(x)
        scale = self.param("scale", nn.ones, (x.shape[-1],))[None, None, None]
        bias = self.param("bias", nn.zeros, (x.shape[-1],))[None, None, None]
        return (centred * scale / jnp.sqrt(mean(jnp.square(centred)) + 1e-5) + bias).astype(x.dtype)


class Discriminator(nn.Module):
    """One logit per image, high for real. The published `width` is 64."""

    width: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Images) -> Float[Array, " batch"]:
        for index in range(8):
            x = conv(x, self.width << index // 2, 3, f"conv{index}", self.dtype, 1 + index % 2)
            if index:
                x = GlobalBatchNorm(name=f"norm{index}")(x)
            x = nn.leaky_relu(x, 0.2)
        hidden = nn.leaky_relu(conv(own_mean(x), 16 * self.width, 1, "hidden", jnp.float32), 0.2)
        return conv(hidden, 1, 1, "logit", jnp.float32).reshape(-1)
