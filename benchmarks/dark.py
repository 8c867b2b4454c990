"""How low-light methods treat pairs, good photos, black, and a phone's JPEGs.

    python -m benchmarks.dark limpid limpid_lol MobileIE.onnx --pairs LOLdataset sice \\
        --good=good_photos --dark=dark_photos

Kept      the share of good photos that come back within 30 dB of themselves.
JPEG      good photos taken six stops down, with light noise, at quality 90: the PSNR once tone and
          colour are fitted to the original.
Black     in dark photos with bright parts, the mean colour of what was under 3 of 255: its highest
          channel, and the widest gap between channels, each in the worst photo.
"""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measure import heading, row
from benchmarks.methods import Method, load_method, parser_for, photos
from input_pipeline.layouts import read_splits
from restore_jax.evaluation.fidelity import psnr
from restore_jax.imaging.colour import from_float, linear_to_srgb, srgb_to_linear, to_float
from restore_jax.imaging.types import Pixels
from restore_jax.training.validation import describe, validate


def as_phone_jpeg(photo: Pixels) -> Pixels:
    """Six stops down, with noise of one code value, through a real JPEG codec."""
    table = np.asarray(linear_to_srgb(srgb_to_linear(np.arange(256) / 255) / 64))  # type: ignore[arg-type]
    noise = np.random.default_rng(0).normal(0, 1 / 255, photo.shape)
    file = io.BytesIO()
    Image.fromarray(from_float(table[photo] + noise, np.uint8)).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file))


def fitted_psnr(result: Pixels, original: Pixels) -> float:
    """After the best map of colour that is cubic in each channel."""
    x = to_float(result).reshape(-1, 3) - 0.5
    terms = np.hstack([np.ones_like(x[:, :1]), x, x * x, x * x * x])
    weights = np.linalg.lstsq(terms[::7], to_float(original).reshape(-1, 3)[::7])[0]
    return psnr(from_float(terms @ weights, np.uint8).reshape(original.shape), original)


def worst_black(method: Method, dark: list[Pixels]) -> str:
    """See the module's description."""
    colours = np.array(
        [
            method(photo)[black].mean(axis=0)
            for photo in dark
            if (black := photo.max(axis=-1) < 3).mean() > 0.002 and np.quantile(photo, 0.999) > 128
        ]
    )
    return f"{colours.max():.0f}, gap {np.ptp(colours, axis=1).max():.0f}"


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--dark", type=Path, help="real dark photos")
    arguments = parser.parse_args()
    good, dark = (photos(folder) if folder else [] for folder in (arguments.good, arguments.dark))
    sharp = good[:: max(1, len(good) // 25)]
    heading("Method", *(root.name for root in arguments.pairs), "Kept", "JPEG", "Black")
    for name in arguments.methods:
        method = load_method(name)
        scores = (validate(method, read_splits(root).test).scores for root in arguments.pairs)
        kept = [psnr(method(photo), photo) > 30 for photo in good]
        jpeg = [fitted_psnr(method(as_phone_jpeg(photo)), photo) for photo in sharp]
        cells = [f"{np.mean(kept):.0%}", f"{np.mean(jpeg):.2f} dB"] if good else ["", ""]
        black = worst_black(method, dark) if dark else ""
        row(Path(name).stem, *map(describe, scores), *cells, black)


if __name__ == "__main__":
    main()
