"""LIMPID, the recommended recipe, which makes the shipped `limpid` weights.

    python run.py --config=configs/limpid.py --workdir=runs/mine --config.data.root=pairs

docs/models.md gives the data, command, running time and scores of the shipped weights. With no
data it trains a short demo.
"""

from ml_collections import ConfigDict

from restore_jax.training.settings import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.task = "limpid"
    config.model = {
        "name": "limpid_curves",
        "overview": 64,
        "width": 64,
        "blocks": 2,
        "fusion_width": 32,
        "rules": True,
    }
    config.loss = {
        "reconstruction": 1.0,
        "spatial": 0.0,
        "smoothness": 0.1,
        "ssim": 1.0,
        "detail": 4.0,
        "perceptual": 0.0,
        "overview": 3.0,
        "need": 0.25,
    }
    config.synthesis = {
        "dark": 0.02,
        "well_lit": 0.09,
        "lights": 0.02,
        "backlit": 0.25,
        "varied": 0.6,
        "night": 0.17,
    }
    config.data.update(crop=64, zoom=0.3, clean_share=0.4, clean_screen="lit")
    config.optimiser.update(name="muon", rate=3e-3, final_rate=1e-5, warmup_steps=300)
    config.optimiser.update(weight_decay=0.1, clip=1.0, plan_share=0.35)
    config.train.update(steps=14_000, batch_size=12, average=0.999, validate_every=7000)
    config.demo.steps = 300
    return config
