import itertools
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import FRAME, frames, levels, sound, write_clip
from pictures import dark, error, noisy, scene

import limpid_jax
from restore_jax.inference.fades import NO_FADE, find_fades
from restore_jax.inference.temporal import SteadyRestorer

TIMES = [0, 40, 80, 200, 230, 260, 500, 540]
PLACE = {"com.apple.quicktime.location.ISO6709": "+48.8577+002.2950/", "title": "A night out"}


def turned_and_titled(clip):
    clip.streams.video[0].set_display_rotation(90)
    clip.metadata["title"] = "A night out"


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("mp4", {}), ("mov", {"color_range": 2}), ("mkv", {"pixels": "yuv420p10le"})],
)
def test_a_clip_comes_back_whole(limpid, tmp_path, suffix, options):
    source, output = tmp_path / f"a:b.{suffix}", tmp_path / f"out.{suffix}"
    write_clip(
        source, [FRAME] * 8, times=TIMES, sounds=["aac"], prepare=turned_and_titled, **options
    )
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
    source, last = write_clip(tmp_path / "a.mp4"), []
    for stops in (0, -1):
        output = tmp_path / f"{stops}.mp4"
        assert limpid("enhance", source, f"--output={output}", f"--exposure={stops}")[0] == 0
        last.append(levels(output)[-1])
    assert last[1] / last[0] == pytest.approx(0.5 ** (1 / 2.2), abs=0.04)


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "avi"])
def test_a_cut_clip_is_refused_and_leaves_nothing(limpid, tmp_path, suffix):
    index_first = {"movflags": "faststart"} if suffix == "mp4" else None
    cut = tmp_path / f"cut.{suffix}"
    write_clip(cut, [dark(64, 96, seed) for seed in range(12)], container=index_first)
    cut.write_bytes(cut.read_bytes()[: int(0.8 * cut.stat().st_size)])
    status, printed = limpid("enhance", cut)
    assert (status, printed.count("\n")) == (1, 1)
    assert f"{cut.name}: is damaged or cut short" in printed
    assert list(tmp_path.iterdir()) == [cut]


def phone_clip(path):
    def prepare(clip):
        clip.metadata.update(PLACE)
        clip.streams.audio[0].disposition = av.stream.Disposition.comment
        clip.streams.audio[1].disposition = av.stream.Disposition.default
        clip.streams.audio[1].metadata["language"] = "fra"
        spans = {"time_base": Fraction(1, 1000), "start": 0, "end": 160}
        clip.set_chapters([{"id": 1, "metadata": {"title": "Arrival"}, **spans}])

    keys = {"movflags": "use_metadata_tags"} if path.suffix == ".mov" else None
    return write_clip(path, sounds=["aac", "aac"], prepare=prepare, container=keys)


@pytest.mark.parametrize(("old", "new"), [("mov", "mov"), ("mov", "mkv"), ("mkv", "mp4")])
def test_tags_chapters_and_dispositions_are_kept(limpid, tmp_path, old, new):
    source, output = phone_clip(tmp_path / f"a.{old}"), tmp_path / f"b.{new}"
    assert limpid("enhance", source, "-o", output) == (0, f"Wrote {output} (on the CPU)\n")
    with av.open(str(output)) as clip:
        tags = {name.lower(): text for name, text in clip.metadata.items()}
        assert all(tags[name.lower()] == text for name, text in PLACE.items())
        assert [chapter["metadata"]["title"] for chapter in clip.chapters()] == ["Arrival"]
        default = av.stream.Disposition.default
        assert [s.language for s in clip.streams.audio if s.disposition & default] == ["fra"]


def test_stripping_a_clip_leaves_no_place_or_name(limpid, tmp_path):
    limpid("enhance", phone_clip(tmp_path / "a.mov"), "--strip-metadata", "--strength=0")
    data = (tmp_path / "a_enhanced.mov").read_bytes()
    assert not [text for text in (b"48.8577", b"night out", b"Arrival") if text in data]


