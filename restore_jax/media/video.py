"""Restoring a clip frame by frame, with everything else in the file passed through."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from tqdm import tqdm

from restore_jax.atomic import atomically
from restore_jax.errors import UserError
from restore_jax.imaging.types import Pixels
from restore_jax.inference.controls import Controls
from restore_jax.inference.restorer import Restorer
from restore_jax.inference.space import Space
from restore_jax.inference.temporal import SteadyRestorer
from restore_jax.photos.formats import HDR_TRANSFERS
from restore_jax.photos.photo import from_vips, to_vips

_CONTAINERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_COLOUR_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
# The fast 8-bit path rounds down, which shows once brightened. At 16 bits these corrupt colours.
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT


@contextlib.contextmanager
def _opened(source: Path) -> Iterator[tuple[Any, Any]]:
    """The container and its main video stream."""
    # A file object, as FFmpeg would read a colon in a name as a protocol.
    with source.open("rb") as file, av.open(file, "r") as reader:
        video = reader.streams.best("video")
        if video is None:
            raise UserError("holds no video")
        if video.codec_context is None:
            raise UserError("its video codec cannot be decoded")
        video.codec_context.thread_type = "AUTO"
        yield reader, video


def restore_clip(
    restorer: Restorer, source: Path, output: Path, *, controls: Controls, strip_metadata: bool
) -> list[str]:
    """Streams one clip into another, atomically. Returns notes on what could not be kept."""
    try:
        with _opened(source) as (reader, video):
            first = next(reader.decode(video), None)
        if first is None:
            raise UserError("holds no video frames")
        if first.color_trc in HDR_TRANSFERS:
            raise UserError("HDR (PQ or HLG) clips are not supported; export an SDR copy")
        with (
            _opened(source) as (reader, video),
            atomically(output) as partial,
            partial.open("w+b") as file,
            av.open(file, "w", _CONTAINERS[output.suffix.lower()]) as writer,
        ):
            encoder = _add_encoder(writer, video, first)
            copies, notes = _add_copies(reader, writer, video)
            if not strip_metadata:
                writer.metadata.update(reader.metadata)
                for index, stream in {**copies, video.index: encoder}.items():
                    stream.metadata.update(reader.streams[index].metadata)
            restore = SteadyRestorer(restorer, controls, Space.of_transfer(first.color_trc))
            frames = _demux(reader, video, writer, copies)
            for frame in _restored(frames, restore, first, encoder.codec_context):
                writer.mux(encoder.encode(frame))
            writer.mux(encoder.encode())
        return notes
    except UserError as error:
        raise UserError(f"{source}: {error}") from error
    except av.FFmpegError as error:
        raise UserError(f"{source}: cannot be converted ({error.strerror})") from error


def _demux(reader: Any, video: Any, writer: Any, copies: dict[int, Any]) -> Iterator[Any]:
    """Yields the video's frames, and meanwhile copies the other streams' packets across."""
    with tqdm(total=video.frames or None, unit="frame", disable=None) as progress:
        for packet in reader.demux():
            if packet.is_corrupt:
                raise UserError("is damaged or cut short")
            if packet.stream.index in copies and packet.size:
                packet.stream = copies[packet.stream.index]
                writer.mux(packet)
            elif packet.stream is video:
                for frame in packet.decode():
                    yield frame
                    progress.update()


def _restored(
    frames: Iterator[Any], restore: SteadyRestorer, first: Any, context: Any
) -> Iterator[Any]:
    """Each frame restored, in the encoder's pixel format and at its own time."""
    to_rgb, to_yuv = VideoReformatter(), VideoReformatter()
    deep = first.format.components[0].bits > 8
    rgb, flags = ("rgb48le", Interpolation.BILINEAR) if deep else ("rgb24", _EXACT)
    before = None
    for frame in frames:
        if frame.pts is None or (before is not None and frame.time < before):
            raise UserError("has missing or disordered timestamps; remux it to MP4 first")
        seconds, before = 0.0 if before is None else frame.time - before, frame.time
        pixels = to_rgb.reformat(frame, format=rgb, interpolation=flags).to_ndarray()
        upright = restore(_turn(pixels, first.rotation), seconds=seconds)
        result = to_yuv.reformat(
            av.VideoFrame.from_ndarray(_turn(upright, -first.rotation), rgb),
            format=context.pix_fmt,
            dst_colorspace=context.colorspace,
            dst_color_range=context.color_range,
            interpolation=flags,
        )
        result.pts, result.duration, result.time_base = frame.pts, frame.duration, frame.time_base
        yield result


def _turn(pixels: Pixels, degrees: int) -> Pixels:
    """Anticlockwise quarter turns, since the models learnt from upright pictures."""
    clockwise = round(-degrees / 90) % 4 * 90
    return from_vips(to_vips(pixels).rot(f"d{clockwise}")) if clockwise else pixels


def _add_encoder(writer: Any, video: Any, first: Any) -> Any:
    """H.264, or VP9 for WebM, at a quality that looks lossless, tagged like the source."""
    if writer.format.name == "webm":
        codec, options = "libvpx-vp9", {"crf": "20", "b": "0", "cpu-used": "5", "row-mt": "1"}
    else:
        codec, options = "libx264", {"crf": "18", "preset": "veryfast"}
    encoder = writer.add_stream(codec, video.guessed_rate or 25, options)
    context = encoder.codec_context
    context.width, context.height = first.width, first.height
    encoder.time_base = context.time_base = video.time_base
    context.thread_type = "AUTO"
    sampling = "444" if first.width % 2 or first.height % 2 else "420"
    context.pix_fmt = f"yuv{sampling}p" + "10le" * (first.format.components[0].bits > 8)
    for tag in _COLOUR_TAGS:
        setattr(context, tag, getattr(first, tag))
    if first.format.is_rgb:
        context.colorspace = context.color_range = 1  # BT.709, limited range.
    if video.sample_aspect_ratio:
        context.sample_aspect_ratio = video.sample_aspect_ratio
    if matrix := first.side_data.get("DISPLAYMATRIX"):
        encoder.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
    return encoder


def _add_copies(reader: Any, writer: Any, video: Any) -> tuple[dict[int, Any], list[str]]:
    """Output streams for the sound and subtitles, by the index of their source."""
    copies, notes = {}, []
    for stream in reader.streams:
        codec = stream.codec_context.codec.canonical_name if stream.codec_context else None
        if stream.type in ("audio", "subtitle") and codec in writer.supported_codecs:
            copies[stream.index] = writer.add_stream_from_template(stream)
        elif stream.type == "audio":
            raise UserError(f"its {codec} sound does not fit in {writer.format.name}; write a .mkv")
        elif stream is not video:
            notes.append(f"{stream.type} stream {stream.index} was left out")
    return copies, notes
