"""The Swin V2 + RCAN dehazer as published: 109,289,173 parameters and four losses.

    python run.py --config=configs/dehaze_paper.py --config.data.root=NH-HAZE23 \\
        --config.data.extra=NH-HAZE20,NH-HAZE21

It is meant for an accelerator, and downloads its ImageNet weights. Each set in `data.extra` is
gamma-aligned to `data.root`; the paper's baselines are data.align=grey and data.align=none.
model.encoder=none and model.rcan_width=0 each leave a branch out.
"""

from ml_collections import ConfigDict

from restore_jax.training.settings import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.task = "dehaze"
    config.model = {
        "output": "direct",
        "overview": 32,  # Only used to tell scenes apart.
        "encoder": "swinv2_base",
        "rcan_width": 32,
        "rcan_groups": 5,
        "rcan_blocks": 10,
    }
    config.pretrained = {
        "encoder": "timm/swinv2_base_window8_256.ms_in1k",
        "vgg": "timm/vgg16.tv_in1k",
    }
    config.loss = {
        "smooth_l1": 1.0,
        "ms_ssim": 0.5,
        "perceptual": 0.01,
        "adversarial": 0.0005,
        "reconstruction": 0.0,
        "ssim": 0.0,
        "overview": 0.0,
        "need": 0.0,
    }
    config.discriminator = {"width": 64, "rate": 1e-4}
    config.stochastic_depth = 0.5
    config.synthesis = {"hazed": 0.0, "clear": 0.0}
    config.data.update(crop=256, rotations=True, align="rgb")
    config.optimiser.update(rate=1e-4, final_rate=1e-6, weight_decay=1e-8)
    config.train.update(steps=97_500, batch_size=8, remat=True, validate_every=2500, save_every=500)
    config.demo.update(kind="haze", steps=2)
    return config
