"""Dehazing with a Swin Transformer and RCAN.

>>> clear = dehaze_jax.dehaze(image)
>>> model = dehaze_jax.load("runs/haze")
"""

import functools
from pathlib import Path

from dehaze_jax.model import build_model
from restore_jax.inference.arrays import Picture
from restore_jax.inference.restorer import Restorer
from restore_jax.inference.weights import Location, read_weights

__all__ = ["dehaze", "load"]

WEIGHTS = Path(__file__).with_name("weights.npz")


def load(weights: Location = "dehaze") -> Restorer:
    """Loads a work directory, a checkpoint, a weights file, or by default the shipped weights."""
    found = read_weights(WEIGHTS if weights == "dehaze" else weights, task="dehaze")
    return Restorer(build_model(found.config["model"]), found.params)


_shipped = functools.cache(load)


def dehaze(image: Picture, *, strength: float = 1.0, ensemble: bool = False) -> Picture:
    """Clears a hazy photo with the shipped weights. `Restorer.__call__` has the details."""
    return _shipped()(image, strength=strength, ensemble=ensemble)
