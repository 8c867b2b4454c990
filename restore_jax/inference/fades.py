"""Fades to and from black or white, which a model would take for darkness or haze."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from restore_jax.imaging.colour import from_float, to_float
from restore_jax.imaging.types import Pixels

Series = Float[np.ndarray, " frames"]

_BLANK = 0.75 / 255
"""How far from black or white a frame with no picture can be, on average."""
_DEEP = 0.15
"""The most of the picture that is left where a fade turns back, or the clip ends."""
_BRIEF, _LONGEST = 0.25, 8.0
"""Seconds."""


class Fade(NamedTuple):
    """A frame is `left` of the picture, and the rest is the level `towards`."""

    left: float = 1.0
    towards: float = 0.0


NO_FADE = Fade()


def through_fade(restore: Callable[[Pixels], Pixels], frame: Pixels, fade: Fade) -> Pixels:
    """Restores the picture as it was before the fade, and fades the change that this makes."""
    if fade.left == 1:
        return restore(frame)
    if fade.left == 0:
        return frame
    faded = to_float(frame)
    picture = from_float(fade.towards + (faded - fade.towards) / fade.left, frame.dtype)
    change = to_float(restore(picture)) - to_float(picture)
    return from_float(faded + fade.left * change, frame.dtype)


def _top(times: Series, depth: Series, foot: int, step: int) -> int:
    """Where the even climb that starts at `foot` ends."""
    top = foot
    for index in range(foot + step, len(depth) if step > 0 else -1, step):
        waited, climbed = abs(times[index] - times[top]), abs(times[top] - times[foot])
        rise = depth[index] - depth[top]
        pace = (depth[top] - depth[foot]) / climbed if climbed else 0.0
        is_cut = depth[top] > 8 * _BLANK and rise > max(4 * pace * waited, 0.3 * depth[top])
        if is_cut or rise < -0.1 * depth[top]:
            break
        if rise > 0.2 * pace * waited:
            top = index
        elif waited > _BRIEF:  # A shorter wait is a repeated frame.
            break
    return top


def _troughs(times: Series, depth: Series) -> Iterator[tuple[int, int]]:
    """The first and last frame of each blank stretch, and each frame that is lowest nearby."""
    blank = depth < _BLANK
    edges = np.flatnonzero(np.diff(blank, prepend=False, append=False))
    yield from zip(edges[::2], edges[1::2] - 1, strict=True)
    starts, stops = np.searchsorted(times, [times - _BRIEF, times + _BRIEF])
    for index in np.flatnonzero(~blank & (depth < _DEEP)):
        if index == starts[index] + depth[starts[index] : stops[index] + 1].argmin():
            yield int(index), int(index)


def _left(times: Series, depth: Series) -> Series:
    """How much of the picture is left in each frame, given its distance from the blank level."""
    left = np.ones(len(depth))
    for first, last in _troughs(times, depth):
        blank, sides = depth[first] < _BLANK, []
        for foot, step in ((first, -1), (last, 1)):
            if not blank and abs(times[foot] - times[0 if step < 0 else -1]) <= _BRIEF:
                continue  # The clip ends here.
            top = _top(times, depth, foot, step)
            ramp = np.arange(foot, top, step)
            between = (depth[ramp] > 0.1 * depth[top]) & (depth[ramp] < 0.9 * depth[top])
            gradual = between.sum() >= 2 and abs(times[top] - times[foot]) <= _LONGEST
            sides.append((ramp, top) if gradual and depth[foot] < _DEEP * depth[top] else None)
        # Light that sinks and stays low is a dark scene, which is what the user wants restored.
        if any(sides) and (blank or all(sides)):
            near = np.abs(times - times[first]) <= _BRIEF
            if blank:
                left[first : last + 1] = 0
            elif len(sides) == 1 and (side := sides[0]):
                left[near] = np.minimum(left[near], depth[near] / depth[side[1]])
            for ramp, top in filter(None, sides):
                left[ramp] = np.minimum(left[ramp], depth[ramp] / depth[top])
    return left


def find_fades(times: Series, levels: Series) -> list[Fade]:
    """The fade of each frame, from its time in seconds and its mean level from 0 to 1."""
    black, white = _left(times, levels), _left(times, 1 - levels)
    pairs = zip(black.tolist(), white.tolist(), strict=True)
    return [Fade(b, 0.0) if b <= w else Fade(w, 1.0) for b, w in pairs]
