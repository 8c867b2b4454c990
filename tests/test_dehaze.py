from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import skimage.data
from pictures import error, hazy, noisy, scene
from safetensors.numpy import save_file

import dehaze_jax
from dehaze_jax import losses
from dehaze_jax.atmosphere import fog_depth
from dehaze_jax.decoder import pixel_shuffle
from dehaze_jax.model import DirectDehazer
from dehaze_jax.swin import ENCODERS, SwinEncoder
from input_pipeline.layouts import read_splits
from restore_jax.cli.recipes import load_config
from restore_jax.cli.train import make_task
from restore_jax.errors import UserError
from restore_jax.evaluation.fidelity import psnr
from restore_jax.imaging.bilateral import whole_frame
from restore_jax.inference.executor import Executor
from restore_jax.inference.restorer import Restorer
from restore_jax.models.weights import SHIPPED
from restore_jax.training.batch import Batch, Views
from restore_jax.training.draws import Draws
from restore_jax.training.losses import Outcome, smooth_l1
from restore_jax.training.pretrained import import_weights
from restore_jax.training.validation import validate


def count(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def shapes(overrides=None):
    task = make_task(load_config("dehaze_paper", overrides))
    return jax.eval_shape(task.initialise, jax.random.key(0))


def test_parameter_counts_are_the_authors():
    params = shapes()
    assert count(params["model"]) == 109_289_173
    assert count(params["model"]["network"]["encoder"]) == 86_891_768
    assert count(params["model"]["network"]["rcan"]) == 995_784
    assert count(params["discriminator"]) == 5_215_425


def test_each_branch_can_be_left_out():
    assert set(shapes({"model.encoder": "none"})["model"]["network"]) == {"rcan"}
    no_rcan = shapes({"model.rcan_width": 0, "model.encoder": "swinv2_micro"})
    assert set(no_rcan["model"]["network"]) == {"encoder", "decoder"}
    with pytest.raises(UserError, match="both branches"):
        shapes({"model.encoder": "none", "model.rcan_width": 0})


def test_pixel_shuffle_has_pytorchs_order():
    shuffled = pixel_shuffle(jnp.arange(8).reshape(1, 1, 1, 8))[0]
    assert shuffled.tolist() == [[[0, 4], [1, 5]], [[2, 6], [3, 7]]]


def test_the_encoder_takes_any_size():
    encoder, image = SwinEncoder(ENCODERS["swinv2_micro"]), jnp.zeros((1, 5, 131, 3))
    stages, _ = jax.eval_shape(encoder.init_with_output, jax.random.key(0), image)
    assert [stage.shape[1:3] for stage in stages] == [(2, 33), (1, 17), (1, 9), (1, 5)]


def test_a_bad_checkpoint_names_its_tensors(tmp_path):
    save_file({"a.weight": np.zeros((2, 3), np.float32)}, tmp_path / "model.safetensors")
    like = {"a": {"kernel": np.zeros((4, 2)), "bias": np.zeros(2)}}
    with pytest.raises(UserError, match=r"a.weight has shape .*a.bias is missing"):
        import_weights(str(tmp_path), like)
    with pytest.raises(UserError, match="do not exist"):
        import_weights("gone/weights.safetensors", like)


def test_a_failed_download_is_an_error(monkeypatch):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(UserError, match="could not download timm/anything"):
        import_weights("timm/anything", {})


def test_loss_values():
    assert smooth_l1(Outcome(jnp.array([0.5, 3.0]), jnp.zeros(2))) == pytest.approx(2.625 / 2)
    assert losses.adversarial(jnp.zeros(1)) == pytest.approx(np.log(2))
    assert losses.discrimination(jnp.array([200.0]), jnp.array([-200.0])) == 0
    assert losses.adversarial(jnp.array([-200.0])) == 200


def test_tiles_of_the_direct_network_share_their_gates():
    """With gates that matter, tiles match one pass under the same plan: so there is no seam."""
    model, image = DirectDehazer("none", (32, 1, 2), remat=True), scene(192, 256) / np.float32(255)
    params = jax.jit(model.init)(jax.random.key(0), image[None, :32, :32])["params"]
    params = jax.tree.map_with_path(lambda at, x: x * (8 if "channel" in str(at) else 1), params)
    params["tail"]["bias"] += 0.5
    restorer = Restorer(model, params, Executor(model, ((96, 128),)))
    plan = restorer.plan(image)
    whole = model.apply({"params": params}, plan, image[None], None, method="render")[0].clip(0, 1)
    inside = np.s_[12:-12, 12:-12]
    assert whole.std() > 0.02
    assert error(restorer(image), whole)[inside].max() < 1e-5
    alone = restorer.apply(params, image[:64, :64])
    assert error(alone, whole[:64, :64])[inside].max() > 1e-4


def test_the_shipped_weights_clear_haze_and_leave_clear_photos_alone():
    assert SHIPPED["dehaze"].stat().st_size < 10e6
    for seed in range(3):
        clear, veiled = scene(200, 300, seed), hazy(200, 300, seed)
        assert psnr(dehaze_jax.dehaze(veiled), clear) > psnr(veiled, clear) + 3
    for photo in (skimage.data.astronaut(), skimage.data.coffee()):
        assert psnr(dehaze_jax.dehaze(photo), photo) > 28
    assert dehaze_jax.dehaze(hazy(1, 1)).shape == (1, 1, 3)


@pytest.mark.parametrize(("top", "bottom"), [(0, 0), (128, 128), (255, 255), (120, 220)])
def test_blank_frames_and_plain_skies_are_left_alone(top, bottom):
    frame = noisy(np.linspace(top, bottom, 200)[:, None, None] * np.ones((1, 300, 3)), 1)
    assert (dehaze_jax.dehaze(frame) == frame).all()


@pytest.mark.usefixtures("quick_compilation")
def test_input_gradients_are_finite_on_a_flat_patch():
    model, image = dehaze_jax.load(), jnp.asarray(hazy(32, 32) / 255).at[:16].set(0.5)
    assert np.isfinite(
        jax.jit(jax.grad(lambda x: model.apply(model.params, x).mean()))(image)
    ).all()


def test_a_compact_dehazer_of_format_1_still_opens():
    fixture = Path(__file__).with_name("format1")
    result = dehaze_jax.load(fixture / "dehaze.npz")(hazy(32, 32))
    assert error(result, np.load(fixture / "dehazed.npy")).max() <= 1


def test_real_clear_photos_are_left_alone(real_data):
    from restore_jax.photos.reading import read_rgb

    photo = read_rgb(real_data / "formats/exif-orientation-examples/Landscape_1.jpg")
    assert psnr(dehaze_jax.dehaze(photo), photo) > 28


def test_the_shipped_weights_score_on_real_pairs(real_data):
    scores = validate(dehaze_jax.load(), read_splits(real_data / "haze").test).scores
    assert scores["psnr"] > 19.6
    assert scores["ssim"] > 0.785


def test_far_haze_is_cleared_and_the_near_part_is_kept():
    photo = skimage.data.astronaut()
    veiled = photo.copy()
    veiled[:200] = 0.4 * photo[:200] + 0.6 * 205
    result = dehaze_jax.dehaze(veiled)
    assert psnr(result[:200], photo[:200]) > psnr(veiled[:200], photo[:200]) + 3
    assert psnr(result[256:], photo[256:]) > 26


def test_a_near_dark_object_does_not_switch_the_dehazer_off():
    veiled = (0.35 * skimage.data.coffee() + 130).astype(np.uint8)
    crossed = veiled.copy()
    crossed[200:, 520:570] = 15
    alone, beside = (dehaze_jax.dehaze(image)[:, :480] for image in (veiled, crossed))
    assert alone.std() > 1.5 * veiled[:, :480].std()
    assert beside.std() > 0.85 * alone.std()


def test_synthetic_fog_hides_the_sky_and_spares_the_foreground():
    def views(function):
        return Views(function(32), function(32))

    picture = views(lambda n: jnp.asarray(scene(n, n)[None] / 255, jnp.float32))
    rows = jnp.linspace(0, 1, 32)[None, :, None, None].repeat(32, axis=2)
    layers = views(lambda _: jnp.concatenate([rows * (rows > 0.2), rows <= 0.2, 0 * rows], -1))
    example = Batch(picture, picture, whole_frame(1), None, None)
    keys = jax.random.split(jax.random.key(0), 64)
    crop, overview = jax.jit(jax.vmap(lambda k: fog_depth(Draws(k), example, layers)))(keys)
    assert error(crop, overview).max() < 1e-4
    sky, far, near = np.median(np.exp(-crop)[:, 0, [2, 9, 31]], axis=(0, 2, 3))
    assert sky < 0.01 < far < 0.5 < 0.8 < near
