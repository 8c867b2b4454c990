"""What a model hands to the training loop."""

import abc
from collections.abc import Callable

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from restore_jax.imaging.types import Scalar, Tree
from restore_jax.inference.model import TwoStreamModel
from restore_jax.training.batch import Batch
from restore_jax.training.optimiser import make_optimiser


class Task(abc.ABC):
    """A model, its losses and its optimiser.

    Parameters are a dict. Its "model" entry is what inference needs; a task may train more.
    """

    def __init__(self, config: ConfigDict, model: TwoStreamModel) -> None:
        self.config = config
        self.model = model

    def initialise(self, key: PRNGKeyArray) -> Tree:
        """Random parameters."""
        image = jnp.zeros((1, 32, 32, 3))
        return {"model": jax.jit(self.model.init)(key, image)["params"]}

    def load_pretrained(self, params: Tree) -> Tree:
        """Swaps in any weights that a new run takes from elsewhere."""
        return params

    def constants(self) -> Tree:
        """Arrays that the losses need, but that are neither trained nor saved."""
        return {}

    def optimiser(self) -> optax.GradientTransformation:
        """Updates all the parameters."""
        return make_optimiser(self.config.optimiser, self.config.train.steps)

    def weighted(self, **terms: Callable[[], Scalar]) -> dict[str, Scalar]:
        """Computes the terms that have a weight in the config's `loss` section."""
        return {name: weight * terms[name]() for name, weight in self.config.loss.items() if weight}

    @abc.abstractmethod
    def losses(self, params: Tree, constants: Tree, batch: Batch) -> dict[str, Scalar]:
        """Weighted terms, each a mean over the batch. The loop minimises their sum."""
