"""Times every feature through Python and the command line, on small and large inputs.

    python -m benchmarks.features [FEATURE ...]

With no names it runs photos, controls, auto, formats, folder, video, refusals, eval, align, train,
export and cost. Only `paper` is left: the full-resolution dehazer on 24 MP, which takes minutes.
"""

import argparse
import functools
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import av
import jax
import numpy as np
import pyvips
from PIL import Image

import dehaze_jax
import limpid_jax
from benchmarks.measure import RUN, command, heading, pair, row, seconds
from input_pipeline import alignment
from input_pipeline.layouts import read_splits
from input_pipeline.sources import load_training_data
from restore_jax.api import restore
from restore_jax.cli.recipes import load_config
from restore_jax.cli.train import make_task
from restore_jax.evaluation.metrics import Judge
from restore_jax.evaluation.scoring import score_methods
from restore_jax.imaging.hdr import HLG
from restore_jax.media.encoder import X264_OPTIONS
from restore_jax.models.weights import FORMAT_VERSION, Weights, write_weights
from restore_jax.photos.photo import Photo
from restore_jax.photos.reading import read_photo
from restore_jax.photos.writing import write_photo
from restore_jax.threads import ordered_map
from restore_jax.training.step import dispatches, initial_state, make_steps

_FRAMES = 1000


def report(feature: str, size: str, python: str, *arguments: str | Path, warm: bool = True) -> None:
    """A row of the main table. `warm` first fills the compilation cache with a run."""
    if warm:
        command(*arguments)
    elapsed, peak = command(*arguments)
    row(feature, size, python, f"{elapsed:.1f} s", f"{peak:.2f} GB")


def ms(work: Callable[[], object]) -> str:
    """A warm time, for a cell."""
    return f"{1000 * seconds(work):.0f} ms"


def write_pairs(root: Path, count: int, width: int, height: int, kind: str = "dark") -> Path:
    """A small data set of JPEGs."""
    for index in range(count):
        for side, image in zip(("low", "high"), pair(width, height, kind, index), strict=True):
            (root / side).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(root / side / f"{index}.jpg", quality=92)
    return root


def photos(scratch: Path) -> None:
    sizes = [(600, 400), (4000, 3000), (6000, 4000)]
    cases = [("enhance", limpid_jax.enhance, "dark", size) for size in [*sizes, (12000, 10000)]]
    cases += [("dehaze", dehaze_jax.dehaze, "haze", size) for size in sizes[::2]]
    for name, work, kind, (width, height) in cases:
        image, path = pair(width, height, kind)[0], scratch / "photo.jpg"
        Image.fromarray(image).save(path, quality=92)
        python = ms(functools.partial(work, image))
        report(name, f"{width}x{height} JPEG", python, name, path, "--overwrite")


def controls(scratch: Path) -> None:
    """With every control set, and on a photo between bars."""
    wishes = {"exposure": 0.5, "shadows": 0.3, "warmth": 0.2, "denoise": 1.5}
    image, path = pair(4000, 3000)[0], scratch / "photo.jpg"
    barred = np.pad(image, [(400, 400), (0, 0), (0, 0)])
    for name, picture, given in [("all controls", image, wishes), ("letterboxed", barred, {})]:
        Image.fromarray(picture).save(path, quality=92)
        python = ms(functools.partial(limpid_jax.enhance, picture, **given))  # type: ignore[arg-type]
        options = (f"--{control}={wish}" for control, wish in given.items())
        report("enhance", f"12 MP, {name}", python, "enhance", path, "--overwrite", *options)


def _report_file(name: str, size: str, path: Path, *options: str) -> None:
    """Python's time is from bytes to bytes, so it includes the codecs."""
    python = ms(functools.partial(restore, path.read_bytes(), command=name))
    report(" ".join([name, *options]), size, python, name, path, "--overwrite", *options)


