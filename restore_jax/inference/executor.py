"""Running a model's `render` over a frame: in which tiles, and how many at a time."""

import dataclasses
import functools
import itertools
import math
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from restore_jax.errors import UserError
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.pyramid import from_blocks
from restore_jax.imaging.types import Pixels
from restore_jax.inference import tiling
from restore_jax.inference.tiling import Corner, RenderTiles
from restore_jax.machine import cores
from restore_jax.models.interface import TwoStreamModel

_CPU_TILES = ((240, 320), (400, 320), (256, 512), (640, 240), (544, 384))
"""Between them they waste little on halos and overhang, at common sizes and at random ones."""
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

    def _work(self, image: Pixels, shape: tuple[int, int]) -> int:
        """The pixels that tiles of a shape would render. A lone one leaves a CPU half idle."""
        count = math.prod(math.ceil(n / side) for n, side in zip(image.shape, shape, strict=False))
        area = math.prod(side + 2 * self.model.margin for side in shape)
        return max(count, 1 if self.on_device else 2) * area

    def __call__(self, image: Pixels, render: RenderTiles) -> Pixels:
        """Restores one RGB image. With `on_device`, it may be a JAX array, and gives one back."""

        def render_here(tiles: Pixels, windows: np.ndarray) -> Pixels:
            return from_blocks(np.asarray(render(tiles, windows)), BLOCK)

        if self.takes_whole(image):
            restored_whole = render_here(*self.model.as_one_tile(image[None]))
            return np.array(restored_whole[0, : image.shape[0], : image.shape[1]])
        halo = self.model.margin
        height, width = shape = min(self.shapes, key=lambda shape: self._work(image, shape))
        corners = list(
            itertools.product(range(0, image.shape[0], height), range(0, image.shape[1], width))
        )
        groups = [corners[i : i + self.batch] for i in range(0, len(corners), self.batch)]

        if self.on_device:
            size = self.batch if len(corners) > 1 else 1
            return tiling.all_on_device(
                image, render, [tiling.filled(g, size) for g in groups], shape, halo
            )

        def restored(group: list[Corner]) -> Iterator[tuple[Corner, Pixels]]:
            full = tiling.filled(group, self.batch)
            tiles, windows = zip(*(tiling.cut(image, at, shape, halo) for at in full), strict=True)
            return zip(group, render_here(np.stack(tiles), np.stack(windows)), strict=False)

        if self.model.sees_past_halo:
            tiles = itertools.chain.from_iterable(map(restored, groups))
            return tiling.cross_faded(image, tiles, shape, halo)
        result = np.empty(image.shape, image.dtype)

        def paste(group: list[Corner]) -> None:
            for (top, left), tile in restored(group):
                place = result[top : top + height, left : left + width]
                place[:] = tile[: place.shape[0], : place.shape[1]]

        list((map if self.fills_memory else _pool().map)(paste, groups))
        return result
