"""The paper dehazer's recipe, with a small generator and all four losses."""

import jax
import numpy as np
import pytest
from pictures import error, hazy, scene, write_pairs

from dehaze_jax.swin import ENCODERS, SwinEncoder
from restore_jax.cli.recipes import load_config
from restore_jax.cli.train import make_task
from restore_jax.models.weights import LATEST, newest_step, restore_item
from restore_jax.training import parallel
from restore_jax.training.batch import Batch, Views

pytestmark = pytest.mark.usefixtures("quick_compilation")

SMALL = {
    "model.encoder": "none",
    "model.rcan_width": 8,
    "model.rcan_groups": 1,
    "model.rcan_blocks": 1,
    "discriminator.width": 4,
    "train.batch_size": 4,
}


def test_losses_and_gradients_are_finite_on_degenerate_images(random_vgg):
    settings = SMALL | {"data.crop": 192, "pretrained.vgg": random_vgg}
    task = make_task(load_config("dehaze_paper", settings))
    params, constants = jax.jit(task.initialise)(jax.random.key(0)), task.constants()

    def total(params, batch):
        terms = task.losses(params, constants, batch)
        return sum(terms.values()), terms

    gradients = jax.pmap(jax.grad(total, has_aux=True), parallel.AXIS, in_axes=(None, 0))
    photo = scene(192, 192)[None, None].astype(np.float32) / 255
    for pair in [(0 * photo, 0 * photo), (0 * photo + 0.5, 0 * photo + 1), (photo, 1 - photo)]:
        views = (Views(crop, None) for crop in pair)
        grads, terms = gradients(params, Batch(*views, None, None, None))
        assert set(terms) == {"smooth_l1", "ms_ssim", "perceptual", "adversarial", "discriminator"}
        assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((grads, terms)))


def test_one_device_matches_four_and_the_discriminator_resumes(launch, tmp_path):
    data = write_pairs(tmp_path / "data", 6, hazy)
    settings = SMALL | {"data.root": data, "data.crop": 32, "loss.ms_ssim": 0, "loss.perceptual": 0}
    settings |= {"loss.adversarial": 0.1, "optimiser.schedule": "step"}

    def start(devices, steps):
        options = (f"--config.{k}={v}" for k, v in (settings | {"train.steps": steps}).items())
        workdir = f"--workdir={tmp_path / devices}"
        return launch("--config=dehaze_paper", workdir, *options, JAX_NUM_CPU_DEVICES=devices)

    def states(steps, *devices):
        for process in [start(count, steps) for count in devices]:
            printed = process.communicate(timeout=400)[0]
            assert process.returncode == 0, printed
        return [restore_item(newest_step(tmp_path / n / LATEST), "state") for n in devices]

    one, four = states(1, "1", "4")
    # After one step, Adam's moments are the gradient, for both networks.
    for a, b in zip(*(jax.tree.leaves(state["optimiser"]) for state in (one, four)), strict=True):
        assert a == pytest.approx(b, rel=1e-3, abs=1e-6)
    (resumed,) = states(2, "1")
    kernels = [state["params"]["discriminator"]["conv3"]["kernel"] for state in (one, resumed)]
    assert 0 < error(*kernels).max() < 3e-4


def test_each_player_learns_only_from_its_own_loss():
    task = make_task(load_config("dehaze_paper", SMALL | {"loss.ms_ssim": 0, "loss.perceptual": 0}))
    params = jax.jit(task.initialise)(jax.random.key(0))
    views = (Views(make(32, 32)[None, None] / np.float32(255), None) for make in (hazy, scene))

    def reach(params, batch):
        def terms(params):
            found = task.losses(params, {}, batch)
            return {name: found[name] for name in ("adversarial", "discriminator")}

        return jax.jacrev(terms)(params)

    gradients = jax.pmap(reach, parallel.AXIS, in_axes=(None, 0))(
        params, Batch(*views, None, None, None)
    )
    moved = {
        term: {player for player, tree in by.items() if any(map(np.any, jax.tree.leaves(tree)))}
        for term, by in gradients.items()
    }
    assert moved == {"adversarial": {"model"}, "discriminator": {"discriminator"}}


def test_a_dropped_block_changes_only_its_own_image_and_what_follows(random):
    encoder, images = SwinEncoder(ENCODERS["swinv2_micro"]), random.random((2, 32, 32, 3), "f4")
    like = jax.eval_shape(encoder.init, jax.random.key(0), images)
    weights = jax.tree.map(lambda x: random.normal(0, 0.2, x.shape).astype("f4"), like)
    dropped = np.ones((2, sum(ENCODERS["swinv2_micro"].depths), 2), np.float32)
    dropped[1, -1] = 0
    plain, scaled = (jax.jit(encoder.apply)(weights, images, by) for by in (None, dropped))
    assert error(plain[-1], scaled[-1])[0].max() < 1e-4 < error(plain[-1], scaled[-1])[1].mean()
    assert error(plain[0], scaled[0]).max() < 1e-4
