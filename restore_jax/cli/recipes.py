"""Reading a recipe and applying the command line's changes to it."""

import difflib
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

import restore_jax
from restore_jax.errors import UserError
from restore_jax.training.settings import DATA_SOURCES, flatten, is_demo

_PACKAGE = Path(restore_jax.__file__).parent
# A wheel carries configs/ inside the package, where it cannot shadow a user's folder of that name.
_RECIPES = _PACKAGE / "recipes" if (_PACKAGE / "recipes").is_dir() else _PACKAGE.parent / "configs"


def _find(recipe: str) -> Path:
    shipped = {path.stem: path for path in sorted(_RECIPES.glob("*.py"))}
    if Path(recipe).is_file():
        return Path(recipe)
    if name := next((name for name in shipped if recipe in (name, f"configs/{name}.py")), None):
        return shipped[name]
    raise UserError(f"no recipe {recipe}; give a file, or one of {', '.join(shipped)}")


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
    """A recipe by path or name, with settings changed by dotted name. With no data, its demo."""
    path, overrides = _find(recipe), overrides or {}
    try:
        config: ConfigDict = runpy.run_path(str(path))["get_config"]()
    except Exception as error:  # It is the user's own code, so any failure is theirs to see.
        raise UserError(f"{path} gives no config by get_config(): {error!r}") from error
    settings = dict(flatten(config.to_dict()))
    for name, value in overrides.items():
        if name not in settings:
            same_ending = [known for known in settings if known.endswith(f".{name}")]
            close = same_ending or difflib.get_close_matches(name, settings, n=1)
            raise UserError(f"no setting {name}" + (f"; did you mean {close[0]}?" if close else ""))
        value = _convert(name, value, settings[name]) if isinstance(value, str) else value
        config.update_from_flattened_dict({name: value})
    if is_demo(config):
        if empty := [name for name in DATA_SOURCES if name in overrides]:
            raise UserError(f"{empty[0]} is empty; name the data, or leave it out for a demo")
        if "train.steps" not in overrides:
            config.train.steps = config.demo.steps
        if "train.validate_every" not in overrides:
            config.train.validate_every = max(1, config.train.steps // 4)
    return config.lock()
