"""limpid eval."""

import argparse
from pathlib import Path
from typing import Any

from input_pipeline.layouts import read_splits
from input_pipeline.pairing import match_results, pair_folders
from restore_jax.atomic import check_free
from restore_jax.cli.models import register_plugins
from restore_jax.errors import UserError
from restore_jax.evaluation import report
from restore_jax.evaluation.scoring import METRICS, Method, Scores, score_pairs
from restore_jax.imaging.types import Pixels
from restore_jax.inference.restorer import Restorer
from restore_jax.models.weights import read_weights
from restore_jax.pairs import Pair
from restore_jax.photos.reading import read_rgb


def _pairs(arguments: argparse.Namespace) -> tuple[list[Pair], str]:
    if arguments.targets:
        return pair_folders(arguments.data, arguments.targets), "all pairs"
    splits = read_splits(arguments.data, arguments.layout)
    if not (arguments.split or splits.test or splits.validation):
        return splits.train, "all pairs"
    split = arguments.split or "test"
    if not getattr(splits, split):
        raise UserError(f"{arguments.data} has no {split} split; choose another with --split")
    return getattr(splits, split), f"{split} split"


def _from_folder(folder: Path, pairs: list[Pair]) -> Method:
    files = match_results([pair.name for pair in pairs], folder)

    def read(name: str, degraded: Pixels) -> Pixels:
        result = read_rgb(files[name])
        if result.shape != degraded.shape:
            raise UserError(
                f"{files[name]} is not {degraded.shape[1]}x{len(degraded)} like its input"
            )
        return result

    return read


def _line(label: str, scores: Scores) -> str:
    cells = ("-" if scores[name] is None else f"{scores[name]:.4f}" for name in METRICS)
    return f"{label:<8}" + "".join(f"{cell:>10}" for cell in cells)


def run(arguments: argparse.Namespace) -> None:
    register_plugins(arguments.plugin)
    if arguments.output:
        check_free(
            *(arguments.output / name for name in report.FILES), overwrite=arguments.overwrite
        )
    pairs, split = _pairs(arguments)
    about: dict[str, Any] = {"source": str(arguments.results or arguments.weights)}
    workers = 2
    if arguments.results:
        method = _from_folder(arguments.results, pairs)
    else:
        weights = read_weights(arguments.weights)
        restorer = Restorer.of(weights)
        about |= {"ensemble": arguments.ensemble, "checkpoint": weights.record}
        workers = 1 if restorer.executor.fills_memory else workers

        def method(name: str, degraded: Pixels, /) -> Pixels:
            return restorer(degraded, ensemble=arguments.ensemble)

    matched = arguments.match_brightness
    scored = score_pairs(method, pairs, matched=matched, workers=workers)
    data = {"path": str(arguments.data), "split": split}
    summary = report.summarise(scored, matched=matched, method=about, data=data)
    print(f"{len(pairs)} images ({split})" + ", brightness matched to the references" * matched)
    print(" " * 8 + "".join(f"{name:>10}" for name in METRICS))
    print(_line("input", summary["input"]), _line("result", summary), sep="\n")
    if arguments.output:
        report.write_report(arguments.output, scored, summary)
        print(f"Report: {arguments.output / 'index.html'}")
