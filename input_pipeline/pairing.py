"""Matching inputs to targets by name."""

import collections
import functools
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from restore_jax.errors import UserError, listing
from restore_jax.evaluation.outputs import less_reports
from restore_jax.pairs import Pair, pair_of_files
from restore_jax.photos.formats import is_photo, visible_files
from restore_jax.photos.reading import read_rgb

INPUT_WORDS = ("low", "input", "inputs", "hazy", "haze", "dark")
TARGET_WORDS = ("high", "normal", "target", "targets", "gt", "clear", "clean")
_RESULT_WORDS = ("enhanced", "dehazed", "result", "output", "out", "pred")
_VARIANT = re.compile(r"(.+)_\d+(?:\.\d+)?")
_SOTS_MARGIN = 10


def _marker(words: Sequence[str]) -> re.Pattern[str]:
    """Finds a word at either end of a name, where it is not part of a longer word."""
    word = "|".join(words)
    return re.compile(rf"[-_ .]*(?<![a-z])(?:{word})$|(?:^|(?<=/))(?:{word})(?![a-z])[-_ .]*")


_ANY_MARKER = _marker(INPUT_WORDS + TARGET_WORDS + _RESULT_WORDS)
_TARGET_MARKER = _marker(TARGET_WORDS)


def photos_in(folder: Path) -> dict[Path, str]:
    """The photos under a folder, each with its path from there."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    files = less_reports([*visible_files(folder)])
    photos = {path: path.relative_to(folder).as_posix() for path in files if is_photo(path)}
    if not photos:
        raise UserError(f"{folder} holds no images")
    return photos


def plain_name(name: str) -> str:
    """A name without its extension, letter case or macOS's decomposed accents."""
    return unicodedata.normalize("NFC", name).casefold().rsplit(".", 1)[0]


def unmarked_name(name: str) -> str:
    """`plain_name` without words such as the `_hazy` of `01_hazy` or the `low` of `low00001`."""
    name = plain_name(name)
    while (shorter := _ANY_MARKER.sub("", name)) != name:
        name = shorter
    return name


def index_by(photos: dict[Path, str], key: Callable[[str], str]) -> dict[str, Path]:
    """Looks photos up by a form of their name, which no two may share."""
    groups = collections.defaultdict(list)
    for path, name in photos.items():
        groups[key(name)].append(path)
    for paths in groups.values():
        if len(paths) > 1:
            raise UserError(f"cannot tell which to pair: {listing(paths)} match the same name")
    return {name: paths[0] for name, paths in groups.items()}


def _pair_shared(inputs: dict[Path, str], targets: dict[Path, Path], margin: int = 0) -> list[Pair]:
    """Pairs in the order of `targets`. Neighbours that share a reference decode it once."""
    read = functools.lru_cache(maxsize=1)(read_rgb)
    return [
        pair_of_files(inputs[path], path, reference, margin=margin, read_reference=read)
        for path, reference in targets.items()
    ]


def _original(name: str, references: dict[str, Path]) -> Path | None:
    """The reference of a variant such as RESIDE's `1400_1` or `part1/0001_0.8_0.2`."""
    while variant := _VARIANT.fullmatch(name):
        name = variant[1]
        if found := references.get(name) or references.get(name.rpartition("/")[2]):
            return found
    return None


def _match_variants(inputs: dict[Path, str], targets: dict[Path, str]) -> list[Pair] | None:
    """Many inputs to one reference, or None if the inputs are not named that way."""
    references = index_by(targets, plain_name)
    variants = sorted(index_by(inputs, plain_name).items())
    found = {path: file for name, path in variants if (file := _original(name, references))}
    if not found:
        return None
    if alone := sorted(inputs.keys() - found.keys()) + sorted(targets.keys() - {*found.values()}):
        raise UserError(f"no partner, as 1400.png is to 1400_1.png, for {listing(alone)}")
    return _pair_shared(inputs, found, _SOTS_MARGIN)


def _match(inputs: dict[Path, str], targets: dict[Path, str]) -> list[Pair]:
    same_names = {*map(plain_name, inputs.values())} & {*map(plain_name, targets.values())}
    key = plain_name if len(same_names) >= min(len(inputs), len(targets)) else unmarked_name
    left, right = index_by(inputs, key), index_by(targets, key)
    alone = [left.get(name) or right[name] for name in sorted(left.keys() ^ right.keys())]
    if not left.keys() & right.keys() and (pairs := _match_variants(inputs, targets)):
        return pairs
    if alone:
        raise UserError(f"no partner of the same name for {listing(alone)}")
    return [pair_of_files(inputs[left[name]], left[name], right[name]) for name in sorted(left)]


def pair_folders(inputs: Path, targets: Path) -> list[Pair]:
    """Pairs every photo in one folder with its namesake in the other."""
    return _match(photos_in(inputs), photos_in(targets))


def subfolder(parent: Path, names: Sequence[str]) -> Path | None:
    """The one sub-folder with any of these names, in any letter case."""
    found = sorted(p for p in parent.iterdir() if p.is_dir() and p.name.casefold() in names)
    if len(found) > 1:
        raise UserError(f"cannot tell which folder to use: {listing(found)}")
    return found[0] if found else None


def _pair_brackets(folder: Path, labels: Path) -> list[Pair]:
    """SICE's layout: a folder of exposures for each scene, and its one reference in `Label`."""
    references = index_by(photos_in(labels), plain_name)
    inputs = {p: name for p, name in photos_in(folder).items() if not p.is_relative_to(labels)}
    scenes = {path: plain_name(name.partition("/")[0] + ".") for path, name in inputs.items()}
    if all(map(str.isdigit, references)):  # Other folders hold extras, and are not scenes.
        scenes = {path: scene for path, scene in scenes.items() if scene[:1].isdigit()}
    alone = [path for path, scene in scenes.items() if scene not in references]
    if alone := alone + [references[s] for s in sorted(references.keys() - scenes.values())]:
        raise UserError(f"no partner in a folder of the same name for {listing(alone)}")
    return _pair_shared(inputs, {path: references[scenes[path]] for path in sorted(scenes)})


def pair_subfolders(folder: Path) -> list[Pair] | None:
    """Pairs a folder's `low` and `high` (or similar) sub-folders or its brackets, if it has any."""
    inputs, targets = subfolder(folder, INPUT_WORDS), subfolder(folder, TARGET_WORDS)
    if inputs and targets:
        return pair_folders(inputs, targets)
    labels = subfolder(folder, ("label",))
    return _pair_brackets(folder, labels) if labels else None


def is_target(path: Path) -> bool:
    """Whether a file's name marks it as a reference, like `01_GT.png`."""
    return bool(_TARGET_MARKER.search(plain_name(path.name)))


def pair_marked(folder: Path) -> list[Pair]:
    """Pairs the files under a folder by the words in their names."""
    photos = photos_in(folder)
    marked = {path: name for path, name in photos.items() if is_target(path)}
    if not marked or len(marked) == len(photos):
        raise UserError(
            f"{folder} needs two sub-folders such as low and high, input and target, or hazy "
            "and GT, or files named like 01_hazy.png and 01_GT.png"
        )
    return _match({path: name for path, name in photos.items() if path not in marked}, marked)
