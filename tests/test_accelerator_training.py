"""What training does on an accelerator, done on the CPU and compared with the CPU's own way."""

import itertools

import jax
import numpy as np
import pytest
from pictures import dark, error, write_pairs
from PIL import Image

from input_pipeline import sources
from restore_jax.cli.recipes import load_config
from restore_jax.cli.train import make_task, train
from restore_jax.models.weights import read_weights
from restore_jax.training import batch, step


@pytest.fixture
def mixed(tmp_path):
    """Pairs smaller than the crop, and a clean photo that is larger than its layers."""
    (tmp_path / "clean").mkdir()
    Image.fromarray(8 * dark(80, 1300)).save(tmp_path / "clean/wide.png")
    data = {"root": write_pairs(tmp_path / "pairs", 4), "clean": tmp_path / "clean"}
    data |= {"rotations": True, "clean_screen": "none"}
    return load_config("limpid", {f"data.{name}": str(value) for name, value in data.items()})


def test_data_held_on_the_device_gives_the_streamed_batches(mixed, tmp_path, monkeypatch):
    streamed = sources.load_training_data(mixed, tmp_path)
    monkeypatch.setattr(sources, "room_on_device", lambda: 1e9)
    held = sources.load_training_data(mixed, tmp_path)
    assemble = jax.jit(held.resident.assemble)
    both = zip(streamed.batches(5, 1, 2), held.batches(5, 1, 2), strict=False)
    for expected, picks in itertools.islice(both, 3):
        errors = jax.tree.map(error, assemble(held.resident.arrays, picks), expected)
        assert max(leaf.max() for leaf in jax.tree.leaves(errors)) < 1e-5
    monkeypatch.setattr(sources, "room_on_device", lambda: 1e5)
    assert sources.load_training_data(mixed, tmp_path).resident.arrays is None


def test_several_steps_for_each_dispatch_train_the_same_weights(dark_pairs, tmp_path, monkeypatch):
    settings = {"data.root": dark_pairs, "data.crop": 16, "train.batch_size": 4}
    settings |= {"model.overview": 16, "model.network": "shallow", "model.fusion": "none"}
    settings |= {"train.steps": 23, "train.log_every": 7}
    config = load_config("limpid_paper", {name: str(value) for name, value in settings.items()})
    train(config, tmp_path / "singly")
    monkeypatch.setattr(step, "on_accelerator", lambda: True)
    monkeypatch.setattr(sources, "room_on_device", lambda: 1e9)
    train(config, tmp_path / "in tens")
    singly, in_tens = (read_weights(tmp_path / name) for name in ("singly", "in tens"))
    assert singly.record["step"] == in_tens.record["step"] == 23
    errors = jax.tree.map(error, singly.params, in_tens.params)
    assert max(leaf.max() for leaf in jax.tree.leaves(errors)) < 1e-4


@pytest.mark.usefixtures("quick_compilation")
def test_synthesis_for_all_examples_at_once_is_that_of_the_loop(mixed, tmp_path, monkeypatch):
    examples = next(sources.load_training_data(mixed, tmp_path).batches(0, 0, 1))
    looped = jax.jit(make_task(mixed).synthesise)(examples)
    monkeypatch.setattr(batch, "on_accelerator", lambda: True)
    at_once = jax.jit(make_task(mixed).synthesise)(examples)
    assert error(looped.input.crop, examples.input.crop).mean() > 0.01
    for ours, theirs in zip(*map(jax.tree.leaves, (at_once, looped)), strict=True):
        assert np.quantile(error(ours, theirs), 0.99) < 1e-4  # Rounding can tip a few pixels.
