"""Accepting images in the forms that Python users hold them, and giving the same form back."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from PIL import Image, ImageOps

from restore_jax.errors import UserError
from restore_jax.imaging.colour import from_float, luma, to_float
from restore_jax.imaging.types import Pixels

Picture = TypeVar("Picture", np.ndarray, jax.Array, Image.Image)
RestoreRgb = Callable[[Pixels], Pixels]

_PIL_MODES = ("L", "LA", "RGB", "RGBA", "I;16", "I;16B", "F")


def map_rgb(restore: RestoreRgb | None, image: Picture) -> Picture:
    """Checks a picture and restores its colour channels; with `None`, copies it."""
    if isinstance(image, Image.Image):
        return _map_pil(restore, image)
    if isinstance(image, jax.Array):
        return jnp.asarray(map_rgb(restore, np.asarray(image)))
    if not isinstance(image, np.ndarray):
        raise UserError(f"expected an array or a PIL image, not {type(image).__name__}")
    _check(image)
    if restore is None:
        return image.copy()
    if image.ndim == 4:
        return np.stack([_map_pixels(restore, pixels) for pixels in image])
    return _map_pixels(restore, np.atleast_3d(image)).reshape(image.shape)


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


def _map_pixels(restore: RestoreRgb, pixels: Pixels) -> Pixels:
    colours = 3 if pixels.shape[-1] >= 3 else 1
    colour = pixels[..., :colours]
    if pixels.dtype.kind == "u":
        colour = colour.astype(pixels.dtype.newbyteorder("="), copy=False)
    else:
        colour = colour.astype(np.float32, copy=False).clip(0, 1)
    if colours == 1:
        grey = luma(to_float(restore(colour.repeat(3, axis=-1))))
        restored = from_float(grey[..., None], colour.dtype)
    else:
        restored = restore(colour)
    if pixels.shape[-1] > colours:
        restored = np.concatenate([restored, pixels[..., colours:]], axis=-1)
    return restored.astype(pixels.dtype, copy=False)


def _map_pil(restore: RestoreRgb | None, image: Image.Image) -> Image.Image:
    if restore is None:
        return image.copy()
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
    result = Image.fromarray(map_rgb(restore, np.asarray(source)))
    result.info.update(info)
    return result
