"""Importing ImageNet weights from timm's and torchvision's files, without PyTorch."""

import functools
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np
from flax import traverse_util

from restore_jax.errors import UserError, listing, require
from restore_jax.imaging.types import Tree
from restore_jax.training.torch_files import read_tensors

_FILE = "model.safetensors"
_PYTORCH = (".pth", ".pt")


def locate(source: str) -> Path:
    """A local file or folder, or else a Hugging Face name such as timm/vgg16.tv_in1k."""
    path = Path(source).expanduser()
    if path.exists():
        return path / _FILE if path.is_dir() else path
    if source.endswith((".safetensors", *_PYTORCH)) or not re.fullmatch(
        r"\w[\w.-]*/[\w.-]+", source
    ):
        raise UserError(f"the pretrained weights {source} do not exist")
    hub = require("huggingface_hub", extra="train", purpose="downloading pretrained weights")
    try:
        return Path(hub.hf_hub_download(source, _FILE))
    except Exception as error:  # The hub's failures share no base class with its HTTP client's.
        raise UserError(
            f"could not download {source} ({type(error).__name__}); "
            f"fetch its {_FILE} another way and give that path instead"
        ) from error


def _to_flax(tensor: np.ndarray, leaf: str) -> np.ndarray:
    if leaf != "kernel":
        return tensor
    return tensor.transpose(2, 3, 1, 0) if tensor.ndim == 4 else tensor.T


def open_tensors(source: str) -> dict[str, Callable[[], np.ndarray]]:
    """A checkpoint's tensors by name, each read when it is called."""
    path = locate(source)
    if path.suffix in _PYTORCH:
        return {name: tensor.view for name, tensor in read_tensors(path).items()}
    safetensors = require("safetensors", extra="train", purpose="importing pretrained weights")
    try:
        file = safetensors.safe_open(path, framework="numpy")
    except (safetensors.SafetensorError, OSError) as error:
        raise UserError(f"{path} is not a safetensors file") from error
    return {name: functools.partial(file.get_tensor, name) for name in file.keys()}  # noqa: SIM118


def import_weights(source: str, like: Tree) -> Tree:
    """Fills a tree of parameters, whose layers are named as in timm, from a checkpoint."""
    available, params, problems = open_tensors(source), {}, []
    # Checkpoints from before timm 0.9 count a merging layer with the stage before it.
    merges_early = "layers.0.downsample.reduction.weight" in available
    for key, wanted in traverse_util.flatten_dict(like).items():
        name = ".".join((*key[:-1], {"kernel": "weight", "scale": "weight"}.get(key[-1], key[-1])))
        if merges_early:
            name = re.sub(r"\d+(?=\.downsample)", lambda stage: str(int(stage[0]) - 1), name)
        if name not in available:
            problems.append(f"{name} is missing")
            continue
        params[key] = _to_flax(available[name](), key[-1]).astype(np.float32)
        if params[key].shape != wanted.shape:
            problems.append(f"{name} has shape {params[key].shape}, not {wanted.shape}")
    if problems:
        raise UserError(f"{source} does not fit the model: {listing(problems, 3)}")
    return traverse_util.unflatten_dict(params)
