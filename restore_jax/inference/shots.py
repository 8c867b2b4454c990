"""The automatic choice for a clip: one for each shot."""

import numpy as np

from restore_jax.imaging.overview import overview
from restore_jax.imaging.types import Pixels
from restore_jax.inference.automatic import Automatic, run_steps
from restore_jax.inference.controls import Controls
from restore_jax.inference.fades import NO_FADE, Fade, through_fade
from restore_jax.inference.reader import read_still
from restore_jax.inference.space import Space
from restore_jax.inference.temporal import CUT, SteadyRestorer, relative_change

_REVIEW_SECONDS = 0.5
_EASE_SECONDS = 1.0
_DOUBT = 1.0
"""By what share the bar is higher for work to start within a shot than at its cut."""


class ShotRestorer:
    """Chooses at each cut, and keeps to that, so that a doubtful shot does not flicker.

    A shot that turns dark or hazy gains that action, eased in. None is dropped before the next
    cut, as each model does less by itself when less is needed.

    Attributes:
        shots: the actions of each shot so far.
    """

    def __init__(self, automatic: Automatic, controls: Controls, space: Space) -> None:
        self._automatic, self._controls, self._space = automatic, controls, space
        self.shots: list[set[str]] = []
        self._coarse = np.zeros((8, 8, 3), np.float32)
        self._motion = self._unreviewed = 0.0
        self._shares: dict[str, float] = {}
        self._steady: dict[str, SteadyRestorer] = {}

    def __call__(self, frame: Pixels, *, seconds: float, fade: Fade = NO_FADE) -> Pixels:
        """Restores the next RGB frame, which comes `seconds` after the last."""
        return through_fade(lambda picture: self._restore(picture, seconds), frame, fade)

    def _is_cut(self, frame: Pixels) -> bool:
        """A fast pan changes the picture as much as a cut, but does so frame after frame."""
        coarse, before = overview(frame, 8), self._motion
        self._motion, self._coarse = relative_change(self._coarse, coarse), coarse
        if not self.shots:
            self._motion = 0.0
            return True
        return self._motion >= max(CUT, 2 * before)

    def _choose(self, frame: Pixels, doubt: float) -> tuple[str, ...]:
        self._unreviewed = 0.0
        still = read_still(frame, self._space) if self._controls.strength else None
        return self._automatic.choose(still, doubt=doubt)

    def _follow(self, frame: Pixels, seconds: float) -> None:
        """Updates how much of each action is done."""
        self._unreviewed += seconds
        if self._is_cut(frame):
            self._shares, self._steady = dict.fromkeys(self._choose(frame, 0), 1.0), {}
            self.shots.append(set())
        elif self._unreviewed >= _REVIEW_SECONDS:
            self._shares = dict.fromkeys(self._choose(frame, _DOUBT), 0.0) | self._shares
        for action, share in self._shares.items():
            self._shares[action] = min(share + max(seconds, 0) / _EASE_SECONDS, 1)
        self.shots[-1].update(self._shares)

    def _restore(self, frame: Pixels, seconds: float) -> Pixels:
        self._follow(frame, seconds)
        actions = [action for action in self._automatic.workers if action in self._shares]
        steps = self._automatic.steps(actions, self._controls)
        if not actions:
            return run_steps(steps, frame, self._space)
        for action, (restorer, controls, _) in zip(actions, steps, strict=True):
            steady = self._steady.setdefault(action, SteadyRestorer(restorer, space=self._space))
            steady.controls = controls._replace(strength=controls.strength * self._shares[action])
            frame = steady(frame, seconds=seconds)
        return frame
