"""A TIFF's images and tags, with nothing decoded."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import tifffile

from restore_jax.errors import UserError

_SENSOR = (tifffile.PHOTOMETRIC.CFA, tifffile.PHOTOMETRIC.LINEAR_RAW)
_MAKERS_COMPRESSIONS = (32767, 32769, 32770, 32772, 34713, 65000, 65535)


@contextlib.contextmanager
def parsed(file: BinaryIO) -> Iterator[Any]:
    try:
        with tifffile.TiffFile(file) as tiff:
            yield tiff
    except (TypeError, ZeroDivisionError) as error:  # tifffile passes on whatever a tag holds.
        raise UserError("its TIFF tags are damaged") from error


def images(tiff: Any) -> Iterator[tuple[dict[str, int], Any]]:
    """Each image, after the options with which libvips loads it."""
    for number, page in enumerate(tiff.pages):
        yield {"page": number}, page
        for inner, child in enumerate(page.pages or ()):
            yield {"page": number, "subifd": inner}, child


def holds_sensor_data(path: Path, *, named_raw: bool) -> bool:
    """Whether a TIFF is a camera's RAW file."""
    with path.open("rb") as file, parsed(file) as tiff:
        return any(
            page.is_dng
            or page.photometric in _SENSOR
            or page.compression in _MAKERS_COMPRESSIONS
            or (named_raw and "Make" in page.tags and bool(page.subifds))
            for _, page in images(tiff)
        )