@pytest.mark.parametrize(
    ("name", "codec", "sounds", "start"),
    [
        ("a.ts", "libx264", ["aac"], 3_600_000),
        ("a.avi", "libx264", ["mp2"], 0),
        ("a.mpg", "mpeg2video", ["mp2"], 0),
        ("a.flv", "flv", ["aac"], 0),
        ("a.wmv", "wmv2", ["pcm_s16le"], 0),
        ("a.nut", "ffv1", ["pcm_alaw"], 0),
        ("a.h264", "libx264", [], 0),
    ],
)
def test_any_container_gives_its_frames_in_order_and_in_step(
    limpid, tmp_path, name, codec, sounds, start
):
    pictures = [FRAME + 2 * step for step in range(8)]
    source = tmp_path / "in" / name
    write_clip(source, pictures, times=range(start, start + 320, 40), codec=codec, sounds=sounds)
    assert limpid("enhance", source.parent, "-o", tmp_path / "out", "--strength=0")[0] == 0
    output = tmp_path / "out/a.mkv"
    times = [frame.time for frame in frames(output)]
    assert times[0] < 0.15
    assert np.diff(times) == pytest.approx([0.04] * 7, abs=0.002)
    assert (np.diff(levels(output)) > 0).all()
    if sounds and name != "a.avi":
        lead = frames(source)[0].time - frames(source, "audio")[0].time
        assert times[0] - frames(output, "audio")[0].time == pytest.approx(lead, abs=0.002)


def test_a_recording_that_begins_between_key_frames_is_read(limpid, tmp_path):
    pictures = [noisy(FRAME, 4, seed) for seed in range(24)]
    source = write_clip(tmp_path / "a.ts", pictures, options={"x264-params": "keyint=8:open-gop=1"})
    source.write_bytes(source.read_bytes()[188 * 40 :])
    assert limpid("enhance", source)[0] == 0
    assert len(frames(tmp_path / "a_enhanced.mkv")) == 16


def test_recordings_joined_end_to_end_play_on(limpid, tmp_path):
    parts = [
        write_clip(tmp_path / f"{n}.ts", times=range(n, n + 160, 40), sounds=["mp2"])
        for n in (90_000, 1000)
    ]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert limpid("enhance", tmp_path / "a.ts")[0] == 0
    steps = np.diff([frame.time for frame in frames(tmp_path / "a_enhanced.mkv")])
    assert len(steps) == 7
    assert 0 < steps.min() <= steps.max() < 0.1


@pytest.mark.parametrize(
    ("old", "new", "pixels"), [("aac", "webm", "yuv420p10le"), ("flac", "mov", "yuv420p")]
)
def test_sound_that_does_not_fit_is_converted(limpid, tmp_path, old, new, pixels):
    source = write_clip(tmp_path / "a.mkv", [FRAME] * 8, sounds=[old], pixels=pixels)
    status, printed = limpid("enhance", source, "-o", tmp_path / f"b.{new}")
    assert status == 0
    assert f"its {old} sound was converted" in printed
    assert frames(tmp_path / f"b.{new}")[0].format.name == pixels
    heard = frames(tmp_path / f"b.{new}", "audio")
    wave = np.concatenate([frame.to_ndarray()[0] for frame in heard])
    pitch = np.abs(np.fft.rfft(wave)).argmax() * heard[0].rate / len(wave)
    assert pitch == pytest.approx(44100 / 9 / 2 / np.pi, abs=5)
    assert len(wave) / heard[0].rate == pytest.approx(0.32, abs=0.06)


