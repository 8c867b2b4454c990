"""Step 2: which pixels are the picture, as against bars, transparency and captions."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from restore_jax.imaging.colour import white
from restore_jax.imaging.types import Pixels
from restore_jax.inference.bars import NO_MARGINS, Margins, find_margins, inside

Mask = Bool[np.ndarray, "height width"]

_FILL_SIDE = 512
_CAPTION_SIDE = 640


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
    """Covers bright writing near the top or the bottom of a dark picture, such as a timestamp.

    Writing is a low band of rows that each cross many bright strokes, with next to none beside it.
    """
    step, full = -(-picture.shape[1] // _CAPTION_SIDE), white(picture.dtype)
    if picture[:: 8 * step, :: 8 * step].mean() > 0.3 * full:
        return picture
    source, count = picture, len(picture) // step
    for start in (0, count - count // 4):
        band = source[start * step : (start + count // 4) * step : step, ::step]
        bright = np.maximum(band[..., 0], band[..., 1]) > 0.55 * full
        strokes = (bright[:, 1:] & ~bright[:, :-1]).sum(axis=1)
        rows = np.flatnonzero(strokes >= 6)
        if len(rows) < 2:
            continue
        columns = np.flatnonzero(bright[rows].any(axis=0))
        pad = 2 + min(len(rows), count // 20) // 2
        top, bottom = max(rows[0] - pad, 0), rows[-1] + 1 + pad
        left, right = max(columns[0] - pad, 0), columns[-1] + 1 + pad
        written = bright[top:bottom, left:right]
        if 0.03 < written.mean() < 0.5 and written.sum() > 0.7 * bright[:, left:right].sum():
            picture = picture.copy()
            box = np.s_[(start + top) * step : (start + bottom) * step, left * step : right * step]
            _cover(picture, box, bright=0.55 * full)
    return picture


def _cover(picture: Pixels, box: tuple[slice, slice], *, bright: float) -> None:
    """Replaces the strokes in a box, and their soft edges, by what lies between them."""
    from scipy import ndimage

    area = picture[box]
    reach = 5 + 2 * (len(area) // 30)
    strokes = ndimage.maximum_filter(np.maximum(area[..., 0], area[..., 1]) > bright / 2, reach)
    if not strokes.all():
        area[:] = _filled(area, strokes)
