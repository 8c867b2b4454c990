"""Pairs decoded once into a scratch file, from which a crop is read without the rest."""

import hashlib
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from tqdm import tqdm

from restore_jax.errors import UserError, listing
from restore_jax.imaging.colour import to_float
from restore_jax.imaging.overview import overview
from restore_jax.imaging.types import Pixels
from restore_jax.pairs import Pair
from restore_jax.threads import ordered_map


class _Stored(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


class PairStore:
    """Memory-mapped, so a data set larger than memory streams from disk.

    The file has no name, and so vanishes however the process ends.
    """

    def __init__(self, folder: Path, overview_size: int) -> None:
        self.names: list[str] = []
        self.overview_size = overview_size
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._entries: list[list[_Stored]] = []
        self._digest = hashlib.sha256()
        self._memory = np.empty(0, np.uint8)

    def add(self, pairs: Iterable[Pair]) -> list[int]:
        """Decodes pairs and returns their indices. Every bad file is reported, not the first."""
        start, problems = len(self.names), []
        progress = tqdm(pairs, desc="Decoding", unit="pair", leave=False, disable=None)
        for name, arrays in ordered_map(self._decode, progress):
            if isinstance(arrays, UserError):
                problems.append(arrays)
                continue
            self.names.append(name)
            self._entries.append([self._append(array) for array in arrays])
        if problems:
            raise UserError(listing(problems))
        if len(self.names) > start:
            self._file.flush()
            self._memory = np.asarray(np.memmap(self._file, np.uint8, mode="r"))
        return list(range(start, len(self.names)))

    def _decode(self, pair: Pair) -> tuple[str, list[np.ndarray] | UserError]:
        try:
            images = pair.load()
        except UserError as error:
            return pair.name, error
        return pair.name, [*images, np.stack([overview(i, self.overview_size) for i in images])]

    def _append(self, array: np.ndarray) -> _Stored:
        stored = _Stored(self._file.tell(), array.shape, array.dtype)
        data = np.ascontiguousarray(array).data
        self._file.write(data)
        self._file.write(b"\0" * (-array.nbytes % 8))
        if array.dtype.kind == "u":  # Float sums may round differently on another machine.
            self._digest.update(f"{array.shape}{zlib.crc32(data)}".encode())
        return stored

    def _array(self, index: int, part: int) -> np.ndarray:
        offset, shape, dtype = self._entries[index][part]
        return np.ndarray(shape, dtype, self._memory, offset)

    @property
    def fingerprint(self) -> str:
        """Changes if any pixel does, but not if the files move."""
        return self._digest.hexdigest()[:16]

    def images(self, index: int) -> tuple[Pixels, Pixels]:
        """The input and the target."""
        return self._array(index, 0), self._array(index, 1)

    def pair(self, index: int) -> Pair:
        """A pair that loads from the store."""
        return Pair(self.names[index], lambda: self.images(index))

    def overviews(self, index: int) -> Float[np.ndarray, "2 size size 3"]:
        """The whole input and target, small."""
        return self._array(index, 2)

    def crops(self, index: int, top: int, left: int, size: int) -> Float[np.ndarray, "2 s s 3"]:
        """The same square of input and target, mirrored where they are too small."""
        both = np.stack(
            [to_float(i[top : top + size, left : left + size]) for i in self.images(index)]
        )
        if both.shape[1:3] == (size, size):
            return both
        return np.pad(
            both, [(0, 0), *((0, size - n) for n in both.shape[1:3]), (0, 0)], "symmetric"
        )
