"""Timing, inputs to time on, and Markdown tables."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from input_pipeline.demo import demo_splits
from restore_jax.imaging.types import Pixels

RUN = Path(__file__).parent.parent / "run.py"


def seconds(work: Callable[[], object], *, budget: float = 1.5) -> float:
    """The median of warm runs: as many as fit the budget, and at least one."""
    work()
    times: list[float] = []
    while sum(times) < budget:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


# A child starts with its parent's peak memory, so a small process must stand between.
_MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def command(*arguments: str | Path) -> tuple[float, float]:
    """The seconds and peak gigabytes of one whole run of the command line."""
    line = [sys.executable, "-c", _MEASURED, sys.executable, RUN, *arguments]
    done = subprocess.run([os.fspath(word) for word in line], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    elapsed, peak = map(float, done.stdout.split())
    return elapsed, peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def pair(width: int, height: int, kind: str = "dark", index: int = 0) -> tuple[Pixels, Pixels]:
    """A demo pair at any size, with grain so that codecs work as hard as on photos."""
    grain = np.random.default_rng(index).integers(-2, 3, (height, width, 3), np.int8)
    degraded, target = (
        np.asarray(Image.fromarray(image).resize((width, height))).clip(2, 253) + grain.view("u1")
        for image in demo_splits(kind).train[index % 48].load()
    )
    return degraded, target


def heading(*cells: str) -> None:
    """Starts a table."""
    print()
    row(*cells)
    print("|" + "---|" * len(cells))


def row(*cells: object) -> None:
    """Prints a row at once, as the next may take minutes."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
