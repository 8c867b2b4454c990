"""Bilateral grids of affine colour maps, splatted and sliced without gathers.

Samples sit at centres: of n pixels or cells along an axis, number i is at (i + 0.5) / n, and the
same holds for grey levels along the depth axis. Beyond the outermost centres the grid is constant.
Arrays stay at rank 6 or under, since some jaxlib releases crash on a CPU when reducing more.
"""

import functools
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from restore_jax.imaging.colour import LUMA, luma
from restore_jax.imaging.types import Features, Images, Plane, Window

Grid: TypeAlias = Float[Array, "batch rows channels depth columns"]
"""In this order both steps of slicing are plain matrix products, with no transposes."""

Planes: TypeAlias = Float[Array, "batch channels height width"]

HIGHEST = jax.lax.Precision.HIGHEST


def whole_frame(batch: int) -> Window:
    """The window of an uncropped image."""
    return jnp.tile(jnp.array([[0.0, 0.0, 1.0, 1.0]]), (batch, 1))


def pixel_centres(
    window: Window, height: int, width: int
) -> tuple[Float[Array, "batch height"], Float[Array, "batch width"]]:
    """The positions of a crop's rows and columns in its frame, from 0 to 1."""
    rows = (jnp.arange(height)[None] + 0.5) / height
    columns = (jnp.arange(width)[None] + 0.5) / width
    return window[:, 0:1] + window[:, 2:3] * rows, window[:, 1:2] + window[:, 3:4] * columns


def tent_weights(position: Float[Array, "batch ..."], cells: int) -> Float[Array, "..."]:
    """Each position's linear interpolation weight on each cell, along a new second axis."""
    index = jnp.clip(position * cells - 0.5, 0, cells - 1)[:, None]
    cell = jnp.arange(cells, dtype=index.dtype).reshape(1, cells, *[1] * (position.ndim - 1))
    return jax.nn.relu(1 - jnp.abs(index - cell))


def _bell(cells: int, sigma: float) -> np.ndarray:
    offsets = np.subtract.outer(np.arange(cells), np.arange(cells))
    return np.exp(-0.5 * np.square(offsets / sigma)).astype(np.float32)


def splat(maps: Features, guide: Plane, *, size: int, depth: int, spread: float = 0.0) -> Grid:
    """Averages whole-frame maps into a grid by position and grey level.

    A cell that no pixel reaches takes the mean of its column of cells: at full resolution a detail
    too small for the maps can still land there. With a `spread`, cells also share with those about
    that many away, and so first take after pixels of their own level nearby.
    """
    batch, height, width, channels = maps.shape
    rows, columns = (
        tent_weights(centres, size)[0] for centres in pixel_centres(whole_frame(1), height, width)
    )
    if spread:
        share = _bell(size, spread) + 0.01 * _bell(size, 4 * spread)
        rows, columns = (jnp.matmul(share, axis, precision=HIGHEST) for axis in (rows, columns))
    homogeneous = jnp.concatenate([maps, jnp.ones_like(guide)[..., None]], axis=-1)
    levels = tent_weights(guide, depth).swapaxes(1, 2)
    if channels < size:  # Either order gives the same sums. The smaller product is made first.
        by_level = homogeneous.swapaxes(2, 3)[:, :, :, None] * levels[:, :, None]
        by_row = jnp.matmul(by_level.reshape(-1, width), columns.T, precision=HIGHEST)
    else:
        weights = levels[:, :, :, None] * columns[None, None, None]
        by_row = jnp.einsum("bhwc,bhdxw->bhcdx", homogeneous, weights, precision=HIGHEST)
    sums = jnp.matmul(rows, by_row.reshape(batch, height, -1), precision=HIGHEST)
    sums = sums.reshape(batch, size, -1, depth, size)
    sums += 0.02 * sums.mean(axis=3, keepdims=True)
    return sums[:, :, :-1] / sums[:, :, -1:]


def stretch_grid(
    grid: Grid, window: Window, height: int, width: int
) -> Float[Array, "batch height channels depth width"]:
    """Bilinear interpolation of the grid at each pixel's position, for every level."""
    batch, rows, channels, depth, columns = grid.shape
    y, x = pixel_centres(window, height, width)
    wide = jnp.matmul(grid.reshape(batch, -1, columns), tent_weights(x, columns), precision=HIGHEST)
    return jnp.matmul(
        tent_weights(y, rows).swapaxes(1, 2), wide.reshape(batch, rows, -1), precision=HIGHEST
    ).reshape(batch, height, channels, depth, width)


def slice_grid(grid: Grid, guide: Plane, window: Window) -> Planes:
    """Trilinear interpolation of the grid at each pixel's position and grey level."""
    rises, depth = jnp.concatenate([grid[:, :, :, :1], jnp.diff(grid, axis=3)], 3), grid.shape[3]
    first, *rest = jnp.unstack(stretch_grid(rises, window, *guide.shape[1:]), axis=3)
    index = (guide * depth - 0.5)[:, :, None]
    # An unrolled sum fuses into one vectorised loop; a reduction over a middle axis does not.
    terms = (rise * (index - level).clip(0, 1) for level, rise in enumerate(rest))
    return functools.reduce(jnp.add, terms, first).swapaxes(1, 2)


def identity_affine(like: Grid) -> Grid:
    """A grid that leaves colours alone. The 12 channels are a 3x4 matrix, row by row."""
    return jnp.broadcast_to(jnp.eye(3, 4).reshape(1, 1, 12, 1, 1), like.shape)


def compose_affine(outer: Grid, inner: Grid) -> Grid:
    """Cell by cell, the map that applies `inner` and then `outer`."""
    a, b = (grid.reshape(len(grid) * grid.shape[1], 3, 4, -1) for grid in (outer, inner))
    product = a[:, :, 0:1] * b[:, 0:1] + a[:, :, 1:2] * b[:, 1:2] + a[:, :, 2:3] * b[:, 2:3]
    return (product + a * jnp.eye(4)[3].reshape(1, 1, 4, 1)).reshape(outer.shape)


def apply_affine(affine: Planes, image: Images) -> Images:
    """Maps each pixel's colour by its own 3x4 matrix."""
    red, green, blue = jnp.unstack(image, axis=-1)
    m = jnp.unstack(affine, axis=1)
    channels = [m[i] * red + m[i + 1] * green + m[i + 2] * blue + m[i + 3] for i in (0, 4, 8)]
    return jnp.stack(channels, axis=-1)


def grey_gain(affine: Planes) -> Float[Array, "batch height width 1"]:
    """How much each pixel's matrix amplifies a small change of grey level."""
    # As a reduction, XLA computes it once, not again inside each loop that uses it.
    weights = np.outer(LUMA, [1, 1, 1, 0]).reshape(1, 1, 12, 1).astype(np.float32)
    return (affine.swapaxes(1, 2) * weights).sum(axis=2)[..., None]


def apply_grid(grid: Grid, image: Images, window: Window) -> Images:
    """Slices an affine grid with the image's grey level as guide, and applies it."""
    return apply_affine(slice_grid(grid, luma(image), window), image)
