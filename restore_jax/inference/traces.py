"""Keeping traced programs between commands.

JAX's own cache saves compiling, but finds its entries by tracing, which takes half of a short
command's time. Here they are found by the model, its arguments' types and our source files.
"""

import contextlib
import functools
import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import flax
import jax
import numpy as np

import restore_jax
from restore_jax.atomic import atomically
from restore_jax.devices import on_accelerator
from restore_jax.models.interface import Plan, TwoStreamModel

_PACKAGES = ("restore_jax", "limpid_jax", "dehaze_jax")
_folders: list[Path] = []


@contextlib.contextmanager
def kept_in(folder: Path) -> Iterator[None]:
    """Only for a process that runs no code but ours, as no other is checked for changes."""
    _register_plans()
    _folders.append(folder)
    try:
        yield
    finally:
        _folders.pop()


@functools.cache
def _origin() -> str:
    """All that decides a trace, but for the model and its arguments."""
    root = Path(restore_jax.__file__).parent.parent
    files = sorted(path for package in _PACKAGES for path in (root / package).rglob("*.py"))
    source = hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
    settings = sorted(item for item in os.environ.items() if item[0].startswith(("JAX", "FLAX")))
    return repr((source, jax.__version__, flax.__version__, np.__version__, settings))


@functools.cache
def _register_plans() -> None:
    kinds: list[type] = [Plan, *Plan.__subclasses__()]
    for kind in kinds:
        if kind.__module__.partition(".")[0] in _PACKAGES:
            jax.export.register_pytree_node_serialization(
                kind,
                serialized_name=f"{kind.__module__}.{kind.__name__}",
                serialize_auxdata=lambda _: b"",
                deserialize_auxdata=lambda _: (),
            )


class Jitted:
    """`jax.jit` of a function of a model, which within `kept_in` is traced once for all time."""

    def __init__(self, function: Callable[..., Any], model: TwoStreamModel) -> None:
        self._name = f"{function.__qualname__} {model!r}"
        self._plain = jax.jit(functools.partial(function, model))
        self._kept: dict[Any, Callable[..., Any]] = {}
        self._lock = threading.Lock()

    def __call__(self, *arguments: Any) -> Any:
        if not _folders or on_accelerator():
            return self._plain(*arguments)
        leaves, tree = jax.tree.flatten(arguments)
        types = tree, tuple(map(jax.typeof, leaves))
        with self._lock:
            if types not in self._kept:
                self._kept[types] = jax.jit(self._exported(leaves, types).call)
        return self._kept[types](*leaves)

    def _exported(self, leaves: list[Any], types: Any) -> jax.export.Exported:
        key = hashlib.sha256(repr((_origin(), self._name, types)).encode()).hexdigest()
        path = _folders[-1] / key
        with contextlib.suppress(Exception):  # Missing or damaged, it is made again.
            return jax.export.deserialize(bytearray(path.read_bytes()))
        flat = jax.jit(lambda *leaves: self._plain(*types[0].unflatten(leaves)))
        program = jax.export.export(flat)(*leaves).serialize()
        with contextlib.suppress(OSError), atomically(path) as partial:
            partial.write_bytes(program)
        return jax.export.deserialize(program)  # As later commands will, so that they compile none.
