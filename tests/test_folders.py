import os
import shutil
import signal
import subprocess
import sys

import av
import pytest
from clips import write_clip
from pictures import dark, save

from restore_jax.inference.temporal import SteadyRestorer

IMAGE = dark(24, 32)


def files(folder):
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def test_a_messy_folder(limpid, tmp_path):
    names = [
        "a.jpg",
        "sub/deep/b.PNG",
        "sp ace[1].png",
        "-é%d.png",
        "new\nline.png",
        "x" * 250 + ".png",
    ]
    if sys.platform == "linux":
        names.append(os.fsdecode(b"latin\xe9.png"))
    for name in [*names, ".hidden.png", ".git/c.png"]:
        save(tmp_path / "in" / name, IMAGE)
    for name in ("._a.jpg", "notes.txt", "Thumbs.db", "broken.jpg"):
        (tmp_path / "in" / name).write_text("no picture")
    status, printed = limpid("enhance", tmp_path / "in", "-o", tmp_path / "out")
    assert status == 1
    assert "broken.jpg: not a JPEG" in printed
    assert f"{len(names)} written, 1 failed; 5 passed over (3 hidden, 2 neither" in printed
    assert files(tmp_path / "out") == sorted(names)


def test_clips_are_restored_with_the_photos(limpid, tmp_path):
    save(tmp_path / "in/a.jpg", IMAGE)
    write_clip(tmp_path / "in/a.MOV")
    with av.open(str(tmp_path / "in/memo.m4a"), "w") as memo:
        track, silence = memo.add_stream("aac", 8000), av.AudioFrame("s16", "stereo", 2048)
        silence.sample_rate = 8000
        silence.planes[0].update(bytes(silence.planes[0].buffer_size))
        memo.mux([*track.encode(silence), *track.encode()])
    (tmp_path / "in/list.m3u8").write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\na.MOV\n")
    status, printed = limpid("enhance", tmp_path / "in")
    assert (status, printed) == (
        0,
        "2 written; 2 passed over (2 neither photo nor clip) (on the CPU)\n",
    )
    assert files(tmp_path / "in_enhanced") == ["a.MOV", "a.jpg"]


def test_a_rerun_does_what_is_left_and_skips_its_own_output(limpid, tmp_path):
    for name in ("a.png", "b.png", "c.png"):
        save(tmp_path / name, IMAGE)
    output = tmp_path / "out"
    limpid("enhance", tmp_path, "-o", output)
    (output / "a.png").write_text("mine")
    (output / "b.png").unlink()
    status, printed = limpid("enhance", tmp_path, "-o", output)
    assert (status, (output / "a.png").read_text()) == (1, "mine")
    assert "1 written, 1 already there, 1 failed" in printed
    limpid("enhance", tmp_path, "-o", output, "--overwrite")
    assert (output / "a.png").read_bytes() == (output / "b.png").read_bytes()


@pytest.mark.parametrize(
    "change", ["--strip-metadata", "--warmth=0.5", "--weights=limpid_lol", None]
)
def test_a_result_of_other_settings_or_another_source_is_not_done(limpid, tmp_path, change):
    save(tmp_path / "in/a.jpg", IMAGE)
    limpid("enhance", tmp_path / "in")
    before = (tmp_path / "in_enhanced/a.jpg").read_bytes()
    if not change:
        save(tmp_path / "in/a.jpg", IMAGE[::-1])
    status, printed = limpid("enhance", tmp_path / "in", change or "--strength=1")
    assert (status, (tmp_path / "in_enhanced/a.jpg").read_bytes()) == (1, before)
    assert ("other settings" if change else "another file") in printed


