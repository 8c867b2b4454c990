"""The paper's adversarial loss, and the discriminator's. Its other three are shared."""

import jax
from jaxtyping import Array, Float

from restore_jax.imaging.types import Scalar

Logits = Float[Array, " batch"]


def adversarial(generated: Logits) -> Scalar:
    """-log D(result), from logits so that a confident discriminator cannot overflow it."""
    return jax.nn.softplus(-generated).mean()


def discrimination(real: Logits, generated: Logits) -> Scalar:
    """-log D(target) - log(1 - D(result))."""
    return adversarial(real) + adversarial(-generated)
