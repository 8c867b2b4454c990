"""Colour arithmetic and conversion between integer and float pixels, for NumPy and JAX alike."""

from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

AnyArray = TypeVar("AnyArray", np.ndarray, jax.Array)

LUMA = (0.299, 0.587, 0.114)
TRANSFER_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}
"""By ITU-T H.273's transfer codes. BT.709 and its kin are shown, and so taken, as sRGB."""


def luma(rgb: AnyArray) -> AnyArray:
    """Rec. 601 grey level. A plain sum, as accelerators run a matmul at reduced precision."""
    return LUMA[0] * rgb[..., 0] + LUMA[1] * rgb[..., 1] + LUMA[2] * rgb[..., 2]


def value(rgb: Float[Array, "... 3"]) -> Float[Array, "..."]:
    """The brightest channel. Scaling a colour by a curve of this keeps its hue and never clips."""
    return jnp.maximum(jnp.maximum(rgb[..., 0], rgb[..., 1]), rgb[..., 2])


def ramp(x: Float[Array, "..."], start: Array | float, end: Array | float) -> Float[Array, "..."]:
    """0 up to `start` and 1 from `end`, with a straight line between."""
    return jnp.clip((x - start) / (end - start), 0, 1)


def white(dtype: DTypeLike) -> int:
    """The value that stands for full brightness."""
    return int(np.iinfo(dtype).max) if np.issubdtype(dtype, np.integer) else 1  # type: ignore[type-var]


def to_float(pixels: AnyArray) -> AnyArray:
    """Pixels of any depth as float32 from 0 to 1."""
    return pixels.astype(np.float32) / white(pixels.dtype)


def from_float(image: AnyArray, dtype: DTypeLike) -> AnyArray:
    """Clips to 0 to 1 and converts to `dtype`, rounding where that is an integer type."""
    if np.issubdtype(dtype, np.integer):
        image = image * white(dtype) + 0.5
        if isinstance(image, jax.Array):  # XLA converts three times as fast by this way round.
            wide: Any = image.clip(0.0, white(dtype)).astype(np.int32)
            return wide.astype(dtype)
    return image.clip(0.0, white(dtype)).astype(dtype)


def power(base: Float[Array, "..."], exponent: Array | float) -> Float[Array, "..."]:
    """`**` for bases from 0 up. XLA vectorises exp and log on a CPU, but calls pow one by one."""
    return jnp.exp(exponent * jnp.log(jnp.maximum(base, 1e-12)))


def srgb_to_linear(encoded: Float[Array, "..."]) -> Float[Array, "..."]:
    """The sRGB decoding curve (IEC 61966-2-1)."""
    return jnp.where(encoded <= 0.04045, encoded / 12.92, power((encoded + 0.055) / 1.055, 2.4))


def linear_to_srgb(linear: Float[Array, "..."]) -> Float[Array, "..."]:
    """The sRGB encoding curve."""
    curved = 1.055 * power(linear, 1 / 2.4) - 0.055
    return jnp.where(linear <= 0.0031308, linear * 12.92, curved)


def to_uint8(pixels: np.ndarray) -> np.ndarray:
    """Rounds uint16 pixels to 8 bits without a float copy of them."""
    if pixels.dtype == np.uint8:
        return pixels
    return np.asarray(from_float(to_float(np.arange(65536, dtype=np.uint16)), np.uint8)[pixels])
