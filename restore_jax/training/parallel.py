"""Data parallelism over all devices of all hosts. One device takes the same path."""

import contextlib
import itertools
from collections.abc import Callable, Iterator

import jax
import numpy as np
import orbax.checkpoint as ocp
from jax.experimental import multihost_utils
from jax.experimental.compilation_cache import compilation_cache

from restore_jax.errors import UserError
from restore_jax.imaging.types import Tree

AXIS = "devices"

GPU_OPTIONS: dict[str, str | bool | int] = {
    "xla_disable_hlo_passes": "triton-softmax-rewriter",
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_autotune_level": 0,
}
"""Without these, XLA searches for tilings of the synthesis for minutes on end.

Several hosts are given them as flags when they join.
"""

_WEEK_MS = 7 * 24 * 3600 * 1000  # A host that has died is noticed by its heartbeat, not by this.
_meetings = itertools.count()


def check_batch(batch_size: int, accumulate: int) -> None:
    """Refuses a global batch that the devices cannot share equally."""
    parts = jax.device_count() * accumulate
    if batch_size % parts:
        raise UserError(
            f"a batch of {batch_size} does not divide over {jax.device_count()} devices and "
            f"{accumulate} accumulation steps; "
            f"use --config.train.batch_size={(batch_size // parts + 1) * parts}"
        )


def mean(tree: Tree) -> Tree:
    """Averages over devices, inside a function given to `replicate`."""
    return jax.lax.pmean(tree, AXIS)


def replicate(step: Callable[[Tree, Tree, Tree], Tree]) -> Callable[[Tree, Tree, Tree], Tree]:
    """Runs `step(state, constants, batch)` on every device, each with its part of the batch."""
    mapped = jax.pmap(step, AXIS, in_axes=(None, None, 0), out_axes=None, donate_argnums=0)
    if jax.default_backend() != "gpu" or jax.process_count() > 1:
        return mapped
    compiled: list[Callable[..., Tree]] = []

    def run(*arguments: Tree) -> Tree:
        if not compiled:
            compiled.append(mapped.lower(*arguments).compile(GPU_OPTIONS))
        return compiled[0](*arguments)

    return run


def everywhere(tree: Tree) -> Tree:
    """Copies arrays to every device, once, for `replicate`'s functions to find there.

    A state that began on the host would have them compiled twice, as it comes back on the devices.
    """
    copy = jax.pmap(lambda tree, _: tree, AXIS, in_axes=(None, 0), out_axes=None)
    return copy(tree, np.zeros(jax.local_device_count()))


def shard(batch: Tree, accumulate: int) -> Tree:
    """Shapes this host's examples as (devices, accumulation steps, examples, ...).

    Neighbours go to different accumulation steps, so that a step holds the same examples, and so
    the same batch statistics, on any number of devices.
    """
    devices = jax.local_device_count()
    return jax.tree.map(
        lambda x: x.reshape(devices, -1, accumulate, *x.shape[1:]).swapaxes(1, 2), batch
    )


def to_host(tree: Tree) -> Tree:
    """NumPy copies of replicated arrays."""
    return jax.tree.map(
        lambda x: np.array(x.addressable_data(0) if isinstance(x, jax.Array) else x), tree
    )


def on_any_host(flag: bool) -> bool:
    """Lets hosts agree, so that none stops while the others wait for its gradients."""
    if jax.process_count() == 1:
        return flag
    return bool(multihost_utils.process_allgather(np.array(flag)).any())


def compile_alike() -> None:
    """Turns the compilation cache off for several hosts, for the rest of the process.

    Only the first would write it. It would then skip a compilation whose tuning the others share.
    """
    if jax.process_count() > 1:
        jax.config.update("jax_enable_compilation_cache", False)
        compilation_cache.reset_cache()


@contextlib.contextmanager
def meeting() -> Iterator[None]:
    """Hosts leave the block together, however long one takes, and all fail if one does.

    A collective would not do: those, like JAX's barrier at exit, give up after some minutes.
    """

    def meet(*, failed: bool) -> bool:
        ocp.multihost.get_barrier_sync_fn()(key=f"limpid{next(_meetings)}", timeout_ms=_WEEK_MS)
        return on_any_host(failed)

    try:
        yield
    except Exception:
        meet(failed=True)
        raise
    if meet(failed=False):
        raise UserError("another host has stopped with an error; see its output")
