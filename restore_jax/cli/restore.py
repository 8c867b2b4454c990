"""limpid enhance and limpid dehaze."""

import argparse
import dataclasses
from typing import Any

from restore_jax.errors import UserError
from restore_jax.inference.controls import RANGES, make_controls
from restore_jax.media.jobs import plan_jobs


def run(arguments: argparse.Namespace) -> None:
    if arguments.quality is not None and not 1 <= arguments.quality <= 100:
        raise UserError(f"--quality must be from 1 to 100, not {arguments.quality}")
    controls = make_controls(**{name: getattr(arguments, name) for name in RANGES})
    work = plan_jobs(arguments.inputs, arguments.output, tag=arguments.tag, format=arguments.format)

    # Imported late, so that a mistake above is reported without waiting for JAX.
    from restore_jax.cli.models import register_plugins
    from restore_jax.inference.restorer import Restorer
    from restore_jax.media.batch import run_jobs
    from restore_jax.media.files import Options

    register_plugins(arguments.plugin)
    given: dict[str, Any] = vars(arguments) | {"controls": controls}
    options = Options(**{field.name: given[field.name] for field in dataclasses.fields(Options)})
    restorer = Restorer.load(arguments.weights, task=arguments.task)
    restorer.check(controls)
    run_jobs(restorer, work, options)
