"""Reading a recipe and applying the command line's changes to it."""

import copy
import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

import restore_jax
from restore_jax.cli.models import run_file
from restore_jax.errors import UserError
from restore_jax.models.registry import with_tuples
from restore_jax.models.weights import LATEST, newest_step, read_record
from restore_jax.training.settings import DATA_SOURCES, base_config, flatten, is_demo

_PACKAGE = Path(restore_jax.__file__).parent
# A wheel carries configs/ inside the package, where it cannot shadow a user's folder of that name.
_RECIPES = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "configs"


def _shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_RECIPES.glob("*.py"))}


def is_run(recipe: str) -> bool:
    """Whether `recipe` names a work directory, which holds the settings of its own run."""
    return recipe not in _shipped() and newest_step(Path(recipe, LATEST)) is not None


def _of_run(workdir: Path) -> ConfigDict:
    config = base_config()
    stored = read_record(newest_step(workdir / LATEST) or workdir)["config"]
    config.update(with_tuples(stored))  # Settings newer than the run keep their defaults.
    config.demo.steps = config.train.steps
    return config


def _read(recipe: str) -> ConfigDict:
    if is_run(recipe):
        return _of_run(Path(recipe))
    path = Path(recipe)
    if not path.is_file():
        names = _shipped()
        name = next((name for name in names if recipe in (name, f"configs/{name}.py")), None)
        if name is None:
            raise UserError(f"no recipe {recipe}; give a file, or one of {', '.join(names)}")
        path = names[name]
    defined = run_file(path)
    try:
        return defined["get_config"]()
    except Exception as error:  # It is the user's own code, so any failure is theirs to see.
        raise UserError(f"{path} gives no config by get_config(): {error!r}") from error


def _convert(name: str, text: str, current: Any) -> Any:
    try:
        if isinstance(current, bool):
            return {"true": True, "1": True, "false": False, "0": False}[text.lower()]
        if isinstance(current, tuple):
            return tuple(filter(None, text.split(",")))
        return type(current)(text)
    except (KeyError, ValueError):
        raise UserError(f"{name} takes {type(current).__name__} values, not {text!r}") from None


def load_config(recipe: str, overrides: Mapping[str, Any] | None = None) -> ConfigDict:
    """A recipe by path or name, or a run's own, with settings changed by dotted name."""
    config, overrides = _read(recipe), overrides or {}
    settings = dict(flatten(config.to_dict()))
    for name, value in overrides.items():
        if name not in settings:
            same_ending = [known for known in settings if known.endswith(f".{name}")]
            close = same_ending or difflib.get_close_matches(name, settings, n=1)
            raise UserError(f"no setting {name}" + (f"; did you mean {close[0]}?" if close else ""))
        value = _convert(name, value, settings[name]) if isinstance(value, str) else value
        config.update_from_flattened_dict({name: value})
    if is_demo(config) and (empty := [name for name in DATA_SOURCES if name in overrides]):
        raise UserError(f"{empty[0]} is empty; name the data, or leave it out for a demo")
    config.demo.replaces = {
        name: 0 if f"train.{name}" in overrides else config.train[name]
        for name in ("steps", "batch_size", "validate_every")
    }
    return config.lock()


def settled(config: ConfigDict) -> ConfigDict:
    """A copy to train with. If it has no data by now, sizes left as loaded become the demo's."""
    config = copy.deepcopy(config)
    loaded = config.demo.get("replaces", {}) if is_demo(config) else {}
    for name in ("steps", "batch_size"):
        if config.train[name] == loaded.get(name):
            config.train[name] = config.demo.get(name, config.train[name])
    if loaded and not config.demo.get("pretrained", True):
        config.pretrained.encoder = ""
    if config.train.validate_every == loaded.get("validate_every"):
        config.train.validate_every = max(1, config.train.steps // 4)
    return config
