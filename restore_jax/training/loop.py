"""The training loop."""

import contextlib
import json
import logging
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from restore_jax.atomic import atomically
from restore_jax.devices import describe_devices
from restore_jax.errors import UserError, listing
from restore_jax.imaging.types import Tree
from restore_jax.inference.restorer import Restorer
from restore_jax.models.weights import misfits, read_weights
from restore_jax.photos.photo import Photo
from restore_jax.photos.writing import write_photo
from restore_jax.training import guards, parallel
from restore_jax.training.batch import TrainingData
from restore_jax.training.checkpoints import Checkpoints
from restore_jax.training.held_out import write_held_out
from restore_jax.training.monitor import Monitor, was_validated
from restore_jax.training.settings import check_shared
from restore_jax.training.step import (
    State,
    dispatches,
    initial_state,
    make_steps,
    steps_per_dispatch,
    weights_of,
)
from restore_jax.training.task import Task
from restore_jax.training.validation import describe, validate

log = logging.getLogger(__name__)


def train(task: Task, workdir: Path, load_data: Callable[[], TrainingData]) -> dict[str, Any]:
    """Trains or resumes, and returns what it writes to summary.json.

    Data is loaded only once the settings and the work directory have passed their checks.
    """
    config = task.config
    check_shared(config)
    parallel.check_batch(config.train.batch_size, config.train.accumulate)
    parallel.compile_alike()
    with contextlib.ExitStack() as stack:
        with parallel.meeting():  # Every host has read the work directory before the first writes.
            stack.enter_context(guards.exclusive(workdir))
            checkpoints = Checkpoints(workdir, config)
            data = load_data()
            checkpoints.bind_data(data.fingerprint)
            state = _starting_state(task, checkpoints)
            step, steps = int(state["step"]), config.train.steps
            owed = bool(data.validation) and _owes_validation(config, workdir, step)
        if not data.validation and config.data.validation_fraction:
            log.warning("No scene could be held out, so the last checkpoint is the one kept")
        if step:
            log.info("Resuming %s at step %d of %d", workdir, step, steps)
        with parallel.meeting():
            if jax.process_index() == 0:
                checkpoints.discard_attempt()
                write_held_out(workdir, config.data, data.validation)
        if owed or step < steps:
            with contextlib.closing(Monitor(workdir, step=step, steps=steps)) as monitor:
                if owed:
                    _validate(task, state, data, checkpoints, monitor)
                if step < steps:
                    log.info("Training on %s", describe_devices(jax.devices()))
                    _run(task, state, data, checkpoints, monitor)
        with parallel.meeting():
            first = jax.process_index() == 0
            return _summarise(task, data, workdir, checkpoints.start) if first else {}


def _owes_validation(config: ConfigDict, workdir: Path, step: int) -> bool:
    """For a fine-tune's starting weights, and for a step that was saved but not yet validated."""
    if not step:
        return bool(config.init_from)
    due = step % config.train.validate_every == 0 or step == config.train.steps
    return due and not was_validated(workdir, step)


def _validate(
    task: Task, state: State, data: TrainingData, checkpoints: Checkpoints, monitor: Monitor
) -> None:
    with parallel.meeting():
        if jax.process_index() == 0:
            result = validate(Restorer(task.model, weights_of(state)), data.validation)
            checkpoints.save_if_best(state, result.scores)
            monitor.validation(int(state["step"]), result)  # Last, as it marks the step as done.


def _starting_state(task: Task, checkpoints: Checkpoints) -> State:
    key = jax.random.key(task.config.seed)
    if state := checkpoints.restore(lambda: initial_state(task, task.initialise(key))):
        return state
    # It runs once, and takes three times as long to compile with full optimisation.
    params = jax.jit(task.initialise, compiler_options={"xla_backend_optimization_level": 1})(key)
    if task.config.init_from:
        given = read_weights(task.config.init_from, task=task.config.task).params
        if names := misfits(given, params["model"]):
            raise UserError(
                f"init_from holds a model with other settings: it differs in {listing(names)}"
            )
        params["model"] = given
    else:
        params = task.load_pretrained(params)
    return dict(parallel.to_host(initial_state(task, params)))


