"""A photo's result at screen size, or a part of it at full size, from the full photo's plan."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np

from restore_jax.imaging.types import Pixels
from restore_jax.inference.automatic import Automatic, Step, run_steps
from restore_jax.inference.bars import Margins, inside
from restore_jax.inference.controls import Controls
from restore_jax.inference.framing import Framing
from restore_jax.inference.reader import Part, Reader, read_still
from restore_jax.inference.restorer import Restorer
from restore_jax.media.files import AnyRestorer, changed_pixels, ordinary_frame
from restore_jax.media.pictures import shrunk
from restore_jax.models.interface import Plan
from restore_jax.photos.photo import Photo
from restore_jax.photos.reading import read_photo

SIDE = 1280
_CONTEXT = 64
"""Pixels rendered around a part and then dropped. Parts start on this grid, as tiles do."""


class Box(NamedTuple):
    """Pixels of a photo."""

    top: int
    left: int
    height: int
    width: int

    def of(self, pixels: Pixels) -> Pixels:
        return pixels[self.top : self.top + self.height, self.left : self.left + self.width]


class Shown(NamedTuple):
    """A view of a photo."""

    before: Photo
    after: Photo
    actions: tuple[str, ...] | None
    """What was chosen, if there was a choice."""


class _View(NamedTuple):
    """Pixels to render, and where the photo's picture lies in them."""

    pixels: Pixels
    margins: Margins
    has_clear_parts: bool
    part: Part | None = None


class _Replay(Reader):
    """Reads a view as the whole photo was read, if that gave a plan."""

    def __init__(self, restorer: Restorer, view: _View, plan: Plan | None) -> None:
        super().__init__(restorer)
        self._view, self.part, self._plan = view, view.part, plan

    def framing(self, rgb: Pixels, alpha: Pixels | None) -> Framing | None:
        margins = self._view.margins
        if sum(margins[:2]) >= rgb.shape[0] or sum(margins[2:]) >= rgb.shape[1]:
            return None
        if alpha is None or not self._view.has_clear_parts:
            return Framing(margins)
        return Framing(margins, alpha) if (alpha := inside(alpha, margins)).any() else None

    def plan(self, metered: Pixels) -> tuple[Plan, float]:
        return super().plan(metered) if self._plan is None else (self._plan, 1.0)


class Preview:
    """One open photo. Whatever grows with its size is done once, not for each change."""

    def __init__(self, path: Path) -> None:
        self.photo = read_photo(path)
        self._still = None if self.photo.damaged else read_still(*ordinary_frame(self.photo))
        self._framing = self._still.framing if self._still else Framing()
        small = shrunk(self.photo.pixels, SIDE)
        scales = np.repeat(np.divide(small.shape[:2], self.size), 2)
        top, bottom, left, right = np.ceil(scales * self._framing.margins).astype(int).tolist()
        self._whole = _View(small, (top, bottom, left, right), self._framing.alpha is not None)
        self._choices: dict[Automatic, tuple[str, ...]] = {}

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.photo.pixels.shape[0], self.photo.pixels.shape[1]

    def box_at(self, y: float, x: float, height: int, width: int) -> Box:
        """The box of at most this size whose centre is nearest a point, given as fractions."""
        size = np.clip([height, width], 1, self.size)
        corner = np.clip(np.multiply([y, x], self.size) - size / 2, 0, self.size - size)
        return Box(*corner.astype(int).tolist(), *size.tolist())

    def show(self, restorer: AnyRestorer, controls: Controls, box: Box | None = None) -> Shown:
        """The whole photo at screen size, or the pixels in `box`."""
        restorer.check(controls)
        steps, actions = self._steps(restorer, controls)
        view, within = self._around(box) if box else (self._whole, None)
        replayed = [
            step._replace(reader=_Replay(step.restorer, view, self._plan(step, is_first=not n)))
            for n, step in enumerate(steps)
        ]
        before = self.photo.replace(pixels=view.pixels)
        both = view.pixels, changed_pixels(before, functools.partial(run_steps, replayed))
        before, after = (before.replace(pixels=within.of(x) if within else x) for x in both)
        return Shown(before, after, actions)

    def _steps(
        self, restorer: AnyRestorer, controls: Controls
    ) -> tuple[list[Step], tuple[str, ...] | None]:
        if self._still is None:
            return [], ()
        if isinstance(restorer, Restorer):
            return [Step(restorer, controls)], None
        if restorer not in self._choices:
            self._choices[restorer] = restorer.choose(self._still)
        actions = self._choices[restorer] if controls.strength else ()
        return restorer.steps(actions, controls, self._still), actions

    def _plan(self, step: Step, *, is_first: bool) -> Plan | None:
        """None for a step that can only plan from the result of the one before."""
        if self._still is None or not (step.reader or is_first):
            return None
        return (step.reader or Reader(step.restorer)).plan(self._still.metered)[0]

    def _around(self, box: Box) -> tuple[_View, Box]:
        """A box with its context, and where it lies in that."""
        margins = np.reshape(self._framing.margins, (2, 2))
        first, last = margins[:, 0], self.size - margins[:, 1]
        corner, size = np.array(box[:2]), np.array(box[2:])
        start = np.maximum(first + ((corner - first) // _CONTEXT - 1) * _CONTEXT, 0)
        stop = np.minimum(corner + size + _CONTEXT, self.size)
        near, far = np.maximum(start, first), np.minimum(stop, last)
        top, bottom, left, right = np.stack([near - start, stop - far], axis=1).ravel().tolist()
        y, x, height, width = (
            (np.stack([near - first, far - near]) / (last - first)).ravel().tolist()
        )
        view = self._whole._replace(
            pixels=Box(*start, *(stop - start)).of(self.photo.pixels),
            margins=(top, bottom, left, right),
            part=(y, x, height, width),
        )
        return view, Box(*(corner - start), *size)
