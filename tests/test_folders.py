import os
import subprocess
import sys

import pytest
from pictures import dark, save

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
    assert f"{len(names)} written, 1 failed" in printed
    assert files(tmp_path / "out") == sorted(names)


def test_a_rerun_does_what_is_left_and_skips_its_own_output(limpid, tmp_path):
    for name in ("a.png", "b.png"):
        save(tmp_path / name, IMAGE)
    output = tmp_path / "out"
    limpid("enhance", tmp_path, "-o", output)
    (output / "a.png").write_text("mine")
    (output / "b.png").unlink()
    status, printed = limpid("enhance", tmp_path, "-o", output)
    assert (status, files(output), (output / "a.png").read_text()) == (
        0,
        ["a.png", "b.png"],
        "mine",
    )
    assert "1 written, 1 already there" in printed
    limpid("enhance", tmp_path, "-o", output, "--overwrite")
    assert (output / "a.png").read_bytes() == (output / "b.png").read_bytes()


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
