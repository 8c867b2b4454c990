"""What a model must offer to be run at any size."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from restore_jax.imaging.colour import AnyArray
from restore_jax.imaging.overview import overview
from restore_jax.imaging.types import Images, Tree, Window


class Tiling(NamedTuple):
    """How a frame may be cut up. All sizes are in pixels, and multiples of `stride`."""

    stride: int
    """The sides of what `render` takes are multiples of this."""
    halo: int
    """The context that a tile needs on each side."""
    sides: tuple[int, ...]
    """The tile sides to choose from, halo excluded. Each one used costs a compilation."""
    feather: int = 0
    """How far into the halo tiles are cross-faded, for models that see further than the halo."""
    whole: int = 0
    """Frames of up to this many pixels are run in one piece, compiled for their size."""


FUSION_TILING = Tiling(stride=8, halo=16, sides=(208, 256, 280))
"""For models that render by pyramid fusion, which sees no further than this halo."""


class TwoStreamModel(nn.Module):
    """A model that plans from a fixed-size survey of the frame, then renders any part of it.

    Training renders a random crop and inference renders tiles, with the same two methods.
    """

    overview: int

    @property
    def tiling(self) -> Tiling:
        raise NotImplementedError

    @nn.nowrap
    def survey(self, image: AnyArray) -> AnyArray:
        """What `plan` needs of one image."""
        return overview(image, self.overview)

    def plan(self, survey: Images) -> Tree:
        """The low-resolution stream. A blend of two plans must be a plan, for video's sake."""
        raise NotImplementedError

    def render(self, plan: Tree, crop: Images, window: Window) -> Images:
        """The full-resolution stream. The result is not clipped."""
        raise NotImplementedError

    @nn.nowrap
    def is_idle(self, plan: Tree) -> bool:
        """Whether `render` would give the frame back as it is, and so can be skipped."""
        return False

    @nn.nowrap
    def as_one_tile(self, images: Array) -> tuple[Array, Window]:
        """Whole frames with the halo and padding that `render` needs, and their windows."""
        batch, height, width, _ = images.shape
        stride, halo = self.tiling.stride, self.tiling.halo
        pads = [(halo, halo + -side % stride) for side in (height, width)]
        padded = jnp.pad(images, [(0, 0), *pads, (0, 0)], mode="symmetric")
        window = np.array([-halo, -halo, *padded.shape[1:3]]) / [height, width, height, width]
        return padded, jnp.asarray(np.tile(window, (batch, 1)), jnp.float32)

    def __call__(self, images: Images) -> Images:
        """Restores whole frames of any size in one piece."""
        _, height, width, _ = images.shape
        halo = self.tiling.halo
        restored = self.render(self.plan(jax.vmap(self.survey)(images)), *self.as_one_tile(images))
        return restored[:, halo : halo + height, halo : halo + width].clip(0, 1)
