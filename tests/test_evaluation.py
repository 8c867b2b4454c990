import csv
import json
import shutil

import numpy as np
import pytest
from pictures import dark, metric_cases, noisy, save, scene
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from limpid_jax import enhance
from restore_jax.evaluation import fidelity
from restore_jax.evaluation.scoring import METRICS, score_image

NAMES = ["<b>&.png", "=1+1.png", 'a,"b".png']


@pytest.mark.parametrize(("result", "target"), list(metric_cases()))
def test_psnr_and_ssim_match_scikit_image(result, target):
    expected = structural_similarity(
        result, target, channel_axis=-1, gaussian_weights=True, use_sample_covariance=False
    )
    scores = score_image(result, target)
    assert scores["ssim"] == fidelity.ssim(result, target) == pytest.approx(expected, abs=1e-5)
    assert scores["psnr"] == pytest.approx(peak_signal_noise_ratio(target, result))


@pytest.mark.parametrize(("name", "tolerance"), [("fsim", 1e-3), ("gmsd", 1e-4), ("ms_ssim", 1e-4)])
def test_the_other_metrics_match_piq(references, name, tolerance):
    expected = np.load(references / "outputs.npz")[name]
    assert [score_image(*case)[name] for case in metric_cases()] == pytest.approx(
        expected, abs=tolerance
    )


@pytest.mark.parametrize("name", METRICS)
def test_metrics_are_symmetric_ordered_and_finite(name):
    def metric(result, target):
        return score_image(result, target)[name]

    target, sign = scene(180, 190), -1 if name == "gmsd" else 1
    scores = [sign * metric(noisy(target, sigma), target) for sigma in (0, 3, 20)]
    assert scores[0] > scores[1] > scores[2]
    assert sign * metric(target, noisy(target, 3)) == pytest.approx(scores[1], abs=1e-6)
    assert np.isfinite([metric(0 * target, 0 * target), metric(255 - target, target)]).all()


@pytest.fixture
def data(tmp_path):
    for seed, name in enumerate(NAMES):
        save(tmp_path / "data/low" / name, dark(seed=seed))
        save(tmp_path / "data/high" / name, scene(seed=seed))
    return tmp_path / "data"


def evaluate(limpid, data, name, *options):
    folder = data.parent / name
    status, printed = limpid("eval", "--data", data, "--output", folder, *options)
    assert status == 0, printed
    return json.loads((folder / "metrics.json").read_text())


def test_a_model_and_its_saved_results_score_the_same(limpid, data):
    direct = evaluate(limpid, data, "direct", "--weights=limpid")
    expected = [peak_signal_noise_ratio(scene(seed=n), enhance(dark(seed=n))) for n in range(3)]
    assert direct["psnr"] == pytest.approx(np.mean(expected))
    assert direct["input"]["psnr"] < 10
    assert direct["ms_ssim"] is None
    assert direct["method"]["checkpoint"]["format"] == 2
    assert direct["protocol"]["brightness_matched"] is False
    results = data.parent / "results"
    limpid("enhance", data / "low", "-o", results)
    saved = evaluate(limpid, data, "saved", "--results", results)
    assert saved["per_image"] == direct["per_image"]
    (results / NAMES[1]).unlink()
    assert "no result for =1+1.png" in limpid("eval", "--data", data, "--results", results)[1]


def test_brightness_matching_is_labelled(limpid, data):
    summary = evaluate(limpid, data, "matched", "--results", data / "low", "--match-brightness")
    assert summary["psnr"] > 25
    assert summary["protocol"]["brightness_matched"] is True
    assert "scaled to each reference" in (data.parent / "matched/index.html").read_text("utf-8")


def test_names_stay_text_in_the_csv(limpid, data):
    evaluate(limpid, data, "report", "--results", data / "low")
    with (data.parent / "report/per_image.csv").open(newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)] == [NAMES[0], "'=1+1.png", NAMES[2]]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_in_a_browser(limpid, data):
    from playwright.sync_api import sync_playwright

    rows = evaluate(limpid, data, "report", "--weights=limpid")["per_image"]
    worst_first = [row["name"] for row in sorted(rows, key=lambda row: row["psnr"])]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        page.goto((data.parent / "report/index.html").as_uri())
        names = page.locator("#images tbody td:first-child")
        assert names.all_inner_texts() == worst_first
        assert page.locator("b").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        page.get_by_role("button", name="PSNR").click()
        assert names.all_inner_texts() == worst_first[::-1]
        page.locator("input").first.fill("20")
        assert "80%" in page.locator(".before").first.evaluate("e => getComputedStyle(e).clipPath")
