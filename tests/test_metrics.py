"""Metrics, intervals and baselines. test_references.py has those that need stored outputs."""

import numpy as np
import pytest
import scipy.stats
from pictures import dark, error, metric_cases, noisy, scene
from skimage.color import deltaE_ciede2000, rgb2lab
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from restore_jax.evaluation import fidelity
from restore_jax.evaluation.baselines import BASELINES, dark_channel_prior
from restore_jax.evaluation.colour_difference import ciede2000, delta_e
from restore_jax.evaluation.comparison import bootstrap
from restore_jax.evaluation.figure import detailed_box, panel
from restore_jax.evaluation.lightness_order import loe
from restore_jax.evaluation.metrics import METRICS, WITH_REFERENCES, Judge


@pytest.mark.parametrize(("result", "target"), list(metric_cases()))
def test_psnr_ssim_and_ciede2000_match_scikit_image(result, target):
    expected = structural_similarity(
        result, target, channel_axis=-1, gaussian_weights=True, use_sample_covariance=False
    )
    scores = Judge()(result, result, target)
    assert scores["ssim"] == fidelity.ssim(result, target) == pytest.approx(expected, abs=1e-5)
    assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(target, result))
    difference = deltaE_ciede2000(rgb2lab(result), rgb2lab(target)).mean()
    assert scores["ciede2000"] == pytest.approx(difference, abs=1e-3)


def test_ciede2000_matches_at_every_hue_and_for_greys(random):
    first, second = random.uniform([0, -100, -100], 100, (2, 5000, 3))
    first[:100, 1:] = second[50:150, 1:] = 0
    assert error(delta_e(first.T, second.T), deltaE_ciede2000(first, second)).max() < 1e-9
    black = np.zeros((1, 1, 3), np.uint8)
    assert ciede2000(black, black + 255) == pytest.approx(100, abs=1e-3)


@pytest.mark.parametrize("name", WITH_REFERENCES)
def test_metrics_are_symmetric_ordered_and_finite(name):
    def metric(result, target):
        return Judge([name])(result, result, target)[name]

    target, sign = scene(180, 190), 1 if METRICS[name].higher_is_better else -1
    scores = [sign * metric(noisy(target, sigma), target) for sigma in (0, 3, 20)]
    assert scores[0] > scores[1] > scores[2]
    assert sign * metric(target, noisy(target, 3)) == pytest.approx(scores[1], abs=1e-6)
    assert np.isfinite([metric(0 * target, 0 * target), metric(255 - target, target)]).all()


def test_loe_counts_every_pair_that_changes_order():
    before, after = dark(101, 113), noisy(scene(101, 113), 20)
    old, new = (
        np.array(
            [
                image[max(y - 7, 0) : y + 8, max(x - 7, 0) : x + 8].max()
                for y in range(1, 101, 2)
                for x in range(1, 113, 2)
            ]
        )
        for image in (before, after)
    )
    changed = (old[:, None] >= old) ^ (new[:, None] >= new)
    assert loe(after, before) == pytest.approx(changed.sum() / len(old))
    assert loe(3 * before + 5, before) == 0


def test_intervals_match_scipy_and_repeats_of_a_scene_do_not_narrow_them(random):
    values = random.gamma(2, size=(30, 1))
    ((mean, *ends),) = bootstrap(values, np.arange(30))
    expected = scipy.stats.bootstrap((values[:, 0],), np.mean, method="percentile", rng=random)
    assert mean == pytest.approx(values.mean())
    assert ends == pytest.approx(expected.confidence_interval, abs=0.03)
    repeated = bootstrap(values.repeat(10, axis=0), np.arange(30).repeat(10))[0]
    assert repeated == pytest.approx((mean, *ends))
    gaps = np.array([[np.nan, 1, 2], [np.nan, np.nan, 4], [np.nan, np.nan, np.nan]])
    assert bootstrap(gaps, np.arange(3)) == [(None,) * 3, (1, None, None), (3, 2, 4)]


@pytest.mark.parametrize("name", BASELINES)
def test_baselines_take_any_size_and_depth(name):
    method, image = BASELINES[name][1], dark()
    assert error(method(image * np.uint16(257)) / 257, method(image)).max() <= 1
    for odd in (image[:1, :1], image[:3, :70], 0 * image, 0 * image + 255):
        with np.errstate(all="raise"):
            assert (method(odd).shape, method(odd).dtype) == (odd.shape, np.uint8)


def test_the_dark_channel_prior_undoes_haze_that_obeys_it():
    clear = scene(120, 160) * np.array([1, 1, 0], np.uint8)
    clear[:20] = 230
    veiled = (0.5 * clear + 115).astype(np.uint8)
    assert error(dark_channel_prior(veiled), clear)[85:].max() < 12


def test_the_figures_crop_finds_detail_at_any_size():
    image = np.full((200, 400, 3), 100, np.uint8)
    image[140:180, 280:360] = noisy(scene(40, 80), 30)
    left, top, right, bottom = detailed_box(image)
    assert left <= 280 < 360 <= right
    assert top <= 142 < 178 <= bottom
    for odd in (image[:1, :1], image[:2], image[:, :3]):
        assert panel(odd, detailed_box(odd)).height < 1300
