"""Keeping a clip's look steady from frame to frame."""

import math

import jax
import numpy as np

from restore_jax.imaging.overview import overview
from restore_jax.imaging.types import Pixels, Tree
from restore_jax.inference.restorer import Restorer

_MEMORY_SECONDS = 0.6
_CUT = 0.12
"""The relative change of a frame's coarse picture at which the past is forgotten entirely."""


@jax.jit
def _blend(old: Tree, new: Tree, weight: float) -> Tree:
    return jax.tree.map(lambda a, b: a + weight * (b - a), old, new)


class SteadyRestorer:
    """Renders each frame with a moving average of plans: exposure and grid, for the shipped models.

    The average follows faster the more the picture changes, so a pan leaves no trail and a cut
    starts afresh. Each frame is also levelled to the average brightness, or a steady gain would
    amplify the camera's own flicker.
    """

    def __init__(self, restorer: Restorer, *, strength: float = 1.0) -> None:
        self._restorer, self._strength = restorer, strength
        self._plan: Tree = None
        self._coarse = np.zeros((8, 8, 3), np.float32)
        self._level, self._frames_since_cut = 0.0, 0

    def __call__(self, frame: Pixels, *, seconds: float) -> Pixels:
        """Restores the next 8 or 16-bit RGB frame, which comes `seconds` after the last."""
        plan, coarse = self._restorer.plan(frame), overview(frame, 8)
        level = float(frame.reshape(len(frame), -1).sum(axis=0, dtype=np.uint32).mean()) + 1e-3
        change = float(
            np.abs(coarse - self._coarse).mean() / ((coarse + self._coarse).mean() + 0.004)
        )
        if self._plan is None or change >= _CUT:
            self._frames_since_cut, self._plan, self._coarse, self._level = 1, plan, coarse, level
        else:
            self._frames_since_cut += 1
            steady = max(1 - math.exp(-seconds / _MEMORY_SECONDS), 1 / self._frames_since_cut)
            weight = min(steady + (change / _CUT) ** 2, 1.0)
            self._plan = _blend(self._plan, plan, weight)
            self._coarse += weight * (coarse - self._coarse)
            self._level += weight * (level - self._level)
        gain = min(max(self._level / level, 0.9), 1.1)
        return self._restorer.render(self._plan, frame, strength=self._strength, gain=gain)
