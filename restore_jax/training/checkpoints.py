"""A work directory's checkpoints: the latest, to resume from, and the best, to use."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import orbax.checkpoint as ocp
from ml_collections import ConfigDict

from restore_jax.errors import UserError, listing
from restore_jax.imaging.types import Tree
from restore_jax.models import weights
from restore_jax.models.registry import model_name
from restore_jax.training.settings import DATA_FOLDERS, base_config, flatten
from restore_jax.training.step import State, weights_of

# These may change on resuming. Paths may, because the data's fingerprint is compared instead.
_FREE = (
    "train.steps",
    "train.log_every",
    "train.validate_every",
    "train.save_every",
    "train.remat",
    "train.accumulate",
    "init_from",
    "pretrained",
    "demo",
    "data.tfds_dir",
    *DATA_FOLDERS,
)


class Checkpoints:
    """Every host reads them; only the first writes."""

    def __init__(self, workdir: Path, config: ConfigDict) -> None:
        self._workdir = workdir.resolve()
        self._config = json.loads(json.dumps(config.to_dict()))
        self._latest = weights.newest_step(workdir / weights.LATEST)
        self._previous = weights.read_record(self._latest) if self._latest else None
        best = weights.newest_step(workdir / weights.BEST)
        self.best = weights.read_record(best) if best else None
        if self.best and not (self.best["step"] or self._latest):
            self.best = None  # Only an earlier attempt's starting weights, which bind no settings.
        self.start: dict[str, float] | None = (self._previous or {}).get("start")
        """A fine-tune's validation scores before its first step."""
        self._fingerprint = ""
        if earlier := self._previous or self.best:
            self._check_settings(earlier["config"])

    def _check_settings(self, earlier: dict[str, Any]) -> None:
        # A setting that a run is too old to have had counts as its default.
        defaults = json.loads(json.dumps(base_config().to_dict()))
        before, now = (
            {"model.name": model_name(config)} | dict(flatten(defaults)) | dict(flatten(config))
            for config in (earlier, self._config)
        )
        changes = [
            f"{name} was {before[name]!r} and is now {now[name]!r}"
            for name in now
            if name in before and before[name] != now[name]
            if name not in _FREE and name.partition(".")[0] not in _FREE
        ]
        if changes:
            raise UserError(
                f"{self._workdir} holds a run with other settings ({listing(changes)}); "
                f"resume it with --config={self._workdir}, or choose another --workdir"
            )

    def bind_data(self, fingerprint: str) -> None:
        """Notes which data the run trains on, and refuses a change."""
        self._fingerprint = fingerprint
        if (earlier := self._previous or self.best) and earlier["data"] != fingerprint:
            raise UserError(
                f"{self._workdir} holds a run on other images (data.root was "
                f"{earlier['config']['data']['root']!r}); choose another --workdir, "
                "with --config.init_from to start from this one"
            )

    def restore(self, make_state: Callable[[], State]) -> State | None:
        """The latest state, if there is one. `make_state` is only traced, for its shapes."""
        if not self._latest:
            return None
        like = jax.tree.map(lambda x: np.empty(x.shape, x.dtype), jax.eval_shape(make_state))
        return dict(weights.restore_item(self._latest, "state", like))

    def discard_attempt(self) -> None:
        """Removes the starting weights of an attempt that saved nothing else."""
        if self.best is None and (self._workdir / weights.BEST).is_dir():
            # Renamed first, so that a half-deleted checkpoint is never taken for a whole one.
            with tempfile.TemporaryDirectory(dir=self._workdir) as discarded:
                (self._workdir / weights.BEST).rename(Path(discarded, weights.BEST))

    def save_latest(self, state: State) -> None:
        """Replaces the checkpoint to resume from."""
        self._save(weights.LATEST, self._record(state), weights=weights_of(state), state=state)

    def save_if_best(self, state: State, scores: dict[str, float]) -> None:
        """Replaces the best checkpoint if this one's validation PSNR is higher."""
        step, best = int(state["step"]), self.best
        self.start = self.start if step else scores
        if best is None or (scores["psnr"] > best["validation"]["psnr"] and step != best["step"]):
            self.best = self._record(state) | {"validation": scores}
            self._save(weights.BEST, self.best, weights=weights_of(state))

    def _record(self, state: State) -> dict[str, Any]:
        return {
            "format": weights.FORMAT_VERSION,
            "step": int(state["step"]),
            "data": self._fingerprint,
            "config": self._config,
            **({"start": self.start} if self.start else {}),
        }

    def _save(self, name: str, record: dict[str, Any], **trees: Tree) -> None:
        """Orbax renames a finished checkpoint into place. Only then do older ones go."""
        if jax.process_index():
            return
        folder = self._workdir / name
        options = ocp.CheckpointManagerOptions(
            create=False,
            max_to_keep=1,
            cleanup_tmp_directories=True,
            enable_async_checkpointing=False,
            multiprocessing_options=ocp.options.MultiprocessingOptions(
                active_processes={0}, barrier_sync_key_prefix=name
            ),
        )
        items = {item: ocp.args.StandardSave(tree) for item, tree in trees.items()}
        contents = ocp.args.Composite(record=ocp.args.JsonSave(record), **items)
        path = folder / str(record["step"])
        try:
            folder.mkdir(exist_ok=True)
            with ocp.CheckpointManager(folder, options=options) as manager:
                manager.save(record["step"], args=contents, force=True)
        except (OSError, ValueError) as error:
            full = "No space left" in str(error) or "quota" in str(error)
            reason = "the disk is full" if full else str(error).partition("\n")[0][:200]
            raise UserError(
                f"could not save {path}: {reason}; earlier checkpoints are intact"
            ) from error
