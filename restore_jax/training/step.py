"""Updating the parameters, one or several steps for each dispatch."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Bool

from restore_jax.devices import on_accelerator
from restore_jax.imaging.types import Scalar, Tree
from restore_jax.threads import ordered_map
from restore_jax.training import parallel
from restore_jax.training.batch import Resident
from restore_jax.training.task import Task

State = dict[str, Tree]
"""The step, the parameters, the optimiser's state, and the model's moving average if it has one."""


class Dispatch(NamedTuple):
    """The items for several steps, with axes (devices, steps, ...)."""

    items: Tree
    counts: Bool[np.ndarray, "devices steps"]
    """False for padding, which lets a short dispatch use the same compiled code."""


def steps_per_dispatch() -> int:
    """An accelerator finishes a small model's step sooner than Python can ask for the next."""
    return 10 if on_accelerator() else 1


def initial_state(task: Task, params: Tree) -> State:
    """The state before the first step."""
    state = {"step": np.zeros((), np.int32), "params": params}
    state["optimiser"] = jax.jit(task.optimiser().init)(params)
    if task.config.train.average:
        state["average"] = jax.tree.map(jnp.copy, params["model"])
    return state


def weights_of(state: State) -> Tree:
    """The parameters to validate and to ship."""
    return state.get("average", state["params"]["model"])


def make_steps(task: Task, resident: Resident) -> Callable[[State, Tree, Tree], tuple[State, Tree]]:
    """The compiled updates of one dispatch, which return the last one's losses.

    They take the state, the task's constants with the resident arrays, and a `Dispatch`.
    """
    optimiser, settings = task.optimiser(), task.config.train

    def objective(params: Tree, constants: Tree, item: Tree) -> tuple[Scalar, dict[str, Scalar]]:
        terms = task.losses(params, constants[0], resident.assemble(constants[1], item))
        total = jnp.stack(list(terms.values())).sum()
        return total, {**terms, "total": total}

    def step(state: State, constants: Tree, batches: Tree) -> tuple[State, dict[str, Scalar]]:
        def gradients(batch: Tree) -> Tree:
            return jax.grad(objective, has_aux=True)(state["params"], constants, batch)

        def add(total: Tree, batch: Tree) -> tuple[Tree, None]:
            return jax.tree.map(jnp.add, total, gradients(batch)), None

        first = jax.tree.map(lambda x: x[0], batches)
        if settings.accumulate == 1:
            summed = gradients(first)
        else:
            zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(gradients, first))
            summed, _ = jax.lax.scan(add, zeros, batches)
        grads, terms = parallel.mean(jax.tree.map(lambda x: x / settings.accumulate, summed))
        updates, optimiser_state = optimiser.update(grads, state["optimiser"], state["params"])
        params = optax.apply_updates(state["params"], updates)
        new = {"step": state["step"] + 1, "params": params, "optimiser": optimiser_state}
        if settings.average:
            # A short memory at first, or the random start would linger.
            decay = jnp.minimum(settings.average, new["step"] / (new["step"] + 9))
            new["average"] = optax.incremental_update(params["model"], state["average"], 1 - decay)
        return new, terms

    def steps(state: State, constants: Tree, dispatch: Dispatch) -> tuple[State, Tree]:
        if len(dispatch.counts) == 1:
            return step(state, constants, jax.tree.map(lambda x: x[0], dispatch.items))

        def masked(state: State, one: Dispatch) -> tuple[State, Tree]:
            new, terms = step(state, constants, one.items)
            return jax.tree.map(lambda a, b: jnp.where(one.counts, a, b), new, state), terms

        state, terms = jax.lax.scan(masked, state, dispatch)
        return state, jax.tree.map(lambda x: x[dispatch.counts.sum() - 1], terms)

    return parallel.replicate(steps)


def dispatches(
    items: Iterator[Tree], lengths: Iterable[int], *, longest: int, accumulate: int
) -> Iterator[Dispatch]:
    """Groups batches into runs of the given lengths, a little ahead of their use."""

    def group(length: int) -> Dispatch:
        run = [parallel.shard(next(items), accumulate) for _ in range(length)]
        stacked = jax.tree.map(lambda *x: np.stack(x, 1), *run, *run[-1:] * (longest - length))
        counts = np.tile(np.arange(longest) < length, (jax.local_device_count(), 1))
        return Dispatch(stacked, counts)

    return ordered_map(group, lengths, workers=1)
