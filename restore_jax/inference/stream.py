"""Restoring a camera's frames as they come."""

import math
from typing import Any

import numpy as np

from restore_jax.errors import UserError, check_choice
from restore_jax.imaging.types import Pixels
from restore_jax.inference.arrays import Picture, map_frames
from restore_jax.inference.controls import Controls, make_controls
from restore_jax.inference.reader import Restores
from restore_jax.inference.space import Space
from restore_jax.inference.temporal import SteadyRestorer


class Stream:
    """Call it on each frame in turn. It keeps an average of plans, and no frames."""

    def __init__(
        self, restorer: Restores, *, fps: float, channels: str, **controls: float | None
    ) -> None:
        check_choice("channels", channels, ("rgb", "bgr"))
        if not 0 < fps < math.inf:
            raise UserError(f"fps must be above 0, not {fps!r}")
        self._restorer, self._seconds, self._bgr = restorer, 1 / fps, channels == "bgr"
        self._wishes: dict[str, float | None] = {}
        self.adjust(**controls)
        self.reset()

    def adjust(self, **controls: float | None) -> None:
        """Changes some controls from the next frame on. None restores one's default."""
        self._checked(controls)
        self._wishes = self._wishes | controls

    def reset(self) -> None:
        """Forgets the frames so far, as a cut does."""
        self._steady = SteadyRestorer(self._restorer)

    def __call__(self, frame: Picture, **controls: float | None) -> Picture:
        """Restores the next frame, or batch of frames. `controls` hold for this call only."""
        if self._bgr and not hasattr(frame, "shape") and frame is not None:
            raise UserError("channels='bgr' is for arrays; PIL images are RGB")
        self._steady.controls = self._checked(controls)
        return map_frames(self._restore, frame)

    def _checked(self, changes: dict[str, Any]) -> Controls:
        controls = make_controls(**self._wishes | changes)
        self._restorer.check(controls)
        return controls

    def _restore(self, frame: Pixels, space: Space) -> Pixels:
        self._steady.space = space
        if not self._bgr or frame.shape[-1] < 3:
            return self._steady(frame, seconds=self._seconds)
        result = self._steady(_swapped(frame, frame.copy()), seconds=self._seconds)
        return _swapped(result, result)


def _swapped(frame: Pixels, into: Pixels) -> Pixels:
    """Exchanges red and blue. Plane by plane is several times as fast as a reversed copy."""
    first = np.copy(frame[..., 0]) if into is frame else frame[..., 0]
    into[..., 0] = frame[..., 2]
    into[..., 2] = first
    return into
