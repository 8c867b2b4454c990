"""What the loop is fed."""

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt32

from restore_jax.devices import on_accelerator
from restore_jax.imaging.bilateral import pixel_centres, whole_frame
from restore_jax.imaging.types import Images, Tree, Window
from restore_jax.pairs import Pair


class Purpose(enum.IntEnum):
    """What an example's randomness is for."""

    SYNTHESIS = 0
    STOCHASTIC_DEPTH = 1


class Views(NamedTuple):
    """Pictures seen twice: a crop at native resolution, and an overview of the whole frame."""

    crop: Images
    overview: Images

    def map(self, function: Callable[..., Images], *others: "Views") -> "Views":
        """Applies a function to the crops, and again to the overviews."""
        return jax.tree.map(function, self, *others)


Pairing = tuple[Views, Views]
"""An input and its target."""


class Batch(NamedTuple):
    """Training examples. Each has its own seed, so randomness ignores how they are sharded."""

    input: Views
    target: Views
    window: Window
    paired: Bool[Array, " batch"]
    """False for a clean photo that has no degraded partner, and stands as its own input."""
    seed: UInt32[Array, "batch 2"]
    layers: Views | None = None
    """For clean photos, in place of colours: nearness from 0 to 1, the sky, and near subjects."""

    def keys(self, purpose: Purpose) -> PRNGKeyArray:
        """A key for each example, unrelated to those for other purposes."""
        keys = jax.random.wrap_key_data(self.seed, impl="threefry2x32")
        return jax.vmap(lambda key: jax.random.fold_in(key, purpose))(keys)

    def map_examples(self, function: Callable[[PRNGKeyArray, "Batch"], "Batch"]) -> "Batch":
        """Calls `function` with each example, as a batch of one, and its key for synthesis.

        On a CPU it is a loop, so that each example pays only for the branches that it takes. An
        accelerator is quicker taking every branch for all at once.
        """

        def one(arguments: tuple[PRNGKeyArray, Batch]) -> Batch:
            result = function(arguments[0], jax.tree.map(lambda x: x[None], arguments[1]))
            return jax.tree.map(lambda x: x[0], result)

        examples = self.keys(Purpose.SYNTHESIS), self
        return jax.vmap(one)(examples) if on_accelerator() else jax.lax.map(one, examples)

    def scene_layers(self) -> Views:
        """`layers`, with flat ground for the examples that have none."""
        ground = self.paint(lambda y, x: (y + 0 * x) * jnp.array([[[[1.0, 0.0, 0.0]]]]))
        paired = self.paired[:, None, None, None]
        return ground if self.layers is None else choose(paired, ground, self.layers)

    def paint(self, field: Callable[[Array, Array], Float[Array, "..."]]) -> Views:
        """Evaluates a function of frame position (y, x) on the crop and on the overview."""

        def on(image: Images, window: Window) -> Images:
            y, x = pixel_centres(window, *image.shape[1:3])
            return field(y[:, :, None, None], x[:, None, :, None])

        frame = whole_frame(len(self.window))
        return Views(on(self.input.crop, self.window), on(self.input.overview, frame))


def choose(condition: Array, yes: Views, no: Views) -> Views:
    """Picks one of two pictures."""
    return yes.map(lambda a, b: jnp.where(condition, a, b), no)


Batches = Callable[[int, int, int], Iterator[Tree]]
"""Takes the first step, this host's index and the number of hosts."""


class Resident(NamedTuple):
    """Data that stays on each device."""

    arrays: Tree = None
    assemble: Callable[[Tree, Tree], Batch] = lambda _, batch: batch
    """Makes a batch of `arrays` and what `Batches` yields, inside the compiled step."""


class TrainingData(NamedTuple):
    """Any source of NumPy batches will do: the loop does not depend on TensorFlow."""

    batches: Batches
    validation: Sequence[Pair]
    fingerprint: str
    """Identifies the data, so that a run is not resumed on other data."""
    resident: Resident = Resident()
