"""A run's record of the pairs that it kept for validation."""

import json
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from ml_collections import ConfigDict

from restore_jax.atomic import atomically
from restore_jax.errors import UserError, listing
from restore_jax.pairs import Pair
from restore_jax.threads import ordered_map

FILE = "held_out.json"


def _checksum(pair: Pair) -> int:
    """Of the input's pixels: many sets have a `1.png`, and any of them may be moved."""
    return zlib.crc32(np.ascontiguousarray(pair.load()[0]).data)


def write_held_out(workdir: Path, data: ConfigDict, validation: Sequence[Pair]) -> None:
    """An entry for the main set, and one for each of its mix."""
    sets = [
        {
            "root": root and str(Path(root).expanduser().resolve()),
            "validation": {p.name: _checksum(p) for p in validation if p.source == source},
        }
        for source, root in enumerate([data.root or data.inputs, *data.mix])
    ]
    with atomically(workdir / FILE) as path:
        path.write_text(json.dumps(sets, indent=2))


def find_held_out(workdir: Path, root: Path, pairs: Sequence[Pair]) -> list[Pair] | None:
    """Those of a set's pairs that a run held out, or None if it has no record of that set."""
    if not (workdir / FILE).is_file():
        return None
    try:
        sets = [
            (s["root"], dict(s["validation"])) for s in json.loads((workdir / FILE).read_bytes())
        ]
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"{workdir / FILE} is damaged; resuming the run rewrites it") from error
    for place, held in sets:
        named = [pair for pair in pairs if pair.name in held]
        checksums = zip(named, ordered_map(_checksum, named), strict=True)
        found = [pair for pair, checksum in checksums if checksum == held[pair.name]]
        if found or place == str(root.resolve()):
            if lost := sorted(held.keys() - {pair.name for pair in found}):
                raise UserError(f"{workdir} held out {listing(lost)}, changed or missing in {root}")
            return found
    return None
