"""How dehazers treat pairs, real fog and clear photos. The method `prior` is He et al.'s, 2009.

    python -m benchmarks.haze dehaze prior GCANet.onnx --pairs haze --fog=fog --good=clear_photos

Clearer   the share of fog photos whose faint regions gain a quarter in contrast. Those are the 16
          pixel squares whose grey levels have a spread of 1 to 10 of 255, after a light blur.
Dimmed    the share whose brightest tenth loses over 15% of its level.
Tinted    the share in which that tenth's channels move apart by over 10 of 255.
Kept      the share of clear photos that come back within 28 dB of themselves.
Far, near with haze over only the upper 40% of a clear photo: the PSNR gained there, and the PSNR
          of the lower half.
Pan       the largest change of brightness between frames, in what both show, as a dark object
          enters a fog photo frame by frame: the median and the worst of ten photos.
"""

from pathlib import Path

import numpy as np
from scipy import ndimage

from benchmarks.measure import heading, pair, row, seconds
from benchmarks.methods import Method, load_method, parser_for, photos
from input_pipeline.layouts import read_splits
from restore_jax.evaluation.baselines import dark_channel_prior
from restore_jax.evaluation.fidelity import psnr
from restore_jax.imaging.colour import from_float, luma, to_float
from restore_jax.imaging.types import Pixels
from restore_jax.training.validation import describe, validate

_SIDE = 640


def _contrasts(image: Pixels) -> np.ndarray:
    grey = ndimage.gaussian_filter(luma(image.astype(np.float32)), 1)
    rows, columns = (side // 16 for side in grey.shape)
    return np.asarray(grey[: 16 * rows, : 16 * columns].reshape(rows, 16, -1, 16).std(axis=(1, 3)))


def judge_fog(result: Pixels, photo: Pixels) -> tuple[bool, bool, bool]:
    """Whether it is clearer, dimmed and tinted."""
    before, grey = _contrasts(photo), luma(photo)
    faint = (before > 1) & (before < 10)
    bright = grey >= np.quantile(grey, 0.9)
    old, new = (image[bright].mean(axis=0) for image in (photo, result))
    return (
        _contrasts(result)[faint].sum() > 1.25 * before[faint].sum(),
        luma(new) < 0.85 * luma(old),
        np.ptp(new) > np.ptp(old) + 10,
    )


def far_and_near(method: Method, photo: Pixels) -> tuple[float, float]:
    """The transmission is 0.4 at the top, and rises to 1 between 35% and 45% of the way down."""
    through = np.interp(np.linspace(0, 1, len(photo)), [0.35, 0.45], [0.4, 1])[:, None, None]
    hazy = from_float(to_float(photo) * through + 0.8 * (1 - through), np.uint8)
    result, far, near = method(hazy), slice(len(photo) * 2 // 5), slice(len(photo) // 2, None)
    gain = psnr(result[far], photo[far]) - psnr(hazy[far], photo[far])
    return gain, min(psnr(result[near], photo[near]), 50)


def pan_jump(method: Method, photo: Pixels) -> float:
    """The view slides by 4 pixels a frame, towards a dark post that stands outside it at first."""
    scene, width = photo.copy(), photo.shape[1] - 96
    scene[len(scene) // 2 :, width + 16 : width + 64] = 20
    views = (method(scene[:, x : x + width])[:, 96 - x : width - x] for x in range(0, 97, 4))
    return float(np.abs(np.diff([view.mean() for view in views])).max())


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--fog", type=Path, help="real photos of fog")
    parser.add_argument("--no-pan", action="store_true", help="for slow peers")
    arguments = parser.parse_args()
    fog, good = (photos(f, side=_SIDE) if f else [] for f in (arguments.fog, arguments.good))
    columns = ["Clearer", "Dimmed", "Tinted", "Pan"] * bool(fog) + ["Kept", "Far, near"] * bool(
        good
    )
    heading("Method", *(root.name for root in arguments.pairs), *columns, "1080p")
    frame = pair(1920, 1080, "haze")[0]
    for name in arguments.methods:
        method = dark_channel_prior if name == "prior" else load_method(name, stride=32)
        cells = [describe(validate(method, read_splits(r).test).scores) for r in arguments.pairs]
        if fog:
            verdicts = np.mean([judge_fog(method(photo), photo) for photo in fog], axis=0)
            cells += [f"{share:.0%}" for share in verdicts]
            panned = [] if arguments.no_pan else fog[:: max(1, len(fog) // 10)]
            jumps = [pan_jump(method, photo) for photo in panned]
            cells.append(f"{np.median(jumps):.1f}, {max(jumps):.1f}" if jumps else "")
        if good:
            cells.append(f"{np.mean([psnr(method(photo), photo) > 28 for photo in good]):.0%}")
            far, near = np.mean([far_and_near(method, photo) for photo in good[::2]], axis=0)
            cells.append(f"{far:+.1f} dB, {near:.1f} dB")
        row(Path(name).stem, *cells, f"{1000 * seconds(lambda: method(frame)):.0f} ms")  # noqa: B023


if __name__ == "__main__":
    main()
