"""Scores and times `dehaze` beside the dark channel prior (He et al., 2009).

python -m benchmarks.haze DATA_SET
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import ndimage

import dehaze_jax
from benchmarks.measure import heading, pair, row, seconds
from input_pipeline.layouts import read_splits
from restore_jax.evaluation.fidelity import psnr
from restore_jax.imaging.colour import from_float, luma, to_float
from restore_jax.imaging.types import Pixels
from restore_jax.training.validation import describe, validate


def _guided_filter(guide: np.ndarray, values: np.ndarray) -> np.ndarray:
    def mean(x: np.ndarray) -> np.ndarray:
        return np.asarray(ndimage.uniform_filter(x, 61))

    centre, level = mean(guide), mean(values)
    slope = (mean(guide * values) - centre * level) / (mean(guide**2) - centre**2 + 1e-3)
    return np.asarray(mean(slope) * guide + mean(level - slope * centre))


def dark_channel_prior(pixels: Pixels) -> Pixels:
    """With 15 pixel patches, and the transmission refined by a guided filter."""
    image = to_float(pixels)
    dark = ndimage.minimum_filter(image.min(axis=-1), 15)
    airlight = image[dark >= np.quantile(dark, 0.999)].mean(axis=0).clip(1e-3)
    rough = 1 - 0.95 * ndimage.minimum_filter((image / airlight).min(axis=-1), 15)
    transmission = _guided_filter(luma(image), rough).clip(0.1, 1)[..., None]
    return from_float((image - airlight) / transmission + airlight, pixels.dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    pairs = read_splits(parser.parse_args().data).test
    clear, frame = [p.load()[1] for p in pairs], pair(1920, 1080, "haze")[0]
    methods: dict[str, Callable[[Pixels], Pixels]] = {
        "Dark channel prior": dark_channel_prior,
        "Limpid": dehaze_jax.dehaze,
    }
    heading("Method", "Test split", "Clear input against itself: median", "worst", "1080p")
    row("Untouched input", describe(validate(np.copy, pairs).scores), "", "", "")
    for name, method in methods.items():
        kept = [psnr(method(image), image) for image in clear]
        time = f"{1000 * seconds(lambda: method(frame)):.0f} ms"  # noqa: B023
        scores = describe(validate(method, pairs).scores)
        row(name, scores, f"{np.median(kept):.1f} dB", f"{min(kept):.1f} dB", time)


if __name__ == "__main__":
    main()
