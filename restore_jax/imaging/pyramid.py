"""Changes of resolution. Pixel centres stay aligned, and edges are replicated."""

from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from restore_jax.imaging.colour import AnyArray
from restore_jax.imaging.types import Features


def _pad_edges(image: Features, axis: int) -> Features:
    return jnp.pad(image, [(int(i == axis),) * 2 for i in range(4)], mode="edge")


def downsample(image: Features) -> Features:
    """Halves even sides with the binomial Gaussian kernel [1, 3, 3, 1] / 8."""
    for axis in (1, 2):
        size, padded = image.shape[axis], _pad_edges(image, axis)
        a, b, c, d = (jax.lax.slice_in_dim(padded, i, i + size - 1, 2, axis) for i in range(4))
        image = (a + d + 3 * (b + c)) / 8
    return image


def upsample(image: Features) -> Features:
    """Doubles both sides with the same kernel, which amounts to bilinear interpolation."""
    for axis in (1, 2):
        shape, padded = list(image.shape), _pad_edges(image, axis)
        sides = [jax.lax.slice_in_dim(padded, i, i + shape[axis], axis=axis) for i in (0, 2)]
        shape[axis] *= 2
        image = jnp.stack([0.75 * image + 0.25 * side for side in sides], axis + 1).reshape(shape)
    return image


def average_pool(image: Features, factor: int) -> Features:
    """The mean of each `factor` x `factor` square."""
    batch, height, width, channels = image.shape
    # Unrolled sums fuse with what follows, and a reduction over a short axis does not.
    rows = reduce(jnp.add, jnp.unstack(image.reshape(batch, -1, factor, width * channels), axis=2))
    squares = rows.reshape(batch, height // factor, -1, factor, channels)
    return reduce(jnp.add, jnp.unstack(squares, axis=3)) / factor**2


def repeat_pixels(image: Features, factor: int) -> Features:
    """Nearest-neighbour upsampling."""
    return image.repeat(factor, axis=1).repeat(factor, axis=2)


def trimmed(image: Features, margin: int) -> Features:
    """Without `margin` pixels on each side."""
    return image[:, margin : image.shape[1] - margin, margin : image.shape[2] - margin]


def to_blocks(image: Features, size: int) -> Features:
    """Moves each square of pixels into channels, ordered by row, column, then channel.

    Three channels starve vector units and matrix units alike; 48 feed them.
    """
    batch, height, width, channels = image.shape
    rows = image.reshape(batch, height // size, size, width // size, size * channels)
    return rows.swapaxes(2, 3).reshape(batch, height // size, width // size, -1)


def from_blocks(blocks: AnyArray, size: int) -> AnyArray:
    """The inverse of `to_blocks`."""
    batch, height, width, _ = blocks.shape
    rows = blocks.reshape(batch, height, width, size, -1).swapaxes(2, 3)
    return rows.reshape(batch, height * size, width * size, -1)


def neighbourhoods(image: Features) -> Features:
    """Each pixel's 3x3 surroundings in channels, ordered by row, column, then channel."""
    _, height, width, _ = image.shape
    padded = _pad_edges(_pad_edges(image, 1), 2)
    # An axis at a time makes fewer and longer copies than nine shifts would.
    rows = jnp.concatenate([padded[:, :, x : x + width] for x in range(3)], axis=-1)
    return jnp.concatenate([rows[:, y : y + height] for y in range(3)], axis=-1)


def block_mean_matrix(size: int) -> Float[np.ndarray, "block 3"]:
    """Takes an RGB block to its mean colour."""
    return np.tile(np.eye(3, dtype=np.float32), (size * size, 1)) / size**2


def block_means(blocks: Features, size: int) -> Features:
    """Each RGB block's mean colour."""
    return jnp.matmul(blocks, block_mean_matrix(size), precision="highest")


def upsample_to_blocks(image: Features, size: int) -> Features:
    """Bilinear upsampling of an RGB image by `size`, in block layout."""
    return jnp.matmul(neighbourhoods(image), block_upsampling_matrix(size), precision="highest")


def block_upsampling_matrix(size: int) -> Float[np.ndarray, "27 block"]:
    """Takes RGB `neighbourhoods` to the block that bilinear upsampling by `size` gives."""
    offset = (np.arange(size) + 0.5) / size - 0.5
    weights = np.maximum(0, 1 - np.abs(offset[None] - np.arange(-1, 2)[:, None]))
    return np.kron(np.kron(weights, weights), np.eye(3)).astype(np.float32)
