"""limpid train."""

import argparse
import logging
import os
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from input_pipeline.sources import load_training_data
from restore_jax.cli.models import register_plugins
from restore_jax.cli.recipes import is_run, load_config, settled
from restore_jax.errors import UserError, require
from restore_jax.machine import keep_freed_memory
from restore_jax.paths import local_path
from restore_jax.training.parallel import GPU_OPTIONS
from restore_jax.training.settings import check_choices, is_demo
from restore_jax.training.task import Task

log = logging.getLogger(__name__)


def make_task(config: ConfigDict) -> Task:
    """The task that a config names."""
    from dehaze_jax.task import DehazeTask
    from limpid_jax.task import LimpidTask

    tasks = {"limpid": LimpidTask, "dehaze": DehazeTask}
    check_choices(config, task=tuple(tasks))
    return tasks[config.task](config)


def train(config: ConfigDict, workdir: str | os.PathLike[str]) -> dict[str, Any]:
    """Trains or resumes, and returns the validation scores before and after."""
    for module in ("tensorboardX", "filelock"):
        require(module, extra="train", purpose="training")
    from restore_jax.training import loop

    config = settled(config)
    folder = local_path(workdir)
    if is_demo(config):
        log.info("No data given (--config.data.root), so this is a demo on pairs made on the spot")
    return loop.train(make_task(config), folder, lambda: load_training_data(config, folder))


def _join_hosts(arguments: argparse.Namespace) -> None:
    if arguments.cluster or arguments.distributed:
        # Hosts would share the tuning of each GPU program, but only the first compiles validation.
        options = {"xla_gpu_shard_autotuning": False, **GPU_OPTIONS}
        flags = [f"--{name}={value}".lower() for name, value in options.items()]
        os.environ["XLA_FLAGS"] = " ".join([*flags, os.environ.get("XLA_FLAGS", "")])
    try:
        if arguments.cluster:
            address, hosts, index = arguments.cluster
            jax.distributed.initialize(
                address,
                int(hosts),
                int(index),
                coordinator_bind_address=address,  # The default is every interface.
                cluster_detection_method="deactivate",
            )
        elif arguments.distributed:
            jax.distributed.initialize()
    except (ValueError, RuntimeError) as error:
        raise UserError(f"could not join the other hosts: {error}") from error


def run(arguments: argparse.Namespace) -> None:
    keep_freed_memory()
    register_plugins(arguments.plugin)
    config = load_config(arguments.config, arguments.overrides)
    _join_hosts(arguments)
    name = Path(arguments.config).stem + "-demo" * is_demo(config)
    own = Path(arguments.config) if is_run(arguments.config) else Path("runs", name)
    train(config, arguments.workdir or own)
