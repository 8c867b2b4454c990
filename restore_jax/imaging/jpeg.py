"""JPEG's loss of information, for synthetic training inputs."""

import jax.numpy as jnp
import numpy as np

from restore_jax.imaging.colour import luma
from restore_jax.imaging.pyramid import average_pool, from_blocks, to_blocks, upsample
from restore_jax.imaging.types import Features, Images, Scalar

_FREQUENCY = np.arange(8)
_DCT = np.cos(np.pi * np.outer(_FREQUENCY + 0.5, _FREQUENCY) / 8) / 2
_DCT[:, 0] /= np.sqrt(2)
_BASIS = np.kron(_DCT, _DCT).astype(np.float32)
_RADIUS = np.add.outer(_FREQUENCY, _FREQUENCY).reshape(1, 1, 1, 64)


def _quantise(plane: Features, steps: Features) -> Features:
    steps = jnp.maximum(jnp.round(steps), 1) / 255
    spectrum = jnp.matmul(to_blocks(plane, 8), _BASIS, precision="highest")
    kept = jnp.matmul(jnp.round(spectrum / steps) * steps, _BASIS.T, precision="highest")
    return from_blocks(_to_codes(kept), 8)


def _to_codes(plane: Features) -> Features:
    """Whole chroma codes are what turn into pink and green contours once a photo is brightened."""
    return jnp.round(plane * 255) / 255


def compress(image: Images, coarseness: Scalar) -> Images:
    """4:2:0 chroma and quantised 8x8 DCTs, for sides that are multiples of 16.

    The steps rise linearly with frequency, close to the standard tables: a `coarseness` of 0.1
    resembles quality 95, and 0.5 quality 75.
    """
    grey = luma(image)[..., None]
    blue, red = (
        scale * upsample(_quantise(_to_codes(average_pool(difference, 2) / scale), steps))
        for steps in [coarseness * np.minimum(17 + 14 * _RADIUS, 99)]
        for difference, scale in [(image[..., 2:] - grey, 1.772), (image[..., :1] - grey, 1.402)]
    )
    green = -(0.299 * red + 0.114 * blue) / 0.587
    grey = _quantise(_to_codes(grey), coarseness * (10 + 7 * _RADIUS))
    return _to_codes((grey + jnp.concatenate([red, green, blue], -1)).clip(0, 1))
