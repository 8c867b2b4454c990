"""What the recommended LIMPID guarantees, whatever its weights."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pictures import dark, error, noisy

import limpid_jax
from limpid_jax import tones
from restore_jax.imaging import pyramid, wide_fusion
from restore_jax.imaging.bilateral import whole_frame

RAMP = np.linspace(0, 1, 256, dtype=np.float32)


def curve(log_gains, highlights):
    """A ramp through a grid that is the same everywhere."""
    grid = jnp.broadcast_to(jnp.reshape(log_gains, (1, 1, 1, -1, 1)), (1, 4, 1, tones.DEPTH, 4))
    slopes = tones.slopes(grid, jnp.full((1, 1), highlights))
    return np.asarray(tones.through(slopes, RAMP[None, None, None], whole_frame(1))[0, 0, 0])


@pytest.mark.parametrize("seed", range(8))
def test_any_wishes_give_a_rising_curve_from_black_to_white(seed):
    wishes = np.random.default_rng(seed).normal(1, 3, tones.DEPTH)
    for highlights in (0.0, 0.5, 1.0):
        result = curve(wishes, highlights)
        assert result[[0, -1]] == pytest.approx([0, 1], abs=1e-5)
        assert np.diff(result).min() > (0.1 if highlights else 0.04) / 255
    assert result[2] < 20 / 255


def test_the_curve_is_the_polyline_through_the_wished_levels():
    levels = tones.LEVELS
    assert error(curve(np.zeros(8), 1.0), RAMP).max() < 1e-5
    expected = np.interp(RAMP, levels, 3 * levels / (1 + 2 * levels))
    assert error(curve(np.full(8, np.log(3)), 0.0), expected).max() < 1e-5
    assert error(tones.depth_of(levels[1:-1]), (np.arange(8) + 0.5) / 8).max() < 1e-5


@pytest.mark.parametrize("seed", range(3))
def test_with_any_weights_a_sky_keeps_its_hue_and_black_stays_black(seed):
    model, random = limpid_jax.load(), np.random.default_rng(seed)
    model.params = jax.tree.map(lambda x: x + random.normal(0, 0.03, x.shape), model.params)
    photo = dark(240, 320)
    photo[:100], photo[100:, :120] = (110, 150, 220), (2, 0, 1)
    result = model.render(model.plan(photo).replace(denoise=np.zeros((1, 1), "f4")), photo)
    red, green, blue = result[:60].mean(axis=(0, 1))
    assert (green - red) / (blue - red) == pytest.approx(40 / 110, abs=0.03)
    assert result[140:, :80].max() < 20
    assert np.ptp(result[140:, :80], axis=-1).max() <= 6


@pytest.mark.parametrize("seed", range(3))
def test_a_lifted_colour_gets_back_the_proportions_of_its_channels(seed):
    random = np.random.default_rng(seed)
    colours = random.uniform(0.35, 0.6, (200, 1)) * random.uniform(0.45, 1, (200, 3))
    colours[:, 0] *= 0.5
    colours = colours[colours.max(axis=-1) > 0.35]
    paled = 3 * colours / (1 + 2 * colours)
    result = wide_fusion.revived(paled, wide_fusion.lost_saturation(colours, paled))
    scaled = colours * (paled.max(axis=-1) / colours.max(axis=-1))[:, None]
    assert error(wide_fusion.with_hue_of(colours, result), scaled).max() < 0.02
    assert error(paled, scaled).max() > 0.1


def test_a_curve_for_each_block_gives_what_one_for_each_pixel_does(random):
    slopes = tones.slopes(random.normal(1, 0.3, (1, 16, 1, tones.DEPTH, 16)), jnp.zeros((1, 1)))
    sky = np.full((1, 400, 600, 3), 0.25, np.float32)
    blocks, window = pyramid.to_blocks(sky, 4), whole_frame(1)
    result, _ = tones.through_blocks(slopes, blocks, blocks[..., 2:3], window)
    exact = pyramid.to_blocks(tones.through(slopes, sky, window), 4)
    assert (
        error(result, exact).mean() < error(tones.through(slopes, blocks, window), exact).mean() / 3
    )
    assert error(result, exact).mean() < 0.3 / 255


def test_the_weights_of_release_0_3_give_their_old_results():
    fixture, photo = Path(__file__).with_name("format2") / "shipped_limpid.npz", dark(32, 48)
    photo[:10, :20] = (150, 190, 240)
    assert error(limpid_jax.load(fixture)(photo), np.load(fixture.with_suffix(".npy"))).max() <= 1


def test_a_backlit_subject_is_lifted_and_its_sky_is_kept():
    photo = np.empty((300, 400, 3), np.uint8)
    photo[:] = noisy(np.linspace([150, 190, 240], [225, 230, 240], 300)[:, None], 1)
    subject = np.zeros((300, 400), bool)
    subject[210:], subject[90:, 130:280] = True, True
    photo[subject] = (2 * dark(300, 400))[subject]
    result = limpid_jax.enhance(photo)
    assert result[subject].mean() > 2 * photo[subject].mean()
    assert error(result, photo)[~subject].mean() < 15
    beside, far = result[100:200, 124:128].mean(), result[100:200, 20:60].mean()
    assert abs(beside - far) < 8


@pytest.mark.parametrize("seed", range(3))
def test_with_any_weights_a_veiled_backlit_photo_keeps_a_dark_tone(seed):
    model, random = limpid_jax.load(), np.random.default_rng(seed)
    model.params = jax.tree.map(lambda x: x + random.normal(0, 0.03, x.shape), model.params)
    photo = np.full((240, 320, 3), 39, np.uint8)
    photo[:100], photo[100:, :120] = 220, 23
    result = model.render(model.plan(photo).replace(denoise=np.zeros((1, 1), "f4")), photo)
    knot = 255 * tones.LEVELS[4]  # The first above 23. The backlit curve alone would give 50.
    assert result[140:, :80].mean() < 5.1 + 1.3 * knot + 6 * (knot - 23) + 0.5
