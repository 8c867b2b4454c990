"""Optimisers and learning-rate schedules."""

import jax
import optax
from ml_collections import ConfigDict

from restore_jax.imaging.types import Tree


def make_schedule(settings: ConfigDict, steps: int) -> optax.Schedule:
    """ "cosine" from `rate` to `final_rate`, or "step", which drops there a fifth of the way in."""
    if settings.schedule == "step":
        return optax.piecewise_constant_schedule(
            settings.rate, {steps // 5: settings.final_rate / settings.rate}
        )
    warmup = min(settings.warmup_steps, steps // 10)
    return optax.warmup_cosine_decay_schedule(0, settings.rate, warmup, steps, settings.final_rate)


def _matrices(params: Tree) -> Tree:
    return jax.tree.map(lambda param: param.ndim > 1, params)


def make_optimiser(settings: ConfigDict, steps: int) -> optax.GradientTransformation:
    """AdamW that decays kernels only, after clipping the gradient's norm if `clip` is set."""
    return optax.chain(
        optax.clip_by_global_norm(settings.clip) if settings.clip else optax.identity(),
        optax.adamw(
            make_schedule(settings, steps), weight_decay=settings.weight_decay, mask=_matrices
        ),
    )
