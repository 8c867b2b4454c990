"""Checks an accelerator against the CPU, and times restoring and training on it.

    python -m benchmarks.accelerator [agreement] [restoring] [training] [--peer=MobileIE.pt2]

It needs no TensorFlow, data or download. A peer is a file from `torch.export.save` that takes float
NCHW of any size, and is timed in PyTorch on the same GPU.

Compiled   `jax.jit(model.apply)` on frames that lie on the device, many calls in a row.
JAX array  `model(frame)` for one that lies there, which also looks for bars and captions.
NumPy      `model(frame)` from the host's memory and back.
"""

import argparse
import functools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # A peer needs memory too.

import jax
import numpy as np

from benchmarks.measure import heading, pair, row, seconds
from restore_jax.cli.recipes import load_config
from restore_jax.cli.train import make_task
from restore_jax.devices import describe_devices
from restore_jax.inference.restorer import Restorer
from restore_jax.threads import ordered_map
from restore_jax.training import parallel, step
from restore_jax.training.batch import Batch, Resident, Views
from restore_jax.training.vgg import Vgg16

MODELS = {"limpid": "dark", "dehaze": "haze"}
SHAPES = [(1, 1920, 1080), (1, 3840, 2160), (8, 1920, 1080)]
RECIPES = ("limpid", "dehaze", "limpid_paper", "dehaze_paper")


def queued(call: Callable[[], Any], wait: Callable[[Any], object], calls: int = 20) -> float:
    """Milliseconds for each of several calls, with one wait at the end."""
    return 1000 * seconds(lambda: wait([call() for _ in range(calls)]), budget=0.3) / calls


def agreement() -> None:
    heading("Model", "Largest difference from the CPU, of 255", "Mean")
    for name, kind in MODELS.items():
        frame = pair(1920, 1080, kind)[0]
        with jax.default_device(jax.devices("cpu")[0]):
            expected = Restorer.load(name)(frame)
        model = Restorer.load(name)
        results = np.stack([model(frame), model(jax.device_put(frame))])
        error = np.abs(results.astype(np.int16) - expected)
        row(name, error.max(), f"{error.mean():.3f}")
        if error.max() > 3:
            raise SystemExit(f"{name} does not agree with the CPU")


def time_peer(path: Path, frames: np.ndarray) -> float:
    """The fastest of float32 and float16, in channels-last layout, with cuDNN's tuning on."""
    import torch

    torch.backends.cudnn.benchmark = True
    times = []
    for dtype in (torch.float32, torch.float16):
        peer = torch.export.load(path).module().to("cuda", dtype, memory_format=torch.channels_last)
        x = torch.from_numpy(frames).cuda().permute(0, 3, 1, 2).to(dtype) / 255
        with torch.inference_mode():
            times.append(queued(functools.partial(peer, x), lambda _: torch.cuda.synchronize(), 3))
    return min(times)


def restoring(peer: Path | None) -> None:
    heading("Model", "Frames", "Compiled", "JAX array", "NumPy", *([peer.stem] if peer else []))
    for name, kind in MODELS.items():
        model = Restorer.load(name)
        for count, width, height in SHAPES:
            frames = np.stack([pair(width, height, kind, index)[0] for index in range(count)])
            there = jax.device_put(frames)
            compiled = functools.partial(jax.jit(model.apply), model.params, there)
            times = [queued(compiled, jax.block_until_ready)]
            for call in (functools.partial(model, x) for x in (there, frames)):
                times.append(queued(call, jax.block_until_ready, 1))
            if peer and name == "limpid":
                times.append(time_peer(peer, frames))
            row(name, f"{count} x {width}x{height}", *(f"{ms:.2f} ms" for ms in times))


def _compiled_steps(recipe: str) -> tuple[Callable[[], Any], int, float]:
    """A dispatch on random weights and pictures, its batch size, and the seconds to compile it."""
    config, random = load_config(recipe), np.random.default_rng(0)
    task, count, longest = make_task(config), config.train.batch_size, step.steps_per_dispatch()

    def views() -> Any:
        sides = config.data.crop, config.model.overview
        return Views(*(random.random((count, n, n, 3), np.float32) for n in sides))  # type: ignore[arg-type]

    def filled(like: Any) -> np.ndarray:
        return 0.02 * random.standard_normal(like.shape, np.float32)

    window: Any = np.tile(np.array([0.2, 0.2, 0.4, 0.4], np.float32), (count, 1))
    paired: Any = np.arange(count) % 2 == 0
    seed: Any = random.integers(2**32, size=(count, 2), dtype=np.uint32)
    batch = Batch(views(), views(), window, paired, seed, views())
    key, image = jax.random.key(0), np.zeros((1, 8, 8, 3), np.float32)
    state = step.initial_state(task, jax.tree.map(filled, jax.eval_shape(task.initialise, key)))
    vgg = jax.tree.map(filled, jax.eval_shape(Vgg16().init, key, image)["params"])
    state, constants = parallel.everywhere((state, ({"vgg": vgg}, batch)))
    places = iter([np.arange(count)] * longest)
    dispatch = next(
        step.dispatches(places, [longest], longest=longest, accumulate=config.train.accumulate)
    )
    update = step.make_steps(
        task, Resident(batch, lambda held, at: jax.tree.map(lambda x: x[at], held))
    )

    def run() -> Any:
        nonlocal state
        state, terms = update(state, constants, dispatch)
        return terms

    began = time.perf_counter()
    jax.block_until_ready(run())
    return run, count, time.perf_counter() - began


def training() -> None:
    heading("Recipe", "Batch", "Compiling", "A step")
    ready = list(ordered_map(_compiled_steps, RECIPES))  # They compile side by side.
    for recipe, (run, count, compiling) in zip(RECIPES, ready, strict=True):
        each = queued(run, jax.block_until_ready, 1) / step.steps_per_dispatch()
        row(recipe, count, f"{compiling:.0f} s", f"{each:.1f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help="default: all three")
    parser.add_argument("--peer", type=Path, help="a low-light model to time beside ours")
    arguments = parser.parse_args()
    parts = {
        "agreement": agreement,
        "restoring": lambda: restoring(arguments.peer),
        "training": training,
    }
    print(f"JAX {jax.__version__} on {describe_devices(jax.devices())}")
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
