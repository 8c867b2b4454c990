"""Cutting a frame into tiles and joining them again, on the host or on the device."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from restore_jax.imaging.colour import from_float, to_float
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.pyramid import from_blocks
from restore_jax.imaging.types import Pixels

RenderTiles = Callable[[Pixels, np.ndarray], jax.Array]
"""Takes a batch of tiles with their halos and windows, and restores them less the model's trim, in
block layout."""

Corner = tuple[int, int]


def cut(
    image: Pixels, corner: Corner, shape: tuple[int, int], halo: int
) -> tuple[Pixels, np.ndarray]:
    """A tile with its halo, mirrored where it overhangs, and its window."""
    height, width, _ = image.shape
    (top, left), (rows, columns) = (at - halo for at in corner), (n + 2 * halo for n in shape)
    tile = image[max(top, 0) : top + rows, max(left, 0) : left + columns]
    if tile.shape[:2] != (rows, columns):
        above_below = (max(-top, 0), max(top + rows - height, 0))
        beside = (max(-left, 0), max(left + columns - width, 0))
        tile = np.pad(tile, [above_below, beside, (0, 0)], mode="symmetric")
    return tile, _window(image, corner, shape, halo)


def _window(image: Pixels, corner: Corner, shape: tuple[int, int], halo: int) -> np.ndarray:
    sides = [*(at - halo for at in corner), *(side + 2 * halo for side in shape)]
    return np.divide(sides, image.shape[:2] * 2).astype(np.float32)


def filled(group: list[Corner], size: int) -> list[Corner]:
    """A short batch with its last tile repeated, so that it compiles nothing new."""
    return group + group[-1:] * (size - len(group))


def all_on_device(
    image: Pixels, render: RenderTiles, groups: list[list[Corner]], shape: Corner, halo: int
) -> Pixels:
    """Only cutting and joining are compiled for each size of frame, which takes little time."""
    batches = _cut_all(image, tuple(map(tuple, groups)), shape, halo)
    windows = (np.stack([_window(image, at, shape, halo) for at in group]) for group in groups)
    result = _joined(list(map(render, batches, windows)), image.shape)
    return result if isinstance(image, jax.Array) else np.array(result)


@functools.partial(jax.jit, static_argnums=(1, 2, 3))
def _cut_all(image: jax.Array, groups: Any, shape: Corner, halo: int) -> list[jax.Array]:
    pads = [(halo, halo + -length % side) for length, side in zip(image.shape, shape, strict=False)]
    padded = jnp.pad(image, [*pads, (0, 0)], mode="symmetric")
    rows, columns = (side + 2 * halo for side in shape)
    return [jnp.stack([padded[y : y + rows, x : x + columns] for y, x in g]) for g in groups]


@functools.partial(jax.jit, static_argnums=1)
def _joined(batches: list[jax.Array], shape: tuple[int, ...]) -> jax.Array:
    tiles = from_blocks(jnp.concatenate(batches), BLOCK)
    down, across = (math.ceil(shape[axis] / tiles.shape[1 + axis]) for axis in (0, 1))
    grid = tiles[: down * across].reshape(down, across, tiles.shape[1], -1).swapaxes(1, 2)
    return grid.reshape(down * tiles.shape[1], -1, 3)[: shape[0], : shape[1]]


def cross_faded(
    image: Pixels, tiles: Iterator[tuple[Corner, Pixels]], shape: tuple[int, int], halo: int
) -> Pixels:
    """Joins tiles that need not agree, by fading over three quarters of their halos."""
    (height, width, _), feather = image.shape, 3 * halo // 4
    (rows, columns), skip = (side + 2 * feather for side in shape), halo - feather
    total = np.zeros((height + rows, width + columns, 3), np.float32)
    for (top, left), tile in tiles:
        down, across = _fade(top, shape[0], height, feather), _fade(left, shape[1], width, feather)
        inner = to_float(tile[skip : skip + rows, skip : skip + columns])
        total[top : top + rows, left : left + columns] += inner * np.outer(down, across)[..., None]
    return from_float(total[feather : feather + height, feather : feather + width], image.dtype)


def _fade(start: int, side: int, length: int, feather: int) -> np.ndarray:
    """One tile's weights along an axis. Those of neighbours sum to 1."""
    ramp = (np.arange(2 * feather, dtype=np.float32) + 0.5) / max(2 * feather, 1)
    weight = np.ones(side + 2 * feather, np.float32)
    if start > 0:
        weight[: 2 * feather] = ramp
    if start + side < length:
        weight[side:] = ramp[::-1]
    return weight