def _dispatch_ends(settings: ConfigDict, start: int, longest: int) -> list[int]:
    """The step at which each dispatch ends. None runs past a log line, a validation or a save."""
    periods = (longest, settings.log_every, settings.validate_every, settings.save_every)
    due = (range(start + every - start % every, settings.steps, every) for every in periods)
    return sorted({settings.steps}.union(*due))


def _run(
    task: Task, state: State, data: TrainingData, checkpoints: Checkpoints, monitor: Monitor
) -> None:
    settings, start = task.config.train, int(state["step"])
    update = make_steps(task, data.resident)
    state, constants = parallel.everywhere((state, (task.constants(), data.resident.arrays)))
    longest = steps_per_dispatch()
    ends = _dispatch_ends(settings, start, longest)
    lengths = np.diff([start, *ends]).tolist()
    items = data.batches(start, jax.process_index(), jax.process_count())
    source = dispatches(items, lengths, longest=longest, accumulate=settings.accumulate)
    with guards.deferred_stop() as stop_requested:
        terms: dict[str, Any] = {}
        for step, length in zip(ends, lengths, strict=True):
            began = time.perf_counter()
            dispatch = next(source)
            monitor.stepped(length, time.perf_counter() - began)
            earlier, (state, terms) = terms, update(state, constants, dispatch)
            jax.block_until_ready(earlier)  # One in flight: signals are answered promptly.

            logs, validates, saves = (
                step % every == 0 or step == settings.steps
                for every in (settings.log_every, settings.validate_every, settings.save_every)
            )
            can_agree = logs or jax.process_count() == 1
            stops = can_agree and parallel.on_any_host(stop_requested.is_set())
            if logs or validates:
                values = _finite(parallel.to_host(terms), step)
                monitor.losses(step, {name: float(value) for name, value in values.items()})
                if validates and not data.validation:
                    monitor.announce(step, f"loss {values['total']:.4f}")
            if validates or saves or stops:
                snapshot = _finite(parallel.to_host(state), step)
                if saves or stops:  # First, so that a slow validation cannot lose it.
                    with parallel.meeting():
                        checkpoints.save_latest(snapshot)
                if validates and data.validation and not stops:
                    _validate(task, snapshot, data, checkpoints, monitor)
            if stops:
                log.warning("Saved step %d; run the same command to continue", step)
                raise KeyboardInterrupt


def _finite(tree: Tree, step: int) -> Tree:
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(tree)):
        raise UserError(
            f"the loss is not finite by step {step}; earlier checkpoints are intact. "
            "Start again with a lower optimiser.rate, or set optimiser.clip"
        )
    return tree


def _summarise(
    task: Task, data: TrainingData, workdir: Path, start: dict[str, float] | None
) -> dict[str, Any]:
    kept = read_weights(workdir)
    summary: dict[str, Any] = {"step": kept.record["step"]}
    if data.validation:
        untouched = validate(lambda image: image, data.validation).scores
        after = validate(Restorer(task.model, kept.params), data.validation)
        summary |= {"input": untouched, "before": start or untouched, "after": after.scores}
        write_photo(workdir / "comparison.png", Photo(after.picture))
        whose = (
            f"the starting weights; the input has {describe(untouched)}" if start else "the input"
        )
        log.info("Validation before: %s (%s)", describe(summary["before"]), whose)
        log.info("Validation after:  %s (step %d)", describe(after.scores), summary["step"])
        if not summary["step"]:
            log.info("No step beat the starting weights, so they are the ones kept")
        log.info("Input, result and target: %s", workdir / "comparison.png")
    with atomically(workdir / "summary.json") as path:
        path.write_text(json.dumps(summary, indent=2))
    log.info("Use the model with --weights=%s", workdir)
    return summary
