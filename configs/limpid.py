"""LIMPID, the recommended recipe, which makes the shipped weights.

    python run.py --config=configs/limpid.py --workdir=runs/lol --config.data.root=LOLdataset \\
        --config.data.clean=BSDS500/data/images/train

`data.clean` is optional: any folder of well-lit photos. docs/models.md gives the running time and
scores. With no data it trains a short demo.
"""

from ml_collections import ConfigDict

from restore_jax.training.settings import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.task = "limpid"
    config.model = {
        "overview": 32,
        "network": "context",
        "combine": "compose",
        "exposure": True,
        "fusion": "adaptive",
    }
    config.loss = {
        "reconstruction": 1.0,
        "spatial": 0.0,
        "smoothness": 0.1,
        "ssim": 2.0,
        "overview": 2.0,
        "need": 0.2,
    }
    config.synthesis = {"dark": 0.08, "well_lit": 0.08, "lights": 0.13}
    config.data.update(crop=64, zoom=0.5, rotations=True, clean_share=0.13)
    config.optimiser.update(name="muon", rate=3e-3, final_rate=1e-5, warmup_steps=300)
    config.optimiser.update(weight_decay=0.1, clip=1.0)
    config.train.update(steps=28_000, batch_size=8, average=0.999, validate_every=2000)
    return config
