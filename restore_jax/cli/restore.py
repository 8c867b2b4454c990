"""limpid enhance and limpid dehaze."""

import argparse
import dataclasses

from restore_jax.atomic import check_free
from restore_jax.errors import UserError
from restore_jax.inference.jobs import plan_jobs


def run(arguments: argparse.Namespace) -> None:
    if not 1 <= arguments.quality <= 100:
        raise UserError(f"--quality must be from 1 to 100, not {arguments.quality}")
    jobs = plan_jobs(arguments.inputs, arguments.output, tag=arguments.tag, format=arguments.format)
    # In a larger job an existing result is skipped instead, so that a rerun works.
    if arguments.inputs == [jobs[0].source]:
        check_free(jobs[0].output, overwrite=arguments.overwrite)

    # Imported late, so that a mistake above is reported without waiting for JAX.
    from restore_jax.cli.models import find_weights, make_restorer
    from restore_jax.inference.files import Options, run_jobs
    from restore_jax.inference.restorer import check_strength

    check_strength(arguments.strength)
    options = {field.name: getattr(arguments, field.name) for field in dataclasses.fields(Options)}
    restorer = make_restorer(find_weights(arguments.weights, task=arguments.task))
    run_jobs(restorer, jobs, Options(**options))
