"""The compact dehazer, the recommended recipe, which makes the shipped weights.

    python run.py --config=configs/dehaze.py --workdir=runs/haze --config.data.root=haze \\
        --config.data.clean=BSDS500/data/images/train --config.data.validation_fraction=0

`data.clean` is any folder of clear photos to put synthetic haze on. docs/models.md gives the
running time and scores. With no data it trains a short demo.
"""

from ml_collections import ConfigDict

from restore_jax.training.settings import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.task = "dehaze"
    config.model = {
        "output": "cued_grid",
        "overview": 96,
        "encoder": "swinv2_micro",
        "rcan_width": 32,
        "rcan_groups": 1,
        "rcan_blocks": 2,
    }
    config.pretrained = {"encoder": "", "vgg": "timm/vgg16.tv_in1k"}
    config.loss = {
        "smooth_l1": 0.0,
        "ms_ssim": 0.0,
        "perceptual": 0.0,
        "adversarial": 0.0,
        "reconstruction": 1.0,
        "ssim": 1.0,
        "overview": 4.0,
        "need": 0.2,
    }
    config.discriminator = {"width": 64, "rate": 1e-4}
    config.stochastic_depth = 0.0
    config.synthesis = {"hazed": 0.05, "clear": 0.17}
    config.data.update(crop=64, zoom=0.5, rotations=True, align="rgb", clean_share=0.3)
    config.optimiser.update(name="muon", rate=3e-3, final_rate=1e-5, warmup_steps=300)
    config.optimiser.update(weight_decay=0.1, clip=1.0)
    config.train.update(steps=8000, batch_size=8, average=0.998)
    config.demo.update(kind="haze", steps=400)
    return config
