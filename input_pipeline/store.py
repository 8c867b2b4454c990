"""Pairs decoded once into a scratch file, from which a crop is read without the rest."""

import hashlib
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from tqdm import tqdm

from input_pipeline.layers import guess_layers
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


class _Picture(NamedTuple):
    pixels: _Stored
    overview: _Stored


class _Decoded(NamedTuple):
    images: tuple[Pixels, Pixels]
    overviews: list[Float[np.ndarray, "size size 3"]]
    target_key: object


class PairStore:
    """Memory-mapped, so a data set larger than memory streams from disk.

    The file has no name, and so vanishes however the process ends. A target that several pairs
    share is kept once.
    """

    def __init__(self, folder: Path, overview_size: int) -> None:
        self.names: list[str] = []
        self.overview_size = overview_size
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._entries: list[tuple[_Picture, _Picture]] = []
        self._targets: dict[object, _Picture] = {}
        self._digest = hashlib.sha256()
        self._memory = np.empty(0, np.uint8)

    def add(self, pairs: Iterable[Pair], *, clean: bool = False) -> list[int]:
        """Decodes pairs and returns their indices. Every bad file is reported, not the first.

        A `clean` pair is one photo, which is kept once, with its layers.
        """
        start, problems = len(self.names), []
        progress = tqdm(pairs, desc="Decoding", unit="pair", leave=False, disable=None)
        for name, decoded in ordered_map(lambda pair: self._decode(pair, clean), progress):
            if isinstance(decoded, UserError):
                problems.append(decoded)
                continue
            images, overviews, key = decoded
            first = _Picture(self._append(images[0]), self._append(overviews[0]))
            if key not in self._targets:
                self._targets[key] = _Picture(self._append(images[1]), self._append(overviews[1]))
            for image in (images[0], images[0 if clean else 1]):
                if image.dtype.kind == "u":  # Float sums may round differently on another machine.
                    checksum = zlib.crc32(np.ascontiguousarray(image).data)
                    self._digest.update(f"{image.shape}{checksum}".encode())
            self.names.append(name)
            self._entries.append((first, self._targets[key]))
        if problems:
            raise UserError(listing(dict.fromkeys(map(str, problems))))
        if len(self.names) > start:
            self._file.flush()
            self._memory = np.asarray(np.memmap(self._file, np.uint8, mode="r"))
        return list(range(start, len(self.names)))

    def _decode(self, pair: Pair, clean: bool) -> tuple[str, _Decoded | UserError]:
        try:
            first, second = pair.load()
        except UserError as error:
            return pair.name, error
        second = np.ascontiguousarray(guess_layers(first) if clean else second)
        key = second.shape, second.dtype, hashlib.sha256(second.data).digest()
        overviews = [overview(image, self.overview_size) for image in (first, second)]
        return pair.name, _Decoded((first, second), overviews, key)

    def _append(self, array: np.ndarray) -> _Stored:
        stored = _Stored(self._file.tell(), array.shape, array.dtype)
        self._file.write(np.ascontiguousarray(array).data)
        self._file.write(b"\0" * (-array.nbytes % 8))
        return stored

    def _array(self, stored: _Stored) -> np.ndarray:
        return np.ndarray(stored.shape, stored.dtype, self._memory, stored.offset)

    @property
    def fingerprint(self) -> str:
        """Changes if any pixel does, but not if the files move."""
        return self._digest.hexdigest()[:16]

    def images(self, index: int) -> tuple[Pixels, Pixels]:
        """The input and the target, or a clean photo and its layers."""
        first, second = self._entries[index]
        return self._array(first.pixels), self._array(second.pixels)

    def target_id(self, index: int) -> int:
        """Equal for pairs that share a target."""
        return self._entries[index][1].pixels.offset

    def pair(self, index: int, source: int = 0) -> Pair:
        """A pair that loads from the store."""
        return Pair(self.names[index], lambda: self.images(index), source)

    def overviews(self, index: int) -> Float[np.ndarray, "2 size size 3"]:
        """Both `images`, small."""
        return np.stack([self._array(picture.overview) for picture in self._entries[index]])

    def crops(
        self, index: int, rows: Int[np.ndarray, "2 side"], columns: Int[np.ndarray, "2 side"]
    ) -> Float[np.ndarray, "2 side side 3"]:
        """The given rows and columns of each of `images`."""
        return np.stack(
            [
                to_float(
                    image[down, across.min() : across.max() + 1].take(across - across.min(), 1)
                )
                for image, down, across in zip(self.images(index), rows, columns, strict=True)
            ]
        )
