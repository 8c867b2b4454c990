"""The page: its previews, and the whole of it in a browser."""

import contextlib
import io
import os
import re
import shlex
import shutil
import signal
import urllib.error
import urllib.request
import zipfile

import numpy as np
import pytest
from pictures import dark, error, hazy, save, scene
from PIL import Image

from restore_jax.api import load_restorer, restore
from restore_jax.inference.automatic import Automatic
from restore_jax.inference.controls import Controls
from restore_jax.media.options import Options
from restore_jax.media.pictures import shrunk
from restore_jax.ui import preview
from restore_jax.ui.settings import Settings

NAME = "<b>&.jpg"
WIDTHS = {"laptop": (1366, 768), "phone": (390, 844)}


def framed(image):
    return np.pad(image, [(50, 50), (0, 0), (0, 0)])


def cut_out(image):
    alpha = np.zeros(image.shape[:2], np.uint8)
    alpha[37:, 21:] = 255
    return np.dstack([image, alpha])


@pytest.mark.parametrize("form", [np.copy, framed, cut_out, lambda image: image[..., 0]])
@pytest.mark.parametrize("command", ["enhance", "dehaze", "auto"])
def test_a_preview_shows_what_is_written(tmp_path, monkeypatch, random, command, form):
    monkeypatch.setattr(preview, "SIDE", 300)
    monkeypatch.setattr(Automatic, "choose", lambda *_: ("brightened", "dehazed"))
    image = {"enhance": dark(400, 600), "dehaze": hazy(400, 600), "auto": hazy(400, 600) // 4}
    path, controls = save(tmp_path / "a.png", form(image[command])), {"exposure": 0.5}
    data = restore(path.read_bytes(), command=command, **controls).data
    written = np.atleast_3d(Image.open(io.BytesIO(data)))
    opened, restorer = preview.Preview(path), load_restorer(command)
    whole = opened.show(restorer, Controls(**controls)).after.pixels
    assert error(whole, shrunk(written, 300)).mean() < 3
    for y, x in [(0, 0), (1, 1), *random.random((3, 2))]:
        box = opened.box_at(y, x, 40, 131)
        part = opened.show(restorer, Controls(**controls), box).after.pixels
        assert error(part, box.of(written)).mean() < 0.02


@pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell's quoting")
def test_the_command_keeps_names_as_text():
    settings = Settings("dehaze", "/a b", "png", Options(controls=Controls(denoise=0.0)))
    assert shlex.split(settings.command_line(["-$(x)'.jpg"])) == [
        *("limpid", "dehaze", "./-$(x)'.jpg", "--weights=/a b", "--format=png", "--denoise=0")
    ]


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@contextlib.contextmanager
def serving(launch, scratch):
    server = launch("ui", "--no-browser", TMPDIR=str(scratch))
    try:
        yield server, re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
    finally:
        server.send_signal(signal.SIGTERM)
        server.wait(30)


@pytest.fixture(scope="module")
def address(launch, scratch):
    """Of a server that must say nothing more, and leave nothing behind."""
    with serving(launch, scratch) as (server, url):
        yield url
    assert (server.returncode, server.stdout.read(), [*scratch.glob("limpid*")]) == (0, "", [])


@pytest.fixture
def page(address, request):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)  # The first preview compiles both models.
    width, height = WIDTHS[getattr(request, "param", "laptop")]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, outside = browser.new_page(viewport={"width": width, "height": height}), []
        page.route(
            re.compile(r"^https?://(?!127\.0\.0\.1[:/])"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        page.goto(address)
        expect(page.locator("#command textarea")).to_have_value("limpid auto PHOTO")
        yield page
        assert not outside


def drop(page, *paths):
    page.locator("#drop input[type=file]").set_input_files(paths)


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button, exact=True).click()
    return started.value


@pytest.mark.parametrize("page", WIDTHS, indirect=True)
def test_a_download_is_what_the_command_shown_writes(page, limpid, tmp_path, monkeypatch):
    from playwright.sync_api import expect

    exif = Image.Exif()
    exif[271] = "A camera"
    (tmp_path / "broken.jpg").write_text("no")
    drop(page, save(tmp_path / NAME, dark(900, 1400), exif=exif), tmp_path / "broken.jpg")
    expect(page.locator(".caption")).to_contain_text(f"{NAME} · 1400 x 900 · brightened")
    expect(page.locator("#status p")).to_have_text(re.compile("^broken.jpg: not a JPEG"))
    assert page.locator("b").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    after, command = page.locator(".after"), page.locator("#command textarea")
    first = after.get_attribute("src")
    page.get_by_label("number input for Exposure").fill("-0.5")
    expect(command).to_have_value(f"limpid auto '{NAME}' --exposure=-0.5")
    expect(after).not_to_have_attribute("src", first)
    page.get_by_role("button", name="100%").click()
    expect(page.locator(".zoomed")).to_be_visible()
    page.wait_for_function("(i => i.naturalWidth === i.width)(document.querySelector('.after'))")

    monkeypatch.chdir(tmp_path)
    assert limpid(*shlex.split(command.input_value())[1:])[0] == 0
    result = download(page, "Download").path()
    assert result.read_bytes() == (tmp_path / "<b>&_restored.jpg").read_bytes()
    assert Image.open(result).getexif()[271] == "A camera"


def test_all_are_downloaded_and_go_with_the_page(page, scratch, tmp_path):
    from playwright.sync_api import expect

    good = save(tmp_path / "one/a.png", scene())
    drop(page, good, save(tmp_path / "two/a.png", dark()))
    expect(page.locator(".caption")).to_contain_text("a.png")
    page.get_by_label("Your weights").check()
    page.get_by_label("Work directory").fill("nowhere")
    page.get_by_label("Work directory").press("Enter")
    expect(page.locator(".message")).to_contain_text("no weights file")
    page.get_by_label("Work directory").fill("limpid_lol")
    page.get_by_label("Work directory").press("Enter")
    expect(page.locator("#command textarea")).to_have_value(re.compile("enhance .*=limpid_lol"))
    archive = zipfile.ZipFile(download(page, "Download all").path())
    assert archive.namelist() == ["a_enhanced.png", "a (2)_enhanced.png"]
    expected = restore(good.read_bytes(), command="enhance", weights="limpid_lol")
    assert archive.read("a_enhanced.png") == expected.data

    page.goto("about:blank")
    for _ in range(300):
        if not (left := [*scratch.glob("limpid*/*/*/*")]):
            break
        page.wait_for_timeout(100)
    assert not left


def test_a_photo_is_dropped_on_the_picture_and_removed(page, tmp_path):
    from playwright.sync_api import expect

    whole = save(tmp_path / "a.jpg", dark()).read_bytes()
    for name, data in {"whole.jpg": whole, "cut.jpg": whole[:-600]}.items():
        transfer = page.evaluate_handle(
            """([name, bytes]) => {
              const transfer = new DataTransfer();
              transfer.items.add(new File([new Uint8Array(bytes)], name));
              return transfer;
            }""",
            [name, list(data)],
        )
        page.locator("#drop input[type=file]").wait_for(state="attached")
        page.dispatch_event(".stage", "drop", {"dataTransfer": transfer})
        expect(page.locator("#viewer")).to_contain_text(name)
    expect(page.locator(".message")).to_have_text(re.compile("^cut.jpg: "))
    page.get_by_role("button", name="Remove this photo").click()
    expect(page.locator(".caption")).to_contain_text("whole.jpg")


def test_long_work_can_be_cancelled(page, scratch, tmp_path):
    from playwright.sync_api import expect

    first = save(tmp_path / "0.jpg", dark(1500, 2000))
    drop(page, first, *(shutil.copy(first, tmp_path / f"{n}.jpg") for n in range(1, 60)))
    expect(page.locator(".caption")).to_contain_text("0.jpg")
    page.get_by_role("button", name="Download all").click()
    expect(page.locator("#status progress")).to_be_visible()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#status p")).to_have_text("Cancelled.")
    assert not [*scratch.glob("limpid*/results/*/*_restored.jpg")]


def test_it_serves_no_other_file_and_no_other_site(address, tmp_path):
    def status(path="", **headers):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            return direct.open(urllib.request.Request(address + path, headers=headers)).status
        except urllib.error.HTTPError as refusal:
            return refusal.code

    assert status() == 200
    for other in (save(tmp_path / "a.png", dark()), __file__):
        assert status(f"gradio_api/file={other}") == 403
    assert status(Host="other.invalid") == status(Origin="http://other.invalid") == 403
