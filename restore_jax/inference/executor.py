"""Running a model's `render` over a frame: in which tiles, and how many at a time."""

import dataclasses
import functools
import itertools
import math
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from restore_jax.errors import UserError
from restore_jax.imaging.colour import from_float, to_float
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.pyramid import from_blocks
from restore_jax.imaging.types import Pixels
from restore_jax.machine import cores
from restore_jax.models.interface import TwoStreamModel

RenderTiles = Callable[[Pixels, np.ndarray], jax.Array]
"""Takes a batch of tiles with their halos and windows, and restores them less the model's trim, in
block layout."""

Corner = tuple[int, int]

_CPU_TILES = ((208, 304), (272, 320), (368, 384))
_ACCELERATOR_TILES = ((544, 960), (1088, 1920), (1920, 1088))
_MEMORY = 2.5e9
"""The most scratch memory that one call of a model should take."""


@functools.cache
def _first_process() -> int:
    return os.getpid()


def check_not_forked() -> None:
    """JAX's threads do not survive a fork, and the child would wait for them for ever."""
    if _first_process() != os.getpid():
        raise UserError(
            "this process was forked from one that had already run a model; start workers with "
            "multiprocessing.get_context('spawn'), or use threads"
        )


@functools.cache
def _pool() -> ThreadPoolExecutor:
    # Freeing one large block teaches glibc to keep smaller ones. Otherwise it hands each tile's
    # scratch memory back to the system, and the page faults cost a fifth of the time.
    np.empty(30 * 2**20, np.uint8)
    return ThreadPoolExecutor(min(2 * cores(), 16), thread_name_prefix="tile")


@dataclasses.dataclass(frozen=True)
class Executor:
    """Cuts frames into equal tiles, so that compiled shapes and memory ignore a frame's size."""

    model: TwoStreamModel
    shapes: tuple[tuple[int, int], ...]
    """The tiles to choose from, halo excluded. Each one used costs a compilation."""
    batch: int = 1
    one_piece: int = 0
    """Frames of up to this many pixels are not cut, and compile for their size."""
    on_device: bool = False
    """Whether frames are cut and joined on the device, and so cross to it once or not at all."""

    @classmethod
    def for_device(cls, model: TwoStreamModel, device: jax.Device) -> "Executor":
        """Tiles that stay in a CPU's cache, or batches of large ones for an accelerator."""
        room = int(_MEMORY / model.scratch_bytes)
        if model.sees_past_halo:
            shapes, batch = [(640, 640)], 1
        elif device.platform == "cpu":
            scale = math.ceil(max(model.halo, 1) / 32)
            shapes, batch = [(scale * h, scale * w) for h, w in _CPU_TILES], 1
        else:
            shapes, batch = [*_ACCELERATOR_TILES], max(1, min(4, room // 2**21))
        step, on_device = model.step, device.platform != "cpu" and not model.sees_past_halo
        rounded = tuple((math.ceil(h / step) * step, math.ceil(w / step) * step) for h, w in shapes)
        return cls(model, rounded, batch, room * model.sees_past_halo, on_device)

    @property
    def fills_memory(self) -> bool:
        """Whether frames should take turns, as one call of the model can take gigabytes."""
        largest = max(self.one_piece, *(self.batch * math.prod(shape) for shape in self.shapes))
        return largest * self.model.scratch_bytes > _MEMORY / 2

    def takes_whole(self, image: Pixels) -> bool:
        """Whether a frame is run in one piece."""
        return image.shape[0] * image.shape[1] <= self.one_piece

    def __call__(self, image: Pixels, render: RenderTiles) -> Pixels:
        """Restores one RGB image. With `on_device`, it may be a JAX array, and gives one back."""

        def render_here(tiles: Pixels, windows: np.ndarray) -> Pixels:
            return from_blocks(np.asarray(render(tiles, windows)), BLOCK)

        if self.takes_whole(image):
            restored_whole = render_here(*self.model.as_one_tile(image[None]))
            return np.array(restored_whole[0, : image.shape[0], : image.shape[1]])
        halo = self.model.margin
        height, width = shape = min(self.shapes, key=lambda shape: _work(image, shape, halo))
        corners = list(
            itertools.product(range(0, image.shape[0], height), range(0, image.shape[1], width))
        )
        groups = [corners[i : i + self.batch] for i in range(0, len(corners), self.batch)]

        if self.on_device:
            size = self.batch if len(corners) > 1 else 1
            return _all_on_device(image, render, [_filled(g, size) for g in groups], shape, halo)

        def restored(group: list[Corner]) -> Iterator[tuple[Corner, Pixels]]:
            full = _filled(group, self.batch)
            tiles, windows = zip(*(_cut(image, at, shape, halo) for at in full), strict=True)
            return zip(group, render_here(np.stack(tiles), np.stack(windows)), strict=False)

        if self.model.sees_past_halo:
            tiles = itertools.chain.from_iterable(map(restored, groups))
            return _cross_faded(image, tiles, shape, halo)
        result = np.empty(image.shape, image.dtype)

        def paste(group: list[Corner]) -> None:
            for (top, left), tile in restored(group):
                place = result[top : top + height, left : left + width]
                place[:] = tile[: place.shape[0], : place.shape[1]]

        list((map if self.fills_memory else _pool().map)(paste, groups))
        return result


def _work(image: Pixels, shape: tuple[int, int], halo: int) -> int:
    sides = zip(image.shape, shape, strict=False)
    return math.prod(math.ceil(length / side) * (side + 2 * halo) for length, side in sides)


def _cut(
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


def _filled(group: list[Corner], size: int) -> list[Corner]:
    return group + group[-1:] * (size - len(group))


def _all_on_device(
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


def _cross_faded(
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
