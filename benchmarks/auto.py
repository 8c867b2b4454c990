"""What `limpid auto` does with photos of known kinds, which no model should have trained on.

    python -m benchmarks.auto --dark dark_photos --dark sice/test/[0-9]* --fog fog --good good

Each option is one row, of the photos in its folders. Copied means the same bytes.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.measure import heading, row
from restore_jax.api import restore
from restore_jax.photos.formats import PHOTO_SUFFIXES, visible_files

GOALS = {"dark": "95% brightened", "fog": "85% dehazed", "good": "80% copied"}


def verdict(path: Path) -> tuple[bool, bool, bool, bool]:
    """Whether a photo was brightened, dehazed, both, and copied."""
    original = path.read_bytes()
    result = restore(original)
    brightened, dehazed = "brightened" in result.actions, "dehazed" in result.actions
    return brightened, dehazed, brightened and dehazed, result.data == original


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for kind in GOALS:
        parser.add_argument(f"--{kind}", type=Path, nargs="+", action="append", default=[])
    arguments = parser.parse_args()
    heading("Kind", "Folder", "Photos", "Brightened", "Dehazed", "Both", "Copied", "Goal")
    for kind, goal in GOALS.items():
        everything = []
        for folders in (sets := getattr(arguments, kind)):
            files = (path for folder in folders for path in visible_files(folder))
            found = [verdict(path) for path in files if path.suffix.lower() in PHOTO_SUFFIXES]
            name = "/".join((folders[0].parent if folders[1:] else folders[0]).parts[-2:])
            row(kind, name, len(found), *(f"{x:.0%}" for x in np.mean(found, axis=0)), goal)
            everything += found
        if len(sets) > 1:
            shares = (f"{x:.0%}" for x in np.mean(everything, axis=0))
            row(kind, "all", len(everything), *shares, goal)


if __name__ == "__main__":
    main()
