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
    reference: Path | None = None
    """The target's file, which other pairs may share."""
    part: str = ""
    """Which of a download's subsets it is in, such as `indoor`."""


def pair_of_files(
    name: str,
    degraded: Path,
    reference: Path,
    *,
    margin: int = 0,
    read_reference: Callable[[Path], Pixels] = read_rgb,
) -> Pair:
    """A pair whose loading checks that the two files are the same size.

    A reference that is larger by exactly `margin` pixels all round is cropped.
    """

    def load() -> tuple[Pixels, Pixels]:
        first = read_rgb(degraded)
        second = first if reference == degraded else read_reference(reference)
        height, width, _ = first.shape
        if second.shape[:2] not in ((height, width), (height + 2 * margin, width + 2 * margin)):
            raise UserError(
                f"{degraded} is {width}x{height} "
                f"but {reference} is {second.shape[1]}x{second.shape[0]}"
            )
        inset = (len(second) - height) // 2
        return first, second[inset : inset + height, inset : inset + width]

    return Pair(name, load, reference=reference)
