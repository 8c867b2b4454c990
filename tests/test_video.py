from fractions import Fraction

import av
import numpy as np
import pytest
from pictures import dark, error, noisy, scene

import limpid_jax
from restore_jax.inference.temporal import SteadyRestorer

TIMES = [0, 40, 80, 200, 230, 260, 500, 540]
FRAME = (scene(64, 96) // 5).astype(np.uint8)


def write_clip(path, *, full_range=False, transfer=1, pixels="yuv420p"):
    with av.open(str(path), "w") as clip:
        video = clip.add_stream("libx264", 25, {"crf": "8"})
        audio = clip.add_stream("aac", 8000, layout="mono")
        context = video.codec_context
        context.width, context.height, context.pix_fmt = 96, 64, pixels
        video.time_base = context.time_base = Fraction(1, 1000)
        context.color_range, context.colorspace, context.color_trc = 1 + full_range, 1, transfer
        video.set_display_rotation(90)
        clip.metadata["title"] = "A night out"
        for time in TIMES:
            frame = av.VideoFrame.from_ndarray(FRAME, "rgb24")
            frame = av.video.reformatter.VideoReformatter().reformat(
                frame, format=pixels, dst_colorspace=1, dst_color_range=1 + full_range
            )
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            clip.mux(video.encode(frame))
        clip.mux(video.encode())
        tone = np.sin(np.arange(4096, dtype=np.float32))[None]
        sound = av.AudioFrame.from_ndarray(tone, "fltp", "mono")
        sound.sample_rate, sound.pts = 8000, 0
        clip.mux([*audio.encode(sound), *audio.encode()])
    return path


def frames(path):
    with av.open(str(path)) as clip:
        return list(clip.decode(video=0))


def sound(path):
    with av.open(str(path)) as clip:
        return [bytes(packet) for packet in clip.demux(audio=0)]


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("mp4", {}), ("mov", {"full_range": True}), ("mkv", {"pixels": "yuv420p10le"})],
)
def test_a_clip_comes_back_whole(limpid, tmp_path, suffix, options):
    source, output = write_clip(tmp_path / f"a:b.{suffix}", **options), tmp_path / f"out.{suffix}"
    assert limpid("enhance", source, "-o", output)[0] == 0
    before, after = frames(source), frames(output)
    assert len(after) == len(TIMES)
    assert [frame.time for frame in after] == pytest.approx([frame.time for frame in before])
    for name in ("rotation", "color_range", "colorspace"):
        assert getattr(after[0], name) == getattr(before[0], name)
    assert after[0].format.name == before[0].format.name
    assert sound(output) == sound(source)
    assert b"A night out" in output.read_bytes()
    upright_in, upright_out = (np.rot90(f[-1].to_ndarray(format="rgb24")) for f in (before, after))
    assert error(upright_out, limpid_jax.enhance(upright_in)).mean() < 7


def test_a_clip_takes_the_controls(limpid, tmp_path):
    source, levels = write_clip(tmp_path / "a.mp4"), []
    for stops in (0, -1):
        output = tmp_path / f"{stops}.mp4"
        assert limpid("enhance", source, f"--output={output}", f"--exposure={stops}")[0] == 0
        levels.append(frames(output)[-1].to_ndarray(format="rgb24").mean())
    assert levels[1] / levels[0] == pytest.approx(0.5 ** (1 / 2.2), abs=0.04)


def test_bad_clips_are_refused_and_leave_nothing(limpid, tmp_path):
    hdr = write_clip(tmp_path / "hdr.mp4", transfer=18)
    assert "hdr.mp4: HDR" in limpid("enhance", hdr)[1]
    cut = write_clip(tmp_path / "cut.mp4")
    assert "aac sound does not fit" in limpid("enhance", cut, "-o", tmp_path / "a.webm")[1]
    cut.write_bytes(cut.read_bytes()[:900])
    assert "cut.mp4: cannot be converted" in limpid("enhance", cut)[1]
    assert sorted(tmp_path.iterdir()) == [cut, hdr]


@pytest.mark.parametrize(("flicker", "factor"), [(0, 3), (0.02, 1)])
def test_smoothing_cuts_jitter_and_a_cut_starts_afresh(flicker, factor, random):
    model = limpid_jax.load()
    steady = SteadyRestorer(model)
    clip = [noisy(scene(416, 624) / 16 * random.normal(1, flicker), 4, seed) for seed in range(40)]
    alone = [model(frame).mean() for frame in clip]
    smoothed = [steady(frame, seconds=1 / 25).mean() for frame in clip]
    assert np.abs(np.diff(smoothed[10:])).mean() < np.abs(np.diff(alone[10:])).mean() / factor
    other = dark(416, 624, seed=5)
    assert (steady(other, seconds=1 / 25) == model(other)).all()
