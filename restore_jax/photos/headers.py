"""What is refused from a file's header. It loads without JAX, so that the answer comes at once."""

import contextlib
import os
import struct
from collections.abc import Iterator
from pathlib import Path

import pyvips

from restore_jax.errors import UserError
from restore_jax.photos.formats import sniff

MAX_PIXELS = 300_000_000

_FAILURES = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, LookupError, struct.error)
_LOADERS = {kind: f"{kind}load_source" for kind in ("jpeg", "png", "tiff", "webp", "gif")}


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turns a failure to read into a `UserError` that names the file."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    except (pyvips.Error, *_FAILURES) as error:
        detail = getattr(error, "strerror", None) or getattr(error, "detail", None) or str(error)
        reason = detail.strip().partition("\n")[0]
        raise UserError(f"{path}: cannot be read ({reason})") from error


def photo_kind(path: Path) -> str:
    """The format, if it is one that can be read."""
    kind = sniff(path)
    if kind == "hdr":
        raise UserError("OpenEXR and Radiance HDR files are not supported; export a PQ or SDR copy")
    if kind is None or kind == "video":
        raise UserError("not a JPEG, PNG, TIFF, WebP, AVIF, HEIC, BMP, GIF or RAW photo")
    return kind


def check_size(width: int, height: int) -> None:
    """Refuses a picture past the limit. Call it with the header's size, before decoding."""
    if width * height > MAX_PIXELS:
        raise UserError(f"{width}x{height} is past the limit of {MAX_PIXELS // 10**6} megapixels")


def check_single(frames: int) -> None:
    """Refuses a file of which one picture would be only a part."""
    if frames > 1:
        raise UserError("animated and multi-page files are not supported; export single images")


def check_opened(image: pyvips.Image, *, counts_pages: bool = False) -> None:
    """Refuses what a libvips loader has opened, before any of it is decoded."""
    check_size(image.width, image.height)
    if image.format not in ("uchar", "ushort"):
        raise UserError("floating-point (HDR) and 32-bit files are not supported")
    if counts_pages and image.get_typeof("n-pages"):
        check_single(image.get("n-pages"))


def check_header(path: Path) -> None:
    """Raises what reading would, where the header shows it. Reading may still find more."""
    with naming(path), path.open("rb") as file, contextlib.suppress(pyvips.Error):
        if (kind := photo_kind(path)) in _LOADERS:
            source = pyvips.SourceCustom()
            source.on_read(file.read)
            source.on_seek(lambda offset, whence=os.SEEK_SET: file.seek(offset, whence))
            image = getattr(pyvips.Image, _LOADERS[kind])(source)
            check_opened(image, counts_pages=kind in ("webp", "gif"))
