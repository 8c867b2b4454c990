"""Reading the float32 tensors of a PyTorch checkpoint, without PyTorch and without running it."""

import collections
import pickle
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from restore_jax.errors import UserError

_FLOAT = np.dtype("<f4")


class _Unpickler(pickle.Unpickler):
    """Builds plain containers only. A tensor is its storage's key, offset, shape and strides."""

    def find_class(self, module: str, name: str) -> Any:
        return {
            "collections.OrderedDict": collections.OrderedDict,
            "torch.FloatStorage": None,
            "torch._utils._rebuild_tensor_v2": lambda *arguments: arguments[:4],
        }[f"{module}.{name}"]

    def persistent_load(self, pid: Any) -> str:
        return str(pid[2])


def _next(file: IO[bytes]) -> Any:
    return _Unpickler(file).load()


def _read_zip(path: Path) -> tuple[Any, dict[str, bytes]]:
    with zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].partition("/")[0]
        with archive.open(f"{root}/data.pkl") as file:
            views = _next(file)
        return views, {key: archive.read(f"{root}/data/{key}") for key, *_ in views.values()}


def _read_stream(path: Path) -> tuple[Any, dict[str, bytes]]:
    """The format before PyTorch 1.6: three headers, the tensors, their storages' keys, the data."""
    with path.open("rb") as file:
        *_, views, keys = (_next(file) for _ in range(5))
        return views, {key: file.read(4 * int.from_bytes(file.read(8), "little")) for key in keys}


def read_tensors(path: Path) -> dict[str, np.ndarray]:
    """A saved `state_dict`, by name."""
    try:
        views, storages = _read_zip(path) if zipfile.is_zipfile(path) else _read_stream(path)
        return {
            name: np.ndarray(shape, _FLOAT, storages[key], 4 * offset, [4 * s for s in strides])
            for name, (key, offset, shape, strides) in views.items()
        }
    except OSError:
        raise
    except Exception as error:  # Unpickling a damaged file can raise anything.
        raise UserError(f"{path} is not a PyTorch file of float32 tensors by name") from error
