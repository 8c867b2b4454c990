"""The automatic command, and the Python call that does the same."""

import io
import os
import subprocess
import sys

import numpy as np
import pytest
from clips import levels, write_clip
from pictures import dark, error, noisy, save, scene
from PIL import Image
from skimage import data

import limpid_jax
from restore_jax.api import load_restorer, restore
from restore_jax.errors import UserError
from restore_jax.inference.automatic import Automatic
from restore_jax.inference.controls import Controls
from restore_jax.inference.shots import ShotRestorer
from restore_jax.inference.space import Space

GOOD = np.ascontiguousarray(data.astronaut()[:384:2, ::2])
DARK = noisy(GOOD / 8, 1)
_CLEAR = np.linspace(0.1, 0.45, len(GOOD))[:, None, None]
FOG = (GOOD * _CLEAR + 200 * (1 - _CLEAR)).astype(np.uint8)
BOTH = ("brightened", "dehazed")


@pytest.fixture
def holiday(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, image in {"<b>&.jpg": DARK, "fog.jpg": FOG, "good.jpg": GOOD}.items():
        save(tmp_path / "in" / name, image, quality=95)
    return tmp_path


def pixels(result):
    return np.asarray(Image.open(io.BytesIO(result.data)))


def png(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "PNG")
    return file.getvalue()


def test_each_photo_gets_what_its_own_command_would_write(limpid, holiday):
    status, printed = limpid("auto", "in")
    assert status == 0
    assert printed.splitlines() == [
        "in/<b>&.jpg: brightened",
        "in/fog.jpg: dehazed",
        "in/good.jpg: copied (nothing to restore)",
        "2 written, 1 copied (nothing to restore) (on the CPU)",
    ]
    limpid("enhance", "in"), limpid("dehaze", "in")
    for twin in ("in_enhanced/<b>&.jpg", "in_dehazed/fog.jpg", "in/good.jpg"):
        ours = holiday / "in_restored" / twin.partition("/")[2]
        assert ours.read_bytes() == (holiday / twin).read_bytes()
    assert "3 already there" in limpid("auto", "in")[1]
    assert "other settings" in limpid("auto", "in", "-o", "in_enhanced")[1]


def test_the_report_shows_every_file_and_replaces_only_itself(limpid, holiday):
    (holiday / "in/broken.jpg").write_text("no")
    write_clip(holiday / "in/clip.mp4")
    for _ in range(2):
        assert limpid("auto", "--report", "in", "-o", "out")[0] == 1
        page = (holiday / "out/report.html").read_text()
        assert (page.count("<figure"), page.count('type="range"')) == (5, 3)
    assert "&lt;b&gt;&amp;.jpg" in page
    assert "<b>" not in page
    assert "not a JPEG" in page
    (holiday / "mine.html").write_text("mine")
    assert "--overwrite" in limpid("auto", "in", "--report", "mine.html")[1]
    assert (holiday / "mine.html").read_text() == "mine"


def test_other_weights_do_the_work_but_do_not_choose(holiday):
    assert restore("in/good.jpg", weights="limpid_lol").state == "copied"
    ours = restore(png(DARK), weights="limpid_lol")
    assert (pixels(ours) == limpid_jax.load("limpid_lol")(DARK)).all()
    with pytest.raises(UserError, match="second limpid model"):
        restore(png(DARK), weights=["limpid", "limpid_lol"])


def test_controls_act_once_whatever_is_chosen(monkeypatch):
    for actions in [(), ("brightened",), BOTH]:
        monkeypatch.setattr(Automatic, "choose", lambda *_, actions=actions: actions)
        plain = pixels(restore(png(FOG)))
        expected = limpid_jax.enhance(plain, strength=0, exposure=-1)
        assert error(pixels(restore(png(FOG), exposure=-1)), expected).max() <= 2
        assert restore(png(FOG), strength=0).data == png(FOG)


def test_a_good_photo_can_be_denoised_and_no_more():
    grainy = noisy(GOOD, 4)
    result = restore(png(grainy), denoise=1)
    assert (result.state, result.actions) == ("written", ())
    assert abs(pixels(result).mean() - grainy.mean()) < 2


def test_a_small_backlit_subject_is_not_outweighed_by_its_sky():
    photo = np.empty((192, 256, 3), np.uint8)
    photo[:] = np.linspace((150, 190, 245), (240, 240, 245), 192)[:, None]
    photo[140:] = GOOD[-52:] / 5
    assert "brightened" in restore(png(photo)).actions


def test_haze_is_found_in_the_dark():
    assert restore(png((FOG * 0.2).round().astype(np.uint8))).actions == BOTH


def test_each_shot_of_a_clip_is_chosen_for(limpid, tmp_path):
    source = write_clip(tmp_path / "a.mp4", [GOOD] * 4 + [DARK] * 4 + [FOG] * 4)
    assert "3 shots: 1 left alone, 1 brightened, 1 dehazed" in limpid("auto", source)[1]
    before, after = levels(source), levels(tmp_path / "a_restored.mp4")
    assert after[:4] == pytest.approx(before[:4], abs=2)
    assert (after[4:8] > 2 * before[4:8]).all()
    good = write_clip(tmp_path / "good.mp4", [GOOD] * 3).read_bytes()
    assert restore(good).data == good


def test_a_shot_that_darkens_is_eased_into_its_correction():
    shots = ShotRestorer(load_restorer("auto"), Controls(), Space())
    frames = [(GOOD * gain).astype(np.uint8) for gain in [*np.geomspace(1, 0.1, 60), *[0.1] * 25]]
    after = np.array([shots(frame, seconds=0.04).mean() for frame in frames])
    assert shots.shots == [{"brightened"}]
    assert after[-1] > 3 * frames[-1].mean()
    assert np.abs(np.diff(after)).max() < 8


def test_a_fast_pan_is_one_shot():
    shots, wide = ShotRestorer(load_restorer("auto"), Controls(), Space()), dark(96, 512)
    for left in np.cumsum([0, 2, 4, 7, 11, 16, *[22] * 12]):
        shots(wide[:, left : left + 128], seconds=0.04)
    assert len(shots.shots) == 1


@pytest.mark.parametrize("command", ["auto", "enhance", "dehaze"])
def test_python_writes_what_the_command_line_writes(limpid, holiday, command):
    source, options = holiday / "in/<b>&.jpg", {"warmth": 0.3, "format": "webp", "quality": 80}
    limpid(command, source, "-o", "out/", *(f"--{k}={v}" for k, v in options.items()))
    expected = (holiday / "out/<b>&.webp").read_bytes()
    assert restore(source.read_bytes(), command=command, **options).data == expected
    assert restore(source, command=command, **options).path.read_bytes() == expected
    assert restore(source, command=command, **options).state == "present"
    assert restore(source.read_bytes(), "b.webp", command=command, **options).data is None
    assert (holiday / "b.webp").read_bytes() == expected
    with pytest.raises(UserError, match="overwrite"):
        restore(source, "b.webp", command=command)


def test_bytes_of_a_clip_keep_their_container(tmp_path):
    assert restore(write_clip(tmp_path / "a.mp4").read_bytes()).data[4:8] == b"ftyp"


def test_python_says_what_is_wrong(tmp_path):
    for source, message in [(b"", "^the input: not a JPEG"), (tmp_path, "folder"), (DARK, "path")]:
        with pytest.raises(UserError, match=message):
            restore(source)
    with pytest.raises(UserError, match=r"restore_jax\.api\.restore"):
        limpid_jax.enhance("night.jpg")


def test_mistakes_are_answered_without_jax(tmp_path):
    image = Image.fromarray(scene(8, 8))
    image.save(tmp_path / "a.tif")
    image.save(tmp_path / "moving.gif", save_all=True, append_images=[image.rotate(90)])
    image.convert("F").save(tmp_path / "float.tif")
    Image.new("1", (20000, 20000)).save(tmp_path / "huge.png")
    (tmp_path / "text.jpg").write_text("no")
    program = """
import contextlib, sys
from restore_jax.cli.main import main
for line in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        assert main(line.split()) == 1
    assert "jax" not in sys.modules, line
"""
    lines = [f"auto {name}" for name in ("moving.gif", "float.tif", "huge.png", "text.jpg")]
    lines += [f"enhance a.tif --{wrong}" for wrong in ("strength=9", "weights=no", "no", "help")]
    done = subprocess.run(
        [sys.executable, "-c", program, *lines], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (0, 7), done.stderr


def test_a_fall_back_to_the_cpu_is_not_muted(tmp_path):
    program = """
import sys
from jax._src import hardware_utils
from restore_jax.cli.main import main
hardware_utils.has_visible_nvidia_gpu = lambda: True
sys.exit(main(sys.argv[1:]))
"""
    done = subprocess.run(
        [sys.executable, "-c", program, "enhance", save(tmp_path / "a.png", DARK)],
        env={name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"},
        capture_output=True,
        text=True,
        check=True,
    )
    if "(on the CPU)" not in done.stderr:
        pytest.skip("this machine has an accelerator")
    assert done.stderr.count("Falling back to cpu") == 1
