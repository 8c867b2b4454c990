"""FSIM (Zhang et al., 2011) and GMSD (Xue et al., 2014) of 8-bit RGB images."""

import functools

import numpy as np
from jaxtyping import Float
from scipy import fft, ndimage

from restore_jax.imaging.colour import LUMA
from restore_jax.imaging.types import Pixels

Plane = Float[np.ndarray, "height width"]

_YIQ = np.array([LUMA, (0.5959, -0.2746, -0.3213), (0.2115, -0.5227, 0.3112)], np.float32)
_SCHARR = np.outer([3, 10, 3], [1, 0, -1]) / 16
_PREWITT = np.outer([1, 1, 1], [1, 0, -1]) / 3


def _pooled(image: Pixels, factor: int) -> Float[np.ndarray, "height width 3"]:
    """Means of whole squares, without a float copy of the image."""
    height, width = (side // factor for side in image.shape[:2])
    bands = image[: height * factor, : width * factor].reshape(height, factor, width * factor, 3)
    rows = bands.sum(axis=1, dtype=np.float32).reshape(height, width, factor, 3)
    return np.einsum("hwfc->hwc", rows) / factor**2


def _gradient(plane: Plane, kernel: np.ndarray) -> Plane:
    return np.hypot(*(ndimage.correlate(plane, k, mode="constant") for k in (kernel, kernel.T)))


def _similarity(a: Plane, b: Plane, stabiliser: float) -> Plane:
    return (2 * a * b + stabiliser) / (a * a + b * b + stabiliser)


def gmsd(result: Pixels, target: Pixels) -> float:
    """The spread of gradient similarity at half size. Lower is better."""
    pads = [(0, len(result) % 2), (0, result.shape[1] % 2), (0, 0)]
    a, b = (_gradient(_pooled(np.pad(i, pads), 2) @ _YIQ[0], _PREWITT) for i in (result, target))
    return float(_similarity(a, b, 170).std(dtype=np.float64))


@functools.lru_cache(maxsize=2)
def _log_gabor(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Filters at 4 orientations and 4 scales, and each orientation's gain on noise energy."""
    y, x = (fft.fftfreq(n) * n / (n - n % 2) for n in (height, width))
    radius, angle = np.hypot(y[:, None], x), np.arctan2(-x, y[:, None])
    radius[0, 0] = 1
    wavelengths = np.array([6, 12, 24, 48])[:, None, None]
    radial = np.exp(-(np.log(radius * wavelengths) ** 2) / (2 * np.log(0.55) ** 2))
    radial /= 1 + (radius / 0.45) ** 30
    radial[:, 0, 0] = 0
    turn = np.angle(np.exp(1j * (angle - np.arange(4)[:, None, None] * np.pi / 4)))
    filters = np.exp(-(turn**2) / (2 * (np.pi / 4 / 1.2) ** 2))[:, None] * radial
    spatial = fft.ifft2(filters.sum(axis=1)).real
    gain = height * width * (spatial**2).sum(axis=(1, 2)) / (filters[:, 0] ** 2).sum(axis=(1, 2))
    return filters.astype(np.float32), gain


def _phase_congruency(plane: Plane) -> Plane:
    """Kovesi's measure, with the noise level taken from the finest scale's median response."""
    spectrum, tiny = fft.fft2(plane), np.finfo(np.float32).eps
    energies, amplitudes = np.zeros_like(plane), np.zeros_like(plane)
    for filters, gain in zip(*_log_gabor(*plane.shape), strict=True):
        responses = fft.ifft2(spectrum * filters)
        total, amplitude = responses.sum(axis=0), np.abs(responses)
        aligned = responses * (np.conj(total) / (np.abs(total) + tiny))
        energy = (aligned.real - np.abs(aligned.imag)).sum(axis=0)
        rayleigh = np.sqrt(np.median(amplitude[0] ** 2) / np.log(2) * gain)
        threshold = rayleigh * (np.sqrt(np.pi / 2) + 2 * np.sqrt(2 - np.pi / 2)) / 1.7
        energies += np.maximum(energy - threshold, 0)
        amplitudes += amplitude.sum(axis=0)
    return (energies + tiny) / (amplitudes + tiny)


def fsim(result: Pixels, target: Pixels) -> float | None:
    """The colour form, FSIMc. None for an image under 11 pixels on a side."""
    if min(result.shape[:2]) < 11:
        return None
    factor = max(1, round(min(result.shape[:2]) / 256))
    a, b = (np.moveaxis(_pooled(image, factor) @ _YIQ.T, -1, 0) for image in (result, target))
    phase_a, phase_b = _phase_congruency(a[0]), _phase_congruency(b[0])
    score = _similarity(phase_a, phase_b, 0.85)
    score *= _similarity(_gradient(a[0], _SCHARR), _gradient(b[0], _SCHARR), 160)
    score *= np.abs(_similarity(a[1], b[1], 200) * _similarity(a[2], b[2], 200)) ** 0.03
    return float(np.average(score, weights=np.maximum(phase_a, phase_b)))
