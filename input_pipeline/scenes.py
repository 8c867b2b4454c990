"""Holding out whole scenes, so that validation is not flattered by near-duplicates."""

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import sparse

_SAME_SCENE = 0.8


def group_scenes(thumbnails: Float[np.ndarray, "n height width 3"]) -> Int[np.ndarray, " n"]:
    """Numbers the scenes. Pictures whose grey thumbnails correlate above 0.8 share one."""
    grey = thumbnails.mean(axis=-1).reshape(len(thumbnails), -1)
    grey -= grey.mean(axis=1, keepdims=True)
    grey /= np.linalg.norm(grey, axis=1, keepdims=True) + 1e-9
    chunks = np.split(grey, range(1024, len(grey), 1024))
    alike = sparse.vstack([sparse.csr_array(chunk @ grey.T > _SAME_SCENE) for chunk in chunks])
    return np.asarray(sparse.csgraph.connected_components(alike, directed=False)[1])


def hold_out(scenes: Int[np.ndarray, " n"], fraction: float) -> Bool[np.ndarray, " n"]:
    """Marks whole scenes until they make up `fraction` of the pictures, but never over half.

    The choice ignores the run's seed, so that runs can be compared.
    """
    held = np.zeros(len(scenes), bool)
    for scene in np.random.default_rng(0).permutation(scenes.max() + 1):
        if held.mean() >= fraction:
            break
        if (larger := held | (scenes == scene)).mean() <= 0.5:
            held = larger
    return held
