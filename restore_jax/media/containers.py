"""Which files are clips, and opening them."""

import contextlib
import importlib.util
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from restore_jax.errors import UserError

CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
"""Those that can be written, as FFmpeg names them."""

_SUFFIXES = (*CONTAINERS, ".3gp", ".avi", ".flv", ".m2ts", ".mpeg", ".mpg", ".mts", ".vob", ".wmv")
_NOT_CLIPS = ("_pipe", "image2", "tty", "bin", "adf", "idf", "ico", "fits", "_pix")
"""How the names end of FFmpeg's readers for stills and for text."""


class NoVideoError(UserError):
    """FFmpeg reads the file, but it is sound, text or a still."""


@contextlib.contextmanager
def opened(source: Path) -> Iterator[tuple[Any, Any]]:
    """The container and its main video stream."""
    import av

    # A file object, as FFmpeg would read a colon in a name as a protocol. With no protocols, a
    # playlist opens nothing. With no buffer, a signal is never handled, and lost, inside FFmpeg.
    options = {"protocol_whitelist": "none"}
    with (
        source.open("rb", buffering=0) as file,
        av.open(file, "r", container_options=options) as reader,
    ):
        cover = av.stream.Disposition.attached_pic
        videos = [stream for stream in reader.streams.video if not stream.disposition & cover]
        if not videos or reader.format.name.endswith(_NOT_CLIPS):
            raise NoVideoError("holds no video")
        best = reader.streams.best("video")
        video = best if best in videos else videos[0]
        if video.codec_context is None:
            raise UserError("its video codec cannot be decoded")
        video.codec_context.thread_type = "AUTO"
        yield reader, video


def holds_video(path: Path, *, looks_like_one: bool) -> bool:
    """Whether FFmpeg finds a clip. Where it cannot tell, the name and first bytes decide."""
    expected = looks_like_one or path.suffix.lower() in _SUFFIXES
    if not importlib.util.find_spec("av"):
        return expected
    import av

    try:
        with opened(path) as (reader, video):
            # FFmpeg takes some arbitrary bytes for a bare stream, but cannot then decode them.
            first = itertools.islice(reader.decode(video), 2)
            return expected or [frame.is_corrupt for frame in first] == [False, False]
    except NoVideoError:
        return False
    except (av.FFmpegError, UserError):
        return expected
