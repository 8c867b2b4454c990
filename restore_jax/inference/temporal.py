"""Keeping a clip's framing and look steady from frame to frame."""

import math

import jax
import numpy as np

from restore_jax.imaging.colour import white
from restore_jax.imaging.overview import overview
from restore_jax.imaging.types import Pixels
from restore_jax.inference.bars import NO_MARGINS, bars_remain, find_margins
from restore_jax.inference.controls import Controls
from restore_jax.inference.fades import NO_FADE, Fade, through_fade
from restore_jax.inference.framing import Framing, find_framing
from restore_jax.inference.reader import Reader, Restores
from restore_jax.inference.space import Space
from restore_jax.models.interface import Plan, amount_of

_MEMORY_SECONDS = 0.6
CUT = 0.12
"""The relative change of a frame's coarse picture at which the past is forgotten entirely."""
_SLIGHT = 0.1
"""The share of the model's work under which a frame counts as good."""
_ALIKE = 0.07
"""The relative change of tones within which a frame is as good as the last good one."""
_CONVINCED = 12
"""For how many frames new bars must hold still, within a shot, to be believed."""


@jax.jit
def _blend(old: Plan, new: Plan, weight: float) -> Plan:
    return jax.tree.map(lambda a, b: a + weight * (b - a), old, new)


def relative_change(old: Pixels, new: Pixels) -> float:
    """How much two coarse pictures differ, for their brightness."""
    return float(np.abs(new - old).mean() / ((new + old).mean() + 0.004))


def _mean_level(rgb: Pixels) -> float:
    total = np.uint32 if rgb.dtype.kind == "u" else np.float32
    columns = rgb.reshape(len(rgb), -1).sum(axis=0, dtype=total)
    return float(columns.mean()) / (len(rgb) * white(rgb.dtype))


class SteadyRestorer(Reader):
    """Renders each frame with a moving average of plans.

    The average follows faster the more the picture changes, so a pan leaves no trail and a cut
    starts afresh. Each frame is also levelled to the average brightness, or a steady gain would
    amplify the camera's own flicker.
    """

    def __init__(
        self, restorer: Restores, controls: Controls = Controls(), space: Space = Space()
    ) -> None:
        super().__init__(restorer)
        self.controls, self.space, self._seconds = controls, space, 0.0
        self._margins = self._candidate = NO_MARGINS
        self._sightings = 0
        self._shape: tuple[int, ...] = ()
        self._last_frame = np.zeros((8, 8, 3), np.float32)
        self._plan: Plan | None = None
        self._coarse = np.zeros((8, 8, 3), np.float32)
        self._last_good: tuple[Plan, Pixels] | None = None
        self._level, self._frames_since_cut = 0.0, 0

    def __call__(self, frame: Pixels, *, seconds: float, fade: Fade = NO_FADE) -> Pixels:
        """Restores the next frame, which comes `seconds` after the last."""
        self._seconds = seconds
        return through_fade(self._restore, frame, fade)

    def _restore(self, frame: Pixels) -> Pixels:
        return self._restorer.restore(frame, self.space, controls=self.controls, reader=self)

    def framing(self, rgb: Pixels, alpha: Pixels | None) -> Framing | None:
        """Bars stay until the picture enters them, even while a dark scene hides their edges."""
        if alpha is not None and alpha.min() < white(alpha.dtype):
            return find_framing(rgb, alpha)
        coarse = overview(rgb, 8)
        is_cut, self._last_frame = relative_change(self._last_frame, coarse) >= CUT, coarse
        if rgb.shape != self._shape or not bars_remain(rgb, self._margins):
            self._shape, self._margins, is_cut = rgb.shape, NO_MARGINS, True
        if self._margins == NO_MARGINS or is_cut:
            found = find_margins(rgb)
            self._sightings = self._sightings + 1 if found == self._candidate else 1
            self._candidate = found
            if is_cut or self._sightings >= _CONVINCED:
                held = zip(self._margins, found, strict=True)
                top, bottom, left, right = (old or new for old, new in held)
                self._margins = top, bottom, left, right
        return Framing(self._margins)

    def _own_plan(self, metered: Pixels, coarse: Pixels) -> Plan:
        """A good shot that dims a little is still a good shot, and is left alone."""
        plan, tones = self._restorer.plan(metered), np.sort(coarse.reshape(-1, 3), axis=0)
        if amount_of(np.asarray(plan.need)).item() < _SLIGHT:
            self._last_good = plan, tones
        elif self._last_good and relative_change(self._last_good[1], tones) < _ALIKE:
            return self._last_good[0]
        return plan

    def plan(self, metered: Pixels) -> tuple[Plan, float]:
        coarse = overview(metered, 8)
        plan = self._own_plan(metered, coarse)
        level = _mean_level(metered) + 1e-8
        change = relative_change(self._coarse, coarse)
        if self._plan is None or type(plan) is not type(self._plan) or change >= CUT:
            self._frames_since_cut, self._plan, self._coarse, self._level = 1, plan, coarse, level
        else:
            self._frames_since_cut += 1
            steady = max(1 - math.exp(-self._seconds / _MEMORY_SECONDS), 1 / self._frames_since_cut)
            weight = min(steady + (change / CUT) ** 2, 1.0)
            self._plan = _blend(self._plan, plan, weight)
            self._coarse += weight * (coarse - self._coarse)
            self._level += weight * (level - self._level)
        gain = min(max(self._level / level, 0.9), 1.1)
        return self._plan, 1 + amount_of(np.asarray(self._plan.need)).item() * (gain - 1)
