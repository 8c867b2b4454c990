"""The recommended dehazer, whose recipe makes the shipped `dehaze` weights.

    python run.py --config=configs/dehaze.py --workdir=runs/mine --config.data.root=pairs \\
        --config.data.clean=clear_photos

Most of what it learns comes from `data.clean`, any folders of clear photos, under synthetic haze.
The encoder starts from ImageNet weights, which are downloaded: `pretrained.encoder=` does without.
docs/models.md gives the data, command, running time and scores of the shipped weights. With no
data it trains a short demo.
"""

from ml_collections import ConfigDict

from restore_jax.training.settings import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.task = "dehaze"
    config.model = {
        "name": "dehaze_regions",
        "overview": 112,
        "encoder": "swin_tiny_early",
        "rcan_width": 32,
        "rcan_groups": 1,
        "rcan_blocks": 2,
        "fusion_width": 32,
    }
    config.pretrained.encoder = "timm/swin_tiny_patch4_window7_224.ms_in1k"
    config.loss = {
        "smooth_l1": 0.0,
        "ms_ssim": 0.0,
        "perceptual": 0.0,
        "adversarial": 0.0,
        "reconstruction": 1.0,
        "ssim": 0.7,
        "detail": 1.0,
        "overview": 4.0,
        "need": 0.03,
        "steadiness": 2.0,
    }
    config.discriminator = {"width": 64, "rate": 1e-4}
    config.stochastic_depth = 0.0
    config.synthesis = {"hazed": 0.05, "clear": 0.13, "smoke": 0.3}
    config.data.update(crop=64, zoom=0.5, rotations=True, align="rgb", clean_share=0.82)
    config.data.clean_screen = "clear"
    config.optimiser.update(name="muon", rate=1.5e-3, final_rate=1e-5, warmup_steps=300)
    config.optimiser.update(weight_decay=0.1, clip=1.0)
    config.train.update(steps=7000, batch_size=12, average=0.998)
    config.demo.update(kind="haze", steps=100, batch_size=8, pretrained=False)
    return config
