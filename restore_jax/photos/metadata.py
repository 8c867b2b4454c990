"""Carrying EXIF and XMP to a photo whose pixels have changed and been turned upright."""

import io
import re
import struct
from pathlib import Path

import pyvips
from PIL import ExifTags, Image

from restore_jax.photos.photo import Photo

_TAG = ExifTags.Base
_DESCRIPTIVE = (
    _TAG.ImageDescription,
    _TAG.Make,
    _TAG.Model,
    _TAG.Software,
    _TAG.DateTime,
    _TAG.Artist,
    _TAG.Copyright,
)
_EXIF_PREFIX = b"Exif\0\0"


def _copy_descriptive(source: Image.Exif, destination: Image.Exif) -> None:
    """Copies the tags that describe the shot, not those that describe a TIFF's pixel layout."""
    for tag in _DESCRIPTIVE:
        if tag in source:
            destination[tag] = source[tag]
    for ifd in (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo):
        if ifd in source:
            # These two hold file offsets, which would point at nothing.
            pointers = (_TAG.MakerNote, ExifTags.IFD.Interop)
            destination[ifd] = {k: v for k, v in source.get_ifd(ifd).items() if k not in pointers}


def tiff_exif(path: Path) -> bytes | None:
    """The EXIF of a TIFF or a TIFF-based RAW file, which libvips does not read."""
    source, exif = Image.Exif(), Image.Exif()
    with path.open("rb") as file:
        if file.read(4) not in (b"II*\0", b"MM\0*"):
            return None
        file.seek(0)
        source.load_from_fp(file)
        _copy_descriptive(source, exif)
    return exif.tobytes() if len(exif) else None


def add_tiff_exif(tiff: bytes, exif: bytes) -> bytes:
    """Appends a directory with EXIF to a tiled TIFF. (Pillow would shift strips' offsets.)"""
    source, directory = Image.Exif(), Image.Exif()
    source.load(exif)
    directory.load_from_fp(io.BytesIO(tiff))
    _copy_descriptive(source, directory)
    tiff += b"\0" * (len(tiff) % 2)
    appended = directory.tobytes(len(tiff))[len(_EXIF_PREFIX) + 8 :]
    return tiff[:4] + struct.pack(f"{directory.endian}I", len(tiff)) + tiff[8:] + appended


def _unlink_thumbnail(exif: bytes) -> bytes:
    """Ends the chain of directories after the first, so that libvips drops the second's picture."""
    tiff = exif.removeprefix(_EXIF_PREFIX)
    order = "<" if tiff.startswith(b"II") else ">"
    (first,) = struct.unpack_from(f"{order}I", tiff, 4)
    link = first + 2 + 12 * struct.unpack_from(f"{order}H", tiff, first)[0]
    return tiff[:link] + bytes(4) + tiff[link + 4 :]


def _parsed(exif: bytes) -> pyvips.Image:
    """libvips writes only the EXIF tags that it parsed itself, so hand them over in a tiny WebP."""
    carrier = io.BytesIO()
    Image.new("RGB", (1, 1)).save(carrier, "WEBP", exif=_unlink_thumbnail(exif))
    return pyvips.Image.webpload_buffer(carrier.getvalue())


def upright_exif(exif: bytes) -> bytes:
    """EXIF with no orientation and no thumbnail, for encoders other than libvips."""
    tags = Image.Exif()
    tags.load(exif)
    tags.pop(_TAG.Orientation, None)
    return tags.tobytes()


def fresh_xmp(xmp: bytes) -> bytes:
    """XMP without its orientation, thumbnails, or pointers to a gain map or an appended clip."""
    stale = rb"tiff:Orientation|xmp:Thumbnails|G?Container:Directory|hdrgm:\w+|GCamera:M\w+"
    return re.sub(rb'\s(?:%s)="[^"]*"|<(%s)\b.*?</\1>' % (stale, stale), b"", xmp, flags=re.DOTALL)


def attach(image: pyvips.Image, photo: Photo) -> pyvips.Image:
    """The image with the photo's profile and metadata, less the orientation and thumbnail."""
    xres, yres = photo.pixels_per_mm or (72 / 25.4,) * 2
    image = image.copy(xres=xres, yres=yres)
    blobs = {
        "icc-profile-data": photo.icc,
        "xmp-data": photo.xmp and fresh_xmp(photo.xmp),
        "iptc-data": photo.iptc,
    }
    for name, blob in blobs.items():
        if blob:
            image.set_type(pyvips.GValue.blob_type, name, blob)
    if photo.exif:
        parsed = _parsed(photo.exif)
        for name in parsed.get_fields():
            if name.startswith("exif-"):
                image.set_type(parsed.get_typeof(name), name, parsed.get(name))
        image.set_type(pyvips.GValue.gint_type, "orientation", 1)
    return image
