"""Finding the pairs in a tree of folders, whose names tell splits and subsets apart."""

import dataclasses
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from input_pipeline import pairing
from restore_jax.errors import UserError, listing
from restore_jax.evaluation.outputs import less_reports
from restore_jax.pairs import Pair
from restore_jax.photos.formats import is_photo, is_visible, visible_files

log = logging.getLogger(__name__)


class Splits(NamedTuple):
    """A data set's pairs. One with no splits of its own is all `train`."""

    train: list[Pair]
    validation: list[Pair]
    test: list[Pair]


_SPLIT_FOLDERS = (
    ("train", "training", "our485"),
    ("val", "valid", "validation"),
    ("test", "testing", "eval15"),
)
_LSRW_FOLDERS = (("training data",), (), ("eval",))

# The subsets of RESIDE, SICE, LSRW and LOL-v2. Any other folder might be someone's test set.
_TEST_PART = re.compile(r"sots|dataset_part2")
_PART = re.compile(
    rf"{_TEST_PART.pattern}|[io]ts([-_]\w+)?|indoor|outdoor|nyuhaze500"
    r"|dataset_part1|huawei|nikon|real_captured|synthetic"
)
_UNUSED_PARTS = ("hsts", "rtts", "urhi", "unannotatedhazyimages")


def split_folders(root: Path, names: Sequence[Sequence[str]] = _SPLIT_FOLDERS) -> list[Path | None]:
    """The training, validation and test folders, where they exist."""
    return [pairing.subfolder(root, aliases) for aliases in names]


def read_tree(root: Path) -> Splits:
    """Splits by `train`, `val` and `test` folders, or else as the folders inside say."""
    root = _unwrapped(root)
    folders = split_folders(root)
    return _read_splits(folders) if any(folders) else _read_unsplit(root)


def is_lsrw(root: Path) -> bool:
    """Whether it holds `Training data` or `Eval`, with a folder for each of LSRW's cameras."""
    folders = filter(None, split_folders(root, _LSRW_FOLDERS))
    return any(pairing.subfolder(_unwrapped(folder), ("huawei",)) for folder in folders)


def read_lsrw(root: Path) -> Splits:
    """Both cameras, as subsets."""
    return _read_splits(split_folders(root, _LSRW_FOLDERS))


def _read_splits(folders: Sequence[Path | None]) -> Splits:
    found = (_read_unsplit(_unwrapped(folder)) if folder else () for folder in folders)
    return Splits(*([pair for pairs in splits for pair in pairs] for splits in found))


def _read_unsplit(folder: Path) -> Splits:
    if pairs := pairing.pair_subfolders(folder):
        return Splits(pairs, [], [])
    return _read_twins(folder) or _read_parts(folder) or Splits(pairing.pair_marked(folder), [], [])


def _children(folder: Path) -> list[Path]:
    visible = (path for path in folder.iterdir() if is_visible(path.name))
    return sorted(visible, key=lambda path: path.name.casefold())


def _holds_photos(path: Path) -> bool:
    return any(map(is_photo, less_reports([*visible_files(path)]) if path.is_dir() else [path]))


def _unwrapped(folder: Path) -> Path:
    """Unpacking often leaves a folder alone inside another of the same name."""
    inner = folder / folder.resolve().name
    if inner.is_dir() and not any(_holds_photos(p) for p in _children(folder) if p != inner):
        return inner
    return folder


def _ending_in(folder: Path, words: Sequence[str]) -> dict[str, Path]:
    """Sub-folders whose names end in one of the words, by the rest of the name."""
    pattern = re.compile(rf"(.+)[-_ ](?:{'|'.join(words)})")
    named = ((pattern.fullmatch(path.name.casefold()), path) for path in _children(folder))
    stems = {path: match[1] for match, path in named if match and path.is_dir()}
    return pairing.index_by(stems, str)


def _read_twins(folder: Path) -> Splits | None:
    """NTIRE's layout: `NTIRE2021_Train_Hazy` beside `NTIRE2021_Train_GT`, and so for each split."""
    inputs, targets = (_ending_in(folder, w) for w in (pairing.INPUT_WORDS, pairing.TARGET_WORDS))
    if not inputs.keys() & targets.keys():
        return None
    splits = Splits([], [], [])
    for stem, path in (targets | inputs).items():
        words = set(re.findall("[a-z]+", stem))
        split = max((n for n, names in enumerate(_SPLIT_FOLDERS) if words & {*names}), default=0)
        if split and stem not in targets:  # Challenges withhold these references.
            log.info("Left out %s, which has no references", path)
        elif stem not in inputs or stem not in targets:
            raise UserError(f"no partner folder for {path}")
        elif splits[split]:
            raise UserError(
                f"{path} is a second {Splits._fields[split]} set; move one of them away"
            )
        else:
            splits[split].extend(pairing.pair_folders(*map(_unwrapped, (path, targets[stem]))))
    return splits


def _read_parts(folder: Path) -> Splits | None:
    """A download's top folder, which holds subsets with known names and no other photos."""
    children = [p for p in _children(folder) if p.name.casefold() not in _UNUSED_PARTS]
    parts = [p for p in children if p.is_dir() and _PART.fullmatch(p.name.casefold())]
    if not parts:
        return None
    if others := [path for path in children if path not in parts and _holds_photos(path)]:
        if any(any(split_folders(part)) for part in parts):  # Marked names would merge the splits.
            raise UserError(f"cannot tell how to use {listing(others)} beside {parts[0].name}")
        return None
    splits = Splits([], [], [])
    for part in parts:
        for index, pairs in enumerate(read_tree(part)):
            split = splits.test if _TEST_PART.fullmatch(part.name.casefold()) else splits[index]
            split.extend(_within(part.name, pair) for pair in pairs)
    return splits


def _within(part: str, pair: Pair) -> Pair:
    path = f"{part}/{pair.part}".rstrip("/")
    return dataclasses.replace(pair, name=f"{part}/{pair.name}", part=path)
