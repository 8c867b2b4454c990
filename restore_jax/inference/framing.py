"""Step 2: which pixels are the picture, as against bars, transparency and captions."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from restore_jax.imaging.colour import white
from restore_jax.imaging.types import Pixels
from restore_jax.inference.bars import NO_MARGINS, Margins, find_margins, inside

Mask = Bool[np.ndarray, "height width"]

_FILL_SIDE = 512
CAPTION_SIDE = 640
_INK = 0.55
"""The least level of a caption's strokes."""


class Framing(NamedTuple):
    """The part of a frame that is restored."""

    margins: Margins = NO_MARGINS
    alpha: Pixels | None = None
    """The opacity inside the margins, as one plane, unless all of that is opaque."""

    def picture(self, rgb: Pixels) -> Pixels:
        """What the model renders. Whatever colour hides under transparency is kept from it."""
        rgb = inside(rgb, self.margins)
        return rgb if self.alpha is None else _filled(rgb, self.alpha == 0)

    def metered(self, picture: Pixels) -> Pixels:
        """What the model plans from: the picture less its captions and what is mostly clear."""
        if self.alpha is not None:
            picture = _filled(picture, self.alpha < self.alpha.max() / 2)
        return _without_captions(picture)

    def pasted(self, result: Pixels, colour: Pixels) -> Pixels:
        """The frame with its picture replaced."""
        if self.margins == NO_MARGINS and self.alpha is None:
            return result
        frame = colour.copy()
        visible = True if self.alpha is None else self.alpha[..., None] != 0
        np.copyto(inside(frame, self.margins), result, where=visible)
        return frame


def find_framing(rgb: Pixels, alpha: Pixels | None) -> Framing | None:
    """A still's framing, or None if all of it is transparent."""
    outer = NO_MARGINS
    if alpha is not None:
        rows, columns = (np.flatnonzero((alpha > 0).any(axis=axis)) for axis in (1, 0))
        if not len(rows):
            return None
        height, width = alpha.shape
        outer = (rows[0], height - 1 - rows[-1], columns[0], width - 1 - columns[-1])
        alpha = inside(alpha, outer)
        if alpha.min() < alpha.max():
            return Framing(outer, alpha)
    top, bottom, left, right = np.add(outer, find_margins(inside(rgb, outer))).tolist()
    return Framing((top, bottom, left, right))


def _filled(picture: Pixels, hidden: Mask) -> Pixels:
    """Covers the hidden pixels with visible ones, mirrored in the nearest edge where that works."""
    if not hidden.any():
        return picture
    from scipy import ndimage  # Slow to import, and few photos need it.

    step = -(-max(hidden.shape) // _FILL_SIDE)
    start = np.array(np.unravel_index(hidden.argmin(), hidden.shape)) % step  # Meets a visible one.
    grid = np.s_[start[0] :: step, start[1] :: step]
    coarse = hidden[grid]
    nearest = ndimage.distance_transform_edt(coarse, return_distances=False, return_indices=True)
    limits = np.array(coarse.shape)[:, None, None] - 1
    mirrored = (2 * nearest - np.indices(coarse.shape)).clip(0, limits)
    fill = picture[grid][tuple(np.where(coarse[tuple(mirrored)], nearest, mirrored))]
    rows, columns = (
        np.minimum(np.arange(n) // step, m - 1)
        for n, m in zip(hidden.shape, coarse.shape, strict=True)
    )
    return np.where(hidden[..., None], fill.take(rows, axis=0).take(columns, axis=1), picture)


def _without_captions(picture: Pixels) -> Pixels:
    """Covers bright writing near the top or the bottom of a dark picture, such as a timestamp."""
    step, full = -(-picture.shape[1] // CAPTION_SIDE), white(picture.dtype)
    if picture[:: 8 * step, :: 8 * step].mean() > 0.3 * full:
        return picture
    small, covered = picture[::step, ::step], picture
    quarter = len(small) // 4
    for start in (0, len(small) - quarter):
        band = small[start : start + quarter]
        if box := _find_writing(band[..., 1], full):
            top, bottom, left, right = (step * n for n in box)
            rows = slice(start * step + top, start * step + bottom)
            covered = covered.copy()
            _cover(covered, (rows, slice(left, right)), bright=_INK * full)
    return covered


def _find_writing(band: Pixels, full: int) -> tuple[int, int, int, int] | None:
    """The box around a line or two of writing, as against lit windows or sky through leaves.

    Writing is thin, crisp strokes of near white on a dark ground, with nothing bright beside it.
    """
    bright = band > _INK * full
    strokes = (bright[:, 1:] & ~bright[:, :-1]).sum(axis=1)
    rows = np.flatnonzero(strokes >= 6)
    if len(rows) < 4 or rows[-1] - rows[0] > 0.55 * len(band):
        return None
    columns, pad = np.flatnonzero(bright[rows].any(axis=0)), 2 + min(len(rows), len(band) // 5) // 2
    top, bottom = max(rows[0] - pad, 0), rows[-1] + 1 + pad
    left, right = max(columns[0] - pad, 0), columns[-1] + 1 + pad
    area, ink = band[top:bottom, left:right], bright[top:bottom, left:right]
    alone = ink.sum() > 0.9 * bright[:, left:right].sum() and 0.02 < ink.mean() < 0.45
    crisp = (area > 0.3 * full).sum() < 2.2 * ink.sum() and np.quantile(
        area[ink], 0.75
    ) > 0.75 * full
    # Every row of a line of letters holds about as much ink.
    level = np.sort(ink.sum(axis=1))[::-1]
    even = level[max(len(rows) * 2 // 3, 2)] > 0.25 * level[0]
    thin = ink.sum() < 0.45 * len(rows) * strokes[top:bottom].sum()
    dense = ink[:, pad:-pad].any(axis=0).mean() > 0.15
    return (top, bottom, left, right) if alone and crisp and even and thin and dense else None


def _cover(picture: Pixels, box: tuple[slice, slice], *, bright: float) -> None:
    """Replaces the strokes in a box, and their soft edges, by what lies between them."""
    from scipy import ndimage

    area = picture[box]
    reach = 5 + 2 * (len(area) // 30)
    strokes = ndimage.maximum_filter(area[..., 1] > bright / 2, reach)
    if not strokes.all():
        area[:] = _filled(area, strokes)
