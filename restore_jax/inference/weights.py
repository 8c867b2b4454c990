"""Finding and reading trained weights. They are arrays and JSON, so loading runs no code."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax import traverse_util

from restore_jax.atomic import atomically
from restore_jax.errors import UserError
from restore_jax.imaging.types import Tree

FORMAT_VERSION = 1
LATEST, BEST = "checkpoints", "best"

Location = str | os.PathLike[str]


class Weights(NamedTuple):
    """A model's parameters, and its record: format version, config, step and validation scores."""

    params: Tree
    record: dict[str, Any]

    @property
    def config(self) -> dict[str, Any]:
        return dict(self.record["config"])


def newest_step(folder: Path) -> Path | None:
    """The last finished checkpoint in a folder. Unfinished ones do not have a plain number."""
    steps = [path for path in folder.glob("*") if path.name.isdigit()]
    return max(steps, key=lambda path: int(path.name), default=None)


def _checked(record: dict[str, Any], path: Path) -> dict[str, Any]:
    if record["format"] > FORMAT_VERSION:
        raise UserError(f"{path} has format {record['format']}, which needs a newer Limpid")
    return record


def read_record(checkpoint: Path) -> dict[str, Any]:
    """The record of one Orbax checkpoint."""
    try:
        record = json.loads((checkpoint / "record" / "metadata").read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"the checkpoint {checkpoint} is damaged: {error}") from error
    return _checked(record, checkpoint)


def restore_item(checkpoint: Path, item: str, like: Tree = None) -> Tree:
    """One tree of an Orbax checkpoint, as NumPy arrays, whatever devices wrote it."""
    import orbax.checkpoint as ocp  # Slow to import, and shipped weights do not need it.
    from etils import epath

    handler = ocp.StandardCheckpointHandler()
    try:
        return handler.restore(
            epath.Path(checkpoint.resolve() / item), args=ocp.args.StandardRestore(like)
        )
    except Exception as error:  # TensorStore raises plain Exception for a damaged file.
        reason = str(error).partition("\n")[0][:200]
        raise UserError(f"the checkpoint {checkpoint} is damaged: {reason}") from error


def read_weights(location: Location, *, task: str | None = None) -> Weights:
    """Reads a weights file, one checkpoint, or a work directory's best (else last) checkpoint."""
    path = Path(location).expanduser()
    if path.is_file():
        weights = _read_file(path)
    else:
        found = newest_step(path / BEST) or newest_step(path / LATEST) or newest_step(path)
        checkpoint = path if (path / "record").is_dir() else found
        if checkpoint is None:
            raise UserError(f"no weights file, checkpoint or work directory at {path}")
        record = read_record(checkpoint)
        weights = Weights(restore_item(checkpoint, "weights"), record)
    if task and weights.config["task"] != task:
        raise UserError(f"{path} holds a {weights.config['task']} model, not a {task} model")
    return weights


def _read_file(path: Path) -> Weights:
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        record = json.loads(arrays.pop("record").item())
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not a Limpid weights file") from error
    return Weights(traverse_util.unflatten_dict(arrays, sep="/"), _checked(record, path))


def write_weights(path: Path, weights: Weights) -> None:
    """Writes one .npz file, for sharing. The paths of the author's data stay out of it."""
    config = weights.config
    private = ("root", "inputs", "targets", "tfds_dir", "extra", "clean")
    config["data"] = {name: v for name, v in config["data"].items() if name not in private}
    config = {name: v for name, v in config.items() if name not in ("init_from", "pretrained")}
    arrays = traverse_util.flatten_dict(weights.params, sep="/")
    with atomically(path) as partial, partial.open("wb") as file:
        np.savez(file, record=json.dumps({**weights.record, "config": config}), **arrays)
