"""PSNR, SSIM and MS-SSIM of 8-bit RGB images, in pieces, so that memory stays near theirs."""

import numpy as np
from jaxtyping import Shaped

from restore_jax.imaging import ssim as structural
from restore_jax.imaging.types import Pixels

_TILE = 54  # Any larger, and BLAS starts threads of its own that fight with ours.
MAX_PSNR = 100.0


def psnr(result: Pixels, target: Pixels) -> float:
    """Over all three channels, in dB. Equal images score `MAX_PSNR`, as JSON has no infinity."""
    squares = 0
    for top in range(0, len(result), _TILE):
        error = result[top : top + _TILE].astype(np.int32) - target[top : top + _TILE]
        squares += int(np.square(error).sum(dtype=np.int64))
    return min(float(10 * np.log10(255**2 * result.size / max(squares, 1e-9))), MAX_PSNR)


def _planes(image: Pixels) -> Shaped[np.ndarray, "3 height width"]:
    return np.moveaxis(image, -1, 0)


def _tiled_means(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`mean_ssim` of planes that run from 0 to 255."""
    rows, columns = (side - structural.WINDOW + 1 for side in x.shape[1:])
    span, sums = _TILE + structural.WINDOW - 1, np.zeros((2, 3))
    for top in range(0, rows, _TILE):
        bands = [p[:, top : top + span].astype(np.float32, order="C") / 255 for p in (x, y)]
        for left in range(0, columns, _TILE):
            maps = structural.ssim_maps(*(band[..., left : left + span] for band in bands))
            sums += [m.sum(axis=(1, 2)) for m in maps]
    return sums[0] / (rows * columns), sums[1] / (rows * columns)


def ssim(result: Pixels, target: Pixels) -> float | None:
    """Mean over RGB channels, Gaussian window of 11. None for an image smaller than that."""
    if min(result.shape[:2]) < structural.WINDOW:
        return None
    return float(_tiled_means(_planes(result), _planes(target))[0].mean())


def ssim_and_ms_ssim(result: Pixels, target: Pixels) -> tuple[float | None, float | None]:
    """Both for the cost of MS-SSIM, which is None for an image too small for five scales."""
    if min(result.shape[:2]) < structural.MS_SSIM_MIN_SIDE:
        return ssim(result, target), None
    scales = structural.ssim_by_scale(_planes(result), _planes(target), _tiled_means)
    return float(scales[0][0].mean()), float(structural.join_scales(scales).mean())
