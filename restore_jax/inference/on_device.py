"""Restoring JAX arrays where they lie. Only thin samples of them are read on the host."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from restore_jax.inference.bars import LINE_SAMPLES, NO_MARGINS, find_margins
from restore_jax.inference.framing import CAPTION_SIDE, Framing


@jax.jit
def _samples(frames: jax.Array) -> tuple[jax.Array, ...]:
    """Whether all is in range; every row; every column; and a picture to look for writing in."""
    _, height, width, _ = frames.shape
    in_range = (frames.dtype.kind == "u") | ((frames.min() >= 0) & (frames.max() <= 1))
    down, across = (max(1, side // LINE_SAMPLES) for side in (height, width))
    step = -(-width // CAPTION_SIDE)
    return in_range, frames[:, :, ::across], frames[:, ::down], frames[:, ::step, ::step]


def is_bare_on_device(image: Any) -> bool:
    """Whether it is a JAX array of RGB frames with no bars or captions. Others go by the host."""
    if not isinstance(image, jax.Array) or image.ndim not in (3, 4) or not image.size:
        return False
    if image.shape[-1] != 3 or image.dtype not in (np.uint8, np.uint16, np.float32):
        return False
    in_range, rows, columns, small = jax.device_get(_samples(image.reshape(-1, *image.shape[-3:])))
    return (
        bool(in_range)
        and all(find_margins(sample) == NO_MARGINS for sample in (*rows, *columns))
        and all(Framing().metered(picture) is picture for picture in small)
    )


def map_on_device(restore: Callable[[jax.Array], jax.Array], image: Any) -> Any:
    """Restores one frame, or each of a batch."""
    return restore(image) if image.ndim == 3 else jnp.stack([restore(frame) for frame in image])
