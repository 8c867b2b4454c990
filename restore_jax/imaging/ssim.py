"""Structural similarity (Wang et al., 2004 and 2003), for losses in JAX and scores in NumPy."""

import functools
import operator
from collections.abc import Callable

import jax
import numpy as np

from restore_jax.imaging.colour import AnyArray

WINDOW = 11
MS_SSIM_EXPONENTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)
MS_SSIM_MIN_SIDE = WINDOW * 2 ** (len(MS_SSIM_EXPONENTS) - 1)


@functools.cache
def _gaussian_band(length: int) -> np.ndarray:
    """The matrix that filters `length` samples with a Gaussian of sigma 1.5, without padding."""
    offset = np.arange(length)[:, None] - np.arange(length - WINDOW + 1) - WINDOW // 2
    band = np.exp(-(offset**2) / (2 * 1.5**2)) * (np.abs(offset) <= WINDOW // 2)
    return band / band.sum(axis=0)


def ssim_maps(x: AnyArray, y: AnyArray) -> tuple[AnyArray, AnyArray]:
    """SSIM and its contrast-structure factor at each window of (..., height, width) planes."""
    rows, columns = (_gaussian_band(length).astype(x.dtype) for length in x.shape[-2:])

    def blur(planes: AnyArray) -> AnyArray:
        return (planes @ columns).swapaxes(-1, -2) @ rows

    with jax.default_matmul_precision("highest"):
        mean_x, mean_y, products, squares = (blur(p) for p in (x, y, x * y, x * x + y * y))
    cross, power = mean_x * mean_y, mean_x**2 + mean_y**2
    structure = (2 * (products - cross) + 0.03**2) / (squares - power + 0.03**2)
    return structure * (2 * cross + 0.01**2) / (power + 0.01**2), structure


def mean_ssim(x: AnyArray, y: AnyArray) -> tuple[AnyArray, AnyArray]:
    """`ssim_maps` averaged over each plane."""
    similarity, structure = ssim_maps(x, y)
    return similarity.mean(axis=(-2, -1)), structure.mean(axis=(-2, -1))


def halve(planes: AnyArray) -> AnyArray:
    """2x2 means of (..., height, width) planes. An odd last row or column is dropped."""
    height, width = (side // 2 * 2 for side in planes.shape[-2:])
    rows = planes[..., 0:height:2, :width].astype(np.float32) + planes[..., 1:height:2, :width]
    return (rows[..., 0::2] + rows[..., 1::2]) / 4


def ssim_by_scale(
    x: AnyArray, y: AnyArray, means: Callable[[AnyArray, AnyArray], tuple[AnyArray, AnyArray]]
) -> list[tuple[AnyArray, AnyArray]]:
    """What `means` gives at each of MS-SSIM's five scales, finest first."""
    scales = [means(x, y)]
    for _ in MS_SSIM_EXPONENTS[1:]:
        x, y = halve(x), halve(y)
        scales.append(means(x, y))
    return scales


def join_scales(scales: list[tuple[AnyArray, AnyArray]]) -> AnyArray:
    """MS-SSIM: structure at the finer scales, and all of SSIM at the coarsest."""
    factors = [structure for _, structure in scales[:-1]] + [scales[-1][0]]
    # Anti-correlated images give a negative factor, whose power is NaN; at 0 its slope is.
    powers = (f.clip(1e-6, None) ** e for f, e in zip(factors, MS_SSIM_EXPONENTS, strict=True))
    return functools.reduce(operator.mul, powers)


def ms_ssim(x: AnyArray, y: AnyArray) -> AnyArray:
    """Five-scale SSIM of each plane. Sides must be at least `MS_SSIM_MIN_SIDE`."""
    return join_scales(ssim_by_scale(x, y, mean_ssim))