def auto(scratch: Path) -> None:
    for width, height in [(600, 400), (4000, 3000)]:
        (dark, good), fog = pair(width, height), pair(width, height, "haze")[0]
        for kind, image in {"good": good, "fog": fog, "dark fog": fog // 5, "dark": dark}.items():
            write_photo(scratch / "photo.jpg", Photo(image))
            _report_file("auto", f"{width}x{height}, {kind}", scratch / "photo.jpg")
        _report_file("auto", f"{width}x{height}, dark", scratch / "photo.jpg", "--report")


def formats(scratch: Path) -> None:
    image = pair(4000, 3000)[0]
    hdr = Photo(image * np.uint16(257), cicp=(9, HLG), bits=10)
    cases = {f"photo.{suffix}": Photo(image) for suffix in ("png", "tif", "webp", "avif", "heic")}
    for name, photo in (cases | {f"hlg.{suffix}": hdr for suffix in ("png", "avif")}).items():
        write_photo(scratch / name, photo)
        _report_file("enhance", f"12 MP, {name}", scratch / name)


def folder(scratch: Path) -> None:
    def recode(path: Path) -> None:
        write_photo(scratch / "copy" / path.name, read_photo(path))

    for kind in ("jpg", "png"):
        for index in range(100):
            image = pair(1200 + 13 * index, 2000 - 7 * index, index=index)[0]
            write_photo(scratch / kind / f"{index}.{kind}", Photo(image))
        start = time.perf_counter()
        list(ordered_map(recode, (scratch / kind).iterdir()))
        floor = f"codecs alone {time.perf_counter() - start:.1f} s"
        options = ("enhance", scratch / kind, "-o", scratch / "out", "--overwrite")
        report("enhance", f"100 .{kind} of 100 sizes, 3 MP", floor, *options, warm=False)


def _write_clip(path: Path, frames: Iterable[Any], size: tuple[int, int]) -> None:
    """With the settings that the command line encodes with."""
    with av.open(str(path), "w") as clip:
        stream = clip.add_stream("libx264", 25, X264_OPTIONS)
        stream.codec_context.width, stream.codec_context.height = size
        stream.codec_context.thread_type = "AUTO"
        for frame in frames:
            frame.pict_type = av.video.frame.PictureType.NONE
            clip.mux(stream.encode(frame))
        clip.mux(stream.encode())


def video(scratch: Path) -> None:
    """A slow pan. The codecs' own time is that of decoding the result and encoding it again."""
    source, result = scratch / "clip.mp4", scratch / "clip_enhanced.mp4"
    for width, height in [(640, 360), (1920, 1080)]:
        scene = pair(width + _FRAMES, height)[0]
        views = (np.ascontiguousarray(scene[:, x : x + width]) for x in range(_FRAMES))
        _write_clip(source, (av.VideoFrame.from_ndarray(v) for v in views), (width, height))
        elapsed, peak = command("enhance", source, "--overwrite")
        start = time.perf_counter()
        with av.open(str(result)) as clip:
            _write_clip(scratch / "copy.mp4", clip.decode(video=0), (width, height))
        floor = f"codecs alone {time.perf_counter() - start:.1f} s"
        size = f"{_FRAMES} frames, {width}x{height}"
        row("enhance", size, floor, f"{elapsed:.1f} s", f"{peak:.2f} GB")


def refusals(scratch: Path) -> None:
    """What should not wait for JAX."""
    pyvips.Image.black(20_000, 16_000).jpegsave(scratch / "huge.jpg")
    for words in (["--help"], ["enhance", "--wrong"], ["enhance", str(scratch / "huge.jpg")]):
        run = functools.partial(subprocess.run, [sys.executable, RUN, *words], capture_output=True)
        row("refusal or help", Path(words[-1]).name, "", f"{seconds(run):.2f} s", "")


def evaluate(scratch: Path) -> None:
    for count, width, height in [(15, 600, 400), (1, 6000, 4000)]:
        root = write_pairs(scratch / str(count), count, width, height)

        def score(root: Path = root) -> None:
            pairs = read_splits(root).train
            score_methods([lambda _, x: limpid_jax.enhance(x)], pairs, Judge(), previews=True)

        options = ("eval", "--weights=limpid", "--data", root, "-o", scratch / "out", "--overwrite")
        report("eval", f"{count} of {width}x{height}", ms(score), *options, warm=False)


def align(scratch: Path) -> None:
    target = write_pairs(scratch / "target", 4, 600, 400, "haze")
    for count, width, height in [(15, 600, 400), (2, 6000, 4000)]:
        root = write_pairs(scratch / str(count), count, width, height, "haze")

        def fit(root: Path = root) -> None:
            ours, theirs = (alignment.histograms(read_splits(r).train) for r in (root, target))
            alignment.fit_gammas(ours, theirs)

        options = ("align", root, "--to", target, "-o", scratch / "out", "--overwrite")
        report("align", f"{count} of {width}x{height}", f"fit {ms(fit)}", *options, warm=False)


def train(scratch: Path) -> None:
    for recipe, count, width, height in [("limpid", 40, 600, 400), ("dehaze", 4, 6000, 4000)]:
        root, workdir = (
            write_pairs(scratch / recipe, count, width, height),
            scratch / f"{recipe}.run",
        )
        settings = {"data.root": str(root), "train.steps": 300, "pretrained.encoder": ""}
        options = [f"--config.{name}={value}" for name, value in settings.items()]
        elapsed, peak = command(f"--config={recipe}", f"--workdir={workdir}", *options)
        lines = [json.loads(line) for line in (workdir / "history.jsonl").read_text().splitlines()]
        rate, wait = (
            statistics.median(line[key] for line in lines if key in line)
            for key in ("speed/steps_per_second", "speed/input_wait")
        )
        batches = load_training_data(load_config(recipe, settings), scratch).batches(0, 0, 1)
        supply = 100 / seconds(lambda: list(itertools.islice(batches, 100)))  # noqa: B023
        python = f"{rate:.1f} steps/s, {wait:.1%} waiting; input alone {supply:.0f} batches/s"
        size = f"300 steps, {count} of {width}x{height}"
        row(f"train {recipe}", size, python, f"{elapsed:.1f} s", f"{peak:.2f} GB")


def export(scratch: Path) -> None:
    for kind, size in itertools.product(("onnx", "litert", "stablehlo"), ("640x360", "1920x1080")):
        options = ("--weights=limpid", "--format", kind, "--size", size, "--overwrite")
        report(f"export {kind}", size, "", "export", *options, "-o", scratch / "model", warm=False)


def paper(scratch: Path) -> None:
    """Random weights: the time does not depend on their values."""
    config = load_config("dehaze_paper", {"loss.adversarial": 0.0})
    task = make_task(config)
    params = task.initialise(jax.random.key(0))["model"]
    record = {"format": FORMAT_VERSION, "config": config.to_dict()}
    write_weights(scratch / "paper.npz", Weights(params, record))
    Image.fromarray(pair(6000, 4000, "haze")[0]).save(scratch / "photo.jpg", quality=92)
    options = ("dehaze", scratch / "photo.jpg", "--weights", scratch / "paper.npz")
    report("dehaze, paper network", "6000x4000", "", *options, warm=False)


def cost(scratch: Path) -> None:
    """As in the LIMPID paper's Table 2, whose FLOPs are multiply-adds on a 256x256 input."""
    heading("Recipe", "Parameters", "Multiply-adds at 256x256", "Memory of a training step")
    for recipe in ("limpid", "limpid_paper", "dehaze", "dehaze_paper"):
        config = load_config(recipe)
        task, image = make_task(config), np.zeros((1, 256, 256, 3), np.float32)
        params = jax.eval_shape(task.initialise, jax.random.key(0))
        forward = jax.jit(task.model.apply).lower({"params": params["model"]}, image)
        state = jax.eval_shape(lambda params: initial_state(task, params), params)  # noqa: B023
        data = load_training_data(config, scratch)
        dispatch = next(dispatches(data.batches(0, 0, 1), [1], longest=1, accumulate=1))
        update: Any = make_steps(task, data.resident)
        constants = task.constants(), data.resident.arrays
        step = update.lower(state, constants, dispatch).compile().memory_analysis()
        memory = step.argument_size_in_bytes + step.temp_size_in_bytes
        memory += step.output_size_in_bytes - step.alias_size_in_bytes
        count = sum(leaf.size for leaf in jax.tree.leaves(params["model"]))
        flops = forward.cost_analysis()["flops"]  # type: ignore[index]
        row(recipe, f"{count:,}", f"{flops / 2e9:.2f} G", f"{memory / 1e9:.2f} GB")


_RESTORING = (photos, controls, auto, formats, folder, video, refusals)
FEATURES = {f.__name__: f for f in (*_RESTORING, align, train, export, paper, cost)}
FEATURES["eval"] = evaluate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("features", nargs="*", metavar="FEATURE")
    names = parser.parse_args().features or [name for name in FEATURES if name != "paper"]
    if unknown := set(names) - set(FEATURES):
        parser.error(f"no feature {unknown.pop()}")
    heading("Feature", "Input", "Python, warm", "Whole command", "Peak memory")
    for name in (name for name in FEATURES if name in names):
        with tempfile.TemporaryDirectory() as scratch:
            FEATURES[name](Path(scratch))


if __name__ == "__main__":
    main()
