"""Carrying a clip's sound, subtitles and attachments into another container."""

import io
from typing import Any

import av

_SOUND = {"webm": "libopus", "matroska": "flac", "mp4": "aac", "mov": "aac"}
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 8: "7.1"}
_BITS_PER_CHANNEL = 96_000


def _fits(stream: Any, container: str) -> bool:
    """Tries it, since FFmpeg's lists of what a container takes are wrong both ways."""
    try:
        with av.open(io.BytesIO(), "w", container) as trial:
            if stream.type != "audio":
                trial.add_stream("libopus" if container == "webm" else "aac", 48_000)
            trial.add_stream_from_template(stream, opaque=True)
            trial.start_encoding()
    except (ValueError, av.FFmpegError):
        return False
    return True


class Tracks:
    """All streams but the video. Call it with each of their packets.

    Attributes:
        streams: those written, by the index of their source.
        notes: on those that were converted or left out.
    """

    def __init__(self, reader: Any, writer: Any, video: Any, *, strip: bool, boxes_kept: bool):
        self.streams: dict[int, Any] = {}
        self.notes: list[str] = []
        self._writer, self._converted = writer, set[int]()
        container = writer.format.name
        for stream in reader.streams:
            is_cover = bool(stream.disposition & av.stream.Disposition.attached_pic)
            is_metadata = is_cover or stream.type in ("data", "attachment")
            if stream is video or (is_metadata and strip) or (is_cover and boxes_kept):
                continue
            if stream.type == "attachment" and container == "matroska":
                writer.add_stream_from_template(stream)
            elif (
                stream.type in ("audio", "subtitle")
                and stream.codec_context
                and _fits(stream, container)
            ):
                self.streams[stream.index] = writer.add_stream_from_template(stream, opaque=True)
            elif stream.type == "audio" and stream.codec_context and stream.codec_context.rate:
                self._convert(stream, _SOUND[container])
            elif not _is_written_afresh(stream, reader):
                kind = "cover picture" if is_cover else f"{stream.type} stream {stream.index}"
                name = stream.metadata.get("handler_name") or stream.name
                self.notes.append(f"{kind}{f' ({name})' if name else ''} was left out")

    def _convert(self, stream: Any, codec: str) -> None:
        source, rates = stream.codec_context, av.Codec(codec, "w").audio_rates
        rate = source.rate if not rates or source.rate in rates else 48_000
        layout = _LAYOUTS.get(source.channels, "7.1")
        sound = self._writer.add_stream(codec, rate, layout=layout)
        if codec == "flac":
            sound.codec_context.format = "s16" if source.format.bits <= 16 else "s32"
        else:
            sound.codec_context.bit_rate = _BITS_PER_CHANNEL * sound.codec_context.channels
        self.streams[stream.index] = sound
        self._converted.add(stream.index)
        old, new = source.codec.canonical_name, codec.removeprefix("lib")
        self.notes.append(f"its {old} sound was converted to {new}, which the container can hold")

    def __call__(self, packet: Any) -> None:
        index = packet.stream.index
        if index in self._converted:
            for frame in packet.decode():
                self._writer.mux(self.streams[index].encode(frame))
        elif index in self.streams and packet.size:
            packet.stream = self.streams[index]
            self._writer.mux(packet)

    def finish(self) -> None:
        """Writes what the sound encoders still hold."""
        for index in sorted(self._converted):
            self._writer.mux(self.streams[index].encode())


def _is_written_afresh(stream: Any, reader: Any) -> bool:
    """QuickTime keeps a timecode and the chapters' names in tracks. They travel as tags."""
    is_chapters = (
        reader.chapters()
        and stream.name == "bin_data"
        and stream.frames <= len(reader.chapters()) + 1
    )
    return stream.type == "data" and bool("timecode" in stream.metadata or is_chapters)
