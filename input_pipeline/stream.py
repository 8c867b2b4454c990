"""The tf.data stream of training batches.

Example n of a run is a pure function of the seed and n. So a resumed run, or one on other hosts,
sees the very same examples with no iterator state to save.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from ml_collections import ConfigDict

from input_pipeline.store import PairStore
from input_pipeline.tensorflow_setup import tensorflow
from restore_jax.training.batch import Batch, Views

tf = tensorflow()
Tensor = Any

_ORDER, _GEOMETRY, _SYNTHESIS = range(3)


def training_batches(
    store: PairStore,
    epoch: Sequence[tuple[int, bool]],
    config: ConfigDict,
    *,
    first_step: int,
    host: int = 0,
    hosts: int = 1,
) -> Iterator[Batch]:
    """One host's share of every batch from `first_step` on.

    Args:
        epoch: what one pass draws: indices in the store, and whether each is a real pair.
    """
    settings, size = config.data, config.train.batch_size
    share, crop = size // hosts, settings.crop
    indices, paired = (tf.constant(column) for column in zip(*epoch, strict=True))
    all_paired = all(is_pair for _, is_pair in epoch)
    shapes = tf.constant([store.images(i)[0].shape[:2] for i, _ in epoch], tf.float32)

    def seed(purpose: int, counter: Tensor) -> Tensor:
        return tf.stack([tf.constant(3 * config.seed + purpose, tf.int64), counter], axis=-1)

    def read(index: np.ndarray, corner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        crops = [store.crops(i, y, x, crop) for i, (y, x) in zip(index, corner, strict=True)]
        return np.stack(crops, axis=1), np.stack([store.overviews(i) for i in index], axis=1)

    @tf.autograph.experimental.do_not_convert
    def batch(step: Tensor) -> Batch:
        mine = slice(host * share, (host + 1) * share)
        position = (step * size + tf.range(size, dtype=tf.int64))[mine]
        passes = position // len(epoch)
        order = tf.stack([tf.fill([share], seed(_ORDER, step)[0]), passes, 0 * passes], axis=-1)
        slot = tf.raw_ops.RandomIndexShuffle(  # Its Python wrapper mangles one seed per example.
            index=position % len(epoch), seed=order, max_index=tf.constant(len(epoch) - 1, tf.int64)
        )
        slot.set_shape([share])
        draws = tf.random.stateless_uniform([size, 8], seed(_GEOMETRY, step))[mine]
        corner, view, window = _place(tf.gather(shapes, slot), crop, settings.zoom, draws[:, :5])
        crops, overviews = tf.numpy_function(
            read, [tf.gather(indices, slot), corner], [tf.float32] * 2, stateful=False
        )
        crops.set_shape([2, share, crop, crop, 3])
        overviews.set_shape([2, share, store.overview_size, store.overview_size, 3])
        overviews = _cut_views(overviews, view, config.model.overview)
        is_pair = tf.gather(paired, slot)
        # Clean photos stay upright, since up means far and bright.
        turns = tf.where(is_pair[:, None] | [[True, False, False]], draws[:, 5:], 1.0)
        (crops, overviews), window = _orient([crops, overviews], window, turns, settings)
        keys = tf.random.stateless_uniform([size, 2], seed(_SYNTHESIS, step), None, None, tf.uint32)
        first, second = (Views(crops[i], overviews[i]) for i in range(2))
        if all_paired:
            return Batch(first, second, window, is_pair, keys[mine])
        wide = is_pair[:, None, None, None]
        target = Views(*(tf.where(wide, b, a) for a, b in zip(first, second, strict=True)))
        return Batch(first, target, window, is_pair, keys[mine], layers=second)

    options = tf.data.Options()
    options.autotune.enabled = False  # Its thread makes the iterator slow to close.
    steps = tf.data.Dataset.range(first_step, np.iinfo(np.int32).max).with_options(options)
    return iter(steps.map(batch, num_parallel_calls=4).prefetch(4).as_numpy_iterator())


def _place(shape: Tensor, crop: int, zoom: float, draws: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Picks a view of each frame and a crop in it.

    Returns the crop's corner in pixels, the view's window in the frame, and the crop's in the view.
    """
    view = tf.minimum(tf.maximum(tf.round(shape * (1 - zoom * draws[:, :1])), crop), shape)
    origin = tf.floor(draws[:, 1:3] * (shape - view + 1))
    offset = tf.floor(draws[:, 3:5] * (tf.maximum(view - crop, 0) + 1))
    return (
        tf.cast(origin + offset, tf.int32),
        tf.concat([origin / shape, view / shape], axis=1),
        tf.concat([offset / view, crop / view], axis=1),
    )


def _cut_views(overviews: Tensor, view: Tensor, size: int) -> Tensor:
    """Resamples each view from stored overviews of twice the size."""
    stored = overviews.shape[2]
    inset = view[:, 2:] / (2 * size)
    centres = tf.concat([view[:, :2] + inset, view[:, :2] + view[:, 2:] - inset], axis=1)
    boxes = tf.clip_by_value((centres * stored - 0.5) / (stored - 1), 0, 1)
    flat, count = tf.reshape(overviews, [-1, stored, stored, 3]), 2 * view.shape[0]
    cut = tf.image.crop_and_resize(flat, tf.tile(boxes, [2, 1]), tf.range(count), [size] * 2)
    return tf.reshape(cut, [2, -1, size, size, 3])


def _orient(
    pictures: list[Tensor], window: Tensor, draws: Tensor, settings: ConfigDict
) -> tuple[list[Tensor], Tensor]:
    """Mirrors left to right, and with `rotations` draws from all eight flips and quarter turns."""
    top, left, height, width = tf.unstack(window, axis=1)

    def maybe(draw: Tensor, changed: list[Tensor], new: list[Tensor]) -> None:
        nonlocal pictures, top, left, height, width
        chosen = draw < 0.5
        wide = chosen[None, :, None, None, None]
        pictures = [tf.where(wide, a, b) for a, b in zip(changed, pictures, strict=True)]
        top, left, height, width = tf.unstack(tf.where(chosen, new, [top, left, height, width]))

    if settings.flips or settings.rotations:
        mirrored = [tf.reverse(p, [3]) for p in pictures]
        maybe(draws[:, 0], mirrored, [top, 1 - left - width, height, width])
    if settings.rotations:
        upended = [tf.reverse(p, [2]) for p in pictures]
        maybe(draws[:, 1], upended, [1 - top - height, left, height, width])
        transposed = [tf.transpose(p, [0, 1, 3, 2, 4]) for p in pictures]
        maybe(draws[:, 2], transposed, [left, top, width, height])
    return pictures, tf.stack([top, left, height, width], axis=1)
