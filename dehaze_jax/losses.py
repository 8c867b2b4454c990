"""The dehazers' own losses. The paper's other three are shared."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from restore_jax.imaging.pyramid import average_pool
from restore_jax.imaging.types import Scalar
from restore_jax.models.registry import register_loss
from restore_jax.training.losses import Outcome

Logits = Float[Array, " batch"]

_PAN = 3
"""In overview pixels. It shares no factor with the network's strides."""


@register_loss("steadiness")
def unsteadiness(outcome: Outcome) -> Scalar:
    """How much a region changes as the view pans, and at times something dark comes into it."""
    model, half = outcome.model, -(-len(outcome.result) // 2)
    plan, before, seed = jax.tree.map(
        lambda x: x[:half], (outcome.plan, outcome.batch.input.overview, outcome.batch.seed)
    )
    rows = jnp.linspace(0, 1, before.shape[1]).reshape(1, -1, 1, 1)
    top = (seed[:, 0] % 200 / 100).reshape(-1, 1, 1, 1)
    entering = jnp.where(rows > top, 0.08, before[:, :, : -_PAN - 1 : -1])
    after = jnp.concatenate([before[:, :, _PAN:], entering], axis=2)
    change = (
        model.tone_map(model.plan(after), after)[:, :, :-8]
        - model.tone_map(plan, before)[:, :, _PAN : _PAN - 8]
    )
    return jnp.abs(average_pool(change, 8)).mean() + jnp.abs(change.mean(axis=(1, 2))).mean()


def adversarial(generated: Logits) -> Scalar:
    """-log D(result), from logits so that a confident discriminator cannot overflow it."""
    return jax.nn.softplus(-generated).mean()


def discrimination(real: Logits, generated: Logits) -> Scalar:
    """-log D(target) - log(1 - D(result))."""
    return adversarial(real) + adversarial(-generated)
