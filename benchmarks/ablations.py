"""Trains LIMPID with one thing changed at a time, and prints validation scores.

    python -m benchmarks.ablations paper LOLdataset       # Table 3
    python -m benchmarks.ablations additions LOLdataset   # what each of our additions brings

Runs are kept under --workdir, so an interrupted table continues. --full gives Table 3 the published
sizes; without it, the overview is 32 pixels and the crop 64, which two CPU cores can afford.
"""

import argparse
import re
from pathlib import Path
from typing import Any

import numpy as np

import limpid_jax
from benchmarks.measure import heading, row
from input_pipeline.sources import load_training_data
from restore_jax.cli.recipes import load_config
from restore_jax.cli.train import train
from restore_jax.evaluation.fidelity import psnr

PAPER: dict[str, dict[str, Any]] = {
    "Shallow network": {"model.network": "shallow"},
    "No pyramid fusion": {"model.fusion": "none"},
    "No L1 loss": {"loss.reconstruction": 0.0},
    "No spatial loss": {"loss.spatial": 0.0},
    "No smoothness loss": {"loss.smoothness": 0.0},
    "Whole model": {},
    "Grids added, not composed": {"model.combine": "add"},
}
ADDITIONS: dict[str, dict[str, Any]] = {
    "Recommended recipe": {},
    "No SSIM loss": {"loss.ssim": 0.0},
    "No detail loss": {"loss.detail": 0.0},
    "No overview loss": {"loss.overview": 0.0},
    "No synthetic pairs": {f"synthesis.{kind}": 0.0 for kind in load_config("limpid").synthesis},
    "AdamW, not Muon": {"optimiser.name": "adamw"},
    "No zoom": {"data.zoom": 0.0},
    "No weight average": {"train.average": 0.0},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("paper", "additions"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--workdir", type=Path, default=Path("runs/ablations"))
    arguments = parser.parse_args()
    recipe, rows = ("limpid_paper", PAPER) if arguments.table == "paper" else ("limpid", ADDITIONS)
    shared = {"data.root": str(arguments.data), "train.steps": arguments.steps}
    shared["train.validate_every"] = arguments.steps
    if arguments.table == "paper" and not arguments.full:
        shared |= {"model.overview": 32, "data.crop": 64}

    arguments.workdir.mkdir(parents=True, exist_ok=True)
    validation = load_training_data(load_config(recipe, shared), arguments.workdir).validation
    well_lit = [pair.load()[1] for pair in validation]
    heading(f"{arguments.steps} steps", "PSNR", "SSIM", "Well-lit input against itself, median")
    for name, changes in rows.items():
        workdir = arguments.workdir / re.sub(r"\W+", "-", f"{recipe} {name}".lower())
        scores = train(load_config(recipe, shared | changes), workdir)["after"]
        model = limpid_jax.load(workdir)
        kept = np.median([psnr(model(image), image) for image in well_lit])
        row(name, f"{scores['psnr']:.2f}", f"{scores['ssim']:.3f}", f"{kept:.1f} dB")


if __name__ == "__main__":
    main()
