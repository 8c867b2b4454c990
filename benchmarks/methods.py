"""The methods that a benchmark compares, each as a function of an 8-bit RGB image."""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

import restore_jax.cli.models  # noqa: F401  (It registers the models.)
from input_pipeline.pairing import photos_in
from restore_jax.export.runtimes import load_onnx
from restore_jax.imaging.colour import from_float, to_float, to_uint8
from restore_jax.imaging.types import Pixels
from restore_jax.inference.restorer import Restorer
from restore_jax.photos.reading import read_rgb

Method = Callable[[Pixels], Pixels]
Peer = Callable[[np.ndarray], np.ndarray]

HELP = "weights, or a peer's ONNX file, which takes and returns float NCHW from 0 to 1"


def load_peer(path: Path) -> Peer:
    """Frees the file's height and width, which exporters usually fix."""
    import onnx

    model = onnx.load(path)
    for value in (model.graph.input[0], model.graph.output[0]):
        for dimension, name in zip(value.type.tensor_type.shape.dim[2:], "hw", strict=True):
            dimension.dim_param = name
    del model.graph.value_info[:]
    return load_onnx(model.SerializeToString())


def planar(image: Pixels) -> np.ndarray:
    """A peer's input."""
    return np.ascontiguousarray(to_float(image).transpose(2, 0, 1)[None])


def load_method(name: str, *, stride: int = 1) -> Method:
    """See `HELP`. A peer's input is padded to a multiple of `stride`."""
    if not name.endswith(".onnx"):
        return Restorer.load(name)
    peer = load_peer(Path(name))

    def through(image: Pixels) -> Pixels:
        height, width, _ = image.shape
        padded = np.pad(image, [(0, -height % stride), (0, -width % stride), (0, 0)], "symmetric")
        result = peer(planar(padded))[0, :, :height, :width]
        return from_float(result.transpose(1, 2, 0), image.dtype)

    return through


def photos(folder: Path, *, side: int = 1024) -> list[Pixels]:
    """A folder's photos at 8 bits, with the larger ones reduced to `side`."""
    pictures = [Image.fromarray(to_uint8(read_rgb(path))) for path in sorted(photos_in(folder))]
    for picture in pictures:
        picture.thumbnail((side, side))
    return [np.asarray(picture) for picture in pictures]


def parser_for(description: str | None) -> argparse.ArgumentParser:
    """The arguments that the quality benchmarks share."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("methods", nargs="+", help=HELP)
    parser.add_argument("--pairs", type=Path, nargs="*", default=[], help="data sets to score")
    parser.add_argument("--good", type=Path, help="photos that need nothing")
    return parser
