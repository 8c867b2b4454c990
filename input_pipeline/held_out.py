"""A run's record of the pairs that it kept for validation."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from input_pipeline.trees import Splits
from restore_jax.atomic import atomically
from restore_jax.errors import UserError
from restore_jax.pairs import Pair

FILE = "held_out.json"


def _names_digest(splits: Splits) -> str:
    """Tells data sets apart, wherever they have been moved."""
    names = sorted(pair.name for pair in splits.train + splits.validation)
    return hashlib.sha256(ascii(names).encode()).hexdigest()[:16]


def describe_set(root: str, splits: Splits, held: Sequence[Pair]) -> dict[str, Any]:
    """One data set's entry."""
    return {
        "root": str(Path(root).expanduser().resolve()) if root else "",
        "names_digest": _names_digest(splits),
        "own_split": bool(splits.validation),
        "validation": [pair.name for pair in held],
    }


def write_held_out(workdir: Path, sets: Sequence[dict[str, Any]]) -> None:
    """Writes the entries: the main set's, and then those of its mix."""
    with atomically(workdir / FILE) as path:
        path.write_text(json.dumps(sets, indent=2))


def splits_of_run(workdir: Path, root: Path, splits: Splits) -> Splits | None:
    """A data set as the run split it, or None if the run has no record of that set."""
    if not (workdir / FILE).is_file():
        return None
    digest, place = _names_digest(splits), str(root.resolve())
    try:
        sets = json.loads((workdir / FILE).read_bytes())
        alike = [entry for entry in sets if entry["names_digest"] == digest]
        found = [entry for entry in sets if entry["root"] == place] or alike
        choices = {(entry["own_split"], *entry["validation"]) for entry in found}
    except (ValueError, LookupError, TypeError) as error:
        raise UserError(f"{workdir / FILE} is damaged; resuming the run rewrites it") from error
    if not choices:
        return None
    if len(choices) > 1:
        raise UserError(f"{workdir} trained on several sets with the file names of {root}")
    own_split, *names = choices.pop()
    pool, held = splits.validation if own_split else splits.train + splits.validation, set(names)
    validation = [pair for pair in pool if pair.name in held]
    if missing := held - {pair.name for pair in validation}:
        raise UserError(f"{root} no longer has {min(missing)}, which {workdir} held out")
    train = splits.train if own_split else [pair for pair in pool if pair.name not in held]
    return Splits(train, validation, splits.test)
