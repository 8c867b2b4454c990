"""`limpid eval`, as it is run."""

import csv
import json
import shutil
import subprocess

import numpy as np
import pytest
from markdown_it import MarkdownIt
from pictures import dark, hazy, noisy, save, scene
from PIL import Image
from reference_cases import seeded_pristine
from skimage.metrics import peak_signal_noise_ratio

from input_pipeline.results import match_results
from limpid_jax import enhance
from restore_jax.errors import UserError

NAMES = ["<b>&.png", "=1+1.png", 'a,"b".png']
LABEL = r"[=*a|b_](c) <i>$x$ & 5% \d #{^~}"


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
    evaluate(limpid, data, "report", "--results", data / "low", "--name=@x")
    with (data.parent / "report/per_image.csv").open(newline="") as file:
        rows = [(row["name"], row["method"]) for row in csv.DictReader(file)]
    assert rows == [(name, "'@x") for name in (NAMES[0], "'=1+1.png", NAMES[2])]


def test_several_methods_are_scored_saved_and_drawn(limpid, data):
    methods = ["--weights=limpid", "--baseline=gamma", "--weights=limpid_lol", "--name=../LOL"]
    summary = evaluate(limpid, data, "all", *methods, "--save-results", f"--show={NAMES[1]}")
    found = [summary, *summary["others"]]
    assert [one["method"]["name"] for one in found] == ["limpid", "Gamma", "../LOL"]
    saved = (f"--results={data.parent}/all/results/{n}" for n in ("limpid", "Gamma", "LOL"))
    again = evaluate(limpid, data, "again", *saved)
    assert [m["per_image"] for m in (again, *again["others"])] == [m["per_image"] for m in found]
    lead = summary["lead_over"]["Gamma"]["psnr"]
    assert lead["low"] < lead["mean"] == pytest.approx(summary["psnr"] - found[1]["psnr"])
    assert f"**{min(m['gmsd'] for m in found):.4f}**" in (data.parent / "all/table.md").read_text(
        "utf-8"
    )
    figure = np.asarray(Image.open(data.parent / "all/comparison.png"))
    first, *_, last = panels = np.array_split(figure[50:400], 5, axis=1)
    levels = [np.median(panel) for panel in (first, last)]
    assert levels == pytest.approx([np.median(dark(seed=1)), np.median(scene(seed=1))], abs=3)
    assert np.median(panels[2]) == pytest.approx(255 * (levels[0] / 255) ** (1 / 2.2), abs=5)


def test_a_methods_name_stays_text_in_markdown(limpid, data):
    evaluate(limpid, data, "report", "--baseline=gamma", f"--name={LABEL}", "--baseline=clahe")
    text = (data.parent / "report/table.md").read_text("utf-8")
    tokens = MarkdownIt().enable("table").parse(text)
    plain = [t.children[0].content for t in tokens if len(t.children or ()) == 1]
    assert {LABEL, f"{LABEL} minus"} <= {*plain}
    assert sum(LABEL in words for words in plain) == 3


@pytest.mark.skipif(
    not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs TeX"
)
def test_the_latex_table_compiles_with_its_names_as_text(limpid, data):
    evaluate(limpid, data, "report", "--baseline=gamma", "--baseline=clahe", f"--name={LABEL}")
    paper = (
        r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table}\end{document}"
    )
    options = {"cwd": data.parent / "report", "check": True, "capture_output": True, "text": True}
    subprocess.run(["pdflatex", "-halt-on-error", "-jobname=paper", paper], **options)
    text = subprocess.run(["pdftotext", "-layout", "paper.pdf", "-"], **options).stdout
    assert text.count(r"(c) <i>$x$ & 5% \d #{") == 2


def test_photos_without_references_get_the_same_report(limpid, tmp_path):
    root, model = tmp_path / "RTTS", tmp_path / "model.npz"
    for seed in range(2):
        save(root / f"JPEGImages/{seed}.png", noisy(hazy(100, 200, seed), 2))
    np.savez(
        model, **dict(zip(["mu_pris_param", "cov_pris_param"], seeded_pristine(), strict=True))
    )
    options = ["--baseline=dark_channel", f"--niqe={model}", "--save-results", "--overwrite"]
    for _ in range(2):  # A report inside the data is not taken for more data.
        summary = evaluate(limpid, root, "RTTS/report", *options)
        assert [row["name"] for row in summary["per_image"]] == ["0.png", "1.png"]
    assert summary["loe"] > summary["input"]["loe"] == 0
    assert summary["niqe"] != summary["input"]["niqe"]
    assert "psnr" not in summary
    assert "Reference" not in (root / "report/index.html").read_text("utf-8")
    assert (
        "psnr needs references" in limpid("eval", "--data", root, options[0], "--metrics=psnr")[1]
    )
    save(root / "answers/0.png", scene())
    assert "needs two sub-folders" in limpid("eval", "--data", root, options[0])[1]
    assert evaluate(limpid, root, "forced", *options, "--no-reference")["images"] == 3


