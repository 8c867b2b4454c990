"""A researcher's own file, and weights that do not fit their model."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from pictures import dark, save
from PIL import Image

import limpid_jax
from restore_jax.errors import UserError
from restore_jax.models.registry import register_model
from restore_jax.models.weights import SHIPPED

PAGE = (Path(__file__).parent.parent / "docs/extending.md").read_text()


def test_the_documented_example_does_everything(limpid, launch, dark_pairs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tiny.py").write_text(re.search(r"```python\n(.*?)```", PAGE, re.S)[1])
    Path("pairs").symlink_to(dark_pairs)
    save(tmp_path / "night.jpg", dark(300, 500))
    commands = [shlex.split(line)[1:] for line in re.findall(r"^limpid .*", PAGE, re.M)]
    assert len(commands) == 4
    for command in commands:
        status, printed = limpid(*command)
        assert status == 0, printed
    summary = json.loads(Path("runs/tiny/summary.json").read_text())
    assert summary["after"]["psnr"] > summary["before"]["psnr"] + 10
    assert np.mean(Image.open("tiny.jpg")) > 4 * dark(300, 500).mean()
    assert "at step 200 of 201" in limpid(*commands[0], "--config.train.steps=201")[1]
    with pytest.raises(UserError, match="no denoiser"):
        limpid_jax.load("runs/tiny")(dark(), denoise=1)

    stranger = launch("enhance", "--weights=runs/tiny", "night.jpg", "-o", "other.jpg")
    (line,) = stranger.communicate()[0].splitlines()
    assert stranger.returncode == 1
    assert "no model is named 'tiny'" in line
    assert "--plugin=FILE" in line


def test_a_name_cannot_be_taken_over():
    with pytest.raises(UserError, match="already a model"):
        register_model("limpid")(dict)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda arrays, name: arrays[name].fill(np.nan), "finite"),
        (lambda arrays, name: arrays.pop(name), "do not fit"),
        (lambda arrays, name: arrays.update({name: arrays[name][..., :-1]}), "do not fit"),
        (lambda arrays, name: arrays.update({name: np.array(["text"])}), "finite"),
    ],
)
def test_damaged_weights_get_one_line_that_names_the_tensor(limpid, tmp_path, damage, message):
    arrays, name = dict(np.load(SHIPPED["limpid"])), "meter/layers_0/kernel"
    damage(arrays, name)
    np.savez(tmp_path / "w.npz", **arrays)
    photo = save(tmp_path / "a.png", dark())
    status, printed = limpid("enhance", photo, "--weights", tmp_path / "w.npz")
    assert (status, printed.count("\n")) == (1, 1)
    assert message in printed
    assert name in printed
    assert not (tmp_path / "a_enhanced.png").exists()
