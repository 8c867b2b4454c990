"""The paper's losses (Section 3.4). Eq. 18 is the shared `reconstruction`."""

import jax.numpy as jnp

from restore_jax.imaging.pyramid import average_pool
from restore_jax.imaging.types import Scalar
from restore_jax.models.registry import register_loss
from restore_jax.training.losses import Outcome


@register_loss("spatial")
def spatial_consistency(outcome: Outcome) -> Scalar:
    """Eq. 17, on the mean levels of 4x4 regions and their four neighbours."""
    y, i = (average_pool(image, 4).mean(axis=-1) for image in (outcome.result, outcome.target))
    errors = [
        jnp.square(jnp.abs(jnp.diff(y, axis=axis)) - jnp.abs(jnp.diff(i, axis=axis))).sum()
        for axis in (1, 2)
    ]
    return 2 * (errors[0] + errors[1]) / y.size  # Each pair of neighbours counts from both sides.


@register_loss("smoothness")
def illumination_smoothness(outcome: Outcome) -> Scalar:
    """Eq. 19: summed over the three colours, averaged over the eight curves and over pixels."""
    curves = outcome.plan.curves
    corner = curves[:, :-1, :-1]
    slope = jnp.abs(curves[:, :-1, 1:] - corner) + jnp.abs(curves[:, 1:, :-1] - corner)
    return 3 * jnp.square(slope).mean()
