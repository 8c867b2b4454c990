import io
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import skimage.data
from pictures import dark, error, noisy, scene
from PIL import Image

import limpid_jax
from input_pipeline.layouts import read_splits
from limpid_jax import losses
from limpid_jax.camera import underexpose
from limpid_jax.fusion import PyramidFusion
from restore_jax.cli.recipes import load_config
from restore_jax.cli.train import make_task
from restore_jax.evaluation.fidelity import psnr
from restore_jax.imaging import bilateral, jpeg, pyramid
from restore_jax.photos.reading import read_rgb
from restore_jax.training.batch import Views
from restore_jax.training.draws import Draws
from restore_jax.training.losses import Outcome
from restore_jax.training.validation import validate


def count(tree):
    return sum(leaf.size for leaf in jax.tree.leaves(tree))


def shapes(recipe, overrides=None):
    return jax.eval_shape(make_task(load_config(recipe, overrides)).initialise, jax.random.key(0))


def test_parameter_counts():
    paper = shapes("limpid_paper")["model"]
    assert count(paper["curve_network"]) == 91_032
    assert count(paper) == 91_032 + 5
    assert count(limpid_jax.load().params) == count(shapes("limpid")) <= 400_000


def test_table_3_switches_remove_their_parts():
    assert count(shapes("limpid_paper", {"model.network": "shallow"})) < 20_000
    assert "pyramid_fusion" not in shapes("limpid_paper", {"model.fusion": "none"})["model"]


def test_fusion_follows_equations_13_to_15(random):
    image = random.random((1, 8, 8, 3)).astype(np.float32)
    grid = 2 * bilateral.identity_affine(jnp.zeros((1, 16, 12, 8, 16)))
    params = {"w_gh": jnp.array([0.3, 0.8]), "w_gl": jnp.array([0.6, 0.1]), "w_l": jnp.array(0.7)}
    got = jax.jit(PyramidFusion(3).apply)({"params": params}, grid, image, bilateral.whole_frame(1))
    g0 = 2 * image
    g1 = pyramid.downsample(g0)
    up_f1 = pyramid.upsample(0.8 * g1 + 0.1 * pyramid.upsample(pyramid.downsample(g1)))
    assert error(got, 0.3 * g0 + 0.6 * up_f1 + 0.7 * (g0 - up_f1)).max() < 1e-5


def test_spatial_consistency_matches_equation_17(random):
    result, target = random.random((2, 1, 12, 16, 3))
    y, i = (image.reshape(3, 4, 4, 4, 3).mean(axis=(1, 3, 4)) for image in (result, target))
    total = sum(
        (abs(y[a] - y[b]) - abs(i[a] - i[b])) ** 2
        for a in np.ndindex(3, 4)
        for b in np.ndindex(3, 4)
        if abs(a[0] - b[0]) + abs(a[1] - b[1]) == 1
    )
    assert losses.spatial_consistency(Outcome(result, target)) == pytest.approx(
        total / 12, rel=1e-4
    )


def test_smoothness_of_a_plane():
    y, x = np.mgrid[:5, :5]
    curves = np.tile((0.1 * y - 0.2 * x)[None, ..., None], (1, 1, 1, 24))
    outcome = Outcome(None, None, SimpleNamespace(curves=curves))
    assert losses.illumination_smoothness(outcome) == pytest.approx(3 * 0.3**2, rel=1e-5)


def test_a_synthetic_crop_and_its_overview_agree_on_the_level():
    grey = Views(jnp.full((1, 64, 64, 3), 0.5), jnp.full((1, 4, 4, 3), 0.5))
    keys = jax.random.split(jax.random.key(0), 24)
    crop, overview = jax.jit(jax.vmap(lambda key: underexpose(Draws(key), grey)))(keys)
    levels = crop.mean(axis=(1, 2, 3, 4)), overview.mean(axis=(1, 2, 3, 4))
    assert error(*levels).max() < 1 / 255
    assert levels[0].min() < 0.03 < 0.15 < levels[0].max() < 0.4


