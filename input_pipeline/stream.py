"""Training batches read from the store on the host, ahead of the loop, by tf.data."""

import atexit
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import numpy as np

from input_pipeline.sampling import Example, Sampler
from input_pipeline.store import PairStore
from input_pipeline.tensorflow_setup import tensorflow
from restore_jax.training.batch import Batch, Batches


def streamed_batches(store: PairStore, epoch: Sequence[Example], sampler: Sampler) -> Batches:
    """For data of any size."""

    def read(step: int, host: int, hosts: int) -> Batch:
        picks = sampler.pick(int(step), host, hosts)
        indices = [epoch[example][0] for example in picks.example]
        crops = np.stack(list(map(store.crops, indices, picks.rows, picks.columns)))
        return sampler.assemble(picks, crops, np.stack(list(map(store.overviews, indices))))

    def batches(first_step: int, host: int, hosts: int) -> Iterator[Batch]:
        tf = tensorflow()
        leaves, structure = jax.tree.flatten(read(first_step, host, hosts))

        @tf.autograph.experimental.do_not_convert
        def batch(step: Any) -> Any:
            return tf.numpy_function(
                lambda step: jax.tree.leaves(read(step, host, hosts)),
                [step],
                [leaf.dtype for leaf in leaves],
                stateful=False,
            )

        options = tf.data.Options()
        options.autotune.enabled = False  # Its thread makes the iterator slow to close.
        steps = tf.data.Dataset.range(first_step, np.iinfo(np.int32).max).with_options(options)
        stream = steps.map(batch, num_parallel_calls=4).prefetch(4)
        running = [stream.as_numpy_iterator()]
        atexit.register(running.clear)  # Its threads would wait for ever on a closing interpreter.
        try:
            while running:
                yield jax.tree.unflatten(structure, next(running[0]))
        finally:
            running.clear()

    return batches
