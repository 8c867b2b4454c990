"""Traced programs that are kept between commands."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from pictures import dark, save

from limpid_jax.recommended import CurveLimpid
from restore_jax.inference.traces import Jitted, kept_in


def test_a_function_is_traced_once_for_each_model_and_type(tmp_path):
    traced = []

    def scale(model, x):
        traced.append(model.width)
        return model.width * x

    def as_a_new_command(width, x):
        with kept_in(tmp_path):
            assert (Jitted(scale, CurveLimpid(width=width))(x) == width * x).all()

    for _ in range(2):
        for width, x in [(8, np.ones(2, "f4")), (9, np.ones(2, "f4")), (8, np.ones(2, "u1"))]:
            as_a_new_command(width, x)
    assert traced == [8, 9, 8]
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:100])
    as_a_new_command(9, np.arange(2, dtype="f4"))
    assert traced == [8, 9, 8, 9]


def test_changed_source_is_traced_again(tmp_path):
    for package in ("restore_jax", "limpid_jax", "dehaze_jax"):
        shutil.copytree(Path(__file__).parent.parent / package, tmp_path / package)
    shutil.copy(Path(__file__).parent.parent / "run.py", tmp_path)
    save(tmp_path / "a.png", dark())

    def result():
        command = [sys.executable, "run.py", "enhance", "a.png", "-o", "b.png"]
        subprocess.run(command, cwd=tmp_path, check=True)
        return (tmp_path / "b.png").rename(tmp_path / "last.png").read_bytes()

    first = result()
    assert result() == first
    with (tmp_path / "limpid_jax/recommended.py").open("a") as source:
        source.write("CurveLimpid._colourfulness = lambda *_: 0.5\n")
    assert result() != first
