"""The small square picture of a whole frame from which a model plans its correction."""

import numpy as np

from restore_jax.imaging.colour import AnyArray, white


def _stratified(length: int, count: int) -> np.ndarray:
    # Golden-ratio jitter keeps fences and fabrics from beating against evenly spaced samples.
    jitter = (np.arange(count) * 0.6180339887) % 1
    return ((np.arange(count) + jitter) * (length / count)).astype(np.int32)


def overview(image: AnyArray, size: int) -> AnyArray:
    """Shrinks or stretches one RGB image of any depth to a `size` x `size` float32 one.

    Each output pixel is the mean of at least 16 samples, so neither the cost nor the shape that
    reaches the compiler depends on the image's size.
    """
    per_side = max(4, 256 // size)
    rows, columns = (_stratified(length, size * per_side) for length in image.shape[:2])
    channels = (3 * columns[:, None] + np.arange(3, dtype=np.int32)).ravel()
    samples = image[rows].reshape(len(rows), -1).take(channels, axis=1)
    bands = samples.reshape(size, per_side, -1).sum(axis=1, dtype=np.float32)
    return bands.reshape(size, size, per_side, 3).sum(axis=2) / (per_side**2 * white(image.dtype))
