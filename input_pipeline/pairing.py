"""Matching inputs to targets by name."""

import collections
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path

from restore_jax.errors import UserError, listing
from restore_jax.pairs import Pair, pair_of_files
from restore_jax.photos.formats import is_photo, visible_files

INPUT_WORDS = ("low", "input", "inputs", "hazy", "haze", "dark")
TARGET_WORDS = ("high", "normal", "target", "targets", "gt", "clear", "clean")
_RESULT_WORDS = ("enhanced", "dehazed", "result", "output", "out", "pred")


def _marker(words: Sequence[str]) -> re.Pattern[str]:
    """Finds a word at either end of a name, where it is not part of a longer word."""
    word = "|".join(words)
    return re.compile(rf"[-_ .]*(?<![a-z])(?:{word})$|(?:^|(?<=/))(?:{word})(?![a-z])[-_ .]*")


_ANY_MARKER = _marker(INPUT_WORDS + TARGET_WORDS + _RESULT_WORDS)


def photos_in(folder: Path) -> dict[Path, str]:
    """The photos under a folder, each with its path from there."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder")
    photos = {p: p.relative_to(folder).as_posix() for p in visible_files(folder) if is_photo(p)}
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


def _match(inputs: dict[Path, str], targets: dict[Path, str]) -> list[Pair]:
    same_names = {*map(plain_name, inputs.values())} & {*map(plain_name, targets.values())}
    key = plain_name if len(same_names) >= min(len(inputs), len(targets)) else unmarked_name
    left, right = index_by(inputs, key), index_by(targets, key)
    alone = [left.get(name) or right[name] for name in sorted(left.keys() ^ right.keys())]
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
    alone = [path for path, scene in scenes.items() if scene not in references]
    if alone := alone + [references[s] for s in sorted(references.keys() - scenes.values())]:
        raise UserError(f"no partner in a folder of the same name for {listing(alone)}")
    return [pair_of_files(inputs[path], path, references[scenes[path]]) for path in sorted(inputs)]


def pair_within(folder: Path) -> list[Pair]:
    """Pairs a folder's `low` and `high` (or similar) sub-folders, brackets or marked files."""
    inputs, targets = subfolder(folder, INPUT_WORDS), subfolder(folder, TARGET_WORDS)
    if inputs and targets:
        return pair_folders(inputs, targets)
    if labels := subfolder(folder, ("label",)):
        return _pair_brackets(folder, labels)
    photos = photos_in(folder)
    is_target = _marker(TARGET_WORDS).search
    marked = {path: name for path, name in photos.items() if is_target(plain_name(path.name))}
    if not marked or len(marked) == len(photos):
        raise UserError(
            f"{folder} needs two sub-folders such as low and high, input and target, or hazy "
            "and GT, or files named like 01_hazy.png and 01_GT.png"
        )
    return _match({path: name for path, name in photos.items() if path not in marked}, marked)


def match_results(names: Sequence[str], folder: Path) -> dict[str, Path]:
    """Finds another method's result for each input name. Other files there are left alone."""
    photos = photos_in(folder)
    exact = {*map(plain_name, names)} <= {*map(plain_name, photos.values())}
    key = plain_name if exact else unmarked_name
    wanted = {key(name) for name in names}
    files = index_by({path: name for path, name in photos.items() if key(name) in wanted}, key)
    if missing := [name for name in names if key(name) not in files]:
        raise UserError(f"{folder} has no result for {listing(missing)}")
    return {name: files[key(name)] for name in names}
