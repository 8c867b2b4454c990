"""limpid align."""

import argparse
import json
from pathlib import Path

from tqdm import tqdm

from input_pipeline import alignment
from input_pipeline.layouts import read_splits
from restore_jax.atomic import atomically, check_free
from restore_jax.errors import UserError, require
from restore_jax.pairs import Pair
from restore_jax.photos.photo import Photo
from restore_jax.photos.writing import write_photo
from restore_jax.threads import ordered_map


def _training_pairs(root: Path) -> list[Pair]:
    if pairs := read_splits(root).train:
        return pairs
    raise UserError(f"{root} has no training pairs")


def _plot(path: Path, sets: dict[str, alignment.Histograms]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((12, 6), layout="constrained")
    axes = figure.subplots(2, 3, sharex=True)
    for side, name in enumerate(alignment.SIDES):
        for channel, colour in enumerate(("red", "green", "blue")):
            styles = (("grey", False), (colour, False), ("#0002", True))
            for (label, shares), (ink, fill) in zip(sets.items(), styles, strict=True):
                levels = shares[side, channel]
                legend = f"{label}, mean {255 * levels @ alignment.LEVELS:.1f}"
                bins = levels.reshape(32, -1).sum(axis=1)
                axes[side, channel].stairs(
                    bins, range(0, 257, 8), color=ink, fill=fill, label=legend
                )
            axes[side, channel].set(title=f"{name}, {colour}", yticks=[])
            axes[side, channel].legend(frameon=False)
    with atomically(path) as partial:
        figure.savefig(partial)


def run(arguments: argparse.Namespace) -> None:
    require("matplotlib", extra="train", purpose="align")
    output: Path = arguments.output
    if any(
        output.resolve().is_relative_to(root.resolve()) for root in (arguments.source, arguments.to)
    ):
        raise UserError(f"{output} is inside one of the data sets; choose a folder outside them")
    pairs, target_pairs = _training_pairs(arguments.source), _training_pairs(arguments.to)

    def paths(pair: Pair) -> list[Path]:
        return [
            (output / "train" / side / pair.name).with_suffix(".png") for side in ("hazy", "GT")
        ]

    record, plot = output / "gammas.json", output / "histograms.png"
    check_free(
        record, plot, *(p for pair in pairs for p in paths(pair)), overwrite=arguments.overwrite
    )
    source, target = alignment.histograms(pairs), alignment.histograms(target_pairs)
    gammas = alignment.fit_gammas(source, target, arguments.mode)

    def write(pair: Pair) -> alignment.Histograms:
        images = alignment.aligned(pair, gammas).load()
        for path, image in zip(paths(pair), images, strict=True):
            write_photo(path, Photo(image))
        return alignment.histograms([Pair(pair.name, lambda: images)])

    written = tqdm(ordered_map(write, pairs), total=len(pairs), unit="pair", disable=None)
    sets = {"before": source, "after": sum(written, 0 * source) / len(pairs), "target": target}
    summary = {
        name: {"gamma": gammas[side].tolist()}
        | {f"mean_{k}": (255 * h[side] @ alignment.LEVELS).tolist() for k, h in sets.items()}
        for side, name in enumerate(alignment.SIDES)
    }
    _plot(plot, sets)
    with atomically(record) as partial:
        partial.write_text(json.dumps({"mode": arguments.mode, **summary}, indent=2))
    for name, values in summary.items():
        print(
            name, *(f"{k} {' '.join(f'{x:.2f}' for x in v)}" for k, v in values.items()), sep=" | "
        )
    print(f"Wrote {len(pairs)} training pairs, {record.name} and {plot.name} to {output}")
