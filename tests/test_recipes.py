"""Every recipe in miniature: only sizes and lengths differ from the real ones."""

import json

import jax
import numpy as np
import pytest
from pictures import dark, hazy, save, scene, write_pairs

from restore_jax.cli.recipes import load_config, settled
from restore_jax.cli.train import make_task
from restore_jax.inference import executor
from restore_jax.training.batch import Batch, Purpose

NARROW = {"model.rcan_width": 8, "model.rcan_groups": 1, "model.rcan_blocks": 1}
SMALL_LIMPID = {"model.width": 8, "model.blocks": 1, "model.overview": 32, "data.crop": 32}
RECIPES = {
    "limpid": SMALL_LIMPID | {"model.fusion_width": 8},
    "limpid_lol": SMALL_LIMPID | {"model.fusion_width": 8},
    "limpid_paper": SMALL_LIMPID,
    "dehaze": NARROW
    | {"pretrained.encoder": ""}
    | {"model.overview": 32, "model.fusion_width": 8, "data.crop": 32},
    "dehaze_paper": NARROW
    | {"model.encoder": "swinv2_micro", "pretrained.encoder": "", "discriminator.width": 4}
    | {"data.crop": 192},
}


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compilation")
@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_trains_validates_in_tiles_resumes_and_scores(
    limpid, recipe, random_vgg, tmp_path, monkeypatch
):
    monkeypatch.setattr(executor, "_MEMORY", 1e7)  # So that no frame fits in one piece.
    degrade = hazy if "haze" in recipe else dark
    data = write_pairs(tmp_path / "data", 3, degrade, size=(64, 700))
    settings = RECIPES[recipe] | {"data.root": data, "train.batch_size": 2}
    settings["pretrained.vgg"] = random_vgg
    if recipe in ("limpid", "dehaze"):
        settings["data.clean"] = save(tmp_path / "clean/a.png", scene()).parent
        settings["data.mix"] = write_pairs(tmp_path / "more", 3, degrade)
    options = [f"--config.{name}={value}" for name, value in settings.items()]
    run = tmp_path / "run"
    status, printed = limpid(
        f"--config={recipe}", f"--workdir={run}", *options, "--config.train.steps=2"
    )
    assert status == 0, printed
    assert ("Validation after" in printed) == (recipe != "limpid_lol")
    status, printed = limpid(f"--config={run}", "--config.train.steps=3")
    assert status == 0, printed
    assert "at step 2 of 3" in printed
    assert limpid("eval", f"--weights={run}", f"--data={data}", "-o", tmp_path / "report")[0] == 0
    assert json.loads((tmp_path / "report/metrics.json").read_text())["psnr"] > 3


def test_only_a_run_with_no_data_gets_the_demos_length():
    config = load_config("limpid")
    assert settled(config).train.steps == config.demo.steps < config.train.steps
    config.data.root = "pairs"
    assert settled(config).train == load_config("limpid", {"data.root": "pairs"}).train
    config = load_config("limpid")
    config.train.steps = 77
    assert settled(config).train.steps == 77


def test_stochastic_depth_drops_deeper_blocks_more_and_has_its_own_key(random):
    batch = Batch(None, None, None, None, random.integers(0, 2**32, (2000, 2), np.uint32))
    scales = make_task(load_config("dehaze_paper")).options(batch)["depth_scales"]
    assert (scales == 0).mean(axis=(0, 2)) == pytest.approx(np.linspace(0, 0.5, 24), abs=0.04)
    assert scales.mean() == pytest.approx(1, abs=0.02)
    synthesis, depth = (batch.keys(purpose)[0] for purpose in Purpose)
    drawn_from = jax.random.key_data(jax.random.split(synthesis))
    assert not (drawn_from == jax.random.key_data(depth)[None]).all(axis=1).any()


def test_the_perceptual_loss_is_open_to_low_light(random_vgg):
    task = make_task(load_config("limpid", {"loss.perceptual": 1.0, "pretrained.vgg": random_vgg}))
    assert "features.0" in task.constants()["vgg"]
