"""The low-resolution stream: curve generation and refinement (Section 3.2)."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from restore_jax.imaging import bilateral
from restore_jax.imaging.colour import luma
from restore_jax.imaging.pyramid import average_pool, repeat_pixels, to_blocks, upsample
from restore_jax.imaging.types import Features, Images, PerFrame

CURVE_MAPS = 24
GRID_SIZE = 16
GRID_DEPTH = 8


def _head(size: int) -> nn.Module:
    # Small but not zero: two equal sets of maps would receive equal gradients for ever.
    init = nn.initializers.normal(1e-3)
    if size == 1:  # XLA computes a dense layer's gradient much faster than a 1x1 convolution's.
        return nn.Dense(CURVE_MAPS, kernel_init=init, name="head")
    return nn.Conv(CURVE_MAPS, (size, size), kernel_init=init, name="head")


class CurveNetwork(nn.Module):
    """Three residual blocks and four convolutions with a skip concatenation (Figure 2).

    `shallow` is Table 3's first row: a plain stack of three convolutions.
    """

    shallow: bool
    width: int
    blocks: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features) -> tuple[Features, Features]:
        """Returns the 24 curve maps, from -1 to 1, and the features behind them."""

        def conv(name: str, x: Features) -> Features:
            return nn.Conv(self.width, (3, 3), dtype=self.dtype, name=name)(x)

        x = skip = nn.relu(conv("stem", x))
        if not self.shallow:
            for index in range(self.blocks):
                x += conv(f"block{index}_second", nn.relu(conv(f"block{index}_first", x)))
            x = jnp.concatenate([nn.relu(conv("middle", x)), skip], axis=-1)
        x = nn.relu(conv("merge", x))
        return jnp.tanh(_head(3)(x)), x.astype(jnp.float32)


class ContextBlock(nn.Module):
    """A residual block in which the frame's mean features scale and shift the first convolution."""

    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features) -> Features:
        y, width = nn.LayerNorm(name="norm")(x), x.shape[-1]
        hidden = nn.relu(nn.Dense(2 * width, name="context")(y.mean(axis=(1, 2))))
        # Bounded, or the products of three blocks can run away.
        film = jnp.tanh(nn.Dense(2 * width, kernel_init=nn.zeros, name="film")(hidden))
        y = nn.Conv(width, (3, 3), dtype=self.dtype, name="first")(y)
        y = y * (1 + film[:, None, None, :width]) + film[:, None, None, width:]
        return x + nn.Conv(width, (3, 3), dtype=self.dtype, name="second")(nn.relu(y))


class ContextCurveNetwork(nn.Module):
    """`CurveNetwork` at a fifth of the cost: context blocks at half size, then 1x1 layers."""

    width: int
    blocks: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features) -> tuple[Features, Features]:
        """Returns the 24 curve maps, from -1 to 1, and the features of the half-size trunk."""
        width = self.width
        skip = nn.relu(nn.Conv(width, (3, 3), dtype=self.dtype, name="stem")(x))
        x = average_pool(skip, 2)
        for index in range(self.blocks):
            x = ContextBlock(self.dtype, name=f"block{index}")(x)
        x = nn.Conv(2 * width, (3, 3), dtype=self.dtype, name="middle")(
            nn.LayerNorm(name="norm")(x)
        )
        trunk = nn.relu(x).astype(jnp.float32)
        coarse = repeat_pixels(nn.Dense(width, name="merge_trunk")(trunk), 2)
        merged = nn.leaky_relu(coarse + nn.Dense(width, name="merge_skip")(skip), 0.2)
        return jnp.tanh(_head(1)(merged)), trunk


class PyramidCurveNetwork(nn.Module):
    """Context blocks at a quarter and an eighth of the overview's size, for maps at half of it."""

    width: int
    blocks: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features, frame: Float[Array, "batch cues"]) -> tuple[Features, Features]:
        """Returns four maps, and the coarsest features. `frame` holds facts about all of it."""

        def dense(name: str, x: Features, width: int) -> Features:
            return nn.Dense(width, dtype=self.dtype, name=name)(x)

        fine = self.width // 2
        half = dense("stem", to_blocks(x, 2), fine) + dense("frame", frame, fine)[:, None, None]
        half = nn.relu(half)
        quarter = ContextBlock(self.dtype, name="fine")(dense("down4", to_blocks(half, 2), fine))
        x = dense("down8", nn.relu(to_blocks(quarter, 2)), self.width)
        x += self.param("row", nn.initializers.normal(0.02), (1, x.shape[1], 1, self.width))
        for index in range(self.blocks):
            x = ContextBlock(self.dtype, name=f"block{index}")(x)
        trunk = nn.relu(nn.LayerNorm(name="norm")(x))
        quarter = nn.relu(quarter + upsample(dense("up4", trunk, fine)))
        half = dense("merge", half, fine) + upsample(dense("up2", quarter, fine))
        head = nn.Dense(4, kernel_init=nn.initializers.normal(1e-3), name="head")
        return head(nn.leaky_relu(half, 0.2)), trunk


def moments(x: Features) -> tuple[Array, Array]:
    """Each channel's mean and spread over the frame."""
    return x.mean(axis=(1, 2)), jnp.sqrt(x.var(axis=(1, 2)) + 1e-4)


def refine(curves: Features, overview: Images, *, combine: str) -> bilateral.Grid:
    """Eq. 9: splats the maps into two 16x16x8 grids of 3x4 matrices, and joins them into one.

    Each grid holds departures from the identity. "compose" applies one after the other, which
    multiplies their ranges; "add" sums the departures.
    """
    grids = bilateral.splat(curves, luma(overview), size=GRID_SIZE, depth=GRID_DEPTH)
    first, second = jnp.split(grids, 2, axis=2)
    identity = bilateral.identity_affine(first)
    if combine == "add":
        return identity + first + second
    return bilateral.compose_affine(identity + second, identity + first)


def expose(image: Features, gain: PerFrame) -> Features:
    """A global curve with slope `gain` at black that still maps white to white, so never clips.

    One gain serves all channels: white balance by this curve would tint skies and lamps.
    """
    gain = gain[:, None, None]
    return gain * image / (1 + (gain - 1) * image)


def metered_log_gain(overview: Images) -> PerFrame:
    """The log gain that takes a dark frame's mean level to mid-grey, as a light meter would."""
    level = overview.mean(axis=(1, 2, 3))[:, None] + 1e-3
    return jnp.log(jnp.maximum(0.8 * (1 - level) / level, 1))
