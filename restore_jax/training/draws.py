"""Random numbers for data synthesis."""

import math

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray


class Draws:
    """Hands out scalars and colours from one key.

    All come from a single call to the generator: a call apiece would dominate compilation.
    """

    def __init__(self, key: PRNGKeyArray, capacity: int = 128) -> None:
        self._key, pool_key = jax.random.split(key)
        self._pool = jax.random.uniform(pool_key, (capacity,))
        self._used = self._fields = 0

    def uniform(self, low: float, high: float, count: int = 1) -> Array:
        """`count` numbers in the channel axis of an image batch."""
        self._used += count
        assert self._used <= len(self._pool), "raise the capacity"
        unit = self._pool[self._used - count : self._used].reshape(1, 1, 1, count)
        return low + (high - low) * unit

    def log_uniform(self, low: float, high: float, count: int = 1) -> Array:
        """Like `uniform`, with every ratio equally likely."""
        return jnp.exp(self.uniform(math.log(low), math.log(high), count))

    def chance(self, probability: float) -> Array:
        """True with the given probability."""
        return self.uniform(0, 1) < probability

    def noise(self, shape: tuple[int, ...]) -> Array:
        """Nearly Gaussian noise of unit variance: the sum of the four bytes of one random word."""
        self._fields += 1
        key = jax.random.fold_in(self._key, self._fields)
        word = jax.random.bits(key, shape, jnp.uint32)
        total = (word & 255) + (word >> 8 & 255) + (word >> 16 & 255) + (word >> 24)
        return (total.astype(jnp.float32) - 510) / 147.8
