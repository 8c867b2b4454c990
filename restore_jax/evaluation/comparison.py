"""Means over images, and how sure the differences between methods are."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from restore_jax.evaluation.metrics import Scores
from restore_jax.evaluation.scoring import Scored

RESAMPLES, CONFIDENCE = 10_000, 0.95
_AT_ONCE = 250


class Difference(NamedTuple):
    """A mean difference. It has no interval if fewer than two scenes have a score."""

    mean: float | None
    low: float | None
    high: float | None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and self.low * self.high > 0


class Comparison(NamedTuple):
    """Each list starts with the untouched input, and then has each method."""

    images: int
    scenes: int
    means: list[Scores]
    leads: list[dict[str, Difference]]
    """The first method's score less this one's."""


def _means(totals: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return np.asarray(totals / np.where(counts, counts, np.nan))


def bootstrap(
    values: Float[np.ndarray, "images columns"], scenes: Int[np.ndarray, " images"]
) -> list[Difference]:
    """Each column's mean, with a percentile interval from drawing whole scenes. NaN is skipped."""
    count = scenes.max() + 1
    totals, counts = np.zeros((2, count, values.shape[1]))
    np.add.at(totals, scenes, np.nan_to_num(values))
    np.add.at(counts, scenes, ~np.isnan(values))
    random, even = np.random.default_rng(0), np.full(count, 1 / count)
    draws = (random.multinomial(count, even, _AT_ONCE) for _ in range(RESAMPLES // _AT_ONCE))
    resampled = np.concatenate([_means(times @ totals, times @ counts) for times in draws])
    ends = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
    return [
        Difference(_plain(mean), *(np.nanquantile(column, ends).tolist() if n > 1 else [None] * 2))
        for mean, column, n in zip(
            _means(totals.sum(0), counts.sum(0)), resampled.T, (counts > 0).sum(0), strict=True
        )
    ]


def _plain(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def compare(scored: Sequence[Scored]) -> Comparison:
    """Images that share a reference are one scene, as their scores are not independent."""
    names = list(scored[0].scores[0])
    values = np.array([[[*scores.values()] for scores in row.scores] for row in scored], float)
    keys = [str(row.pair.reference or row.pair.name) for row in scored]
    scenes = np.unique(keys, return_inverse=True)[1]
    means = _means(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0))
    leads = iter(bootstrap((values[:, 1:2] - values).reshape(len(values), -1), scenes))
    return Comparison(
        len(scored),
        int(scenes.max()) + 1,
        [dict(zip(names, map(_plain, row), strict=True)) for row in means],
        [{name: next(leads) for name in names} for _ in means],
    )


def compare_parts(scored: Sequence[Scored]) -> dict[str, Comparison]:
    """All the images under "", and then each subset of a download, which papers report apart."""
    parts = {row.pair.part: None for row in scored}
    return {"": compare(scored)} | {
        part: compare([row for row in scored if row.pair.part == part])
        for part in parts
        if len(parts) > 1
    }
