"""Telling what a file holds from its first bytes."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

SUFFIXES = {
    "jpeg": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "png": (".png",),
    "tiff": (".tif", ".tiff"),
    "webp": (".webp",),
    "avif": (".avif",),
    "heic": (".heic", ".heif", ".hif"),
    "bmp": (".bmp",),
}
"""The formats that can be written, each with its usual extension first."""

FORMAT_OF_SUFFIX = {suffix: name for name, suffixes in SUFFIXES.items() for suffix in suffixes}

_RAW_SUFFIXES = ".dng .cr2 .cr3 .nef .nrw .arw .orf .rw2 .raf .pef .srw"
_READ_ONLY_SUFFIXES = f"{_RAW_SUFFIXES} .gif .mpo"
_REFUSED_SUFFIXES = ".jxl .exr .hdr"
PHOTO_SUFFIXES = {*FORMAT_OF_SUFFIX, *_READ_ONLY_SUFFIXES.split(), *_REFUSED_SUFFIXES.split()}

_SIGNATURES = {
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n",
    "raw": rb"II\*\0.{4}CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|.{4}ftypcrx ",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "webp": rb"RIFF.{4}WEBP",
    "avif": rb".{4}ftyp(.{4}){0,6}avi[fs]",
    "heic": rb".{4}ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    "bmp": rb"BM.{4}\0\0\0\0",
    "gif": rb"GIF8[79]a",
    "hdr": rb"v/1\x01|#\?RADIANCE|#\?RGBE",
    "video": rb".{4}(ftyp|moov|mdat|wide)|\x1aE\xdf\xa3|RIFF.{4}AVI |(.{4})?G.{187}(.{4})?G",
}


def sniff(path: Path) -> str | None:
    """A key of `SUFFIXES`, "raw", "gif", "hdr", "video", or None for anything else."""
    with path.open("rb") as file:
        head = file.read(256)
    kind = next((k for k, start in _SIGNATURES.items() if re.match(start, head, re.DOTALL)), None)
    return "raw" if kind == "tiff" and _is_raw(path) else kind


def _is_raw(path: Path) -> bool:
    """Most RAW files are TIFFs whose first image is a preview, which a TIFF reader would take."""
    from restore_jax.photos.tiff_structure import holds_sensor_data

    return holds_sensor_data(path, named_raw=path.suffix.lower() in _RAW_SUFFIXES.split())


def is_photo(path: Path) -> bool:
    """Whether a file is named like a photo, and so should be one, or is one under any name."""
    if path.suffix.lower() in PHOTO_SUFFIXES:
        return path.is_file() or not path.exists()  # A dead link is reported; a pipe would hang.
    return path.is_file() and os.access(path, os.R_OK) and sniff(path) not in (None, "video")


def _raise(error: OSError) -> None:
    raise error


def visible_files(
    folder: Path,
    *,
    skip: Path | None = None,
    on_error: Callable[[OSError], None] = _raise,
    on_hidden: Callable[[Path], None] = lambda _: None,
) -> Iterator[Path]:
    """All files under a folder in a fixed order, less hidden ones and those under `skip`."""
    seen = {skip.resolve()} if skip else set()
    for parent, folders, files in os.walk(folder, onerror=on_error, followlinks=True):
        for name in itertools.filterfalse(is_visible, folders + files):
            on_hidden(Path(parent, name))
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name
            for name in folders
            if is_visible(name) and Path(parent, name).resolve() not in seen
        )
        yield from (Path(parent, name) for name in sorted(files) if is_visible(name))


def is_visible(name: str) -> bool:
    """False for what operating systems and NAS drives scatter among photos."""
    return not name.startswith(".") and name not in ("__MACOSX", "@eaDir")
