"""The time of each metric and baseline, and of whole comparisons, on small and large inputs.

    python -m benchmarks.evaluation [--lpips]

It needs `pip install --no-deps -r tests/parameters.txt`, and for --lpips downloads VGG16.
"""

import argparse
import functools
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.features import write_pairs
from benchmarks.measure import command, heading, pair, row, seconds
from input_pipeline.layouts import read_splits
from input_pipeline.results import match_results
from restore_jax.cli.metrics import load_lpips, load_niqe
from restore_jax.evaluation.baselines import BASELINES
from restore_jax.evaluation.metrics import METRICS, Judge

_SIZES = ((600, 400), (4000, 3000))


def _ms(work: Callable[..., object], *arguments: object) -> str:
    return f"{1000 * seconds(functools.partial(work, *arguments), budget=0.5):.0f} ms"


def single_images(*, lpips: bool) -> None:
    learnt, pairs = {"niqe": load_niqe()}, [pair(*size) for size in _SIZES]
    heading("Metric or baseline", *(f"{width}x{height}" for width, height in _SIZES))
    for name in (name for name in METRICS if name != "lpips"):
        row(METRICS[name].label, *(_ms(Judge([name], learnt), a, a, b) for a, b in pairs))
    for label, method in BASELINES.values():
        row(label, *(_ms(method, degraded) for degraded, _ in pairs))
    if lpips:
        label, metric = load_lpips("vgg")
        row(label, _ms(metric, *pairs[0]), "")


def commands(scratch: Path) -> None:
    heading("`limpid` and two baselines, with a report", "Time", "Peak memory")
    methods = ("--weights=limpid", "--baseline=clahe", "--baseline=gamma")
    for count, (width, height) in zip((15, 2), _SIZES, strict=True):
        root = write_pairs(scratch / str(count), count, width, height)
        for data, what in ((root, "pairs"), (root / "low", "photos")):
            options = ("--data", data, "-o", scratch / "out", "--overwrite")
            elapsed, peak = command("eval", *methods, *options)
            row(f"{count} {what} of {width}x{height}", f"{elapsed:.1f} s", f"{peak:.2f} GB")


def listing(scratch: Path) -> None:
    """Empty files, named and as many as in RESIDE's OTS."""
    names = [f"{n:04}_0.{k}_0.2.jpg" for n in range(2061) for k in range(35)]
    for folder, files in {"haze": names, "clear": {f"{name[:4]}.jpg" for name in names}}.items():
        (scratch / folder).mkdir(parents=True)
        for name in files:
            (scratch / folder / name).touch()
    heading(f"{len(names)} files", "Time")
    row("Pairing", _ms(read_splits, scratch))
    row("Finding results", _ms(match_results, names, scratch / "haze"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lpips", action="store_true")
    single_images(lpips=parser.parse_args().lpips)
    with tempfile.TemporaryDirectory() as scratch:
        commands(Path(scratch))
        listing(Path(scratch, "OTS"))


if __name__ == "__main__":
    main()
