"""Step 1: the working space. Models expect sRGB's tone curve, but work in any RGB gamut."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from restore_jax.imaging.colour import (
    TRANSFER_GAMMAS,
    from_float,
    linear_to_srgb,
    luma,
    to_float,
    white,
)
from restore_jax.imaging.hdr import HDR_TRANSFERS, ordinary_picture, with_headroom
from restore_jax.imaging.types import Pixels


class Space(NamedTuple):
    """How a source encodes light. Its primaries are left alone, so a wide gamut is not clipped."""

    curve: Float[np.ndarray, " levels"] | None = None
    """The sRGB level of evenly spaced greys, or None for sRGB's own curve."""

    @classmethod
    def of_profile(cls, icc: bytes | None, colours: int) -> "Space":
        """For a photo with one or three colour channels."""
        if not icc:
            return cls()
        from restore_jax.photos.profiles import tone_curve  # Arrays should not wait for libvips.

        return cls(tone_curve(icc, colours))

    @classmethod
    def of_transfer(cls, code: int) -> "Space":
        """For a clip."""
        if code not in TRANSFER_GAMMAS:
            return cls()
        return cls(np.asarray(linear_to_srgb(np.linspace(0, 1, 65536) ** TRANSFER_GAMMAS[code])))  # type: ignore[arg-type]

    def enter(self, colour: Pixels) -> Pixels:
        """Grey or RGB of any accepted type, as RGB that a model can take."""
        if colour.dtype.kind == "u":
            colour = colour.astype(colour.dtype.newbyteorder("="), copy=False)
        else:
            colour = colour.astype(np.float32, copy=False).clip(0, 1)
        if self.curve is not None:
            levels = np.linspace(0, 1, len(self.curve))
            colour = _remapped(colour, levels, self.curve, np.dtype(np.uint16))
        return colour if colour.shape[-1] == 3 else colour.repeat(3, axis=-1)

    def leave(self, rgb: Pixels, like: Pixels) -> Pixels:
        """The inverse of `enter`."""
        if like.shape[-1] < 3:
            rgb = from_float(luma(to_float(rgb))[..., None], rgb.dtype)
        if self.curve is not None:
            levels = np.linspace(0, 1, len(self.curve))
            rgb = _remapped(rgb, self.curve + levels * 1e-9, levels, like.dtype)
        return rgb.astype(like.dtype, copy=False)


def colour_and_alpha(frame: Pixels) -> tuple[Pixels, Pixels | None]:
    """A frame's one or three colour channels, and its plane of opacity if it has one."""
    colours = 3 if frame.shape[-1] >= 3 else 1
    return frame[..., :colours], frame[..., colours] if frame.shape[-1] > colours else None


def ordinary_range(frame: Pixels, transfer: int | None) -> Pixels:
    """The ordinary picture within a PQ or HLG frame. Any other is its own."""
    if transfer not in HDR_TRANSFERS:
        return frame
    colour, alpha = colour_and_alpha(frame)
    picture = ordinary_picture(colour, transfer)
    return (
        picture if alpha is None else np.dstack([picture, from_float(to_float(alpha), np.uint16)])
    )


def in_ordinary_range(
    restore: Callable[[Pixels], Pixels], frame: Pixels, transfer: int | None
) -> Pixels:
    """Restores a frame, of which `restore` sees the `ordinary_range`."""
    changed = restore(ordinary_range(frame, transfer))
    if transfer not in HDR_TRANSFERS:
        return changed
    colour, alpha = colour_and_alpha(frame)
    result = with_headroom(colour_and_alpha(changed)[0], colour, transfer)
    return result if alpha is None else np.dstack([result, alpha])


def _remapped(pixels: Pixels, old: np.ndarray, new: np.ndarray, dtype: np.dtype) -> Pixels:
    if pixels.dtype.kind != "u":
        return from_float(np.interp(pixels, old, new), dtype)
    table = from_float(np.interp(np.linspace(0, 1, white(pixels.dtype) + 1), old, new), dtype)
    return np.asarray(table[pixels])
