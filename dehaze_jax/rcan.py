"""The data-fitting branch: residual channel attention (Zhang et al., 2018), with no resampling."""

import flax.linen as nn
from jax.typing import DTypeLike

from dehaze_jax.layers import Pool, conv, gate, own_mean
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
    ends: int = 3
    """The kernel size of the convolutions outside the blocks."""

    @nn.compact
    def __call__(self, image: Features) -> Features:
        # Any other pool keeps or hands out means, which a recomputed block would trap or repeat.
        recompute = self.remat and self.pool is own_mean
        block_class = nn.remat(ChannelAttentionBlock) if recompute else ChannelAttentionBlock
        x = head = conv(image, self.width, self.ends, "head", self.dtype)
        for group in range(self.groups):
            y = x
            for block in range(self.blocks):
                y = block_class(self.pool, self.dtype, name=f"group{group}_block{block}")(y)
            x += conv(y, self.width, self.ends, f"group{group}_last", self.dtype)
        return head + conv(x, self.width, self.ends, "last", self.dtype)
