"""The methods that an evaluation compares: weights, folders of results and baselines."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from input_pipeline.results import match_results
from restore_jax.atomic import check_free
from restore_jax.errors import UserError, check_choice
from restore_jax.evaluation.baselines import BASELINES
from restore_jax.evaluation.report import INPUT, REFERENCE
from restore_jax.evaluation.scoring import Method
from restore_jax.imaging.types import Pixels
from restore_jax.inference.restorer import Restorer
from restore_jax.models.weights import read_weights
from restore_jax.photos.photo import Photo
from restore_jax.photos.reading import read_rgb
from restore_jax.photos.writing import write_photo


class Contender(NamedTuple):
    """A method, with what metrics.json says about it."""

    method: Method
    about: dict[str, Any]
    fills_memory: bool = False


def label_methods(options: Sequence[tuple[str, str]]) -> dict[str, tuple[str, str]]:
    """Each method's option and value, by its `--name` or else the end of its path."""
    methods: list[tuple[str, str]] = []
    given: dict[int, str] = {}
    for option, value in options:
        if not value.strip():
            raise UserError(f"--{option} is empty")
        if option != "name":
            methods.append((option, value))
        elif not methods or given.setdefault(len(methods) - 1, value) != value:
            raise UserError(f"put --name={value} straight after the method that it names")
    if not methods:
        raise UserError("give something to score: --weights, --results or --baseline")
    short = [given.get(n) or _short_label(*method) for n, method in enumerate(methods)]
    taken = [label.casefold() for label in (INPUT, REFERENCE, *short)]
    labelled: dict[str, tuple[str, str]] = {}
    for n, (label, (option, value)) in enumerate(zip(short, methods, strict=True)):
        if n not in given and taken.count(label.casefold()) > 1:
            label = value if value.casefold() not in taken[:2] else f"{value}/"
        if label in (INPUT, REFERENCE, *labelled):
            raise UserError(f"two rows would be named {label}; put another --name after one")
        labelled[label] = option, value
    return labelled


def _short_label(option: str, value: str) -> str:
    if option == "baseline":
        check_choice("--baseline", value, BASELINES)
        return BASELINES[value][0]
    name = Path(value).name.removesuffix(".npz")
    return name if name.strip(".") and not name.isdigit() else value


def _from_folder(folder: Path, names: Sequence[str]) -> Method:
    files = match_results(names, folder)

    def read(name: str, degraded: Pixels) -> Pixels:
        result = read_rgb(files[name])
        if result.shape != degraded.shape:
            raise UserError(
                f"{files[name]} is not {degraded.shape[1]}x{len(degraded)} like its input"
            )
        return result

    return read


def load_contender(option: str, value: str, names: Sequence[str], *, ensemble: bool) -> Contender:
    """Checks all that can be checked before any image is scored."""
    about = {"kind": option, "source": value}
    if option == "results":
        return Contender(_from_folder(Path(value).expanduser(), names), about)
    if option == "baseline":
        return Contender(lambda _, degraded: BASELINES[value][1](degraded), about)
    weights = read_weights(value)
    restorer = Restorer.of(weights)
    return Contender(
        lambda _, degraded: restorer(degraded, ensemble=ensemble),
        about | {"ensemble": ensemble, "checkpoint": weights.record},
        restorer.executor.fills_memory,
    )


def folder_name(label: str) -> str:
    """A label as one plain, visible folder."""
    return re.sub(r"[^\w.+-]+", "_", label).strip("._") or "_"


def saving(method: Method, folder: Path, names: Sequence[str], *, overwrite: bool) -> Method:
    """The method, made to write each result as a PNG under its input's name."""
    paths = {name: (folder / name).with_suffix(".png") for name in names}
    owners = {str(path).casefold(): name for name, path in paths.items()}
    for name, path in paths.items():
        if (other := owners[str(path).casefold()]) != name:
            raise UserError(f"{name} and {other} would both be saved as {path}")
    check_free(*paths.values(), overwrite=overwrite)

    def save(name: str, degraded: Pixels) -> Pixels:
        result = method(name, degraded)
        write_photo(paths[name], Photo(result))
        return result

    return save
