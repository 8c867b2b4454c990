"""The pieces that the decoder, RCAN and the discriminator share."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from restore_jax.imaging.types import Features

Pool = Callable[[Features], Float[Array, "batch 1 1 channels"]]
"""Gives a channel gate its means. Tiles of one frame must get the same ones, or they differ."""


def own_mean(x: Features) -> Features:
    """The `Pool` for training, and for a frame run in one piece."""
    return x.mean(axis=(1, 2), keepdims=True, dtype=jnp.float32)


def conv(
    x: Features, width: int, size: int, name: str, dtype: DTypeLike, stride: int = 1
) -> Features:
    """A zero-padded convolution that starts as PyTorch's does, which the recipe was tuned for."""
    bound = (size * size * x.shape[-1]) ** -0.5

    def uniform(key: Array, shape: tuple[int, ...], dtype: DTypeLike = jnp.float32) -> Array:
        return jax.random.uniform(key, shape, dtype, -bound, bound)

    if size == 1:
        return nn.Dense(width, dtype=dtype, kernel_init=uniform, bias_init=uniform, name=name)(x)
    return nn.Conv(
        width,
        (size, size),
        stride,
        size // 2,
        dtype=dtype,
        kernel_init=uniform,
        bias_init=uniform,
        name=name,
    )(x)


def gate(x: Features, width: int, name: str, dtype: DTypeLike) -> Features:
    """Attention weights from 0 to 1, through a bottleneck of an eighth."""
    hidden = nn.relu(conv(x, max(x.shape[-1] // 8, 1), 1, f"{name}_squeeze", dtype))
    return nn.sigmoid(conv(hidden, width, 1, f"{name}_excite", dtype))
