"""Training the dehazer."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PRNGKeyArray
from ml_collections import ConfigDict

from dehaze_jax import losses
from dehaze_jax.discriminator import Discriminator
from dehaze_jax.model import build_model
from dehaze_jax.network import STRIDE
from dehaze_jax.pretrained import import_weights
from dehaze_jax.swin import ENCODERS
from dehaze_jax.synthesis import diversify
from dehaze_jax.vgg import Vgg16
from restore_jax.errors import UserError
from restore_jax.imaging.bilateral import apply_grid, whole_frame
from restore_jax.imaging.ssim import MS_SSIM_MIN_SIDE
from restore_jax.imaging.types import Images, Scalar, Tree
from restore_jax.training.batch import Batch
from restore_jax.training.losses import dissimilarity, need_error, reconstruction
from restore_jax.training.settings import check_choices, check_multiple
from restore_jax.training.task import Task


def _check(config: ConfigDict) -> None:
    check_choices(config.model, output=("direct", "grid", "cued_grid"), encoder=(*ENCODERS, "none"))
    check_multiple("data.crop", config.data.crop, STRIDE)
    check_multiple("model.overview", config.model.overview, STRIDE)
    if config.model.output == "cued_grid" and config.model.overview == STRIDE:
        raise UserError(f"model.output=cued_grid needs a model.overview above {STRIDE}")
    if config.model.encoder == "none" and not config.model.rcan_width:
        raise UserError("both branches are off: set model.encoder or model.rcan_width")
    if config.loss.ms_ssim and config.data.crop < MS_SSIM_MIN_SIDE:
        raise UserError(f"loss.ms_ssim needs a data.crop of at least {MS_SSIM_MIN_SIDE}")
    if (config.loss.overview or config.loss.need) and config.model.output == "direct":
        raise UserError("loss.overview and loss.need need a grid as model.output")


def _sampled(overview: Images) -> Images:
    """32x32 of its pixels, which are enough for a loss."""
    step = overview.shape[1] // STRIDE
    return overview[:, step // 2 :: step, step // 2 :: step]


class DehazeTask(Task):
    """The generator and, where the adversarial loss has a weight, its discriminator."""

    def __init__(self, config: ConfigDict) -> None:
        _check(config)
        dtype = config.train.dtype
        super().__init__(config, build_model(config.model, dtype=dtype, remat=config.train.remat))
        self._vgg = Vgg16(dtype)
        self._discriminator = Discriminator(config.discriminator.width, dtype)

    def initialise(self, key: PRNGKeyArray) -> Tree:
        params = super().initialise(key)
        if self.config.loss.adversarial:
            init = jax.jit(self._discriminator.init)
            variables = init(jax.random.fold_in(key, 1), jnp.zeros((1, 16, 16, 3)))
            params["discriminator"] = variables["params"]
        return params

    def load_pretrained(self, params: Tree) -> Tree:
        network = params["model"]["network"]
        if self.config.pretrained.encoder and "encoder" in network:
            network["encoder"] = import_weights(self.config.pretrained.encoder, network["encoder"])
        return params

    def constants(self) -> Tree:
        if not self.config.loss.perceptual:
            return {}
        like = jax.eval_shape(self._vgg.init, jax.random.key(0), jnp.zeros((1, 8, 8, 3)))["params"]
        return {"vgg": import_weights(self.config.pretrained.vgg, like)}

    def optimiser(self) -> optax.GradientTransformation:
        # The authors halve the discriminator's rate at epoch 5,000 of 6,500.
        halving = {self.config.train.steps * 10 // 13: 0.5}
        rate = optax.piecewise_constant_schedule(self.config.discriminator.rate, halving)
        optimisers: Any = {"model": super().optimiser(), "discriminator": optax.adam(rate)}
        return optax.multi_transform(optimisers, lambda params: {name: name for name in params})

    def losses(self, params: Tree, constants: Tree, batch: Batch) -> dict[str, Scalar]:
        config = self.config
        if any(config.synthesis.values()) or config.data.clean:
            batch = diversify(batch, config.synthesis)
        model, target = self.model.bind({"params": params["model"]}), batch.target.crop
        scales = self._depth_scales(batch)
        if config.model.output != "direct":
            plan = model.plan(batch.input.overview, depth_scales=scales)  # type: ignore[call-arg]
            result = model.render(plan, batch.input.crop, batch.window)
        else:
            result = model.forward(batch.input.crop, depth_scales=scales)

        def features(images: Images) -> Any:
            return self._recomputed(self._vgg.apply)({"params": constants["vgg"]}, images)

        def judge(weights: Tree, images: Images) -> Any:
            return self._recomputed(self._discriminator.apply)({"params": weights}, images)

        # Stopped gradients let one backward pass serve both players, each against its own loss.
        fixed = jax.lax.stop_gradient
        terms = self.weighted(
            smooth_l1=lambda: losses.smooth_l1(result, target),
            ms_ssim=lambda: losses.ms_ssim_loss(result, target),
            perceptual=lambda: losses.perceptual(features(result), features(target)),
            adversarial=lambda: losses.adversarial(judge(fixed(params["discriminator"]), result)),
            reconstruction=lambda: reconstruction(result, target),
            need=lambda: need_error(plan.need, batch.input.overview, batch.target.overview),
            ssim=lambda: dissimilarity(result, target),
            overview=lambda: reconstruction(
                apply_grid(plan.grid, _sampled(batch.input.overview), whole_frame(len(result))),
                _sampled(batch.target.overview),
            ),
        )
        if config.loss.adversarial:
            real, generated = (judge(params["discriminator"], x) for x in (target, fixed(result)))
            terms["discriminator"] = losses.discrimination(real, generated)
        return terms

    def _recomputed(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return jax.checkpoint(function) if self.config.train.remat else function

    def _depth_scales(self, batch: Batch) -> Float[Array, "batch blocks 2"] | None:
        """Stochastic depth, whose rate rises linearly from 0 over the encoder's blocks."""
        if self.config.model.encoder == "none" or not self.config.stochastic_depth:
            return None
        blocks = sum(ENCODERS[self.config.model.encoder].depths)
        keep = 1 - jnp.linspace(0, self.config.stochastic_depth, blocks)[:, None]

        def draw(key: PRNGKeyArray) -> Array:
            return jax.random.bernoulli(jax.random.fold_in(key, 1), keep, (blocks, 2)) / keep

        return jax.vmap(draw)(batch.keys)
