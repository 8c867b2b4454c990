"""One update of the parameters."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import optax

from restore_jax.imaging.types import Scalar, Tree
from restore_jax.training import parallel
from restore_jax.training.batch import Batch
from restore_jax.training.task import Task

State = dict[str, Tree]
"""The step, the parameters, the optimiser's state, and the model's moving average if it has one."""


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


def make_step(task: Task) -> Callable[[State, Tree, Batch], tuple[State, dict[str, Scalar]]]:
    """The compiled update. It takes batches as `parallel.shard` shapes them."""
    optimiser, settings = task.optimiser(), task.config.train

    def objective(params: Tree, constants: Tree, batch: Batch) -> tuple[Scalar, dict[str, Scalar]]:
        terms = task.losses(params, constants, batch)
        total = jnp.stack(list(terms.values())).sum()
        return total, {**terms, "total": total}

    def step(state: State, constants: Tree, batches: Batch) -> tuple[State, dict[str, Scalar]]:
        def gradients(batch: Batch) -> Tree:
            return jax.grad(objective, has_aux=True)(state["params"], constants, batch)

        def add(total: Tree, batch: Batch) -> tuple[Tree, None]:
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

    return parallel.replicate(step)
