"""Pairs made on the spot, for trying the pipeline with no data."""

import functools

import numpy as np
from PIL import Image, ImageDraw

from input_pipeline.layouts import Splits
from restore_jax.imaging.colour import from_float, to_float
from restore_jax.imaging.types import Pixels
from restore_jax.pairs import Pair

_WIDTH, _HEIGHT = 256, 192


def _scene(random: np.random.Generator) -> Pixels:
    """Overlapping shapes of many sizes, whose edge statistics resemble a photograph's."""
    canvas = Image.new("RGB", (2 * _WIDTH, 2 * _HEIGHT), (128, 128, 128))
    draw = ImageDraw.Draw(canvas)
    for radius in np.sort(8 / random.uniform(0.04, 1, 150))[::-1]:
        x, y = random.uniform(0, 1, 2) * canvas.size
        colour = (random.uniform(30, 220) + random.normal(0, 35, 3)).clip(0, 255).astype(int)
        shape = draw.ellipse if random.random() < 0.5 else draw.rectangle
        shape((x - radius, y - radius, x + radius, y + radius), fill=tuple(colour))
    return np.asarray(canvas.reduce(2))


def _demo_pair(kind: str, seed: int) -> tuple[Pixels, Pixels]:
    random = np.random.default_rng(seed)
    target = _scene(random)
    coarse = Image.fromarray(random.random((3, 4), np.float32))
    field = np.asarray(coarse.resize((_WIDTH, _HEIGHT), Image.Resampling.BICUBIC))[..., None]
    if kind == "haze":
        transmission = 0.25 + 0.5 * field
        degraded = to_float(target) * transmission + random.uniform(0.7, 0.9) * (1 - transmission)
    else:
        degraded = to_float(target) * random.uniform(0.06, 0.2) * (0.7 + 0.6 * field)
    return from_float(degraded + random.normal(0, 0.005, target.shape), np.uint8), target


def demo_splits(kind: str) -> Splits:
    """48 training and 6 validation pairs, darkened ("dark") or hazed ("haze")."""
    pairs = [Pair(f"demo{n:02}.png", functools.partial(_demo_pair, kind, n)) for n in range(54)]
    return Splits(pairs[:48], pairs[48:], [])
