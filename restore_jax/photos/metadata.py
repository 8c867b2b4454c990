"""Carrying EXIF and IPTC, through exiv2, to a photo that has been changed and turned upright."""

import contextlib
import io
import threading
from collections.abc import Iterator
from typing import Any

from PIL import Image

from restore_jax.photos import xmp
from restore_jax.photos.photo import Photo

_LOCK = threading.Lock()
"""exiv2's XMP parser, which reading runs, is not safe in threads."""

_LAYOUT = {
    *(254, 255, 256, 257, 258, 259, 262, 263, 266, 273, 277, 278, 279, 280, 281, 284, 297, 301),
    *(317, 320, 322, 323, 324, 325, 330, 332, 333, 334, 338, 339, 340, 341, 347, 513, 514),
    *(529, 530, 532, 700, 33723, 34675, 37724),
}
"""Tags that say how a TIFF stores its pixels, or hold what is carried apart from EXIF."""
_DESCRIPTIVE = (270, 271, 272, 305, 306, 315, 18246, 33432)
"""All that is true of a RAW file's first directory once the picture is developed."""
_OTHER_IMAGES = ("SubImage", "SubThumb", "Image2", "Image3", "Thumbnail", "PanaRaw", "MpfInfo")
_SIZES = (
    ("Exif.Photo.PixelXDimension", "Exif.Photo.PixelYDimension"),
    ("Exif.Image.ImageWidth", "Exif.Image.ImageLength"),
)
_POINTS = ("Exif.Photo.SubjectArea", "Exif.Photo.SubjectLocation")
_ORIENTATION = "Exif.Image.Orientation"


@contextlib.contextmanager
def _opened(data: bytes) -> Iterator[Any]:
    """Always from memory, as exiv2 would take some file names for addresses."""
    import exiv2  # Training reads and writes photos without it.

    with _LOCK:
        exiv2.LogMsg.setLevel(exiv2.LogMsg.Level.mute)
        try:
            image = exiv2.ImageFactory.open(data)
            image.readMetadata()
            yield image
        except exiv2.Exiv2Error as error:
            raise ValueError(error.message) from error


def _carrier(exif: bytes = b"") -> bytes:
    """A tiny WebP. exiv2 and libvips take and give EXIF only within a picture."""
    file = io.BytesIO()
    Image.new("RGB", (1, 1)).save(file, "WEBP", exif=exif)
    return file.getvalue()


def _written(image: Any) -> bytes:
    image.writeXmpFromPacket(True)
    image.writeMetadata()
    return bytes(image.data())


def _is_stale(datum: Any, kind: str) -> bool:
    if datum.groupName() != "Image":
        return bool(datum.groupName().startswith(_OTHER_IMAGES))
    if kind == "raw":
        return datum.tag() not in _DESCRIPTIVE
    return kind == "tiff" and datum.tag() in _LAYOUT


def _turn(exif: Any, orientation: int, size: tuple[int, int]) -> None:
    for key in _POINTS:
        if key in exif and (count := exif[key].count()) >= 2:
            x, y, *extent = (exif[key].toInt64(index) for index in range(count))
            x, y, _, _ = xmp.turned_box((x, y, 0, 0), orientation, size)
            numbers = [max(x, 0), max(y, 0), *extent[:: -1 if orientation > 4 else 1]]
            exif[key] = " ".join(map(str, numbers))
    for keys in _SIZES:
        for key, length in zip(keys, size[:: -1 if orientation > 4 else 1], strict=True):
            if key in exif:
                exif[key] = str(length)
    if _ORIENTATION in exif:
        exif[_ORIENTATION] = "1"


def _stored_size(photo: Photo) -> tuple[int, int]:
    height, width, _ = photo.pixels.shape
    return (height, width) if photo.orientation > 4 else (width, height)


def _read_tags(photo: Photo, data: bytes, kind: str) -> Photo:
    import exiv2

    exif, iptc = exiv2.ExifData(), exiv2.IptcData()
    if kind in ("heic", "avif"):  # Each of their pictures can have EXIF, and exiv2 takes any.
        data, photo = exif_carrier(photo), photo.replace(exif=None)
    with _opened(data) as source:
        for datum in source.exifData():
            if not _is_stale(datum, kind):
                exif.add(datum)
        for datum in source.iptcData():
            iptc.add(datum)
        order, packet = source.byteOrder(), source.xmpPacket().encode(errors="surrogateescape")
    if kind in ("heic", "avif", "raw") and _ORIENTATION in exif:  # Their decoders have turned them.
        photo = photo.replace(orientation=exif[_ORIENTATION].toInt64())
    if kind in ("png", "raw", "tiff"):
        photo = photo.replace(xmp=photo.xmp or packet or None)
    photo = photo.replace(iptc=iptc if len(iptc) else None)
    if not len(exif):
        return photo
    if photo.orientation != 1:
        _turn(exif, photo.orientation, _stored_size(photo))
    with _opened(_carrier()) as carrier:
        carrier.setByteOrder(order)  # Maker notes that exiv2 does not know depend on it.
        carrier.setExifData(exif)
        written = _written(carrier)
    blob = Image.open(io.BytesIO(written)).info["exif"].removeprefix(b"Exif\0\0")
    with _opened(written) as carrier:
        kept = {datum.key() for datum in carrier.exifData()}
    lost = {d.tagName() for d in exif if d.key() not in kept and d.size() > 1024}
    notes = [f"the EXIF tag {name} was left out, as it is too large" for name in sorted(lost)]
    return photo.replace(*notes, exif=blob)


def read_metadata(photo: Photo, data: bytes, kind: str) -> Photo:
    """The photo with its file's EXIF, IPTC and XMP, made true of the upright picture."""
    try:
        photo = _read_tags(photo, data, kind)
    except ValueError:
        photo = photo.replace("its tags cannot be read, and were left out", exif=None)
    return photo.replace(
        xmp=photo.xmp and xmp.upright(photo.xmp, photo.orientation, _stored_size(photo))
    )


def exif_carrier(photo: Photo) -> bytes:
    """A WebP with the photo's EXIF."""
    return _carrier(photo.exif or b"")


def with_tags(data: bytes, photo: Photo) -> bytes:
    """A JPEG, PNG, TIFF or WebP with the photo's EXIF and IPTC."""
    if not (photo.exif or photo.iptc):
        return data
    import exiv2

    tags = exiv2.ExifData()
    with _opened(exif_carrier(photo)) as carrier:
        order = carrier.byteOrder()
        for datum in carrier.exifData():
            tags.add(datum)
    with _opened(data) as image:
        if image.mimeType() == "image/tiff":
            for datum in tags:
                if datum.groupName() != "Image" or datum.tag() not in _LAYOUT:
                    image.exifData()[datum.key()] = datum.value()
        else:
            image.setByteOrder(order)
            image.setExifData(tags)
        if photo.iptc:
            image.setIptcData(photo.iptc)
        return _written(image)
