"""Choosing for each picture whether to brighten it, dehaze it, do both or do nothing."""

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from restore_jax.imaging.colour import from_float
from restore_jax.imaging.overview import overview
from restore_jax.imaging.types import Pixels
from restore_jax.inference.controls import Controls
from restore_jax.inference.framing import Framing
from restore_jax.inference.reader import Reader, Still, read_still
from restore_jax.inference.restorer import Restorer
from restore_jax.inference.space import Space
from restore_jax.models.interface import Plan

ACTIONS = {"limpid": "brightened", "dehaze": "dehazed"}
"""By task, in the order in which they are done."""
BRIGHTENED, DEHAZED = ACTIONS.values()

_VISIBLE = 0.5
"""The `_stops_gained` from which the brightener acts."""
_LIKELY = math.log(3)
"""The log odds from which the dehazer acts. Above even, as a good photo runs two models' risks."""
_SURE = math.log(9)
"""Those from which a dark photo is dehazed too, since lifted shadows look a little like haze."""


class Step(NamedTuple):
    """One model's turn at a frame."""

    restorer: Restorer
    controls: Controls
    reader: Reader | None = None


class _Idle(Reader):
    """Plans to do nothing, so that only the controls act. A blank frame has no haze to clear."""

    def plan(self, metered: Pixels) -> tuple[Plan, float]:
        return super().plan(np.full((8, 8, 3), 128, np.uint8))


class _Foreseen(Reader):
    """Gives a second model what was read before the first one ran, so a preview can share it."""

    def __init__(self, restorer: Restorer, framing: Framing, plan: Plan) -> None:
        super().__init__(restorer)
        self._framing, self._plan = framing, plan

    def framing(self, rgb: Pixels, alpha: Pixels | None) -> Framing:
        return self._framing

    def plan(self, metered: Pixels) -> tuple[Plan, float]:
        return self._plan, 1.0


def _stops_gained(before: Pixels, after: Pixels) -> float:
    """The mean of each pixel's own gain, so that a bright sky cannot outweigh a backlit subject."""
    old, new = (image.mean(axis=-1) + 1 / 255 for image in (before, after))
    return float(2.2 * np.log2(new / old).mean())


class Automatic:
    """Both models, and the choice between them.

    Args:
        judges: by action, the models whose `need` decides.
        workers: those that do the work instead. Other weights may never have met a good photo.
    """

    def __init__(self, judges: Mapping[str, Restorer], workers: Mapping[str, Restorer]) -> None:
        self._judges = judges
        self.workers = {action: workers.get(action, judges[action]) for action in ACTIONS.values()}
        self.restorers = (*judges.values(), *self.workers.values())

    def check(self, controls: Controls) -> None:
        """Refuses to work where it could not do as asked."""
        for worker in self.workers.values():
            worker.check(controls)

    def choose(self, still: Still | None, *, doubt: float = 0.0) -> tuple[str, ...]:
        """The actions that a frame needs. `doubt` raises both bars by that share of themselves."""
        if still is None:
            return ()
        brightener, dehazer = self._judges[BRIGHTENED], self._judges[DEHAZED]
        plan, small = brightener.plan(still.metered), dehazer.model.survey(still.metered)
        lifted = brightener.sketch(plan, small)
        if _stops_gained(small, lifted) <= (1 + doubt) * _VISIBLE:
            return (DEHAZED,) * (dehazer.plan(still.metered).need.item() > (1 + doubt) * _LIKELY)
        # Darkness hides haze. The dehazer must be sure, or else surer than the brightener was.
        bar = min(max(plan.need.item(), _LIKELY), _SURE)
        is_hazy = dehazer.plan(lifted).need.item() > (1 + doubt) * bar
        return (BRIGHTENED, DEHAZED) if is_hazy else (BRIGHTENED,)

    def steps(
        self, actions: Collection[str], controls: Controls, still: Still | None = None
    ) -> list[Step]:
        """A step for each action. Light and colour are adjusted once, and a set denoising too.

        Without a `still`, a second model plans from the first one's whole result.
        """
        chosen = [worker for action, worker in self.workers.items() if action in actions]
        if not chosen:
            idler, asked = self._judges[DEHAZED], controls.adjusts or controls.denoise > 0
            return [Step(idler, controls, _Idle(idler))] if asked else []
        if len(chosen) == 1:
            return [Step(chosen[0], controls)]
        first = Controls(strength=controls.strength, denoise=controls.denoise)
        last = controls if math.isnan(controls.denoise) else controls._replace(denoise=0.0)
        (brightener, dehazer), reader = chosen, None
        if still and not any(worker.model.sees_past_halo for worker in chosen):
            plan = brightener.plan(still.metered)
            small = from_float(overview(still.metered, dehazer.model.overview), np.uint16)
            lifted = brightener.render(plan, small, Controls(controls.strength, denoise=0.0))
            reader = _Foreseen(dehazer, still.framing, dehazer.plan(lifted))
        return [Step(brightener, first), Step(dehazer, last, reader)]

    def restore(
        self, frame: Pixels, space: Space, *, controls: Controls, ensemble: bool = False
    ) -> tuple[Pixels, tuple[str, ...]]:
        """A still's result, and the actions that were chosen."""
        still = read_still(frame, space) if controls.strength else None
        actions = self.choose(still)
        steps = self.steps(actions, controls, None if ensemble else still)
        return run_steps(steps, frame, space, ensemble=ensemble), actions


def run_steps(steps: list[Step], frame: Pixels, space: Space, *, ensemble: bool = False) -> Pixels:
    """Takes a still through each step."""
    for restorer, controls, reader in steps:
        frame = restorer.restore(frame, space, controls=controls, ensemble=ensemble, reader=reader)
    return frame
