"""The two branches side by side (Figure 3 of the paper)."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from dehaze_jax.decoder import Decoder
from dehaze_jax.layers import Pool, own_mean
from dehaze_jax.rcan import Rcan
from dehaze_jax.swin import ENCODERS, SwinEncoder
from restore_jax.imaging.types import Features

STRIDE = 32


class TwoBranch(nn.Module):
    """Gives the fusion tail its input: the transformer's channels, then RCAN's.

    Attributes:
        encoder: a key of `ENCODERS`, or "none" to leave that branch out.
        rcan: its width, groups and blocks per group. A width of 0 leaves it out.
    """

    encoder: str
    rcan: tuple[int, int, int]
    dtype: str
    remat: bool

    @nn.compact
    def __call__(
        self,
        image: Features,
        *,
        pool: Pool = own_mean,
        depth_scales: Float[Array, "batch blocks 2"] | None = None,
    ) -> Features:
        branches = []
        if self.encoder != "none":
            encoder = SwinEncoder(ENCODERS[self.encoder], self.dtype, self.remat, name="encoder")
            branches.append(Decoder(pool, self.dtype, name="decoder")(encoder(image, depth_scales)))
        if self.rcan[0]:
            branches.append(Rcan(*self.rcan, pool, self.dtype, self.remat, name="rcan")(image))
        return jnp.concatenate(branches, axis=-1)
