"""Step 4: the user's wishes. It loads without JAX, so that a mistake is refused at once."""

import math
import numbers
from typing import NamedTuple

from restore_jax.errors import UserError


class Controls(NamedTuple):
    """A pytree of numbers. They are traced, so changing one compiles nothing."""

    strength: float = 1.0
    exposure: float = 0.0
    shadows: float = 0.0
    warmth: float = 0.0
    denoise: float = math.nan
    """NaN leaves it to the model."""

    @property
    def adjusts(self) -> bool:
        """Whether they change a picture that the model left alone. It can be traced."""
        return (self.exposure != 0) | (self.shadows != 0) | (self.warmth != 0)


class Range(NamedTuple):
    """What a control accepts, and what it means."""

    low: float
    high: float
    meaning: str


RANGES = {
    "strength": Range(0, 2, "0 is the input, 1 (default) the model's result"),
    "exposure": Range(-5, 5, "stops of light, on top of the model's choice"),
    "shadows": Range(-1, 1, "darkens or lifts dark regions"),
    "warmth": Range(-1, 1, "white balance; positive is warmer"),
    "denoise": Range(0, 2, "0 keeps the grain, 1 cleans any photo (default: automatic)"),
}


def make_controls(**wishes: float | None) -> Controls:
    """Checks keywords against `RANGES`. None means the default."""
    given = {}
    for name, wish in wishes.items():
        if name not in RANGES:
            raise TypeError(f"no control {name!r}; there are {', '.join(RANGES)}")
        if wish is None:
            continue
        low, high, _ = RANGES[name]
        is_number = isinstance(wish, numbers.Real) or getattr(wish, "shape", None) == ()
        if not (is_number and low <= wish <= high):
            raise UserError(f"{name} must be from {low} to {high}, not {wish!r}")
        given[name] = float(wish)
    return Controls(**given)
