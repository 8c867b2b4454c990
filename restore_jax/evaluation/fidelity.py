"""PSNR, SSIM and MS-SSIM of 8-bit RGB images, in pieces, so that memory stays near theirs."""

import numpy as np
from jaxtyping import Float

from restore_jax.imaging import ssim as structural
from restore_jax.imaging.types import Pixels

_TILE = 96
MAX_PSNR = 100.0


def psnr(result: Pixels, target: Pixels) -> float:
    """Over all three channels, in dB. Equal images score `MAX_PSNR`, as JSON has no infinity."""
    squares = 0
    for top in range(0, len(result), _TILE):
        error = result[top : top + _TILE].astype(np.int32) - target[top : top + _TILE]
        squares += int(np.square(error).sum(dtype=np.int64))
    return min(float(10 * np.log10(255**2 * result.size / max(squares, 1e-9))), MAX_PSNR)


def _planes(image: Pixels) -> Float[np.ndarray, "3 height width"]:
    planes = np.moveaxis(image, -1, 0).astype(np.float32, order="C")
    planes /= 255
    return planes


def _tiled_means(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows, columns = (side - structural.WINDOW + 1 for side in x.shape[1:])
    span, sums = _TILE + structural.WINDOW - 1, np.zeros((2, 3))
    for top in range(0, rows, _TILE):
        for left in range(0, columns, _TILE):
            tiles = (p[:, top : top + span, left : left + span] for p in (x, y))
            sums += [m.sum(axis=(1, 2), dtype=np.float64) for m in structural.ssim_maps(*tiles)]
    return sums[0] / (rows * columns), sums[1] / (rows * columns)


def ssim(result: Pixels, target: Pixels) -> float | None:
    """Mean over RGB channels, Gaussian window of 11. None for an image smaller than that."""
    if min(result.shape[:2]) < structural.WINDOW:
        return None
    return float(_tiled_means(_planes(result), _planes(target))[0].mean())


def ms_ssim(result: Pixels, target: Pixels) -> float | None:
    """Mean over RGB channels. None for an image too small for five scales."""
    if min(result.shape[:2]) < structural.MS_SSIM_MIN_SIDE:
        return None
    return float(structural.ms_ssim(_planes(result), _planes(target), means=_tiled_means).mean())
