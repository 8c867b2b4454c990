"""Times `enhance` beside peers given as ONNX files, in one run.

    python -m benchmarks.peers MobileIE.onnx --data=LOLdataset --plot=quality.png --exports

A peer takes and returns float NCHW from 0 to 1. Its time is the bare ONNX Runtime call, while ours
runs from an 8-bit array to an 8-bit array.
"""

import argparse
import time
from pathlib import Path

import numpy as np

import dehaze_jax
import limpid_jax
from benchmarks.measure import heading, pair, row, seconds
from benchmarks.methods import Peer, load_method, load_peer, planar
from input_pipeline.layouts import read_splits
from restore_jax.export.runtimes import RUNTIMES, load_litert
from restore_jax.export.verified import export_model
from restore_jax.imaging.colour import to_float
from restore_jax.training.validation import validate

SIZES = [(600, 400), (1013, 757), (1920, 1080), (1080, 1920), (3840, 2160)]


def milliseconds(function: Peer, argument: np.ndarray) -> float:
    """Waits first, as the last runtime's threads may still be spinning."""
    time.sleep(0.3)
    return 1000 * seconds(lambda: function(argument))


def time_all(peers: dict[str, Peer], sizes: list[tuple[int, int]]) -> dict[str, float]:
    """Prints each size's times, and returns those at 1080p."""
    heading("Size", "Limpid", "per megapixel", *peers)
    times = {}
    for width, height in sizes:
        image = pair(width, height)[0]
        calls = [(limpid_jax.enhance, image), *((peer, planar(image)) for peer in peers.values())]
        # They take turns, so that a slow spell of the machine falls on all alike.
        ours, *others = np.median([[milliseconds(*c) for c in calls] for _ in range(5)], axis=0)
        theirs = dict(zip(peers, others, strict=True))
        cells = (f"{t:.1f} ms ({t / ours:.1f}x)" for t in theirs.values())
        row(f"{width}x{height}", f"{ours:.1f} ms", f"{ours * 1e6 / width / height:.1f} ms", *cells)
        times[width, height] = {"Limpid": ours, **theirs}
    return times[1920, 1080]


def time_exports(peers: dict[str, Path]) -> None:
    """Each export in its own runtime at 1080p. A peer's .tflite file is looked for beside it."""
    image = pair(1920, 1080)[0]
    heading("At 1080p", *RUNTIMES)
    for name, restorer in {"limpid": limpid_jax.load(), "dehaze": dehaze_jax.load()}.items():
        models = {kind: export_model(restorer, kind, width=1920, height=1080) for kind in RUNTIMES}
        times = (milliseconds(RUNTIMES[kind].load(model), image) for kind, model in models.items())
        row(name, *(f"{time:.0f} ms" for time in times))
    for name, path in peers.items():
        cells = {"onnx": f"{milliseconds(load_peer(path), planar(image)):.0f} ms"}
        if (twin := path.with_suffix(".tflite")).exists():
            run = load_litert(twin.read_bytes(), shape=(1, *image.shape))
            cells["litert"] = f"{milliseconds(run, to_float(image)[None]):.0f} ms"
        row(name, *(cells.get(kind, "") for kind in RUNTIMES))


def plot(path: Path, times: dict[str, float], psnrs: dict[str, float]) -> None:
    """Quality against time."""
    from matplotlib.figure import Figure

    figure = Figure((6, 3.2), dpi=120, layout="constrained")
    axes = figure.subplots()
    for name, at in ((name, (times[name], psnrs[name])) for name in times):
        axes.scatter(*at, s=50, color="#c2410c" if name == "Limpid" else "#64748b")
        axes.annotate(name, at, (7, 4), textcoords="offset points")
    axes.set(xscale="log", xlabel="ms per 1080p frame (log scale)", ylabel="Test PSNR, dB")
    axes.margins(0.15)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="*", type=Path, help="ONNX files, named after their method")
    parser.add_argument("--data", type=Path, help="the data set whose test split is plotted")
    parser.add_argument("--plot", type=Path, help="with --data, where to draw quality against time")
    parser.add_argument("--exports", action="store_true", help="also time the exported models")
    parser.add_argument("--only-1080p", action="store_true", help="for peers too large for 4K")
    arguments = parser.parse_args()
    peers = {path.stem: load_peer(path) for path in arguments.peers}
    times = time_all(peers, [(1920, 1080)] if arguments.only_1080p else SIZES)
    if arguments.data and arguments.plot:
        names = {"Limpid": "limpid"} | {path.stem: str(path) for path in arguments.peers}
        pairs = read_splits(arguments.data).test
        psnrs = {k: validate(load_method(v), pairs).scores["psnr"] for k, v in names.items()}
        plot(arguments.plot, times, psnrs)
    if arguments.exports:
        time_exports({path.stem: path for path in arguments.peers})


if __name__ == "__main__":
    main()
