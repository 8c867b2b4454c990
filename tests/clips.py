"""Small clips for tests, written and read with PyAV alone."""

from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from pictures import scene

FRAME = (scene(64, 96) // 5).astype(np.uint8)
HLG = {"color_trc": 18, "color_primaries": 9, "colorspace": 9}


def write_clip(
    path,
    pictures=(FRAME,) * 4,
    *,
    times=None,
    codec="libx264",
    pixels="yuv420p",
    options=None,
    sounds=(),
    container=None,
    prepare=lambda clip: None,
    **labels,
):
    """`times` are in milliseconds, `sounds` are codecs, and `prepare` sees the open container."""
    times = times or range(0, 40 * len(pictures), 40)
    unit = Fraction(1, 1000) if codec in ("libx264", "libx265") else Fraction(1, 25)
    options = {"libx264": {"crf": "8"}, "libx265": {"x265-params": "log-level=none"}}.get(
        codec, {"b": "2M"}
    ) | (options or {})
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w", container_options=container) as clip:
        video = clip.add_stream(codec, 25, options)
        context = video.codec_context
        context.height, context.width, context.pix_fmt = *pictures[0].shape[:2], pixels
        if path.suffix != ".avi":
            video.time_base = context.time_base = unit
        for name, label in ({"color_range": 1, "colorspace": 1} | labels).items():
            setattr(context, name, label)
        tracks = [clip.add_stream(sound, 44100, layout="mono") for sound in sounds]
        prepare(clip)
        packets = []
        for time, picture in zip(times, pictures, strict=True):
            frame = VideoReformatter().reformat(
                av.VideoFrame.from_ndarray(
                    picture, "rgb24" if picture.itemsize == 1 else "rgb48le"
                ),
                format=pixels,
                dst_colorspace=context.colorspace,
                dst_color_range=context.color_range,
            )
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            packets += video.encode(frame)
        packets += video.encode()
        for track in tracks:
            tone = np.sin(np.arange(44.1 * (times[-1] - times[0] + 40), dtype=np.float32) / 9) / 2
            noise = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
            noise.sample_rate, noise.time_base = 44100, Fraction(1, 44100)
            noise.pts = round(44.1 * times[0])
            packets += [*track.encode(noise), *track.encode()]
        clip.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def frames(path, kind="video"):
    with av.open(f"file:{path}") as clip:
        return list(clip.decode(**{kind: 0}))


def levels(path):
    return np.array([frame.to_ndarray(format="rgb24").mean() for frame in frames(path)])


def sound(path):
    with av.open(f"file:{path}") as clip:
        return [bytes(packet) for packet in clip.demux(audio=0)]
