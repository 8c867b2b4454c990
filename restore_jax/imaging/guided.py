"""The guided filter (He, Sun and Tang, 2010), which moves a map's edges onto a picture's."""

import numpy as np
from jaxtyping import Float
from scipy import ndimage

Maps = Float[np.ndarray, "height width ..."]


def guided_fit(guide: Maps, values: Maps, *, side: int, ridge: float) -> tuple[Maps, Maps]:
    """The slope and offset that take `guide` to the filtered values, fitted in each square."""

    def mean(x: Maps) -> Maps:
        return np.asarray(ndimage.uniform_filter(x, side, axes=(0, 1)))

    centre, level = mean(guide), mean(values)
    slope = (mean(guide * values) - centre * level) / (mean(guide**2) - centre**2 + ridge)
    return mean(slope), mean(level - slope * centre)
