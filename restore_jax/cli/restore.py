"""limpid auto, limpid enhance and limpid dehaze."""

import argparse
import dataclasses
from collections.abc import Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from restore_jax.errors import UserError
from restore_jax.inference.controls import RANGES, make_controls
from restore_jax.media.gallery import page_path
from restore_jax.media.jobs import plan_jobs
from restore_jax.media.options import COMMANDS, Options
from restore_jax.photos.headers import check_header


def check_weights_exist(locations: Sequence[str]) -> None:
    """Catches a mistyped name or path, which reading the weights would do only after JAX loads."""
    shipped = resources.files("restore_jax.models") / "shipped"
    for name in locations:
        if not (Path(name).expanduser().exists() or (shipped / f"{name}.npz").is_file()):
            raise UserError(f"no weights file, checkpoint or work directory at {name}")


def run(arguments: argparse.Namespace) -> None:
    controls = make_controls(**{name: getattr(arguments, name) for name in RANGES})
    given: dict[str, Any] = vars(arguments) | {"controls": controls}
    options = Options(**{field.name: given[field.name] for field in dataclasses.fields(Options)})
    tag, page = COMMANDS[arguments.command].tag, None
    work = plan_jobs(arguments.inputs, arguments.output, tag=tag, format=arguments.format)
    if arguments.report is not None:
        page = page_path(arguments.report, work.jobs, overwrite=options.overwrite)
    check_weights_exist(arguments.weights)
    if work.is_single and not work.jobs[0].is_clip:
        check_header(work.jobs[0].source)

    # Imported late, so that a mistake above is reported without waiting for JAX.
    from restore_jax.api import load_restorer
    from restore_jax.cli.models import kept_traces, register_plugins
    from restore_jax.media.batch import run_jobs

    register_plugins(arguments.plugin)
    restorer = load_restorer(arguments.command, arguments.weights)
    restorer.check(controls)
    with kept_traces(arguments.plugin):
        run_jobs(restorer, work, options, page)
