"""Steps 2 and 3: reading a frame's framing and plan, which clips and previews do their own way."""

from typing import Any, NamedTuple, Protocol

from restore_jax.imaging.types import Pixels
from restore_jax.inference.controls import Controls
from restore_jax.inference.framing import Framing, find_framing
from restore_jax.inference.space import Space, colour_and_alpha
from restore_jax.models.interface import Plan

Part = tuple[float, float, float, float]
"""Top, left, height and width, as fractions of a picture."""


class Restores(Protocol):
    """What readers need of a `Restorer`."""

    def check(self, controls: Controls) -> None: ...

    def plan(self, rgb: Pixels) -> Any: ...

    def restore(
        self, frame: Pixels, space: Space, *, controls: Controls, reader: "Reader | None"
    ) -> Pixels: ...


class Reader:
    """Reads a still. A clip's reader remembers earlier frames."""

    part: Part | None = None
    """Where the frame lies in the picture that the plan is for, if it is not all of it."""

    def __init__(self, restorer: Restores) -> None:
        self._restorer = restorer

    def framing(self, rgb: Pixels, alpha: Pixels | None) -> Framing | None:
        """Which pixels are the picture."""
        return find_framing(rgb, alpha)

    def plan(self, metered: Pixels) -> tuple[Plan, float]:
        """The plan, and a gain that levels this frame with those before it."""
        return self._restorer.plan(metered), 1.0


class Still(NamedTuple):
    """A still's framing, and the picture that is planned from."""

    framing: Framing
    metered: Pixels


def read_still(frame: Pixels, space: Space) -> Still | None:
    """Step 2, or None if all of the frame is transparent."""
    colour, alpha = colour_and_alpha(frame)
    rgb = space.enter(colour)
    framing = find_framing(rgb, alpha)
    return framing and Still(framing, framing.metered(framing.picture(rgb)))
