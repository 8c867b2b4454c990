"""Low-light enhancement with LIMPID.

>>> bright = limpid_jax.enhance(image)
>>> model = limpid_jax.load("runs/lol")
"""

import functools
from pathlib import Path

from limpid_jax.model import build_model
from restore_jax.inference.arrays import Picture
from restore_jax.inference.restorer import Restorer
from restore_jax.inference.weights import Location, read_weights

__all__ = ["enhance", "load"]

WEIGHTS = Path(__file__).with_name("weights.npz")


def load(weights: Location = "limpid") -> Restorer:
    """Loads a work directory, a checkpoint, a weights file, or by default the shipped weights."""
    found = read_weights(WEIGHTS if weights == "limpid" else weights, task="limpid")
    return Restorer(build_model(found.config["model"]), found.params)


_shipped = functools.cache(load)


def enhance(image: Picture, *, strength: float = 1.0, ensemble: bool = False) -> Picture:
    """Brightens a dark photo with the shipped weights. `Restorer.__call__` has the details."""
    return _shipped()(image, strength=strength, ensemble=ensemble)
