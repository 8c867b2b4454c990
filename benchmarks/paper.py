"""Times the paper's dehazer at 512x512 beside a PyTorch model, such as its authors', in one run.

    python -m benchmarks.paper peer.py

The file defines `build()`, which returns a module that takes float NCHW. It runs without gradients,
in channels-last layout. Weights are random, as the time does not depend on them.
"""

import argparse
import runpy

import jax
import numpy as np
import torch

from benchmarks.measure import heading, pair, row, seconds
from benchmarks.methods import planar
from restore_jax.cli.recipes import load_config
from restore_jax.cli.train import make_task
from restore_jax.inference.restorer import Restorer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    peer = runpy.run_path(parser.parse_args().peer)["build"]()
    peer = peer.eval().requires_grad_(False).to(memory_format=torch.channels_last)
    task = make_task(load_config("dehaze_paper", {"loss.adversarial": 0.0}))
    restorer = Restorer(task.model, task.initialise(jax.random.key(0))["model"])
    image = pair(512, 512, "haze")[0]
    tensor = torch.from_numpy(planar(image)).to(memory_format=torch.channels_last)
    calls = (lambda: restorer(image), lambda: peer(tensor))
    ours, theirs = np.median([[seconds(call) for call in calls] for _ in range(3)], axis=0)
    heading("Limpid", "Peer", "Ratio")
    row(f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.2f}")


if __name__ == "__main__":
    main()
