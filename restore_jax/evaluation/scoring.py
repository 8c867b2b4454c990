"""Scoring a method on pairs, by one protocol."""

import io
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from tqdm import tqdm

from restore_jax.evaluation import features, fidelity
from restore_jax.imaging.colour import from_float, luma, to_uint8
from restore_jax.imaging.types import Pixels
from restore_jax.pairs import Pair
from restore_jax.threads import ordered_map

METRICS = ("psnr", "ssim", "ms_ssim", "fsim", "gmsd")
Scores = dict[str, float | None]
Method = Callable[[str, Pixels], Pixels]
"""Takes a pair's name and its input, and gives the result."""


class Scored(NamedTuple):
    """One pair's scores, and small JPEGs of its input, result and target."""

    name: str
    result: Scores
    untouched: Scores
    previews: list[bytes]


def score_image(image: Pixels, target: Pixels) -> Scores:
    """Every metric of one 8-bit RGB image."""
    ssim, ms_ssim = fidelity.ssim_and_ms_ssim(image, target)
    return {
        "psnr": fidelity.psnr(image, target),
        "ssim": ssim,
        "ms_ssim": ms_ssim,
        "fsim": features.fsim(image, target),
        "gmsd": features.gmsd(image, target),
    }


def match_brightness(result: Pixels, target: Pixels) -> Pixels:
    """Scales a result to the target's mean grey level, which uses the answer and so flatters."""
    ours, theirs = (luma(image.mean(axis=(0, 1))) for image in (result, target))
    return np.asarray(from_float(np.arange(256) / 255 * theirs / max(ours, 1e-6), np.uint8)[result])


def _preview(image: Pixels) -> bytes:
    picture, buffer = Image.fromarray(image), io.BytesIO()
    picture.thumbnail((600, 600))
    picture.save(buffer, "JPEG", quality=85)
    return buffer.getvalue()


def score_pairs(
    method: Method, pairs: Sequence[Pair], *, matched: bool, workers: int
) -> list[Scored]:
    """Scores each result and each untouched input, as rounded 8-bit RGB."""

    def score(pair: Pair) -> Scored:
        degraded, target = pair.load()
        degraded, result, target = map(to_uint8, (degraded, method(pair.name, degraded), target))
        if matched:
            result = match_brightness(result, target)
        after, before = ordered_map(lambda image: score_image(image, target), (result, degraded))
        return Scored(pair.name, after, before, [_preview(i) for i in (degraded, result, target)])

    scored = ordered_map(score, pairs, workers=workers)
    return list(tqdm(scored, total=len(pairs), unit="pair", leave=False, disable=None))


def mean_scores(scores: Sequence[Scores]) -> Scores:
    """Each metric's mean over the images that are large enough to have it."""
    columns = {name: [v for s in scores if (v := s[name]) is not None] for name in METRICS}
    return {name: float(np.mean(values)) if values else None for name, values in columns.items()}
