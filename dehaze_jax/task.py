"""Training the dehazer."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from dehaze_jax import losses
from dehaze_jax.discriminator import Discriminator
from dehaze_jax.swin import ENCODERS
from dehaze_jax.synthesis import diversify
from restore_jax.imaging.types import Images, Scalar, Tree
from restore_jax.training.batch import Batch, Purpose
from restore_jax.training.losses import Outcome
from restore_jax.training.pretrained import import_weights
from restore_jax.training.task import Task


class DehazeTask(Task):
    """The generator and, where the adversarial loss has a weight, its discriminator."""

    OWN_LOSSES = ("adversarial",)

    def __init__(self, config: ConfigDict) -> None:
        super().__init__(config)
        self._critic = config.get("discriminator", ConfigDict({"width": 64, "rate": 1e-4}))
        self._discriminator = Discriminator(self._critic.width, config.train.dtype)

    def initialise(self, key: PRNGKeyArray) -> Tree:
        params = super().initialise(key)
        if self.config.loss.get("adversarial"):
            init = jax.jit(self._discriminator.init)
            variables = init(jax.random.fold_in(key, 1), jnp.zeros((1, 16, 16, 3)))
            params["discriminator"] = variables["params"]
        return params

    def load_pretrained(self, params: Tree) -> Tree:
        network = params["model"].get("network", {})
        if self.config.pretrained.encoder and "encoder" in network:
            network["encoder"] = import_weights(self.config.pretrained.encoder, network["encoder"])
        return params

    def optimiser(self) -> optax.GradientTransformation:
        # The authors halve the discriminator's rate at epoch 5,000 of 6,500.
        halving = {self.config.train.steps * 10 // 13: 0.5}
        rate = optax.piecewise_constant_schedule(self._critic.rate, halving)
        optimisers: Any = {"model": super().optimiser(), "discriminator": optax.adam(rate)}
        return optax.multi_transform(optimisers, lambda params: {name: name for name in params})

    def synthesise(self, batch: Batch) -> Batch:
        return diversify(batch, self.config.synthesis)

    def weighted(self, params: Tree, outcome: Outcome) -> dict[str, Scalar]:
        terms = super().weighted(params, outcome)
        if not self.config.loss.get("adversarial"):
            return terms
        apply: Any = self._discriminator.apply
        apply = jax.checkpoint(apply) if self.config.train.remat else apply

        def judge(weights: Tree, images: Images) -> Any:
            return apply({"params": weights}, images)

        # Stopped gradients let one backward pass serve both players, each against its own loss.
        fixed, critic = jax.lax.stop_gradient, params["discriminator"]
        fooling = losses.adversarial(judge(fixed(critic), outcome.result))
        real, generated = (judge(critic, x) for x in (outcome.target, fixed(outcome.result)))
        return terms | {
            "adversarial": self.config.loss.adversarial * fooling,
            "discriminator": losses.discrimination(real, generated),
        }

    def options(self, batch: Batch) -> dict[str, Tree]:
        """Stochastic depth, whose rate rises linearly from 0 over the encoder's blocks."""
        encoder = ENCODERS.get(self.config.model.get("encoder"))
        if not (encoder and self.config.get("stochastic_depth")):
            return {}
        blocks = sum(encoder.depths)
        keep = 1 - jnp.linspace(0, self.config.stochastic_depth, blocks)[:, None]

        def draw(key: PRNGKeyArray) -> Array:
            return jax.random.bernoulli(key, keep, (blocks, 2)) / keep

        return {"depth_scales": jax.vmap(draw)(batch.keys(Purpose.STOCHASTIC_DEPTH))}
