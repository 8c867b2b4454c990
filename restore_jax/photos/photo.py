"""A decoded photo, and its passage to and from libvips."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pyvips

from restore_jax.imaging.hdr import HDR_TRANSFERS
from restore_jax.imaging.types import Pixels
from restore_jax.photos.headers import check_opened
from restore_jax.photos.xmp import gain_map_only

MOTION_CLIP = "the motion photo's clip"
CREDENTIALS_LOST = "its Content Credentials were left out, as they sign the old pixels"

pyvips.cache_set_max(0)  # It would keep finished photos in memory.


class Block(NamedTuple):
    """Metadata that is carried as it is, and so only into the format that it came from."""

    home: str
    label: str
    """What the user would call it."""
    content: Any


@dataclasses.dataclass(frozen=True)
class Photo:
    """Upright pixels, and what must travel with them.

    Attributes:
        pixels: uint8 or uint16 at full scale; grey or RGB, then straight alpha if any.
        cicp: the primaries and transfer, as ITU-T H.273 numbers them, if HDR or BT.2020.
        xmp_extension: a JPEG's second XMP packet, with what did not fit in the first.
        iptc: exiv2's `IptcData`.
        trailer: what followed the picture in its file, such as a motion photo's clip.
        gain_map: a JPEG file, which holds its own description.
        orientation: the EXIF orientation that was undone.
        bits: the precision in the file, for formats that offer 10 or 12.
        damaged: part of the picture is missing, and it was read for the sake of its clip.
        notes: what the file held that this does not, to tell the user.
    """

    pixels: Pixels
    icc: bytes | None = None
    cicp: tuple[int, int] | None = None
    exif: bytes | None = None
    xmp: bytes | None = None
    xmp_extension: bytes | None = None
    iptc: Any = None
    blocks: tuple[Block, ...] = ()
    trailer: Block | None = None
    gain_map: bytes | None = None
    orientation: int = 1
    pixels_per_mm: tuple[float, float] | None = None
    bits: int = 16
    lossless: bool = False
    damaged: bool = False
    notes: tuple[str, ...] = ()

    @property
    def colours(self) -> int:
        return 3 if self.pixels.shape[-1] >= 3 else 1

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[-1] > self.colours

    @property
    def hdr_transfer(self) -> int | None:
        """PQ or HLG, or None for an ordinary photo."""
        return self.cicp[1] if self.cicp and self.cicp[1] in HDR_TRANSFERS else None

    def replace(self, *notes: str, **fields: Any) -> "Photo":
        """A copy with more notes and other fields."""
        return dataclasses.replace(self, notes=self.notes + notes, **fields)

    def without_metadata(self) -> "Photo":
        """The colour profile and gain map stay: without them the picture would look different."""
        return self.replace(
            *([f"{self.trailer.label} was removed with the metadata"] if self.trailer else []),
            exif=None,
            xmp=gain_map_only(self.xmp) if self.gain_map and self.xmp else None,
            xmp_extension=None,
            iptc=None,
            blocks=(),
            trailer=None,
        )


def trailer_block(home: str, content: bytes) -> Block | None:
    """What follows a picture in its file, unless that is only padding."""
    label = MOTION_CLIP if b"ftyp" in content else "the camera's appended data"
    return Block(home, label, content) if content.strip(b"\0\xff\r\n ") else None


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


def upright(image: pyvips.Image, orientation: int) -> pyvips.Image:
    """Undoes an EXIF orientation."""
    if orientation == 1:
        return image
    image = image.copy_memory().copy()
    image.set_type(pyvips.GValue.gint_type, "orientation", orientation)
    return image.autorot()


def photo_of(image: pyvips.Image, decoded: Pixels | None = None) -> Photo:
    """What a libvips loader has opened, with its pixels if they are `decoded` already."""

    def field(name: str, default: Any = None) -> Any:
        return header.get(name) if header.get_typeof(name) else default

    header, notes = image, []
    check_opened(image)
    icc, space = field("icc-profile-data"), image.interpretation
    if space not in ("srgb", "rgb", "rgb16", "b-w", "grey16"):
        notes.append(f"{space.upper()} was converted to sRGB")
        depth = 8 if image.format == "uchar" else 16
        image, icc = image.icc_transform("srgb", embedded=True, depth=depth), None
    orientation = field("orientation", 1)
    if decoded is None or orientation != 1:
        decoded = from_vips(upright(image if decoded is None else to_vips(decoded), orientation))
    return Photo(
        decoded,
        icc=icc,
        xmp=field("xmp-data"),
        orientation=orientation,
        pixels_per_mm=(image.xres, image.yres),
        bits=field("bits-per-sample", 16),
        notes=tuple(notes),
    )
