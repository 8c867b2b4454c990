"""Finding and reading trained weights. They are arrays and JSON, so loading runs no code."""

import json
import os
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from flax import traverse_util

from restore_jax.atomic import atomically
from restore_jax.errors import UserError, listing
from restore_jax.imaging.types import Tree

FORMAT_VERSION = 2
"""2 added `model.name` to the config. Nothing else differs, so 1 is read by the same code."""
LATEST, BEST = "checkpoints", "best"

SHIPPED = {
    name: Path(__file__).with_name("shipped") / f"{name}.npz"
    for name in ("limpid", "limpid_lol", "dehaze")
}
DATA_FOLDERS = ("root", "inputs", "targets", "extra", "mix", "clean")
"""The settings in a config's `data` section that name folders of pictures."""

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
    return _checked(restore_item(checkpoint, "record"), checkpoint)


def restore_item(checkpoint: Path, item: str, like: Tree = None) -> Tree:
    """One part of an Orbax checkpoint. Arrays come as NumPy's, whatever devices wrote them."""
    import orbax.checkpoint as ocp  # Slow to import, and shipped weights do not need it.
    from etils import epath

    path = epath.Path(checkpoint.resolve() / item)
    try:
        if item == "record":
            return ocp.JsonCheckpointHandler().restore(path)
        return ocp.StandardCheckpointHandler().restore(path, args=ocp.args.StandardRestore(like))
    except Exception as error:  # TensorStore raises plain Exception for a damaged file.
        reason = str(error).partition("\n")[0][:200]
        raise UserError(f"the checkpoint {checkpoint} is damaged: {reason}") from error


def read_weights(location: Location, *, task: str | None = None) -> Weights:
    """Reads shipped weights by name, a file, a checkpoint, or a run's best (else last) one."""
    path = SHIPPED[location] if location in SHIPPED else Path(location).expanduser()  # type: ignore[index]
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
    tensors = traverse_util.flatten_dict(weights.params, sep="/")
    if bad := [k for k, v in tensors.items() if v.dtype.kind in "SU" or not np.isfinite(v).all()]:
        raise UserError(f"{path} is damaged: {listing(bad, 3)} must hold finite numbers")
    return weights


def _read_file(path: Path) -> Weights:
    try:
        with np.load(path, allow_pickle=False) as archive:
            arrays = dict(archive)
        record = json.loads(arrays.pop("record").item())
        int(record["format"]), str(record["config"]["task"]), dict(record["config"]["model"])
        params = traverse_util.unflatten_dict(arrays, sep="/")
    except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise UserError(f"{path} is not a Limpid weights file") from error
    return Weights(params, _checked(record, path))


def misfits(given: Tree, wanted: Tree) -> list[str]:
    """The tensors that only one of two sets of parameters has, or that differ in shape."""
    ours, theirs = (
        {(name, leaf.shape) for name, leaf in traverse_util.flatten_dict(tree, sep="/").items()}
        for tree in (wanted, given)
    )
    return sorted({name for name, _ in ours ^ theirs})


def write_weights(path: Path, weights: Weights) -> None:
    """Writes one .npz file, for sharing. The paths of the author's data stay out of it."""
    config = weights.config
    private = (*DATA_FOLDERS, "tfds_dir")
    config["data"] = {name: v for name, v in config["data"].items() if name not in private}
    config = {name: v for name, v in config.items() if name not in ("init_from", "pretrained")}
    arrays = traverse_util.flatten_dict(weights.params, sep="/")
    with atomically(path) as partial, partial.open("wb") as file:
        np.savez(file, record=json.dumps({**weights.record, "config": config}), **arrays)
