"""Per-channel gamma alignment of one data set to another: the dehazing paper's main idea."""

from collections.abc import Iterable

import numpy as np
from jaxtyping import Float
from scipy.optimize import brentq

from restore_jax.errors import UserError
from restore_jax.imaging.colour import from_float, white
from restore_jax.imaging.types import Pixels
from restore_jax.pairs import Pair
from restore_jax.threads import ordered_map

MODES = ("rgb", "grey", "none")
SIDES = ("hazy", "clear")

LEVELS = np.linspace(0, 1, 65536)
Histograms = Float[np.ndarray, "2 3 65536"]
"""The share of each 16-bit level, for inputs and targets, by channel. Images weigh equally."""
Gammas = Float[np.ndarray, "2 3"]

_GAMMA_RANGE = (0.05, 20.0)


def histograms(pairs: Iterable[Pair]) -> Histograms:
    """Counts a set's levels."""

    def count(pair: Pair) -> Histograms:
        shares = np.zeros((2, 3, len(LEVELS)))
        for side, image in enumerate(pair.load()):
            top = white(image.dtype)
            for channel in range(3):
                counts = np.bincount(image[..., channel].ravel(), minlength=top + 1)
                shares[side, channel, :: 65535 // top] = counts / counts.sum()
        return shares

    total = sum(ordered_map(count, pairs), np.zeros((2, 3, len(LEVELS))))
    return total / total.sum(axis=-1, keepdims=True)


def gamma_correct(image: Pixels, gammas: Float[np.ndarray, " 3"]) -> Pixels:
    """The paper's Eq. 1, O = I ** (1 / gamma) on a scale of 0 to 1. Above 1 brightens."""
    levels = np.linspace(0, 1, white(image.dtype) + 1)
    tables = [from_float(levels ** (1 / gamma), image.dtype) for gamma in gammas]
    return np.stack([table[image[..., i]] for i, table in enumerate(tables)], axis=-1)


def _solve(shares: np.ndarray, mean: float, what: str) -> float:
    used = shares > 0

    def excess(gamma: float) -> float:
        return float(shares[used] @ LEVELS[used] ** (1 / gamma)) - mean

    if excess(_GAMMA_RANGE[0]) * excess(_GAMMA_RANGE[1]) > 0:
        raise UserError(f"no gamma takes the {what} to a mean of {255 * mean:.1f}")
    return float(brentq(excess, *_GAMMA_RANGE))


def fit_gammas(source: Histograms, target: Histograms, mode: str = "rgb") -> Gammas:
    """The gammas that give the source the target's mean levels, for inputs and targets apart.

    "grey" is the baseline with one gamma for all three channels, and "none" gives ones.
    """
    if mode == "none":
        return np.ones((2, 3))
    if mode == "grey":
        source, target = (h.mean(axis=1, keepdims=True) for h in (source, target))
    gammas = [
        [_solve(s, t @ LEVELS, f"{side} images") for s, t in zip(ours, theirs, strict=True)]
        for side, ours, theirs in zip(SIDES, source, target, strict=True)
    ]
    return np.broadcast_to(gammas, (2, 3))


def aligned(pair: Pair, gammas: Gammas) -> Pair:
    """A pair that is corrected as it loads."""

    def load() -> tuple[Pixels, Pixels]:
        degraded, reference = pair.load()
        return gamma_correct(degraded, gammas[0]), gamma_correct(reference, gammas[1])

    return Pair(pair.name, load)
