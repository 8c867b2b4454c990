"""Optimisers and learning-rate schedules."""

import jax
import optax
from jax.tree_util import DictKey
from ml_collections import ConfigDict

from restore_jax.imaging.types import Tree


def make_schedule(settings: ConfigDict, steps: int) -> optax.Schedule:
    """A warm-up, then `rate` falls to `final_rate`: by a cosine, or at once a fifth of the way."""
    warmup = min(settings.warmup_steps, steps // 10)
    if settings.schedule == "step":
        drop = {steps // 5 - warmup: settings.final_rate / settings.rate}
        rise = optax.linear_schedule(0, settings.rate, max(warmup, 1))
        stepped = optax.piecewise_constant_schedule(settings.rate, drop)
        return optax.join_schedules([rise, stepped], [warmup])
    return optax.warmup_cosine_decay_schedule(0, settings.rate, warmup, steps, settings.final_rate)


def _matrices(params: Tree) -> Tree:
    return jax.tree.map(lambda param: param.ndim > 1, params)


def _is_hidden(param: jax.Array) -> bool:
    """Whether a kernel is wide enough on both sides for orthogonalising its update to help."""
    return param.ndim > 1 and min(param.shape[-1], param.size // param.shape[-1]) >= 16


def _muon(schedule: optax.Schedule, weight_decay: float) -> optax.GradientTransformation:
    def axes(param: jax.Array) -> optax.contrib.MuonDimensionNumbers | None:
        inputs = tuple(range(param.ndim - 1))
        return optax.contrib.MuonDimensionNumbers(inputs, -1) if _is_hidden(param) else None

    return optax.contrib.muon(
        schedule,
        weight_decay=weight_decay,
        muon_weight_dimension_numbers=lambda params: jax.tree.map(axes, params),
        consistent_rms=0.2,  # Updates the size of Adam's, so that one rate serves both.
    )


def make_optimiser(settings: ConfigDict, steps: int) -> optax.GradientTransformation:
    """AdamW, or Muon on hidden kernels with Adam on the rest. Only kernels decay."""
    schedule = make_schedule(settings, steps)
    chain = optax.chain(
        optax.clip_by_global_norm(settings.clip) if settings.clip else optax.identity(),
        _muon(schedule, settings.weight_decay)
        if settings.name == "muon"
        else optax.adamw(schedule, weight_decay=settings.weight_decay, mask=_matrices),
    )
    if not settings.plan_share:
        return chain
    fading = optax.cosine_decay_schedule(1.0, max(1, round(settings.plan_share * steps)))
    return optax.chain(chain, optax.masked(optax.scale_by_schedule(fading), _all_but_fusion))


def _all_but_fusion(params: Tree) -> Tree:
    """What a plan comes from. It learns scenes by heart long before a denoiser is trained."""
    return jax.tree.map_with_path(lambda path, _: DictKey("fusion") not in path, params)
