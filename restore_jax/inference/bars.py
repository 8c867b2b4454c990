"""Finding bars and plain borders, and telling them from plain skies."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from restore_jax.imaging.colour import white
from restore_jax.imaging.types import Pixels

Margins = tuple[int, int, int, int]
"""The widths of the bars at the top, bottom, left and right."""

NO_MARGINS = (0, 0, 0, 0)
LINE_SAMPLES = 128
_RINGING = 18
"""How far into a bar a lossy codec's ripples reach."""
_SMALLEST = 16


class _Side(NamedTuple):
    """What lies along one edge of a frame."""

    colour: np.ndarray
    plain: int = 0
    """How many lines are all of that colour."""
    broken: float = 0.0
    """The share of the next line that is not."""
    edge: int = 0
    """The line at which they end in a straight step, or 0."""
    step: float = 0.0

    @property
    def is_certain(self) -> bool:
        """Whether the step is one that no dark wall or doorway would make."""
        return bool(self.edge) and (
            self.step >= 48 or (self.edge == self.plain and self.broken > 0.9)
        )


def _levels(pixels: Pixels) -> np.ndarray:
    return pixels.astype(np.float32) * (255 / white(pixels.dtype))


def _from_each_side(image: Pixels) -> list[Pixels]:
    """Four views with lines running inwards, each line thinned to a few samples."""
    across = image.swapaxes(0, 1)
    views = (image, image[::-1], across, across[::-1])
    return [view[:, :: max(1, view.shape[1] // LINE_SAMPLES)] for view in views]


def _departure(lines: Pixels, colour: np.ndarray) -> Float[np.ndarray, "lines samples"]:
    away = np.abs(_levels(lines) - colour)
    return np.asarray(np.maximum(np.maximum(away[..., 0], away[..., 1]), away[..., 2]))


def _read_side(lines: Pixels) -> _Side:
    colour = np.sort(_levels(lines[0]), axis=0)[lines.shape[1] // 2]
    grain = float(_departure(lines[:2], colour).max())
    if grain > 8:
        return _Side(colour)
    tolerance = 2 * grain + 0.01
    away = _departure(lines[: 2 * _RINGING], colour)
    if (away[:_RINGING] > tolerance).mean(axis=1).max() <= 0.03:
        away = _departure(lines[: int(0.47 * len(lines)) + _RINGING], colour)
    broken = (away > tolerance).mean(axis=1)
    if broken.max() <= 0.03:
        return _Side(colour, len(away))
    plain = int((broken > 0.03).argmax())
    # Most of a line must leave the colour at once, which a skyline never does.
    near = away[plain : plain + _RINGING]
    most = np.sort(near, axis=1)[:, int(0.3 * near.shape[1])]
    typical = near.mean(axis=1)
    ripples = np.flatnonzero(typical[: typical.argmax()] < 0.15 * typical.max())
    first = int(ripples[-1]) + 1 if len(ripples) else 0
    step = float(most[first : first + 2].max())
    sudden = typical[first : first + 2].max() > 0.4 * typical[first : first + 6].max()
    edge = plain + first if sudden and step > tolerance else 0
    return _Side(colour, plain, float(broken[plain]), edge, step)


def _facing(views: list[Pixels], *, sky: bool) -> tuple[int, int]:
    """The bars at two opposite sides. With `sky`, the first side could be a plain sky."""
    sides = a, b = [_read_side(view) for view in views]
    if np.abs(a.colour - b.colour).max() <= 8 and min(a.plain, b.plain) >= 2:
        if a.edge and b.edge and abs(a.edge - b.edge) <= 1:
            return a.edge, b.edge
        if not (a.edge or b.edge) and a.plain == b.plain and min(a.broken, b.broken) > 0.1:
            return a.plain, b.plain  # The picture's edges are nearly black, but no sky is so even.
        # One bar can melt into a night sky or hold a subtitle. Its twin says where it ends.
        for width in sorted(filter(None, (a.edge, b.edge))):
            inner = slice(max(width - _RINGING, 0), max(width - _RINGING, 0) + 2)
            twins = all(
                s.plain >= width - _RINGING * bool(s.edge) or _is_subtitled(view[:width], s.colour)
                for s, view in zip(sides, views, strict=True)
            ) and all(_is_plain(view[inner], a.colour) for view in views)
            if twins and not (a.is_certain and b.is_certain):
                return width, width
        if a.is_certain and b.is_certain:
            return a.edge, b.edge
    # A lone bar must be beyond doubt, and above a straight horizon it never is.
    first, second = (s.edge * (s.is_certain and s.step >= 8 and s.plain >= 4) for s in sides)
    return 0 if sky else first, second


def _is_plain(lines: Pixels, colour: np.ndarray) -> bool:
    """Whether lines are of one colour but for a little writing."""
    away = _departure(lines, colour)
    return bool(np.median(away) <= 1.5 and (away > 12).mean() < 0.15)


def _is_subtitled(lines: Pixels, colour: np.ndarray) -> bool:
    return _is_plain(lines, colour) and _departure(lines, colour).max() > 100


def inside(image: Pixels, margins: Margins) -> Pixels:
    """A view of what the bars enclose."""
    top, bottom, left, right = margins
    return image[top : image.shape[0] - bottom, left : image.shape[1] - right]


def _border(image: Pixels) -> Margins:
    """A border on all four sides, however small the picture within it."""
    top, bottom, left, right = (_read_side(view).plain for view in _from_each_side(image))
    if not min(top, bottom, left, right) or not inside(image, (top, bottom, left, right)).size:
        return NO_MARGINS
    down, across = (inside(image, m) for m in ((0, 0, left, right), (top, bottom, 0, 0)))
    views = _from_each_side(down)[:2] + _from_each_side(across)[2:]
    top, bottom, left, right = (_read_side(view).edge for view in views)
    return (top, bottom, left, right) if min(top, bottom, left, right) else NO_MARGINS


def _bars(image: Pixels) -> Margins:
    views = _from_each_side(image)
    if any(bars := _facing(views[:2], sky=True)):
        return *bars, 0, 0
    if any(bars := _facing(views[2:], sky=False)):
        return 0, 0, *bars
    return _border(image)


def find_margins(image: Pixels) -> Margins:
    """Bars and plain borders, one inside another too."""
    margins = NO_MARGINS
    for _ in range(4):
        rest = inside(image, margins)
        found = _bars(rest) if min(rest.shape[:2]) >= 2 * _SMALLEST else NO_MARGINS
        if found == NO_MARGINS or min(inside(rest, found).shape[:2]) < _SMALLEST:
            break
        top, bottom, left, right = np.add(margins, found).tolist()
        margins = top, bottom, left, right
    return margins


def bars_remain(image: Pixels, margins: Margins) -> bool:
    """Whether bars that an earlier frame had are still plain in this one."""
    bars = [view[:width] for view, width in zip(_from_each_side(image), margins, strict=True)]
    return all(_is_plain(bar, np.median(_levels(bar[0]), axis=0)) for bar in bars if len(bar))
