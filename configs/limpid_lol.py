"""LIMPID by the field's usual protocol for LOL-v1, which makes the shipped `limpid_lol` weights.

    python run.py --config=configs/limpid_lol.py --config.data.root=LOLdataset

It trains on all 485 pairs and nothing else, for a fixed length, and keeps the last checkpoint.
docs/results.md has its score. With no data it trains a short demo.
"""

from ml_collections import ConfigDict

from restore_jax.cli.recipes import load_config


def get_config() -> ConfigDict:
    config = load_config("limpid").unlock()
    config.synthesis.update(dict.fromkeys(config.synthesis, 0.0))
    config.model.rules = False
    config.loss.update(need=0.02, detail=2.0)
    config.optimiser.plan_share = 0.0
    config.data.update(validation_fraction=0.0, zoom=0.0)
    config.train.update(steps=10_000, batch_size=32)
    config.demo.batch_size = 12
    return config
