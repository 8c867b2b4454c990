"""Seeded pictures for tests. It needs only NumPy and Pillow, as make_references.py uses it too."""

import numpy as np
from PIL import Image


def scene(height=96, width=128, seed=0):
    """Smooth shading under sharp-edged patches, well lit."""
    random = np.random.default_rng(seed)

    def layer(cells, resample):
        coarse = Image.fromarray(random.integers(0, 256, (cells, cells, 1), np.uint8)[..., 0])
        return np.asarray(coarse.resize((width, height), resample), float)

    grey = 0.5 * layer(4, Image.Resampling.BICUBIC) + 0.5 * layer(7, Image.Resampling.NEAREST)
    tint = np.stack([layer(5, Image.Resampling.NEAREST) for _ in range(3)], axis=-1)
    return (1.5 * (0.75 * grey[..., None] + 0.25 * tint) - 60).clip(0, 255).astype(np.uint8)


def noisy(image, sigma, seed=0):
    noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
    return (image + noise).round().clip(0, 255).astype(np.uint8)


def dark(height=96, width=128, seed=0):
    return noisy(scene(height, width, seed) / 8, 1, seed)


def hazy(height=96, width=128, seed=0):
    return (scene(height, width, seed) * 0.4 + 120).astype(np.uint8)


def save(path, image, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, **options)
    return path


def write_pairs(root, count, degrade=dark, size=(48, 64)):
    for seed in range(count):
        save(root / "low" / f"{seed}.png", degrade(*size, seed))
        save(root / "high" / f"{seed}.png", scene(*size, seed))
    return root


def metric_cases():
    """Pairs of odd and even sizes. The last is large enough for FSIM to downsample."""
    for seed, size in enumerate([(192, 256), (201, 187), (528, 400)]):
        target = noisy(scene(*size, seed), 3, seed)
        yield noisy(target * [0.9, 1.0, 0.8] + 10, 4 + 5 * seed, seed + 9), target


def error(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float))
