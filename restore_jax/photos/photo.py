"""A decoded photo, and its passage to and from libvips."""

import dataclasses

import numpy as np
import pyvips

from restore_jax.errors import UserError
from restore_jax.imaging.types import Pixels

MAX_PIXELS = 300_000_000

pyvips.cache_set_max(0)  # It would keep finished photos in memory.


@dataclasses.dataclass(frozen=True)
class Photo:
    """Upright pixels, and what must travel with them.

    Attributes:
        pixels: uint8 or uint16 at full scale; grey or RGB, then straight alpha if any.
        bits: the precision in the file, for formats that offer 10 or 12.
        notes: what the file held that this does not, to tell the user.
    """

    pixels: Pixels
    icc: bytes | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    iptc: bytes | None = None
    pixels_per_mm: tuple[float, float] | None = None
    bits: int = 16
    lossless: bool = False
    notes: tuple[str, ...] = ()

    @property
    def colours(self) -> int:
        return 3 if self.pixels.shape[-1] >= 3 else 1

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[-1] > self.colours

    def without_metadata(self) -> "Photo":
        """The colour profile stays: without it the pixels would mean other colours."""
        return dataclasses.replace(self, exif=None, xmp=None, iptc=None)


def check_size(width: int, height: int) -> None:
    """Refuses a picture past the limit. Call it with the header's size, before decoding."""
    if width * height > MAX_PIXELS:
        raise UserError(f"{width}x{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")


def to_vips(pixels: Pixels) -> pyvips.Image:
    """Wraps pixels without copying them."""
    height, width, bands = pixels.shape
    deep = pixels.dtype == np.uint16
    memory = np.ascontiguousarray(pixels).data
    image = pyvips.Image.new_from_memory(
        memory, width, height, bands, "ushort" if deep else "uchar"
    )
    spaces = ("grey16", "rgb16") if deep else ("b-w", "srgb")
    return image.copy(interpretation=spaces[bands >= 3])


def from_vips(image: pyvips.Image) -> Pixels:
    """Runs a libvips pipeline into an array."""
    dtype = np.uint16 if image.format == "ushort" else np.uint8
    return np.frombuffer(image.write_to_memory(), dtype).reshape(image.height, image.width, -1)
