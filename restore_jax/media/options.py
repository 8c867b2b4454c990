"""The settings of a restoration. They load without JAX, so that a mistake is refused at once."""

import dataclasses
from typing import NamedTuple

from restore_jax.errors import UserError
from restore_jax.inference.controls import Controls


class Command(NamedTuple):
    """A way of restoring."""

    task: str | None
    """That of its model, or None if it chooses."""
    tag: str
    """What is added to a result's name."""


COMMANDS = {
    "auto": Command(None, "restored"),
    "enhance": Command("limpid", "enhanced"),
    "dehaze": Command("dehaze", "dehazed"),
}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's options of the same names."""

    controls: Controls = Controls()
    ensemble: bool = False
    quality: int | None = None
    """Given one, even a photo that needs nothing is encoded again."""
    strip_metadata: bool = False
    overwrite: bool = False

    def __post_init__(self) -> None:
        if self.quality is not None and self.quality not in range(1, 101):
            raise UserError(f"--quality must be from 1 to 100, not {self.quality}")
