"""Accepting images in the forms that Python users hold them, and giving the same form back."""

import os
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image, ImageOps

from restore_jax.errors import UserError
from restore_jax.imaging.types import Pixels
from restore_jax.inference.space import Space

Picture = TypeVar("Picture", np.ndarray, jax.Array, Image.Image)
RestoreFrame = Callable[[Pixels, Space], Pixels]

_PIL_MODES = ("L", "LA", "RGB", "RGBA", "I;16", "I;16B", "F")


def map_frames(restore: RestoreFrame, image: Picture) -> Picture:
    """Checks a picture, and restores each frame of it."""
    if isinstance(image, Image.Image):
        return _map_pil(restore, image)
    if isinstance(image, jax.Array):
        return jnp.asarray(map_frames(restore, np.asarray(image)))
    if not isinstance(image, np.ndarray):
        is_file = isinstance(image, str | bytes | os.PathLike)
        hint = "; restore_jax.api.restore takes a path or bytes" * is_file
        raise UserError(f"expected an array or a PIL image, not {type(image).__name__}{hint}")
    return _map_array(restore, image, Space())


def _map_array(restore: RestoreFrame, image: np.ndarray, space: Space) -> np.ndarray:
    _check(image)
    if image.ndim == 4:
        return np.stack([restore(frame, space) for frame in image])
    return restore(np.atleast_3d(image), space).reshape(image.shape)


def _check(array: np.ndarray) -> None:
    if array.ndim not in (2, 3, 4) or not array.size or (array.ndim > 2 and array.shape[-1] > 4):
        raise UserError(
            "expected shape (H, W), (H, W, C) or (N, H, W, C) with 1 to 4 channels last, "
            f"not {array.shape}; move a leading channel axis with np.moveaxis(image, -3, -1)"
        )
    if jnp.issubdtype(array.dtype, jnp.floating):
        low, high = float(array.min()), float(array.max())
        if not np.isfinite([low, high]).all():
            raise UserError("expected floats from 0 to 1, but the image holds NaN or infinity")
        # Resampling overshoots a little; that is clipped, not refused.
        if low < -0.25 or high > 1.25:
            raise UserError(
                f"expected floats from 0 to 1, not {low:g} to {high:g}; "
                "divide values that run to 255 by 255"
            )
    elif array.dtype.kind != "u" or array.dtype.itemsize > 2:
        raise UserError(f"expected uint8, uint16 or float pixels, not {array.dtype}")


def _map_pil(restore: RestoreFrame, image: Image.Image) -> Image.Image:
    source: Any = (image := ImageOps.exif_transpose(image))
    info: dict[Any, Any] = {
        key: image.info[key] for key in ("icc_profile", "exif", "dpi") if key in image.info
    }
    if image.mode == "I":
        source = image.convert("I;16")
    elif image.mode not in _PIL_MODES or "transparency" in image.info:
        colours = "L" if image.mode in ("1", "L") else "RGB"
        source = image.convert(colours + "A" * image.has_transparency_data)
        if image.mode in ("CMYK", "LAB"):
            info.pop("icc_profile", None)
    space = Space.of_profile(info.get("icc_profile"), 3 if "RGB" in source.mode else 1)
    result = Image.fromarray(_map_array(restore, np.asarray(source), space))
    result.info.update(info)
    return result
