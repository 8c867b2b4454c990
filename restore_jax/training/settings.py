"""The settings that every recipe shares, and checks on them. docs/training.md explains each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ml_collections import ConfigDict

from restore_jax.errors import UserError, check_choice
from restore_jax.models import weights

DATA_FOLDERS = tuple(f"data.{name}" for name in weights.DATA_FOLDERS)
DATA_SOURCES = (*DATA_FOLDERS, "data.tfds")
"""The settings that say where pictures come from."""


def base_config() -> ConfigDict:
    """A recipe starts from this, and adds `task`, `model`, `loss` and its own settings."""
    return ConfigDict(
        {
            "seed": 0,
            "init_from": "",
            "pretrained": {"encoder": "", "vgg": "timm/vgg16.tv_in1k"},
            "synthesis": {},
            "data": {
                "root": "",
                "layout": "auto",
                "inputs": "",
                "targets": "",
                "tfds": "",
                "tfds_dir": "",
                "extra": (),
                "align": "none",
                "mix": (),
                "mix_shares": (),
                "clean": (),
                "clean_share": 0.5,
                "clean_screen": "none",
                "validation_fraction": 0.1,
                "crop": 256,
                "zoom": 0.0,
                "flips": True,
                "rotations": False,
            },
            "optimiser": {
                "name": "adamw",
                "schedule": "cosine",
                "rate": 1e-3,
                "final_rate": 1e-6,
                "warmup_steps": 0,
                "weight_decay": 0.0,
                "clip": 0.0,
                "plan_share": 0.0,
            },
            "train": {
                "steps": 1000,
                "batch_size": 8,
                "accumulate": 1,
                "dtype": "float32",
                "remat": False,
                "average": 0.0,
                "log_every": 50,
                "validate_every": 1000,
                "save_every": 1000,
            },
            "demo": {"kind": "dark", "steps": 1000},
        }
    )


def is_demo(config: ConfigDict) -> bool:
    """Whether no data is named at all."""
    return not any(config[name] for name in DATA_SOURCES)


def flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each setting's dotted name and value."""
    for name, value in settings.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def check_choices(settings: ConfigDict, **choices: Sequence[str]) -> None:
    """Refuses a setting that is not one of its choices."""
    for name, allowed in choices.items():
        check_choice(name, settings[name], allowed)


def check_multiple(name: str, value: int, factor: int) -> None:
    """Refuses a size that the model cannot take."""
    if value <= 0 or value % factor:
        raise UserError(f"{name} must be a positive multiple of {factor}, not {value}")


def check_shared(config: ConfigDict) -> None:
    """Refuses values of the shared settings that make no sense."""
    check_choices(config.optimiser, name=("adamw", "muon"), schedule=("cosine", "step"))
    check_choices(config.train, dtype=("float32", "bfloat16"))
    values = dict(flatten(config.to_dict()))
    counts = ("steps", "batch_size", "accumulate", "log_every", "validate_every", "save_every")
    for name in (*(f"train.{count}" for count in counts), "optimiser.rate", "data.clean_share"):
        if not values[name] > 0:
            raise UserError(f"{name} must be above 0, not {values[name]}")
    for name in ("train.average", "data.zoom", "data.validation_fraction", "data.clean_share"):
        if not 0 <= values[name] < 1:
            raise UserError(f"{name} must be at least 0 and under 1, not {values[name]}")
    at_least_0 = ("clip", "weight_decay", "warmup_steps", "final_rate")
    for name in (*(f"optimiser.{n}" for n in at_least_0), *(f"loss.{n}" for n in config.loss)):
        if not 0 <= values[name] < math.inf:
            raise UserError(f"{name} must be at least 0, not {values[name]}")
    shares = (f"synthesis.{share}" for share in config.synthesis)
    for name in ("stochastic_depth", "optimiser.plan_share", *shares):
        if not 0 <= values.get(name, 0) <= 1:
            raise UserError(f"{name} must be from 0 to 1, not {values[name]}")
    if not any(config.loss.values()):
        raise UserError("every loss has a weight of 0")
