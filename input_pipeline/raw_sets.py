"""SID and ELD, the RAW sets that the LIMPID paper tests on, as their official downloads lie."""

import re
from pathlib import Path

from restore_jax.errors import UserError, listing
from restore_jax.pairs import Pair, pair_of_files
from restore_jax.photos.formats import is_photo

_SID_MISALIGNED = ("10034", "10045", "10172")
_ELD_INPUTS = (4, 9, 14, 5, 10, 15)
_ELD_REFERENCES = (1, 6, 11, 16)


def sid_lists(root: Path, split: str) -> list[Path]:
    """The official list files of a split, for either camera."""
    return [path for c in ("Sony", "Fuji") for path in sorted(root.glob(f"{c}_{split}_list.txt"))]


def sid_pairs(root: Path, split: str) -> list[Pair]:
    """The pairs that SID's lists name, less three scenes whose exposures are misaligned."""
    files = []
    for path in sid_lists(root, split):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        for number, line in enumerate(text.splitlines(), start=1):
            fields = line.replace("\\", "/").split()
            if not fields:
                continue
            if len(fields) < 2 or "short/" not in fields[0] or "long/" not in fields[1]:
                raise UserError(f"{path}, line {number}: expected a short and a long exposure")
            if not Path(fields[0]).name.startswith(_SID_MISALIGNED):
                files.append((root / fields[0], root / fields[1]))
    if missing := sorted({path for pair in files for path in pair if not path.is_file()}):
        raise UserError(f"SID's list names files that are missing: {listing(missing)}")
    return [pair_of_files(short.name, short, long) for short, long in files]


def eld_pairs(root: Path) -> list[Pair]:
    """Each scene's 100 and 200 times underexposed shots, against the nearest reference shot."""
    pairs = []
    for scene in sorted([*root.glob("*/scene-*"), *root.glob("scene-*")]):
        for number in _ELD_INPUTS:
            nearest = min(_ELD_REFERENCES, key=lambda reference: abs(reference - number))
            short, long = _eld_shot(scene, number), _eld_shot(scene, nearest)
            pairs.append(pair_of_files(short.relative_to(root).as_posix(), short, long))
    return pairs


def _eld_shot(scene: Path, number: int) -> Path:
    shots = [path for path in sorted(scene.glob(f"IMG_{number:04d}.*")) if is_photo(path)]
    raws = [path for path in shots if not re.fullmatch(r"\.jpe?g", path.suffix.lower())]
    if len(raws) != 1:
        raise UserError(f"{scene} needs one RAW file named IMG_{number:04d}, and has {len(raws)}")
    return raws[0]
