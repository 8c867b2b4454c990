"""What `limpid auto` does with photos of known kinds, which no model should have trained on.

    python -m benchmarks.auto --dark dark_photos --dark sice/test/[0-9]* --fog fog --good good

Each option is one row, of the photos in its folders. Copied means the same bytes. `--pairs` takes a
data set, and sorts its test inputs by whether their mean is a stop or more under their reference's.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.measure import heading, row
from input_pipeline.layouts import read_splits
from restore_jax.api import restore
from restore_jax.photos.formats import PHOTO_SUFFIXES, visible_files
from restore_jax.photos.photo import Photo
from restore_jax.photos.writing import photo_file

GOALS = {"dark": "95% brightened", "fog": "85% dehazed", "good": "80% copied"}


def verdict(original: bytes) -> tuple[bool, bool, bool, bool]:
    """Whether a photo was brightened, dehazed, both, and copied."""
    result = restore(original)
    brightened, dehazed = "brightened" in result.actions, "dehazed" in result.actions
    return brightened, dehazed, brightened and dehazed, result.data == original


def report(kind: str, name: str, found: list[tuple[bool, ...]]) -> None:
    shares = (f"{share:.0%}" for share in np.mean(found, axis=0))
    row(kind, name, len(found), *shares, GOALS.get(kind, ""))


def report_pairs(root: Path) -> None:
    found: dict[str, list[tuple[bool, ...]]] = {}
    for frame, reference in (pair.load() for pair in read_splits(root).test):
        is_dark = 2.2 * np.log2(reference.mean() / frame.mean()) >= 1
        file, _ = photo_file(Photo(frame), "png", quality=100)
        found.setdefault("dark" if is_dark else "within a stop", []).append(verdict(file))
    for kind, verdicts in found.items():
        report(kind, root.name, verdicts)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for kind in GOALS:
        parser.add_argument(f"--{kind}", type=Path, nargs="+", action="append", default=[])
    parser.add_argument("--pairs", type=Path, nargs="+", default=[])
    arguments = parser.parse_args()
    heading("Kind", "Folder", "Photos", "Brightened", "Dehazed", "Both", "Copied", "Goal")
    for kind in GOALS:
        for folders in getattr(arguments, kind):
            files = (path for folder in folders for path in visible_files(folder))
            photos = (path for path in files if path.suffix.lower() in PHOTO_SUFFIXES)
            name = "/".join((folders[0].parent if folders[1:] else folders[0]).parts[-2:])
            report(kind, name, [verdict(path.read_bytes()) for path in photos])
    for root in arguments.pairs:
        report_pairs(root)


if __name__ == "__main__":
    main()
