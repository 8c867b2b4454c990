"""From a clip's frames to RGB, and from RGB into a video stream that is labelled as they were."""

import struct
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from restore_jax.errors import UserError
from restore_jax.imaging.hdr import HDR_TRANSFERS
from restore_jax.imaging.types import Pixels
from restore_jax.media.timeline import Survey, fraction

X264_OPTIONS = {"crf": "18", "preset": "veryfast"}
_COLOUR_TAGS = ("color_range", "colorspace", "color_primaries", "color_trc")
# The fast 8-bit path rounds down, which shows once brightened. At 16 bits these corrupt colours.
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_UNSPECIFIED = 2
_SIDE_DATA_LOST = {
    "DYNAMIC_HDR_PLUS": "HDR10+ metadata was left out, as it describes the old tones",
    "DYNAMIC_HDR_VIVID": "HDR Vivid metadata was left out, as it describes the old tones",
    "AMBIENT_VIEWING_ENVIRONMENT": "its note of the ambient light was left out",
    "A53_CC": "the closed captions within the video were left out",
    "SPHERICAL": "its projection (360° or spatial) was left out",
    "STEREO3D": "its 3D layout was left out",
    "ICC_PROFILE": "its ICC profile was left out",
}


def _is_deep(first: Any) -> bool:
    return bool(first.format.components[0].bits > 8 or first.color_trc in HDR_TRANSFERS)


class Converter:
    """Between a clip's pixel formats and RGB of 8 or 16 bits."""

    def __init__(self, first: Any) -> None:
        self._to_rgb, self._to_yuv = VideoReformatter(), VideoReformatter()
        deep = ("rgb48le", Interpolation.BILINEAR)
        self._rgb, self._flags = deep if _is_deep(first) else ("rgb24", _EXACT)

    def pixels(self, frame: Any, size: tuple[int, int]) -> Pixels:
        """A frame as RGB, as large as fits in `size` with its shape kept."""
        scale = min(size[0] / frame.width, size[1] / frame.height)
        width, height = (max(round(side * scale), 1) for side in (frame.width, frame.height))
        rgb = self._to_rgb.reformat(frame, width, height, self._rgb, interpolation=self._flags)
        return np.asarray(rgb.to_ndarray())

    def frame(self, pixels: Pixels, context: Any) -> Any:
        """A frame for an encoder, between black bars if the picture does not fill it."""
        spare = context.height - pixels.shape[0], context.width - pixels.shape[1], 0
        if any(spare):
            pixels = np.pad(pixels, [(n // 2, n - n // 2) for n in spare])
        return self._to_yuv.reformat(
            av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), self._rgb),
            format=context.pix_fmt,
            dst_colorspace=context.colorspace,
            dst_color_range=context.color_range,
            interpolation=self._flags,
        )


def video_notes(video: Any, first: Any, container: str) -> list[str]:
    """What a video stream holds that a new one will not. Refuses one that cannot be shown."""
    present = {kind.name for kind in first.side_data}
    notes = [note for name, note in _SIDE_DATA_LOST.items() if name in present]
    if present & {"DOVI_RPU_BUFFER", "DOVI_METADATA"}:
        if first.color_trc == _UNSPECIFIED:
            raise UserError("is Dolby Vision with no base layer (profile 5); export HLG or HDR10")
        notes.append("Dolby Vision metadata was left out, so the result is its base layer")
    if container == "webm" and _light_levels(first):
        notes.append("HDR10's mastering levels were left out; MP4 and MKV keep them")
    if first.format.components[0].bits > 10:
        notes.append("it was written with 10 bits a channel")
    tags = {name.lower() for name in video.metadata}
    if "alpha_mode" in tags or any(part.is_alpha for part in first.format.components):
        notes.append("its transparency was left out")
    if video.disposition & av.stream.Disposition.multilayer:
        notes.append("only the first of its views was kept")
    return notes


def _light_levels(first: Any) -> list[str]:
    """HDR10's static metadata as x265 takes it, from FFmpeg's structures."""
    settings = []
    if data := first.side_data.get("MASTERING_DISPLAY_METADATA"):
        *parts, has_primaries, has_luminance = struct.unpack_from("22i", bytes(data))
        if has_primaries and has_luminance:
            numbers = np.divide(parts[::2], parts[1::2]) * ([50_000] * 8 + [10_000] * 2)
            r, g, b, white, (low, high) = numbers.round().astype(int).reshape(5, 2).tolist()
            points = zip(("G", "B", "R", "WP", "L"), (g, b, r, white, (high, low)), strict=True)
            settings.append("master-display=" + "".join(f"{n}({x},{y})" for n, (x, y) in points))
    if data := first.side_data.get("CONTENT_LIGHT_LEVEL"):
        settings.append("max-cll={},{}".format(*struct.unpack_from("2I", bytes(data))))
    return settings


def _codec(container: str, first: Any, frames: int) -> tuple[str, dict[str, str]]:
    """An encoder that players know for such a clip, at a quality that looks lossless."""
    if container == "webm" and _is_deep(first):  # PyAV's VP9 has only 8 bits.
        return "libsvtav1", {"crf": "20", "preset": "10"}
    if container == "webm":
        return "libvpx-vp9", {"crf": "20", "b": "0", "cpu-used": "5", "row-mt": "1"}
    if first.color_trc in HDR_TRANSFERS:
        # With B-frames, x265 leaves the decoding times of one or two frames undefined.
        settings = ":".join(
            ["log-level=none", *["bframes=0"] * (frames < 3), *_light_levels(first)]
        )
        return "libx265", {"crf": "18", "preset": "superfast", "x265-params": settings}
    return "libx264", dict(X264_OPTIONS)


def add_encoder(writer: Any, video: Any, found: Survey) -> Any:
    """A video stream with the source's shape, depth, colours and rotation."""
    first, fields = found.first, 2 if found.interlaced else 1
    codec, options = _codec(writer.format.name, first, len(found.stamps))
    rate = fraction(video.average_rate or video.guessed_rate) if found.interlaced else None
    encoder = writer.add_stream(codec, 2 * rate if rate else video.guessed_rate or 25, options)
    context = encoder.codec_context
    context.width, context.height = found.size
    encoder.time_base = context.time_base = fraction(video.time_base) / fields
    context.thread_type = "AUTO"
    odd = (context.width % 2 or context.height % 2) and codec != "libsvtav1"
    context.pix_fmt = f"yuv{'444' if odd else '420'}p" + "10le" * _is_deep(first)
    if codec == "libx265" and writer.format.name != "matroska":
        context.codec_tag = "hvc1"  # Apple's players refuse the other one.
    for tag in _COLOUR_TAGS:
        setattr(context, tag, getattr(first, tag))
    if first.format.is_rgb or first.format.has_palette:
        context.colorspace = context.color_range = 1  # BT.709, limited range.
    if video.sample_aspect_ratio:
        context.sample_aspect_ratio = video.sample_aspect_ratio
    if matrix := first.side_data.get("DISPLAYMATRIX"):
        encoder.set_display_matrix(np.frombuffer(matrix, np.int32).tolist())
    return encoder
