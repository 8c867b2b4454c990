"""Array types used across the project."""

from typing import Any, TypeAlias

import numpy as np
from jaxtyping import Array, Float, Shaped

Images: TypeAlias = Float[Array, "batch height width 3"]
Features: TypeAlias = Float[Array, "batch height width channels"]
Plane: TypeAlias = Float[Array, "batch height width"]
PerFrame: TypeAlias = Float[Array, "batch 1"]
Scalar: TypeAlias = Float[Array, ""]

Window: TypeAlias = Float[Array, "batch 4"]
"""Where a crop lies in its frame: top, left, height and width, as fractions of the frame."""

Pixels: TypeAlias = Shaped[np.ndarray, "height width channels"]
"""One image on the host: uint8, uint16, or float from 0 to 1."""

Tree: TypeAlias = Any
"""Nested containers of arrays."""
