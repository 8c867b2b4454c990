"""The losses that any task can use."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from restore_jax.imaging.ssim import mean_ssim, ms_ssim
from restore_jax.imaging.types import Images, Scalar, Tree
from restore_jax.models.interface import TwoStreamModel
from restore_jax.models.registry import register_loss
from restore_jax.training.batch import Batch
from restore_jax.training.vgg import Vgg16

_LOSS_SIDE = 32
"""This many pixels a side of an overview are enough for a loss."""


class Outcome(NamedTuple):
    """What a loss is given. It returns a mean over the batch."""

    result: Images
    """The restored crops, not clipped."""
    target: Images
    plan: Any = None
    batch: Any = None
    model: Any = None
    """Bound to its parameters."""
    constants: Tree = None


def _planes(outcome: Outcome) -> tuple[Images, Images]:
    return jnp.moveaxis(outcome.result, -1, 1), jnp.moveaxis(outcome.target, -1, 1)


@register_loss("reconstruction")
def reconstruction(outcome: Outcome) -> Scalar:
    """The mean absolute error: Eq. 18 of the LIMPID paper."""
    return jnp.abs(outcome.result - outcome.target).mean()


@register_loss("smooth_l1")
def smooth_l1(outcome: Outcome) -> Scalar:
    """Quadratic up to an error of 1, then linear."""
    return jnp.mean(optax.huber_loss(outcome.result, outcome.target))


@register_loss("ssim")
def dissimilarity(outcome: Outcome) -> Scalar:
    """One minus SSIM."""
    return 1 - mean_ssim(*_planes(outcome))[0].mean()


@register_loss("ms_ssim")
def multiscale_dissimilarity(outcome: Outcome) -> Scalar:
    """One minus the five-scale structural similarity."""
    return 1 - ms_ssim(*_planes(outcome)).mean()


@register_loss("perceptual")
def perceptual(outcome: Outcome) -> Scalar:
    """The mean squared distance between VGG16 features, averaged over three layers."""
    vgg: Any = Vgg16(outcome.model.dtype).apply
    vgg = jax.checkpoint(vgg) if outcome.model.remat else vgg
    ours, theirs = (vgg({"params": outcome.constants["vgg"]}, x) for x in outcome[:2])
    return jnp.stack([jnp.square(a - b).mean() for a, b in zip(ours, theirs, strict=True)]).mean()


@register_loss("overview")
def overview_error(outcome: Outcome) -> Scalar:
    """The mean absolute error over the whole frame, of which a crop shows the plan too little."""
    batch: Batch = outcome.batch
    model: TwoStreamModel = outcome.model
    step = max(batch.input.overview.shape[1] // _LOSS_SIDE, 1)
    sampled = jnp.s_[:, step // 2 :: step, step // 2 :: step]
    toned = model.tone_map(outcome.plan, batch.input.overview[sampled])
    return reconstruction(Outcome(toned, batch.target.overview[sampled]))


@register_loss("need")
def need_error(outcome: Outcome) -> Scalar:
    """Cross-entropy of a model's verdict on whether each frame needs any work.

    The image losses alone cannot teach it: a verdict of "no" cuts off their gradients for good.
    Touching a good photo counts three times, as they are rarer in training than in life.
    """
    change = jnp.abs(outcome.batch.input.overview - outcome.batch.target.overview)
    differs = change.mean(axis=(1, 2, 3)) > 4e-3
    errors = optax.sigmoid_binary_cross_entropy(outcome.plan.need[:, 0], 0.02 + 0.96 * differs)
    return (errors * jnp.where(differs, 1, 3)).mean()


@register_loss("detail")
def detail_error(outcome: Outcome) -> Scalar:
    """The root mean square error once each crop's channels have the target's means.

    References differ so much in exposure that it drowns what the other losses say about noise.
    """
    ours, theirs = (x.mean(axis=(1, 2), keepdims=True) + 0.02 for x in outcome[:2])
    gain = jax.lax.stop_gradient(jnp.clip(theirs / jnp.maximum(ours, 0.02), 0.5, 2))
    error = gain * outcome.result - outcome.target
    return jnp.sqrt(error.var(axis=(1, 2)).mean(axis=-1) + 1e-6).mean()
