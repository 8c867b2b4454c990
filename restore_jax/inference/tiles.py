"""Cutting a frame into equal square tiles and joining the results."""

import itertools
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from restore_jax.imaging.colour import from_float, to_float
from restore_jax.imaging.types import Pixels
from restore_jax.inference.model import Tiling
from restore_jax.machine import cores

RenderTile = Callable[[Pixels, np.ndarray], Pixels]
"""Takes a tile with its halo and its window, and returns the same pixels restored."""

_POOL = ThreadPoolExecutor(min(2 * cores(), 16), thread_name_prefix="tile")

# Freeing one large block teaches glibc to keep smaller ones. Otherwise it hands each tile's scratch
# memory back to the system, and the page faults cost a fifth of the time.
np.empty(30 * 2**20, np.uint8)


def _cheapest_side(height: int, width: int, tiling: Tiling) -> int:
    def work(side: int) -> int:
        return math.ceil(height / side) * math.ceil(width / side) * (side + 2 * tiling.halo) ** 2

    return min(tiling.sides, key=work)


def _cut(image: Pixels, top: int, left: int, side: int) -> tuple[Pixels, np.ndarray]:
    """A square of the image, mirrored where it overhangs, and its window."""
    height, width, _ = image.shape
    tile = image[max(top, 0) : top + side, max(left, 0) : left + side]
    if tile.shape[:2] != (side, side):
        rows = (max(-top, 0), max(top + side - height, 0))
        columns = (max(-left, 0), max(left + side - width, 0))
        tile = np.pad(tile, [rows, columns, (0, 0)], mode="symmetric")
    window = np.array([top / height, left / width, side / height, side / width], np.float32)
    return np.ascontiguousarray(tile), window


def render_tiled(image: Pixels, render: RenderTile, tiling: Tiling) -> Pixels:
    """Restores an RGB image tile by tile, so that compiled shapes and memory ignore its size."""
    height, width, _ = image.shape
    side, halo, feather = _cheapest_side(height, width, tiling), tiling.halo, tiling.feather
    corners = list(itertools.product(range(0, height, side), range(0, width, side)))

    def restored(top: int, left: int) -> Pixels:
        return render(*_cut(image, top - halo, left - halo, side + 2 * halo))

    if not feather:
        result = np.empty(image.shape, image.dtype)

        def paste(corner: tuple[int, int]) -> None:
            place = result[corner[0] : corner[0] + side, corner[1] : corner[1] + side]
            place[:] = restored(*corner)[halo : halo + place.shape[0], halo : halo + place.shape[1]]

        list(_POOL.map(paste, corners))
        return result

    span, skip = side + 2 * feather, halo - feather
    total = np.zeros((corners[-1][0] + span, corners[-1][1] + span, 3), np.float32)
    for top, left in corners:
        weight = _fade(top, side, height, feather)[:, None] * _fade(left, side, width, feather)
        tile = to_float(restored(top, left)[skip : skip + span, skip : skip + span])
        total[top : top + span, left : left + span] += tile * weight[..., None]
    return from_float(total[feather : feather + height, feather : feather + width], image.dtype)


def _fade(start: int, side: int, length: int, feather: int) -> np.ndarray:
    """One tile's weights along an axis. Those of neighbours sum to 1."""
    ramp = (np.arange(2 * feather, dtype=np.float32) + 0.5) / (2 * feather)
    weight = np.ones(side + 2 * feather, np.float32)
    if start > 0:
        weight[: 2 * feather] = ramp
    if start + side < length:
        weight[-2 * feather :] = ramp[::-1]
    return weight
