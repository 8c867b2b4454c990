"""Which examples a step trains on, and how their pixels become a batch.

Example n of a run is a pure function of the seed and n. So a resumed run, or one on other hosts,
sees the very same examples with no iterator state to save.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int, UInt32
from ml_collections import ConfigDict

from restore_jax.imaging.colour import AnyArray
from restore_jax.training.batch import Batch, Views

Example = tuple[int, bool]
"""An index in the store, and whether it is a real pair."""

_ORDER, _DRAWS = range(2)


class Picks(NamedTuple):
    """A batch without its pixels. `images` are the two that the store holds for an example."""

    example: Int[np.ndarray, " batch"]
    """Its place in the epoch."""
    rows: Int[np.ndarray, "batch images crop"]
    columns: Int[np.ndarray, "batch images crop"]
    view: Float[np.ndarray, "batch 4"]
    """The window of the frame that stands for all of it. A negative size mirrors it."""
    window: Float[np.ndarray, "batch 4"]
    """The crop's window in the view, once that is mirrored and transposed."""
    transposed: Bool[np.ndarray, " batch"]
    paired: Bool[np.ndarray, " batch"]
    seed: UInt32[np.ndarray, "batch 2"]


class Sampler:
    """Draws examples, and a view, a crop and an orientation for each.

    Args:
        sizes: the height and width of both images of each example in the epoch.
    """

    def __init__(
        self, epoch: Sequence[Example], sizes: Int[np.ndarray, "epoch 2 2"], config: ConfigDict
    ) -> None:
        self._paired, self._sizes = np.array([is_pair for _, is_pair in epoch]), sizes
        self._seed, self._count = config.seed % 2**64, config.train.batch_size
        self._crop, self._zoom = config.data.crop, config.data.zoom
        self._overview = config.model.overview
        self._turns = np.array([config.data.flips, False, False]) | config.data.rotations
        self._order = functools.lru_cache(4)(self._shuffled)

    def _shuffled(self, passes: int) -> np.ndarray:
        return np.random.default_rng([self._seed, _ORDER, passes]).permutation(len(self._paired))

    def pick(self, step: int, host: int = 0, hosts: int = 1) -> Picks:
        """One host's share of a step's batch."""
        count, crop = self._count, self._crop
        places = (divmod(step * count + n, len(self._paired)) for n in range(count))
        example = np.array([self._order(passes)[place] for passes, place in places], np.int32)
        random = np.random.default_rng([self._seed, _DRAWS, step])
        draws, seed = random.random((count, 8)), random.integers(2**32, size=(count, 2))
        sizes, paired = self._sizes[example], self._paired[example]
        shape = sizes[:, 0]
        view = np.minimum(
            np.maximum(np.round(shape * (1 - self._zoom * draws[:, :1])), crop), shape
        )
        origin = np.floor(draws[:, 1:3] * (shape - view + 1))
        offset = np.floor(draws[:, 3:5] * (np.maximum(view - crop, 0) + 1))

        # Clean photos stay upright, since up means far and bright.
        turns = (draws[:, 5:] < 0.5) & self._turns & (paired[:, None] | [True, False, False])
        mirrored, transposed = turns[:, 1::-1], turns[:, 2]
        along = np.where(mirrored[..., None], np.arange(crop)[::-1], np.arange(crop))
        lines = _folded((origin + offset).astype(int)[..., None] + along, shape[..., None])
        # A large photo's layers are smaller than it is.
        lines = (lines[:, None] * sizes[..., None] // shape[:, None, :, None]).astype(np.int32)
        offset = np.where(mirrored, view - crop - offset, offset)
        window = np.hstack([offset / view, crop / view])
        window = np.where(transposed[:, None], window[:, [1, 0, 3, 2]], window)
        frame = np.hstack([origin + mirrored * view, view - 2 * mirrored * view]) / np.tile(
            shape, 2
        )
        windows = frame.astype(np.float32), window.astype(np.float32)
        picks = example, lines[:, :, 0], lines[:, :, 1], *windows, transposed, paired
        mine = slice(host * count // hosts, (host + 1) * count // hosts)
        return Picks(*(field[mine] for field in (*picks, seed.astype(np.uint32))))

    def assemble(self, picks: Picks, crops: AnyArray, overviews: AnyArray) -> Batch:
        """The batch, from each pick's crops and stored overviews. It runs in NumPy or under jit."""
        xp: Any = crops.__array_namespace__()

        def where(condition: Any, yes: Any, no: Any) -> Any:
            return xp.where(condition.reshape(-1, *[1] * (yes.ndim - 1)), yes, no)

        views = overviews
        for axis in (0, 1):  # Each pass resamples the rows, and swaps them with the columns.
            views = _resampled(views, picks.view[:, axis::2], self._overview).swapaxes(2, 3)
        crops, views = (where(picks.transposed, x.swapaxes(2, 3), x) for x in (crops, views))
        first, second = (Views(crops[:, image], views[:, image]) for image in (0, 1))
        batch: Any = Batch(first, second, picks.window, picks.paired, picks.seed)  # type: ignore[arg-type]
        if not self._paired.all():
            target = second.map(functools.partial(where, picks.paired), first)
            batch = batch._replace(target=target, layers=second)
        return batch


def _folded(lines: np.ndarray, length: np.ndarray) -> np.ndarray:
    """Mirrors a frame that is smaller than the crop."""
    lines = lines % (2 * length)
    return np.minimum(lines, 2 * length - 1 - lines)


def _resampled(images: Any, span: Any, size: int) -> Any:
    """`size` rows between a start and an extent, by linear interpolation."""
    xp, stored = images.__array_namespace__(), images.shape[2]
    centres = span[:, :1] + span[:, 1:] * (np.arange(size, dtype=np.float32)[None] + 0.5) / size
    at = (centres * stored - 0.5).clip(0, stored - 1)
    low = xp.minimum(xp.floor(at), stored - 2)
    index = np.arange(len(images))[:, None, None], np.arange(2)[None, :, None]
    above, below = (images[*index, low.astype(np.int32)[:, None] + n] for n in (0, 1))
    return above + (at - low)[:, None, :, None, None] * (below - above)
