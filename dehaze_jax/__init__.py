"""Dehazing with a Swin Transformer and RCAN.

>>> clear = dehaze_jax.dehaze(image)
>>> model = dehaze_jax.load("runs/haze")
"""

import functools

from dehaze_jax import model, regional  # noqa: F401  (They register their models.)
from restore_jax.inference.arrays import Picture
from restore_jax.inference.restorer import Restorer
from restore_jax.models.weights import Location

__all__ = ["dehaze", "load"]


def load(weights: Location = "dehaze") -> Restorer:
    """Loads shipped weights by name, a work directory, a checkpoint or a weights file."""
    return Restorer.load(weights, task="dehaze")


_shipped = functools.cache(load)


def dehaze(image: Picture, *, ensemble: bool = False, **controls: float | None) -> Picture:
    """Clears a hazy photo with the shipped weights. `Restorer.__call__` has the details."""
    return _shipped()(image, ensemble=ensemble, **controls)
