"""What a user waits for: a stream's frame, the automatic choice, and a change on the page.

    python -m benchmarks.interactive

The page is timed in Chromium, from a control's input to the new picture's decoding.
"""

import functools
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image
from playwright.sync_api import sync_playwright

import dehaze_jax
import limpid_jax
from benchmarks.measure import RUN, heading, pair, row
from restore_jax.api import restore
from restore_jax.imaging.types import Pixels

_CHANGE = """async value => {
  const input = document.querySelector('[aria-label="number input for Exposure"]');
  const image = document.querySelector(".after"), start = performance.now();
  const loaded = new Promise(done => image.addEventListener("load", done, { once: true }));
  input.value = value;
  input.dispatchEvent(new Event("input", { bubbles: true }));
  await loaded;
  await image.decode();
  return performance.now() - start;
}"""


def in_turn(*works: Callable[[], object], rounds: int) -> list[str]:
    """Each one's median CPU time when warm, and its ratio to the first's."""

    def timed(work: Callable[[], object]) -> float:
        start = time.process_time()
        work()
        return time.process_time() - start

    runs = [[timed(work) for work in works] for _ in range(rounds + 1)][1:]
    medians = [statistics.median(times) for times in zip(*runs, strict=True)]
    return [f"{1000 * median:.0f} ms ({median / medians[0]:.2f})" for median in medians]


def streams() -> None:
    heading("CPU time of a frame", "Called alone", "Stream", "BGR stream")
    for kind, model in (("dark", limpid_jax.load()), ("haze", dehaze_jax.load())):
        for width, height in ((640, 480), (1920, 1080)):
            frame = pair(width, height, kind)[0]
            calls: list[tuple[Any, Pixels]] = [(model, frame), (model.stream(), frame)]
            calls.append((model.stream(channels="bgr"), frame[..., ::-1].copy()))
            works = (functools.partial(call, given) for call, given in calls)
            row(f"{kind}, {width}x{height}", *in_turn(*works, rounds=15))


def choices(photos: list[Path]) -> None:
    heading("CPU time of a dark JPEG", "enhance", "auto")
    for photo in photos:
        data = photo.read_bytes()
        works = (functools.partial(restore, data, command=name) for name in ("enhance", "auto"))
        row(photo.stem, *in_turn(*works, rounds=3))


def page_changes(photos: list[Path]) -> None:
    heading("A control's change", "Whole photo", "At 100%")
    line = [sys.executable, str(RUN), "ui", "--no-browser"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr
            address = re.findall(r"http://\S+", server.stderr.readline())[0]
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.goto(address)
                for photo in photos:
                    page.locator("#drop input[type=file]").set_input_files(photo)
                    page.locator(".caption", has_text=photo.name).wait_for()
                    cells = []
                    for zoomed in ("false", "true"):
                        page.locator(f".zoom[aria-pressed={zoomed}]").wait_for()
                        page.wait_for_timeout(500)
                        times = [page.evaluate(_CHANGE, n / 10) for n in range(1, 12)]
                        cells.append(f"{statistics.median(times):.0f} ms")
                        page.locator(".zoom").click()
                    row(photo.stem, *cells)
        finally:
            server.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        sizes = [(600, 400), (6000, 4000)]
        photos = [Path(scratch, f"{width}x{height}.jpg") for width, height in sizes]
        for photo, size in zip(photos, sizes, strict=True):
            Image.fromarray(pair(*size)[0]).save(photo, quality=92)
        page_changes(photos)
        choices(photos)
    streams()


if __name__ == "__main__":
    main()
