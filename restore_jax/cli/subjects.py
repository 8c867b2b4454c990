"""Choosing the images that an evaluation scores."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from input_pipeline.layouts import read_splits
from input_pipeline.pairing import is_target, pair_folders, photos_in
from input_pipeline.trees import Splits
from restore_jax.errors import UserError
from restore_jax.models.weights import BEST, LATEST, SHIPPED
from restore_jax.pairs import Pair, pair_of_files
from restore_jax.training.held_out import find_held_out


class Subjects(NamedTuple):
    """Without references, each pair's target is its input again."""

    pairs: list[Pair]
    description: str
    referenced: bool = True


def _unreferenced(photos: dict[Path, str]) -> Subjects:
    """RTTS keeps its photos in `JPEGImages`, but results are named without that."""
    alone = len({path.parent for path in photos}) == 1
    pairs = [pair_of_files(p.name if alone else name, p, p) for p, name in photos.items()]
    return Subjects(pairs, "no references", referenced=False)


def _workdir(weights: str) -> Path | None:
    """The run that some weights lie in: they name it, its `best`, or one checkpoint."""
    path = Path(weights).expanduser().resolve()
    if weights in SHIPPED or not path.is_dir():
        return None
    inside = [p.parent for p in (path, path.parent) if p.name in (BEST, LATEST)]
    return next((p for p in (path, *inside) if (p / LATEST).is_dir() or (p / BEST).is_dir()), None)


def _as_trained(splits: Splits, root: Path, weights: Sequence[str]) -> Splits:
    """The splits as the runs among the weights made them. The runs must agree."""
    pool, runs = splits.train + splits.validation, filter(None, map(_workdir, weights))
    held = {run: found for run in runs if (found := find_held_out(run, root, pool)) is not None}
    if len({*map(tuple, held.values())}) > 1:
        raise UserError(
            f"{' and '.join(map(str, held))} held out different pairs, so one has trained on what "
            "another would be scored on; compare them on a test split"
        )
    validation = next(iter(held.values()), splits.validation)
    kept_apart = set(validation)
    return Splits([pair for pair in pool if pair not in kept_apart], validation, splits.test)


def _are_plain(photos: dict[Path, str]) -> bool:
    """Photos in several folders may be pairs under names that we do not know."""
    return len({path.parent for path in photos}) == 1 and not any(map(is_target, photos))


def choose_subjects(arguments: argparse.Namespace, weights: Sequence[str]) -> Subjects:
    """The split asked for; or else the test split, all the pairs, or all the photos."""
    root, split = arguments.data, arguments.split
    names_pairs = arguments.targets or split or arguments.layout != "auto"
    if arguments.no_reference:
        if names_pairs:
            raise UserError("--no-reference scores every photo: leave out the options for pairs")
        return _unreferenced(photos_in(root))
    if arguments.targets:
        splits = Splits(pair_folders(root, arguments.targets), [], [])
    else:
        try:
            splits = read_splits(root, arguments.layout)
        except UserError as error:
            if names_pairs or not root.is_dir():
                raise
            if _are_plain(photos := photos_in(root)):
                return _unreferenced(photos)
            raise UserError(f"{error} (--no-reference scores photos that have none)") from error
    if not (split or splits.test or splits.validation):
        return Subjects(splits.train, "all pairs")
    split = split or "test"
    pairs = getattr(splits if split == "test" else _as_trained(splits, root, weights), split)
    if not pairs:
        if split == "validation":
            raise UserError(f"no pairs of {root} were held out, by its layout or by a run's record")
        raise UserError(f"{root} has no {split} split; choose another with --split")
    return Subjects(pairs, f"{split} split")