def test_fields_become_frames(limpid, tmp_path):
    def field(step):
        return np.roll(FRAME * 3, 6 * step, axis=1)

    rows = np.arange(64)[:, None, None] % 2
    woven = [np.where(rows, field(2 * n), field(2 * n + 1)) for n in range(4)]
    source = write_clip(tmp_path / "a.mts", woven, options={"x264-params": "bff=1"})
    assert "deinterlaced" in limpid("enhance", source, "--strength=0")[1]
    result = frames(tmp_path / "a_enhanced.mkv")
    assert np.diff([frame.time for frame in result]) == pytest.approx([0.02] * 7)
    for step, frame in enumerate(result):
        picture = frame.to_ndarray(format="rgb24")
        assert error(picture, field(step)).mean() < error(woven[step // 2], field(step)).mean()


def test_frames_of_another_shape_are_not_stretched(limpid, tmp_path):
    shapes = [(32, 48), (64, 96), (96, 64)]
    parts = [
        write_clip(tmp_path / f"{n}.h264", [np.full((*shape, 3), 90, np.uint8)])
        for n, shape in enumerate(shapes)
    ]
    (tmp_path / "a.h264").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert limpid("enhance", tmp_path / "a.h264", "--strength=0")[0] == 0
    lit = [frame.to_ndarray(format="gray") > 45 for frame in frames(tmp_path / "a_enhanced.mkv")]
    assert [(m.any(axis=1).sum(), m.any(axis=0).sum()) for m in lit] == [
        (64, 96),
        (64, 96),
        (64, 43),
    ]


def test_transparency_is_named(limpid, tmp_path):
    source = write_clip(tmp_path / "a.mkv", codec="ffv1", pixels="yuva420p")
    assert "transparency was left out" in limpid("enhance", source)[1]


def test_a_clip_that_needs_nothing_is_copied(limpid, tmp_path):
    source = write_clip(tmp_path / "a.mp4")
    assert "exact copy" in limpid("enhance", source, "--strength=0")[1]
    assert (tmp_path / "a_enhanced.mp4").read_bytes() == source.read_bytes()


@pytest.mark.parametrize("dimmed", [1, 4])
def test_a_fade_stays_a_fade(limpid, tmp_path, dimmed):
    left = np.r_[np.linspace(0, 1, 9), [1] * 8, np.linspace(1, 0, 9), 0]
    source = write_clip(
        tmp_path / "a.mkv", [(scene(64, 96) * x / dimmed).astype(np.uint8) for x in left]
    )
    limpid("enhance", source, "-o", tmp_path / "b.mp4")
    result = levels(tmp_path / "b.mp4")
    assert result / result[12] == pytest.approx(left, abs=0.08)


@pytest.mark.parametrize("seed", range(20))
def test_a_planted_fade_is_found_and_other_darkness_is_not(seed):
    random = np.random.default_rng(seed)
    level, length, towards = random.uniform(0.1, 0.6), random.integers(6, 60), seed % 2
    flicker = random.normal(1, 0.004, 200)
    times = np.arange(200) / 30

    def found(left):
        return find_fades(times, towards + (level * flicker - towards) * left)

    left = np.interp(np.arange(200), [100 - length, 100, 105, 105 + length], [1, 0, 0, 1])
    assert [fade.left for fade in found(left)] == pytest.approx(left, abs=0.06)
    assert found(left)[102].towards == towards
    lights_go_down = np.interp(np.arange(200), [100 - length, 100], [1, 0.08])
    for other in (lights_go_down, np.where(times < 3, 1, 0.05), np.ones(200)):
        assert set(found(other)) == {NO_FADE}


def test_a_well_lit_clip_is_not_levelled():
    model = limpid_jax.load()
    pictures = ((scene(96, 128) * gain).astype(np.uint8) for gain in np.arange(1, 0.2, -0.04))
    *_, lit = itertools.takewhile(lambda picture: (model(picture) == picture).all(), pictures)
    steady, dimmed = SteadyRestorer(model), (lit * 0.93).astype(np.uint8)
    for frame in [lit] * 2 + [dimmed] * 10:
        assert error(steady(frame, seconds=0.04), frame).mean() < 1


@pytest.mark.parametrize(("flicker", "factor"), [(0, 3), (0.02, 3)])
def test_smoothing_cuts_jitter_and_a_cut_starts_afresh(flicker, factor, random):
    model = limpid_jax.load()
    steady = SteadyRestorer(model)
    clip = [noisy(scene(416, 624) / 16 * random.normal(1, flicker), 4, seed) for seed in range(40)]
    alone = [model(frame).mean() for frame in clip]
    smoothed = [steady(frame, seconds=1 / 25).mean() for frame in clip]
    assert np.abs(np.diff(smoothed[10:])).mean() < np.abs(np.diff(alone[10:])).mean() / factor
    other = dark(416, 624, seed=5)
    assert (steady(other, seconds=1 / 25) == model(other)).all()
