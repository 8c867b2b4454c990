"""Carrying a clip's tags, chapters and dispositions."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import av

from restore_jax.media.timeline import fraction, start_of
from restore_jax.photos.boxes import Box, boxes, named

_OF_THE_OLD_FILE = re.compile(
    "major_brand|minor_version|compatible_brands|encoder|vendor_id|alpha_mode|"
    "(duration|bps|number_of_.*|_statistics_.*)(-eng)?",
    re.IGNORECASE,
)
_HAVE_BOXES = {"title", "artist", "album", "comment", "copyright", "date", "genre", "creation_time"}
"""Tags for which MP4 and MOV have a place of their own."""
_TAG_BOXES = (b"udta", b"meta")
_XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")


def _lasting(tags: Mapping[str, str]) -> dict[str, str]:
    kept = {name: text for name, text in tags.items() if not _OF_THE_OLD_FILE.fullmatch(name)}
    if "creation_time" in kept:  # FFmpeg joins a tag that a file has twice.
        kept["creation_time"] = kept["creation_time"].partition(";")[0]
    return kept


def keeps_boxes(reader: Any, container: str) -> bool:
    """Whether the tags can be moved as they are, by `graft_boxes`."""
    return reader.format.name.startswith("mov") and container in ("mp4", "mov")


def writer_options(reader: Any, container: str) -> dict[str, str]:
    """For opening the output. The same frames give the same bytes, so a result can be known."""
    unusual = {name.lower() for name in _lasting(reader.metadata)} - _HAVE_BOXES
    as_keys = unusual and container in ("mp4", "mov") and not keeps_boxes(reader, container)
    return {"fflags": "+bitexact"} | ({"movflags": "use_metadata_tags"} if as_keys else {})


def copy_tags(reader: Any, writer: Any, streams: Mapping[int, Any], *, strip: bool) -> None:
    """Stripping leaves what a player needs to choose a track: its language and disposition."""
    for index, stream in streams.items():
        source = reader.streams[index]
        stream.disposition = source.disposition & ~av.stream.Disposition.multilayer
        tags = _lasting(source.metadata)
        stream.metadata.clear()
        stream.metadata.update({k: v for k, v in tags.items() if not strip or k == "language"})
    if strip:
        return
    writer.metadata.update(_lasting(reader.metadata))
    chapters = reader.chapters()
    for chapter in chapters:
        shift = round(start_of(reader) / fraction(chapter["time_base"]))
        chapter.update({edge: max(chapter[edge] - shift, 0) for edge in ("start", "end")})
    writer.set_chapters(chapters)


def _holds_tags(file: BinaryIO, box: Box) -> bool:
    """Beside the movie lie XMP, and Samsung's index with its slow-motion marks."""
    file.seek(box.body)
    return box.name == b"sefd" or (box.name == b"uuid" and file.read(16) == _XMP_BOX)


def graft_boxes(source: Path, output: Path) -> None:
    """Gives a fresh MP4 or MOV the source's boxes of tags, byte for byte.

    FFmpeg drops those it does not know, and writes Apple's where Apple's programs do not look.
    """
    with source.open("rb") as file:
        inside = boxes(file, named(file)[b"moov"]) if b"moov" in named(file) else ()
        theirs = [(box.name, box.read(file)) for box in inside if box.name in _TAG_BOXES]
        after = b"".join(box.read(file) for box in boxes(file) if _holds_tags(file, box))
    with output.open("r+b") as file:
        movie = named(file)[b"moov"]  # It comes last, so that no offset changes.
        ours = [box.read(file) for box in boxes(file, movie) if box.name not in dict(theirs)]
        body = b"".join([*ours, *(data for _, data in theirs)])
        file.seek(movie.start)
        file.write((len(body) + 8).to_bytes(4) + b"moov" + body + after)
        file.truncate()
