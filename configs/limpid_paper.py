"""LIMPID as published: 91,032 parameters in the curve network, 2,499 epochs of LOL-v1.

    python run.py --config=configs/limpid_paper.py --config.data.root=LOLdataset

It is meant for an accelerator. The paper reports 21.76 dB / 0.83. Each row of its Table 3 is one
switch: model.network=shallow, model.fusion=none, loss.reconstruction=0, loss.spatial=0 and
loss.smoothness=0.
"""

from ml_collections import ConfigDict

from restore_jax.training.settings import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.task = "limpid"
    config.model = {
        "overview": 256,
        "network": "paper",
        "combine": "compose",
        "exposure": False,
        "fusion": "pyramid",
        "width": 32,
        "blocks": 3,
    }
    config.loss = {
        "reconstruction": 10.0,
        "spatial": 10.0,
        "smoothness": 200.0,
        "ssim": 0.0,
        "perceptual": 0.0,
        "overview": 0.0,
        "need": 0.0,
    }
    config.synthesis = {"dark": 0.0, "well_lit": 0.0, "lights": 0.0}
    config.data.crop = 256
    # The rate halves a fifth of the way in, which is epoch 500.
    config.optimiser.update(schedule="step", rate=1e-3, final_rate=5e-4)
    config.train.update(steps=2499 * 485 // 6, batch_size=6, validate_every=2000)
    config.demo.steps = 20
    return config
