"""limpid export."""

import argparse
import re

from restore_jax.atomic import atomically, check_free
from restore_jax.cli.models import register_plugins
from restore_jax.errors import UserError
from restore_jax.export.verified import export_model
from restore_jax.inference.restorer import Restorer
from restore_jax.models.weights import read_weights, write_weights

_MAX_PIXELS = 7680 * 4320


def run(arguments: argparse.Namespace) -> None:
    register_plugins(arguments.plugin)
    check_free(arguments.output, overwrite=arguments.overwrite)
    size = re.fullmatch(r"(\d+)[xX](\d+)", arguments.size)
    width, height = map(int, size.groups()) if size else (0, 0)
    if min(width, height) < 16 or width * height > _MAX_PIXELS:
        raise UserError(f"--size must be WIDTHxHEIGHT, from 16x16 to 8K, not {arguments.size}")
    weights = read_weights(arguments.weights)
    if arguments.format == "weights":
        write_weights(arguments.output, weights)
        print(f"Wrote {arguments.output}")
        return
    model = export_model(Restorer.of(weights), arguments.format, width=width, height=height)
    with atomically(arguments.output) as path:
        path.write_bytes(model)
    print(f"Wrote {arguments.output}: uint8 ({height}, {width}, 3) in and out, within 1 of JAX")
