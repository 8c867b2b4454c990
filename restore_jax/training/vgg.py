"""The convolutions of VGG16 (Simonyan and Zisserman, 2014), named as in timm."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike

from restore_jax.imaging.types import Features, Images

_WIDTHS = (64, 128, 256, 512, 512)
_LAYERS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))


class Vgg16(nn.Module):
    """Returns the first `stages` of relu1_2, relu2_2, relu3_3, relu4_3 and relu5_3."""

    dtype: DTypeLike = jnp.float32
    stages: int = 3
    strides = (1, 2, 4, 8, 16)

    @nn.compact
    def __call__(self, x: Images) -> list[Features]:
        outputs: list[Features] = []
        for width, layers in zip(_WIDTHS[: self.stages], _LAYERS, strict=False):
            if outputs:
                x = nn.max_pool(x, (2, 2), (2, 2))
            for layer in layers:
                x = nn.relu(nn.Conv(width, (3, 3), dtype=self.dtype, name=f"features.{layer}")(x))
            outputs.append(x.astype(jnp.float32))
        return outputs
