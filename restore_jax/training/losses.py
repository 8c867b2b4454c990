"""The losses that both recommended recipes use."""

import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from restore_jax.imaging.ssim import mean_ssim
from restore_jax.imaging.types import Images, Scalar


def reconstruction(result: Images, target: Images) -> Scalar:
    """The mean absolute error: Eq. 18 of the LIMPID paper."""
    return jnp.abs(result - target).mean()


def dissimilarity(result: Images, target: Images) -> Scalar:
    """One minus SSIM."""
    return 1 - mean_ssim(jnp.moveaxis(result, -1, 1), jnp.moveaxis(target, -1, 1))[0].mean()


def need_error(need: Float[Array, "batch 1"], degraded: Images, target: Images) -> Scalar:
    """Cross-entropy of a model's verdict on whether each frame needs any work.

    The image losses alone cannot teach it: a verdict of "no" cuts off their gradients for good.
    """
    differs = jnp.abs(degraded - target).mean(axis=(1, 2, 3)) > 1e-3
    return optax.sigmoid_binary_cross_entropy(need[:, 0], 0.02 + 0.96 * differs).mean()
