"""The first three stages of VGG16 (Simonyan and Zisserman, 2014), named as in timm."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike

from restore_jax.imaging.types import Features, Images

_STAGES = {64: (0, 2), 128: (5, 7), 256: (10, 12, 14)}


class Vgg16(nn.Module):
    """Returns relu1_2, relu2_2 and relu3_3."""

    dtype: DTypeLike = jnp.float32

    @nn.compact
    def __call__(self, x: Images) -> list[Features]:
        outputs: list[Features] = []
        for width, layers in _STAGES.items():
            if outputs:
                x = nn.max_pool(x, (2, 2), (2, 2))
            for layer in layers:
                x = nn.relu(nn.Conv(width, (3, 3), dtype=self.dtype, name=f"features.{layer}")(x))
            outputs.append(x.astype(jnp.float32))
        return outputs
