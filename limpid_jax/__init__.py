"""Low-light enhancement with LIMPID.

>>> bright = limpid_jax.enhance(image)
>>> model = limpid_jax.load("runs/lol")
"""

import functools

from limpid_jax import earlier, model, recommended  # noqa: F401  (They register their models.)
from restore_jax.inference.arrays import Picture
from restore_jax.inference.restorer import Restorer
from restore_jax.models.weights import Location

__all__ = ["enhance", "load"]


def load(weights: Location = "limpid") -> Restorer:
    """Loads shipped weights by name, a work directory, a checkpoint or a weights file."""
    return Restorer.load(weights, task="limpid")


_shipped = functools.cache(load)


def enhance(image: Picture, *, ensemble: bool = False, **controls: float | None) -> Picture:
    """Brightens a dark photo with the shipped weights. `Restorer.__call__` has the details."""
    return _shipped()(image, ensemble=ensemble, **controls)
