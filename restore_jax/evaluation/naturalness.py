"""NIQE (Mittal, Soundararajan and Bovik, 2013) of 8-bit RGB images, in its released form."""

import functools
import zipfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.io
from jaxtyping import Float, Shaped
from scipy import ndimage, special

from restore_jax.errors import UserError
from restore_jax.imaging.types import Pixels

Plane = Shaped[np.ndarray, "height width"]
PerBlock = Float[np.ndarray, " blocks"]

_BLOCK, _RADIUS, _FEATURES = 96, 3, 36
_GREY = np.array([0.298936021293775, 0.587043074451121, 0.114020904255103])  # MATLAB's rgb2gray.
_HALVING = np.array([-3, -9, 29, 111, 111, 29, -9, -3], np.float32) / 256  # And its imresize.
_SHAPES = np.arange(200, 10001) / 1000


class Pristine(NamedTuple):
    """The Gaussian that the features of flawless photos follow."""

    mean: Float[np.ndarray, " 36"]
    covariance: Float[np.ndarray, "36 36"]


def read_pristine(path: Path) -> Pristine:
    """Reads the authors' modelparameters.mat, or its copy niqe_pris_params.npz."""
    try:
        with path.open("rb") as file:
            if path.suffix == ".npz":
                arrays, names = np.load(file), ("mu_pris_param", "cov_pris_param")
            else:
                arrays, names = scipy.io.loadmat(file), ("mu_prisparam", "cov_prisparam")
            mean, covariance = (np.asarray_chkfinite(arrays[name], float) for name in names)
        return Pristine(mean.reshape(_FEATURES), covariance.reshape(_FEATURES, _FEATURES))
    except (
        ValueError, LookupError, EOFError, zipfile.BadZipFile, scipy.io.matlab.MatReadError
    ) as error:  # fmt: skip
        raise UserError(
            f"{path} is not NIQE's modelparameters.mat or niqe_pris_params.npz"
        ) from error


def _normalised(plane: Plane) -> Plane:
    """Eq. 1 to 3: each pixel less its local mean, over the local spread."""
    plane = plane.astype(float)
    mean, squares = (
        ndimage.gaussian_filter(p, 7 / 6, mode="nearest", radius=_RADIUS) for p in (plane, plane**2)
    )
    detail = plane - mean
    detail[np.abs(detail) < 1e-9] = 0  # In a flat area only rounding would give it a sign.
    return np.asarray(detail / (np.sqrt(np.abs(squares - mean**2)) + 1))


@functools.cache
def _ratio_boundaries() -> np.ndarray:
    """Midway between the moment ratios of neighbouring shapes."""
    first, second, third = (special.gamma(n / _SHAPES) for n in (1, 2, 3))
    ratios = second**2 / (first * third)
    return np.asarray((ratios[1:] + ratios[:-1]) / 2)


def _fit(blocks: Float[np.ndarray, "blocks side side"]) -> tuple[PerBlock, PerBlock, PerBlock]:
    """The shape and two scales of an asymmetric generalised Gaussian. A flat block's are NaN."""
    values = blocks.reshape(len(blocks), -1)
    sides = np.minimum(values, 0), np.maximum(values, 0)
    energies = [np.einsum("bn,bn->b", side, side) for side in sides]
    with np.errstate(divide="ignore", invalid="ignore"):
        left, right = (
            np.sqrt(energy / (side != 0).sum(axis=1))
            for energy, side in zip(energies, sides, strict=True)
        )
        skew = left / right
        ratio = np.abs(values).sum(axis=1) ** 2 / (sum(energies) * values.shape[1])
        ratio *= (skew**3 + 1) * (skew + 1) / (skew**2 + 1) ** 2
    shape = _SHAPES[np.searchsorted(_ratio_boundaries(), np.nan_to_num(ratio))]
    scale = np.sqrt(special.gamma(1 / shape) / special.gamma(3 / shape))
    return shape, left * scale, right * scale


def _block_features(blocks: Float[np.ndarray, "blocks side side"]) -> np.ndarray:
    """Two numbers for the coefficients, and four for their products with each neighbour."""
    shape, left, right = _fit(blocks)
    features = [shape, (left + right) / 2]
    for shift in ((0, 1), (1, 0), (1, 1), (1, -1)):
        shape, left, right = _fit(blocks * np.roll(blocks, shift, axis=(1, 2)))
        mean = (right - left) * special.gamma(2 / shape) / special.gamma(1 / shape)
        features += [shape, mean, left, right]
    return np.stack(features, axis=1)


def _features(plane: Plane, side: int) -> Float[np.ndarray, "blocks 18"]:
    """A row of blocks at a time, so that memory stays near the image's."""
    rows = []
    for top in range(0, len(plane), side):
        above = min(top, _RADIUS)
        band = _normalised(plane[top - above : top + side + _RADIUS])[above : above + side]
        rows.append(_block_features(np.stack(np.hsplit(band, band.shape[1] // side))))
    return np.concatenate(rows)


def _halved(plane: Plane) -> Plane:
    rows = ndimage.correlate1d(plane, _HALVING, axis=1, output=np.float32)[:, 1::2]
    return np.asarray(ndimage.correlate1d(rows, _HALVING, axis=0)[1::2])


def niqe(image: Pixels, pristine: Pristine) -> float | None:
    """Eq. 10; lower is better. None for an image without two 96 pixel squares that hold detail."""
    height, width = (side // _BLOCK * _BLOCK for side in image.shape[:2])
    if not height * width:
        return None
    grey = np.stack([(row @ _GREY + 0.5).astype(np.uint8) for row in image[:height, :width]])
    features = np.hstack([_features(grey, _BLOCK), _features(_halved(grey), _BLOCK // 2)])
    whole = features[~np.isnan(features).any(axis=1)]
    if len(whole) < 2:
        return None
    offset = pristine.mean - np.nanmean(features, axis=0)
    spread = (pristine.covariance + np.cov(whole, rowvar=False)) / 2
    return float(np.sqrt(offset @ np.linalg.pinv(spread) @ offset))