def test_results_are_recognised_without_their_records(limpid, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    save(tmp_path / "in/a.jpg", IMAGE)
    write_clip(tmp_path / "in/b.mkv")
    limpid("enhance", tmp_path / "in")
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    assert limpid("enhance", tmp_path / "in") == (0, "0 written, 2 already there (on the CPU)\n")


def test_a_new_input_takes_its_name_from_an_old_result(limpid, tmp_path):
    save(tmp_path / "in/a.png", IMAGE)
    output = tmp_path / "in_enhanced"
    limpid("enhance", tmp_path / "in", "--format=jpeg")
    old = (output / "a.jpg").read_bytes()
    save(tmp_path / "in/a.jpg", IMAGE[::-1])
    assert limpid("enhance", tmp_path / "in", "--format=jpeg")[0] == 0
    assert (output / "a.png.jpg").read_bytes() == old != (output / "a.jpg").read_bytes()


def test_a_pattern_can_be_run_twice(limpid, tmp_path):
    for seed in range(2):
        save(tmp_path / f"{seed}.jpg", dark(24, 32, seed))
    for options in ([], [], ["--overwrite", "--warmth=1"]):
        assert limpid("enhance", *tmp_path.glob("*.jpg"), *options)[0] == 0
        assert files(tmp_path) == ["0.jpg", "0_enhanced.jpg", "1.jpg", "1_enhanced.jpg"]
    mine = save(tmp_path / "0_enhanced.jpg", IMAGE[::-1]).read_bytes()
    assert "never replaced" in limpid("enhance", *tmp_path.glob("*.jpg"), "--overwrite")[1]
    assert (tmp_path / "0_enhanced.jpg").read_bytes() == mine


def test_an_unreadable_folder_is_named_and_the_rest_go_on(limpid, tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):  # Permissions would not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    for name in ("locked/a.png", "open/b.png"):
        save(tmp_path / "in" / name, IMAGE)
    monkeypatch.setattr(os, "scandir", scandir)
    status, printed = limpid("enhance", tmp_path / "in")
    assert (status, files(tmp_path / "in_enhanced")) == (1, ["open/b.png"])
    assert "locked: cannot be read (Permission denied)" in printed


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
def test_a_result_is_as_private_and_as_old_as_its_source(limpid, tmp_path):
    sources = [save(tmp_path / "in/own/a.jpg", IMAGE), write_clip(tmp_path / "in/own/b.mp4")]
    for source in sources:
        source.chmod(0o600)
        os.utime(source, (1e9, 1e9))
    (tmp_path / "in/own").chmod(0o700)
    limpid("enhance", tmp_path / "in")
    assert (tmp_path / "in_enhanced/own").stat().st_mode & 0o777 == 0o700
    for source in sources:
        status = (tmp_path / "in_enhanced/own" / source.name).stat()
        assert (status.st_mode & 0o777, status.st_mtime) == (0o600, 1e9)


def test_sigterm_leaves_no_partial_file(limpid, tmp_path, monkeypatch):
    def terminate(*_, **__):
        assert len(files(tmp_path)) == 2
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(SteadyRestorer, "__call__", terminate)
    status, _ = limpid("enhance", write_clip(tmp_path / "a.mp4"), "-o", tmp_path / "b.mkv")
    assert (status, files(tmp_path)) == (143, ["a.mp4"])


def test_no_file_is_replaced_unasked_and_no_input_ever(limpid, tmp_path):
    source, other = save(tmp_path / "a.png", IMAGE), save(tmp_path / "b.png", IMAGE)
    original = source.read_bytes()
    assert "--overwrite" in limpid("enhance", source, "-o", other)[1]
    for output in (source, tmp_path):
        assert "never replaced" in limpid("enhance", source, "-o", output, "--overwrite")[1]
    assert source.read_bytes() == other.read_bytes() == original


def test_two_inputs_never_share_an_output(limpid, tmp_path):
    for name in ("one/a.jpg", "one/a.png", "two/a.png"):
        save(tmp_path / name, IMAGE)
    limpid("enhance", tmp_path / "one", tmp_path / "two", "-o", tmp_path / "out", "--format=png")
    assert files(tmp_path / "out") == ["one/a.jpg.png", "one/a.png", "two/a.png"]
    status, printed = limpid("enhance", *tmp_path.glob("???/a.png"), "-o", tmp_path / "flat")
    assert (status, (tmp_path / "flat").exists()) == (1, False)
    assert "one file" in printed


@pytest.mark.skipif(sys.platform != "linux", reason="needs a disk that tells A from a")
def test_names_that_differ_only_in_case_stay_apart(limpid, tmp_path):
    for name in ("A.png", "a.png", "scan.2020"):
        save(tmp_path / "In" / name, IMAGE, format="PNG")
    assert limpid("enhance", tmp_path / "In", "-o", tmp_path / "in")[0] == 0
    assert files(tmp_path / "in") == ["A.png", "a_.png", "scan.2020.png"]


def test_a_failed_write_leaves_nothing(limpid, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "No space left on device")

    source = save(tmp_path / "a.png", IMAGE)
    monkeypatch.setattr(os, "replace", fail)
    assert "No space left" in limpid("enhance", source)[1]
    assert files(tmp_path) == ["a.png"]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--strength=3", "from 0 to 2"),
        ("--quality=0", "from 1 to 100"),
        ("--format=xcf", "must be one of"),
        ("--output=b.xcf", "cannot be written"),
        ("--weights=nowhere", "no weights"),
        ("--weights=a.png", "not a Limpid weights file"),
        ("--weights=dehaze", "holds a dehaze model"),
        ("gone.png", "no such file"),
    ],
)
def test_a_mistake_gets_one_line(limpid, tmp_path, monkeypatch, option, message):
    monkeypatch.chdir(tmp_path)
    status, printed = limpid("enhance", save(tmp_path / "a.png", IMAGE), option)
    assert (status, printed.count("\n")) == (1, 1)
    assert message in printed


def test_restoring_and_scoring_are_quiet_and_need_no_tensorflow(tmp_path, dark_pairs):
    source = save(tmp_path / "a.jpg", IMAGE)
    program = f"""
import sys
from restore_jax.cli.main import main
assert main(["enhance", {str(source)!r}]) == main(["dehaze", {str(source)!r}]) == 0
assert main(["eval", "--weights=limpid", "--data", {str(dark_pairs)!r}]) == 0
assert "tensorflow" not in sys.modules
"""
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["Wrote", "Wrote"]
