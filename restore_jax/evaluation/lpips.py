"""LPIPS 0.1 (Zhang et al., 2018) of 8-bit RGB images, in tiles, so that any size fits in memory."""

import functools
import itertools
import threading
from collections.abc import Iterator, Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from restore_jax.imaging.colour import to_float
from restore_jax.imaging.types import Features, Images, Pixels, Tree

_SHIFT, _SCALE = np.array([[[[[-0.030, -0.088, -0.188]]]], [[[[0.458, 0.448, 0.450]]]]], np.float32)
_HALO = 96  # A multiple of both networks' stride, and as far as either sees.
_SMALLEST = 32


class AlexNet(nn.Module):
    """The five convolutions of AlexNet (Krizhevsky, 2014), named as in torchvision."""

    strides = (4, 8, 16, 16, 16)

    @nn.compact
    def __call__(self, x: Images) -> list[Features]:
        outputs = [nn.relu(nn.Conv(64, (11, 11), 4, padding=2, name="features.0")(x))]
        for layer, width, side in ((3, 192, 5), (6, 384, 3), (8, 256, 3), (10, 256, 3)):
            x = nn.max_pool(outputs[-1], (3, 3), (2, 2)) if layer <= 6 else outputs[-1]
            outputs.append(nn.relu(nn.Conv(width, (side, side), name=f"features.{layer}")(x)))
        return outputs


@functools.partial(jax.jit, static_argnums=0)
def _distance_maps(
    network: nn.Module, params: Tree, layers: Sequence[Array], both: Images
) -> list[Float[Array, "height width"]]:
    """Eq. 1 at each place of each stage, before its mean over places."""
    maps = []
    with jax.default_matmul_precision("highest"):
        stages = network.apply({"params": params}, (2 * to_float(both) - 1 - _SHIFT) / _SCALE)
        for features, weights in zip(stages, layers, strict=True):
            ours, theirs = features / (jnp.linalg.norm(features, axis=-1, keepdims=True) + 1e-10)
            maps.append(jnp.square(ours - theirs) @ weights)
    return maps


class Lpips:
    """Call it on a result and its target. Lower is better."""

    def __init__(
        self, network: nn.Module, params: Tree, layers: Sequence[np.ndarray], *, tile: int = 768
    ) -> None:
        """`network` gives five stages and has their `strides`; `layers` weigh their channels."""
        self._network, self._tile = network, tile
        self._weights = jax.device_put((params, list(layers)))
        self._one_at_a_time = threading.Lock()  # A tile takes a gigabyte, and every core.

    def _spans(self, length: int) -> Iterator[tuple[slice, int, int]]:
        """Each tile's pixels along one axis, and where among them its own part starts and stops."""
        starts = range(0, max(length - _HALO, 1), self._tile)
        for start, stop in itertools.pairwise([*starts, length + _HALO]):
            first = max(start - _HALO, 0)
            yield slice(first, stop + _HALO), start - first, stop - first

    def __call__(self, result: Pixels, target: Pixels) -> float | None:
        """None for an image under 32 pixels on a side."""
        if min(result.shape[:2]) < _SMALLEST:
            return None
        totals = np.zeros((5, 2))
        tiles = itertools.product(*map(self._spans, result.shape[:2]))
        for (rows, top, bottom), (columns, left, right) in tiles:
            both = np.stack([result[rows, columns], target[rows, columns]])
            with self._one_at_a_time:
                maps = jax.device_get(_distance_maps(self._network, *self._weights, both))
            for total, distances, step in zip(totals, maps, self._network.strides, strict=True):
                own = distances[top // step : bottom // step, left // step : right // step]
                total += own.sum(dtype=float), own.size
        return float((totals[:, 0] / totals[:, 1]).sum())
