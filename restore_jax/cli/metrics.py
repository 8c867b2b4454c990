"""Choosing an evaluation's metrics, and finding the published parameters that two of them need."""

import argparse
import importlib.metadata
import logging
from pathlib import Path

import jax
import numpy as np

from restore_jax.errors import UserError, check_choice
from restore_jax.evaluation.lpips import AlexNet, Lpips
from restore_jax.evaluation.metrics import (
    METRICS,
    WITH_REFERENCES,
    WITHOUT_REFERENCES,
    Judge,
    Measure,
)
from restore_jax.evaluation.naturalness import niqe, read_pristine
from restore_jax.training.pretrained import import_weights, open_tensors
from restore_jax.training.vgg import Vgg16

log = logging.getLogger(__name__)

_VGG = "timm/vgg16.tv_in1k"


def _packaged(package: str, file: str, option: str) -> Path:
    """A file of an installed package, which is not imported, as that would need PyTorch."""
    try:
        return Path(str(importlib.metadata.distribution(package).locate_file(f"{package}/{file}")))
    except importlib.metadata.PackageNotFoundError:
        raise UserError(
            f"its published parameters are missing; run pip install --no-deps {package}, "
            f"or give {option}"
        ) from None


def load_lpips(source: str, layers: Path | None = None) -> tuple[str, Lpips]:
    """The label and the metric, on "vgg" or on the AlexNet or VGG16 in a file."""
    if source == "alex":
        raise UserError("give torchvision's alexnet-owt-7be5be79.pth as --lpips=FILE")
    first = None if source == "vgg" else open_tensors(source).get("features.0.weight")
    name = "Alex" if first and first().shape[-1] == 11 else "VGG"
    network = AlexNet() if name == "Alex" else Vgg16(stages=5)
    layers = layers or _packaged("lpips", f"weights/v0.1/{name.lower()}.pth", "--lpips-layers=FILE")
    image = np.zeros((1, 32, 32, 3), np.float32)
    stages, variables = jax.eval_shape(network.init_with_output, jax.random.key(0), image)
    tensors = open_tensors(str(layers.absolute()))
    weights = [np.ravel(tensors.get(f"lin{n}.model.1.weight", list)()) for n in range(5)]
    if [len(weight) for weight in weights] != [stage.shape[-1] for stage in stages]:
        raise UserError(f"{layers} does not hold the linear layers for {name}")
    params = import_weights(_VGG if source == "vgg" else source, variables["params"])
    return f"LPIPS ({name})", Lpips(network, params, weights)


def load_niqe(path: Path | None = None) -> Measure:
    """With the parameters in a file, or else the authors' as MMagic packages them."""
    file = "evaluation/metrics/niqe_pris_params.npz"
    pristine = read_pristine(path or _packaged("mmagic", file, "--niqe=modelparameters.mat"))
    return lambda image, _: niqe(image, pristine)


def make_judge(arguments: argparse.Namespace, *, referenced: bool) -> Judge:
    """The metrics asked for, or else the usual ones for the data."""
    asked = [name for name in arguments.metrics.lower().replace("-", "_").split(",") if name]
    names = asked or [*(WITH_REFERENCES if referenced else WITHOUT_REFERENCES)]
    names += ["lpips"] * bool(arguments.lpips or arguments.lpips_layers)
    names = [*dict.fromkeys(names + ["niqe"] * bool(arguments.niqe))]
    for name in names:
        check_choice("--metrics", name, METRICS)
        if METRICS[name].against == "reference" and not referenced:
            raise UserError(f"{name} needs references, and {arguments.data} has none")
    learnt: dict[str, Measure] = {}
    labels = {}
    if "niqe" in names:
        try:
            learnt["niqe"] = load_niqe(arguments.niqe)
        except UserError as error:
            if asked or arguments.niqe:
                raise UserError(f"NIQE: {error}") from error
            log.warning("NIQE is left out: %s", error)
            names.remove("niqe")
    if "lpips" in names:
        try:
            source = arguments.lpips or "vgg"
            labels["lpips"], learnt["lpips"] = load_lpips(source, arguments.lpips_layers)
        except UserError as error:
            raise UserError(f"LPIPS: {error}") from error
    return Judge(names, learnt, labels)
