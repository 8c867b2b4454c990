"""How data sets lie on disk, and how they split."""

import re
from pathlib import Path
from typing import NamedTuple

from input_pipeline import raw_sets
from input_pipeline.pairing import subfolder
from input_pipeline.trees import Splits, is_lsrw, read_lsrw, read_tree, split_folders
from restore_jax.errors import UserError
from restore_jax.pairs import Pair


class _Numbered(NamedTuple):
    """A set split by the number that starts each file name."""

    folder_name: str
    last_train: int
    last_validation: int


_HAZE_SETS = {
    "o-haze": _Numbered(r"ohaz[ey](ntire)?(2018)?", 35, 40),
    "dense-haze": _Numbered(r"densehaze(ntire)?(2019|19)?", 45, 50),
    "nh-haze20": _Numbered(r"nhhaze(2020|20)?", 45, 50),
    "nh-haze21": _Numbered(r"nhhaze(2021|21|2)", 20, 20),
    "nh-haze23": _Numbered(r"(hd)?nhhaze(2023|23)|hdnhhaze", 35, 35),
}
LAYOUTS = ("auto", "folders", "lol", "lsrw", *_HAZE_SETS, "sid", "eld")

# Twenty whole scenes of our485. LOL-v1 has no validation split, and eval15 is for testing.
_LOL_VALIDATION = (
    "13 14 15 16 35 36 38 39 40 42 67 68 91 92 93 94 141 142 154 204 206 227 228 229 500 505 550 "
    "551 554 555 556 557 570 571 572 627 628 647 648 676 677 694 695 729 730 769 770"
)


def detect_layout(root: Path) -> str:
    """Recognises the numbered haze sets by the folder's name, and the others by their contents."""
    if subfolder(root, ("our485",)):
        return "lol"
    if is_lsrw(root):
        return "lsrw"
    if raw_sets.sid_lists(root, "*"):
        return "sid"
    if any(root.glob("*/scene-1")) or (root / "scene-1").is_dir():
        return "eld"
    name = re.sub(r"[^a-z0-9]", "", root.resolve().name.lower())
    return next((k for k, v in _HAZE_SETS.items() if re.fullmatch(v.folder_name, name)), "folders")


def read_splits(root: Path, layout: str = "auto", *, hold_out: bool = True) -> Splits:
    """Finds and pairs a data set's files, without decoding them.

    Without `hold_out`, LOL keeps all its training pairs: its validation split is ours, not its own.
    """
    if not root.is_dir():
        raise UserError(f"the data folder {root} does not exist")
    if layout not in LAYOUTS:
        raise UserError(f"the layout must be one of {', '.join(LAYOUTS)}, not {layout!r}")
    layout = detect_layout(root) if layout == "auto" else layout
    if layout == "sid":
        return Splits(*(raw_sets.sid_pairs(root, split) for split in ("train", "val", "test")))
    if layout == "eld":
        return Splits([], [], raw_sets.eld_pairs(root))
    if layout == "lsrw":
        return read_lsrw(root)
    splits = read_tree(root)
    if any(split_folders(root)) or splits.validation or splits.test:
        return _lol_splits(splits, hold_out) if layout == "lol" else splits
    return _split_by_number(splits.train, _HAZE_SETS[layout]) if layout in _HAZE_SETS else splits


def _lol_splits(splits: Splits, hold_out: bool) -> Splits:
    names = set(_LOL_VALIDATION.split())
    held = [pair for pair in splits.train if Path(pair.name).stem in names]
    if len(held) < len(names):  # A part of the set is split by scene, like any other data.
        return splits
    rest = [pair for pair in splits.train if pair not in held]
    # The order is the same either way, and with it the data's fingerprint.
    return Splits(rest, held, splits.test) if hold_out else Splits(rest + held, [], splits.test)


def _split_by_number(pairs: list[Pair], numbered: _Numbered) -> Splits:
    splits = Splits([], [], [])
    for pair in pairs:
        digits = re.match(r"\d+", Path(pair.name).name)
        if not digits:
            raise UserError(f"{pair.name} does not start with the number that decides its split")
        number = int(digits[0])
        splits[(number > numbered.last_train) + (number > numbered.last_validation)].append(pair)
    return splits
