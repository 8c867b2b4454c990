"""From a --weights value to a model of either kind."""

import dehaze_jax
import dehaze_jax.model
import limpid_jax
import limpid_jax.model
from restore_jax.inference.restorer import Restorer
from restore_jax.inference.weights import Weights, read_weights

SHIPPED = {"limpid": limpid_jax.WEIGHTS, "dehaze": dehaze_jax.WEIGHTS}
_BUILDERS = {"limpid": limpid_jax.model.build_model, "dehaze": dehaze_jax.model.build_model}


def find_weights(location: str, *, task: str | None = None) -> Weights:
    """Reads weights, taking "limpid" and "dehaze" to mean the shipped ones."""
    return read_weights(SHIPPED.get(location, location), task=task)


def make_restorer(weights: Weights) -> Restorer:
    """The model that some weights belong to, with them."""
    return Restorer(_BUILDERS[weights.config["task"]](weights.config["model"]), weights.params)
