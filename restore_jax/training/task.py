"""What the training loop is given: a model, its losses and its optimiser."""

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from restore_jax.errors import UserError
from restore_jax.imaging.ssim import MS_SSIM_MIN_SIDE
from restore_jax.imaging.types import Scalar, Tree
from restore_jax.models.registry import LOSSES, build_model
from restore_jax.training.batch import Batch
from restore_jax.training.losses import Outcome
from restore_jax.training.optimiser import make_optimiser
from restore_jax.training.pretrained import import_weights
from restore_jax.training.settings import check_multiple
from restore_jax.training.vgg import Vgg16


class Task:
    """Trains any registered model with any registered losses. A subclass adds synthetic pairs.

    Parameters are a dict. Its "model" entry is what inference needs; a task may train more.
    """

    OWN_LOSSES: tuple[str, ...] = ()
    """Those that a subclass computes by itself."""

    def __init__(self, config: ConfigDict) -> None:
        self.config = config
        self.model = build_model(config, dtype=config.train.dtype, remat=config.train.remat)
        self._terms = {
            name: (weight, LOSSES[name])
            for name, weight in config.loss.items()
            if weight and name not in self.OWN_LOSSES
        }
        for name in ("data.crop", "model.overview"):
            check_multiple(name, config[name], max(self.model.stride, 16))
        if "ms_ssim" in self._terms and config.data.crop < MS_SSIM_MIN_SIDE:
            raise UserError(f"loss.ms_ssim needs a data.crop of at least {MS_SSIM_MIN_SIDE}")
        if self.model.sees_past_halo and self._terms.keys() & {"overview", "need"}:
            raise UserError("loss.overview and loss.need are for models that plan from an overview")

    def initialise(self, key: PRNGKeyArray) -> Tree:
        """Random parameters."""
        image = jnp.zeros((1, 32, 32, 3))
        return {"model": jax.jit(self.model.init)(key, image)["params"]}

    def load_pretrained(self, params: Tree) -> Tree:
        """Swaps in any weights that a new run takes from elsewhere."""
        return params

    def constants(self) -> Tree:
        """Arrays that the losses need, but that are neither trained nor saved."""
        if "perceptual" not in self._terms:
            return {}
        like = jax.eval_shape(Vgg16().init, jax.random.key(0), jnp.zeros((1, 8, 8, 3)))["params"]
        return {"vgg": import_weights(self.config.pretrained.vgg, like)}

    def optimiser(self) -> optax.GradientTransformation:
        """Updates all the parameters."""
        return make_optimiser(self.config.optimiser, self.config.train.steps)

    def synthesise(self, batch: Batch) -> Batch:
        """Makes inputs for the clean photos, and replaces or varies real pairs."""
        raise NotImplementedError

    def options(self, batch: Batch) -> dict[str, Tree]:
        """Keywords for the model's `rehearse`."""
        return {}

    def outcome(self, params: Tree, constants: Tree, batch: Batch) -> Outcome:
        """Runs the model on a batch."""
        if any(self.config.synthesis.values()) or self.config.data.clean:
            batch = self.synthesise(batch)

        def forward(params: Tree) -> Tree:
            views = batch.input.overview, batch.input.crop, batch.window
            return self.model.bind({"params": params}).rehearse(*views, **self.options(batch))

        recompute = self.model.remat and not self.model.sees_past_halo  # Those do it by block.
        plan, result = (jax.checkpoint(forward) if recompute else forward)(params["model"])
        model = self.model.bind({"params": params["model"]})
        return Outcome(result, batch.target.crop, plan, batch, model, constants)

    def weighted(self, params: Tree, outcome: Outcome) -> dict[str, Scalar]:
        """The terms that have a weight in the config's `loss` section."""
        return {name: weight * loss(outcome) for name, (weight, loss) in self._terms.items()}

    def losses(self, params: Tree, constants: Tree, batch: Batch) -> dict[str, Scalar]:
        """Weighted terms, each a mean over the batch. The loop minimises their sum."""
        return self.weighted(params, self.outcome(params, constants, batch))