def test_subsets_are_reported_apart_and_shared_references_are_one_scene(limpid, tmp_path):
    for part, scenes in (("indoor", [1]), ("outdoor", [2, 3])):
        for n in scenes:
            save(tmp_path / f"SOTS/{part}/gt/{n}.png", scene(16, 16, n))
            for k in (1, 2):
                save(tmp_path / f"SOTS/{part}/hazy/{n}_{k}.png", hazy(16, 16, n) + k)
    summary = evaluate(limpid, tmp_path / "SOTS", "report", "--baseline=dark_channel")
    indoor, outdoor = summary["parts"]["indoor"], summary["parts"]["outdoor"]
    assert summary["psnr"] == pytest.approx((indoor["psnr"] + 2 * outdoor["psnr"]) / 3)
    assert indoor["lead_over"]["Input"]["psnr"]["low"] is None
    assert "over 2 scenes" in (tmp_path / "report/table.tex").read_text()


@pytest.mark.parametrize(
    ("names", "files", "others"),
    [
        ("1.png 10.png", "1_SCI.png 10_SCI.jpg", "100_SCI.png 1_old.png"),
        ("1.png 2.png", "1.jpg 2.jpg", "1_SCI.png 2_SCI.png"),
        ("1400_1.png 1400_10.png", "1400_1_FFA.png 1400_10_FFA.png", ""),
        ("01_hazy.png 02_hazy.png", "01_hazy_DCP.png 02_hazy_DCP.png", ""),
        ("01_hazy.png 02_hazy.png", "01-DCP.png 02-DCP.png", ""),
        ("low01.png low02.png", "normal01.png normal02.png", ""),
        ("A/1.jpg B/1.jpg", "A/low/1_enhanced.jpg B/low/1_enhanced.jpg", "A/low/2.jpg"),
        ("A/1_0.8.jpg B/2_0.9.jpg", "1_0.8_x.png 2_0.9_x.png", ""),
    ],
)
def test_results_are_found_by_name(tmp_path, names, files, others):
    for name in f"{files} {others}".split():
        save(tmp_path / name, scene(4, 4))
    assert [*match_results(names.split(), tmp_path).values()] == [
        tmp_path / f for f in files.split()
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ("1_real.png 2_real.png 1_fake.png 2_fake.png", "cannot tell which .*_fake, _real"),
        ("1_a.png 2_b.png", "no result for 2.png$"),
        ("11.png 21.png", "no result for 1.png, 2.png"),
        ("1_a.png 1_a.jpg 2_a.png", "cannot tell which to pair"),
    ],
)
def test_doubtful_results_are_refused(tmp_path, files, message):
    for name in files.split():
        save(tmp_path / name, scene(4, 4))
    with pytest.raises(UserError, match=message):
        match_results(["1.png", "2.png"], tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "give something to score"),
        ("--baseline=magic", "must be one of clahe"),
        ("--name=a --baseline=gamma", "straight after"),
        ("--baseline=gamma --baseline=gamma", "two rows would be named"),
        ("--baseline=gamma --metrics=psnr,beauty", "must be one of psnr"),
        ("--baseline=gamma --save-results", "need an --output"),
        ("--baseline=gamma -o out --show=9.png", "no image is named 9.png"),
        ("--baseline=gamma --niqe=data/low/=1+1.png", "is not NIQE's"),
        ("--baseline=gamma --lpips=alexnet.pth", "do not exist"),
        ("--baseline=gamma --name=low --results=results/low/x -o . --save-results", "is in use"),
    ],
)
def test_a_mistake_gets_one_line(limpid, data, monkeypatch, options, message):
    monkeypatch.chdir(shutil.copytree(data / "low", data.parent / "results/low/x").parents[2])
    status, printed = limpid("eval", "--data=data", *options.split())
    assert (status, printed.count("\n")) == (1, 1)
    assert message in printed


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_in_a_browser(limpid, data):
    from playwright.sync_api import sync_playwright

    methods = ["--weights=limpid", "--baseline=gamma", f"--name={LABEL}"]
    summary = evaluate(limpid, data, "report", *methods)
    rows = summary["per_image"]
    worst_first = [row["name"] for row in sorted(rows, key=lambda row: row["psnr"])]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        page.goto((data.parent / "report/index.html").as_uri())
        names = page.locator("#images tbody td:first-child")
        assert names.all_inner_texts() == worst_first
        assert page.locator("b, i").count() == 0
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        page.get_by_role("button", name="PSNR").click()
        assert names.all_inner_texts() == worst_first[::-1]
        page.locator("input").first.fill("20")
        assert "80%" in page.locator(".before").first.evaluate("e => getComputedStyle(e).clipPath")
        page.get_by_label("Right, and scores").select_option(label=LABEL)
        page.get_by_label("Left of the slider").select_option(label="limpid")
        page.get_by_role("button", name="PSNR").click()
        scores = sorted(row["psnr"] for row in summary["others"][0]["per_image"])
        cells = page.locator("#images tbody td:nth-child(2)")
        assert cells.all_inner_texts() == [f"{score:.2f}" for score in scores]
        shown = page.locator(".pictures").first.locator("img:visible")
        assert shown.evaluate_all("all => all.map(image => image.alt)") == ["limpid", LABEL]
