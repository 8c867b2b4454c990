"""Training data held on each accelerator, which then cuts its own batches."""

import itertools
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from input_pipeline.sampling import Example, Picks, Sampler
from input_pipeline.store import PairStore
from restore_jax.imaging.colour import to_float, white
from restore_jax.imaging.types import Pixels, Tree
from restore_jax.training.batch import Batch, Batches, Resident

_SHARE = 0.2
"""Of a device's memory. Putting the data there takes twice as much for a moment."""


def room_on_device() -> float:
    """The bytes that data may take. None on a CPU, whose memory the store is already mapped to."""
    return _SHARE * (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit", 0)


def _widened(image: Pixels, dtype: np.dtype) -> Pixels:
    if image.dtype == dtype:
        return image
    return to_float(image) if dtype.kind == "f" else image.astype(dtype) * (white(dtype) // 255)


def resident_batches(
    store: PairStore, epoch: Sequence[Example], sampler: Sampler, *, room: float
) -> tuple[Batches, Resident] | None:
    """Batches of which only the picks cross from the host, or None if the data does not fit."""
    used, slots = np.unique([index for index, _ in epoch], return_inverse=True)
    # A reference that several pairs share is held once.
    names = [name for index in used for name in ((0, index), (1, store.target_id(index)))]
    distinct = dict(zip(names, (x for index in used for x in store.images(index)), strict=True))
    images, places = list(distinct.values()), {name: n for n, name in enumerate(distinct)}
    which = np.array([places[name] for name in names]).reshape(-1, 2, 1, 1)
    dtype = np.result_type(*{image.dtype for image in images})
    ends = np.cumsum([image.size // 3 for image in images])
    size = 3 * ends[-1] * dtype.itemsize + len(used) * store.overviews(used[0]).nbytes
    if size > room or ends[-1] > np.iinfo(np.int32).max:
        return None
    held = {
        "pixels": np.concatenate([_widened(image, dtype).reshape(-1, 3) for image in images]),
        "starts": np.append(0, ends[:-1]).astype(np.int32)[which],
        "widths": np.array([image.shape[1] for image in images], np.int32)[which],
        "overviews": np.stack([store.overviews(index) for index in used]),
        "slots": slots.astype(np.int32),
    }

    def batches(first_step: int, host: int, hosts: int) -> Iterator[Picks]:
        return (sampler.pick(step, host, hosts) for step in itertools.count(first_step))

    def assemble(held: Tree, picks: Picks) -> Batch:
        slot = held["slots"][picks.example]
        rows = held["starts"][slot] + held["widths"][slot] * picks.rows[..., None]
        crops = to_float(held["pixels"][rows + picks.columns[:, :, None]])
        return sampler.assemble(picks, crops, held["overviews"][slot])

    return batches, Resident(held, assemble)
