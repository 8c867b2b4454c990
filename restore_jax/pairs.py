"""A degraded picture with its reference."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from restore_jax.errors import UserError
from restore_jax.imaging.types import Pixels
from restore_jax.photos.reading import read_rgb


@dataclasses.dataclass(frozen=True)
class Pair:
    """Decoded only when `load` is called, which gives the input and the target, as RGB."""

    name: str
    load: Callable[[], tuple[Pixels, Pixels]]
    source: int = 0
    """Which set of a mix it comes from."""


def pair_of_files(name: str, degraded: Path, reference: Path) -> Pair:
    """A pair whose loading checks that the two files are the same size."""

    def load() -> tuple[Pixels, Pixels]:
        first = read_rgb(degraded)
        second = first if reference == degraded else read_rgb(reference)
        if first.shape != second.shape:
            raise UserError(
                f"{degraded} is {first.shape[1]}x{first.shape[0]} "
                f"but {reference} is {second.shape[1]}x{second.shape[0]}"
            )
        return first, second

    return Pair(name, load)
