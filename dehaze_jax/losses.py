"""The paper's four losses, and the discriminator's."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float

from restore_jax.imaging.ssim import ms_ssim
from restore_jax.imaging.types import Features, Images, Scalar

Logits = Float[Array, " batch"]


def smooth_l1(result: Images, target: Images) -> Scalar:
    """Quadratic up to an error of 1, then linear."""
    return jnp.mean(optax.huber_loss(result, target))


def ms_ssim_loss(result: Images, target: Images) -> Scalar:
    """One minus the five-scale structural similarity."""
    return 1 - ms_ssim(jnp.moveaxis(result, -1, 1), jnp.moveaxis(target, -1, 1)).mean()


def perceptual(result: list[Features], target: list[Features]) -> Scalar:
    """The mean squared distance between VGG16 features, averaged over the layers."""
    return jnp.stack([jnp.square(a - b).mean() for a, b in zip(result, target, strict=True)]).mean()


def adversarial(generated: Logits) -> Scalar:
    """-log D(result), from logits so that a confident discriminator cannot overflow it."""
    return jax.nn.softplus(-generated).mean()


def discrimination(real: Logits, generated: Logits) -> Scalar:
    """-log D(target) - log(1 - D(result))."""
    return adversarial(real) + adversarial(-generated)
