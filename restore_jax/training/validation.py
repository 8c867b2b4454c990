"""Scoring a run on its held-out pairs."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from restore_jax.evaluation import fidelity
from restore_jax.imaging.colour import to_uint8
from restore_jax.imaging.types import Pixels
from restore_jax.pairs import Pair

_SAMPLES = 4
_SAMPLE_WIDTH = 384


class Validation(NamedTuple):
    """Mean scores, and a picture with input, result and target side by side for a few pairs."""

    scores: dict[str, float]
    picture: Pixels


def _shrunk(image: Pixels) -> Pixels:
    height = max(1, min(round(_SAMPLE_WIDTH * len(image) / image.shape[1]), 2 * _SAMPLE_WIDTH))
    return np.asarray(Image.fromarray(image).resize((_SAMPLE_WIDTH, height), reducing_gap=2))


def validate(restore: Callable[[Pixels], Pixels], pairs: Sequence[Pair]) -> Validation:
    """Scores whole frames through the code that users run, by the protocol of `eval`.

    Each set of a mix counts equally, and also has its own scores, as `psnr_0` and so on.
    """
    found: dict[str, dict[int, list[float]]] = {"psnr": {}, "ssim": {}}
    rows, shown = [], set(np.linspace(0, len(pairs) - 1, _SAMPLES).astype(int))
    for index, pair in enumerate(pairs):
        degraded, target = pair.load()
        degraded, result, target = map(to_uint8, (degraded, restore(degraded), target))
        for name, metric in (("psnr", fidelity.psnr), ("ssim", fidelity.ssim)):
            if (score := metric(result, target)) is not None:
                found[name].setdefault(pair.source, []).append(score)
        if index in shown:
            rows.append(np.hstack([_shrunk(image) for image in (degraded, result, target)]))
    scores: dict[str, float] = {}
    for name, sets in found.items():
        means = {f"{name}_{source}": float(np.mean(values)) for source, values in sets.items()}
        if means:
            scores |= {name: float(np.mean([*means.values()]))} | (means if len(means) > 1 else {})
    return Validation(scores, np.vstack(rows))


def describe(scores: dict[str, float]) -> str:
    """Scores as they are printed."""
    ssim = f" / {scores['ssim']:.3f} SSIM" if "ssim" in scores else ""
    sets = ", ".join(f"{score:.2f}" for name, score in scores.items() if name.startswith("psnr_"))
    return f"{scores['psnr']:.2f} dB{ssim}" + f" (by set: {sets} dB)" * bool(sets)
