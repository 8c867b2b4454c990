"""Scoring methods on pairs, by one protocol."""

import io
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from restore_jax.evaluation import figure
from restore_jax.evaluation.metrics import Judge, Scores
from restore_jax.imaging.colour import from_float, luma, to_uint8
from restore_jax.imaging.types import Pixels
from restore_jax.pairs import Pair
from restore_jax.threads import ordered_map

Method = Callable[[str, Pixels], Pixels]
"""Takes a pair's name and its input, and gives the result."""

_PREVIEW_SIDE, _SMALL_PREVIEW_SIDE, _FULL_PREVIEWS = 600, 300, 1000


class Scored(NamedTuple):
    """One pair. Each list starts with the untouched input, and then has each method's result.

    The pictures end with the reference, if there is one.
    """

    pair: Pair
    scores: list[Scores]
    previews: list[bytes]
    panels: list[Image.Image]
    """For the figure, and empty if it does not show this pair."""


def match_brightness(result: Pixels, target: Pixels) -> Pixels:
    """Scales a result to the target's mean grey level, which uses the answer and so flatters."""
    ours, theirs = (luma(image.mean(axis=(0, 1))) for image in (result, target))
    return np.asarray(from_float(np.arange(256) / 255 * theirs / max(ours, 1e-6), np.uint8)[result])


def _preview(image: Pixels, side: int) -> bytes:
    picture, buffer = Image.fromarray(image), io.BytesIO()
    picture.thumbnail((side, side))
    picture.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def score_methods(
    methods: Sequence[Method],
    pairs: Sequence[Pair],
    judge: Judge,
    *,
    matched: bool = False,
    referenced: bool = True,
    previews: bool = False,
    shown: Collection[str] = (),
    workers: int = 2,
) -> list[Scored]:
    """Scores each result and each untouched input, as rounded 8-bit RGB.

    Args:
        referenced: false where each pair's target is only its input again.
        shown: the names of the pairs to make the figure's panels of.
    """
    many = len(pairs) * (len(methods) + 2) > _FULL_PREVIEWS  # A browser must hold them all.
    side = _SMALL_PREVIEW_SIDE if many else _PREVIEW_SIDE

    def score(pair: Pair) -> Scored:
        deep, target = pair.load()
        degraded, target = to_uint8(deep), to_uint8(target)
        box = figure.detailed_box(target) if pair.name in shown else None

        def pictures(image: Pixels) -> tuple[list[bytes], list[Image.Image]]:
            preview = [_preview(image, side)] if previews else []
            return preview, [figure.panel(image, box)] if box else []

        def one(method: Method | None) -> tuple[Scores, list[bytes], list[Image.Image]]:
            image = to_uint8(method(pair.name, deep)) if method else degraded
            image = match_brightness(image, target) if method and matched else image
            return judge(image, degraded, target), *pictures(image)

        row = Scored(pair, [], [], [])
        for scores, preview, panel in ordered_map(one, [None, *methods], workers=workers):
            row.scores.append(scores)
            row.previews.extend(preview)
            row.panels.extend(panel)
        if referenced:
            preview, panel = pictures(target)
            row.previews.extend(preview)
            row.panels.extend(panel)
        return row

    scored = ordered_map(score, pairs, workers=workers)
    return list(tqdm(scored, total=len(pairs), unit="image", leave=False, disable=None))