@pytest.mark.parametrize("size", [(1, 1), (1, 9), (13, 2), (209, 417)])
def test_any_size(size):
    result = limpid_jax.enhance(dark(*size))
    assert (result.shape, result.dtype) == ((*size, 3), np.uint8)


@pytest.mark.usefixtures("quick_compilation")
def test_tiles_equal_the_model_in_one_piece_and_it_has_gradients():
    model, image = limpid_jax.load(), dark(301, 443).astype(np.float32) / 255
    assert error(model(image), jax.jit(model.apply)(model.params, image)).max() < 5e-4
    loss = jax.grad(lambda params, x: model.apply(params, x).mean(), argnums=(0, 1))
    gradients = jax.jit(loss)(model.params, jnp.zeros((8, 8, 3)))
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradients))


@pytest.mark.usefixtures("quick_compilation")
def test_apply_composes_with_vmap():
    model, images = limpid_jax.load(), np.stack([dark(16, 24, seed) / 255 for seed in (0, 1)])
    mapped = jax.jit(jax.vmap(model.apply, (None, 0)))(model.params, images)
    assert error(mapped, model(images)).max() < 5e-4


def test_dark_scenes_are_restored_and_lit_ones_left_alone():
    for seed in range(4):
        lit = scene(200, 300, seed)
        assert psnr(limpid_jax.enhance(dark(200, 300, seed)), lit) > 16
        assert psnr(limpid_jax.enhance(lit), lit) > 30


@pytest.mark.parametrize("level", [0, 128, 255])
def test_flat_frames_stay_as_they_are(level):
    assert error(limpid_jax.enhance(np.full((64, 64, 3), level, np.uint8)), level).max() <= 4


def test_a_lamp_neither_clips_nor_grows_a_halo():
    night = noisy(np.full((400, 400, 3), 14), 1)
    night[:200] = dark(200, 400)
    distance = np.hypot(*(np.mgrid[:400, :400] - [[[300]], [[200]]]))
    night[distance < 20] = (235, 225, 190)
    result = limpid_jax.enhance(night)
    assert result[distance < 18].max() < 253
    near, far = (result[(distance > r) & (distance < r + 6)].mean() for r in (26, 70))
    assert far > 40
    assert abs(near - far) < 0.15 * far


def test_tones_do_not_depend_on_resolution():
    large = Image.fromarray(dark(1500, 2000))
    shrunk, small = limpid_jax.enhance(large).reduce(25), limpid_jax.enhance(large.reduce(5))
    assert error(shrunk, small.reduce(5)).mean() < 2.5


def test_an_almost_black_real_frame_comes_out_visible(real_data):
    low, high = (read_rgb(real_data / "sid_srgb" / side / "00001.png") for side in ("low", "high"))
    result = limpid_jax.enhance(low)
    assert psnr(result, high) > psnr(low, high) + 5
    assert result.mean() > 0.5 * high.mean()


def test_synthetic_jpeg_leaves_the_coloured_contours_of_a_real_one():
    dim = noisy(skimage.data.astronaut()[:256, :256] / 16, 0.5)
    file = io.BytesIO()
    Image.fromarray(dim).save(file, "JPEG", quality=90)
    real = np.asarray(Image.open(file), float)
    ours = 255 * np.asarray(jpeg.compress(jnp.asarray(dim[None] / 255), jnp.array(0.2))[0])
    assert error(ours, real).mean() < error(dim, real).mean()
    assert error(ours, dim).mean() == pytest.approx(error(real, dim).mean(), rel=0.15)


def test_the_shipped_weights_score_on_real_pairs(real_data):
    floors = [("limpid", "lol", 21.2), ("limpid", "sice", 21), ("limpid_lol", "lol", 21.76)]
    for weights, name, least in floors:
        pairs = read_splits(real_data / name).test
        assert validate(limpid_jax.load(weights), pairs).scores["psnr"] > least
