"""The paper's losses (Section 3.4). Eq. 18 is the shared `reconstruction`."""

import jax.numpy as jnp

from restore_jax.imaging.pyramid import average_pool
from restore_jax.imaging.types import Features, Images, Scalar


def spatial_consistency(result: Images, target: Images) -> Scalar:
    """Eq. 17, on the mean levels of 4x4 regions and their four neighbours."""
    y, i = (average_pool(image, 4).mean(axis=-1) for image in (result, target))
    errors = [
        jnp.square(jnp.abs(jnp.diff(y, axis=axis)) - jnp.abs(jnp.diff(i, axis=axis))).sum()
        for axis in (1, 2)
    ]
    return 2 * (errors[0] + errors[1]) / y.size  # Each pair of neighbours counts from both sides.


def illumination_smoothness(curves: Features) -> Scalar:
    """Eq. 19: summed over the three colours, averaged over the eight curves and over pixels."""
    corner = curves[:, :-1, :-1]
    slope = jnp.abs(curves[:, :-1, 1:] - corner) + jnp.abs(curves[:, 1:, :-1] - corner)
    return 3 * jnp.square(slope).mean()
