"""Dropping clean photos that have the very fault that a model should learn to mend."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float
from scipy import ndimage

from restore_jax.imaging.colour import luma

Overview = Float[np.ndarray, "size size 3"]


def is_lit(overview: Overview) -> bool:
    """Whether something in it is well lit, if only the lamps of a night scene."""
    grey = luma(overview)
    return bool(np.square(grey).mean() > 0.25 * grey.mean() or overview.max() > 0.8)


def is_clear(overview: Overview) -> bool:
    """Whether most neighbourhoods that hold any detail also hold something dark."""
    reach = max(len(overview) // 10, 3)
    dark = ndimage.minimum_filter(overview.min(axis=-1), reach)
    detailed = ndimage.morphological_gradient(luma(overview), reach) > 0.06
    return bool(detailed.mean() > 0.3 and (dark[detailed] > 0.3).mean() < 0.3)


SCREENS: dict[str, Callable[[Overview], bool]] = {
    "none": lambda _: True,
    "lit": is_lit,
    "clear": is_clear,
}
