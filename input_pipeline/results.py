"""Finding another method's result for each input."""

import collections
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from input_pipeline.pairing import index_by, photos_in, plain_name, unmarked_name
from restore_jax.errors import UserError, listing

Key = Callable[[str], str]


def _unmarked_path(name: str) -> str:
    """`Huawei/low/1.jpg`, as a restored tree has it, comes to the same as `Huawei/1.jpg`."""
    return re.sub("/+", "/", unmarked_name(name)).lstrip("/")


def _file_name(name: str) -> str:
    return plain_name(name.rpartition("/")[2])


def _suffixes(wanted: set[str], found: set[str]) -> collections.Counter[str]:
    """For each ending, such as `_sci`, how many of the wanted names are found with it."""
    return collections.Counter(
        name[cut:]
        for name in found
        for cut in range(1, len(name) + 1)
        if name[:cut] in wanted and not name[cut : cut + 1].isdigit() and "/" not in name[cut:]
    )


def match_results(names: Sequence[str], folder: Path) -> dict[str, Path]:
    """Results are named like the inputs, perhaps with one suffix. Other files are ignored."""
    photos = photos_in(folder)
    readings: list[tuple[Key, Key]] = [
        (ours, theirs)
        for ours, theirs in [
            (plain_name, plain_name),
            (_unmarked_path, _unmarked_path),
            (_unmarked_path, plain_name),
            (_file_name, plain_name),
        ]
        if ours is plain_name or len({*map(ours, names)}) == len(names)
    ]
    options = [
        (count, suffix, ours, theirs)
        for ours, theirs in readings
        for suffix, count in sorted(
            _suffixes({*map(ours, names)}, {*map(theirs, photos.values())}).items()
        )
    ]
    # The reading that finds most; of equals, the first that needs no suffix.
    count, suffix, ours, theirs = max(
        options, key=lambda o: (o[0], not o[1]), default=(0, "", plain_name, plain_name)
    )
    wanted = {name: ours(name) + suffix for name in names}
    keys = {*wanted.values()}
    files = index_by({path: name for path, name in photos.items() if theirs(name) in keys}, theirs)
    if missing := [name for name in names if wanted[name] not in files]:
        raise UserError(f"{folder} has no result for {listing(missing)}")
    rivals = [
        option[1] for option in options if option[0] == count and option[2:] == (ours, theirs)
    ]
    if suffix and len(rivals) > 1:
        raise UserError(f"cannot tell which results in {folder} to score: {listing(rivals)}")
    return {name: files[wanted[name]] for name in names}
