"""The data-fitting branch: residual channel attention (Zhang et al., 2018), with no resampling."""

import flax.linen as nn
from jax.typing import DTypeLike

from dehaze_jax.layers import Pool, conv, gate
from restore_jax.imaging.types import Features


class ChannelAttentionBlock(nn.Module):
    """Two convolutions and a channel gate, added to the input."""

    pool: Pool
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features) -> Features:
        width = x.shape[-1]
        y = conv(nn.relu(conv(x, width, 3, "first", self.dtype)), width, 3, "second", self.dtype)
        return x + y * gate(self.pool(y), width, "channel", self.dtype)


class Rcan(nn.Module):
    """Groups of blocks, with a skip over each group and one over all."""

    width: int
    groups: int
    blocks: int
    pool: Pool
    dtype: DTypeLike
    remat: bool

    @nn.compact
    def __call__(self, image: Features) -> Features:
        block_class = nn.remat(ChannelAttentionBlock) if self.remat else ChannelAttentionBlock
        x = head = conv(image, self.width, 3, "head", self.dtype)
        for group in range(self.groups):
            y = x
            for block in range(self.blocks):
                y = block_class(self.pool, self.dtype, name=f"group{group}_block{block}")(y)
            x += conv(y, self.width, 3, f"group{group}_last", self.dtype)
        return head + conv(x, self.width, 3, "last", self.dtype)
