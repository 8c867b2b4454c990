"""The Swin Transformer encoder, V1 (Liu et al., 2021) and V2 (2022), for any height and width.

Layers are named as in timm, which lets `pretrained` map its checkpoints by rule.
"""

from collections.abc import Callable
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array, Float

from restore_jax.imaging.pyramid import to_blocks
from restore_jax.imaging.types import Features

Tokens = Float[Array, "batch windows tokens channels"]
Size = tuple[int, int]


class SwinSpec(NamedTuple):
    """An architecture. Width and heads are the first stage's, and double with each later one."""

    version: int
    width: int
    heads: int
    depths: tuple[int, ...]
    window: int


ENCODERS = {
    "swinv2_base": SwinSpec(2, 128, 4, (2, 2, 18, 2), 8),
    "swinv2_tiny": SwinSpec(2, 96, 3, (2, 2, 6, 2), 8),
    "swinv2_micro": SwinSpec(2, 16, 1, (2, 2, 2, 1), 4),
    "swin_base": SwinSpec(1, 128, 4, (2, 2, 18, 2), 7),
    "swin_tiny": SwinSpec(1, 96, 3, (2, 2, 6, 2), 7),
    "swin_tiny_early": SwinSpec(1, 96, 3, (2, 2), 7),
}


def _dense(width: int, name: str, dtype: DTypeLike, *, bias: bool = True) -> nn.Dense:
    return nn.Dense(width, bias, dtype, kernel_init=nn.initializers.normal(0.02), name=name)


def _norm(name: str) -> nn.LayerNorm:
    return nn.LayerNorm(epsilon=1e-5, use_fast_variance=False, name=name)


def _pad_to(x: Features, multiple: Size) -> Features:
    return jnp.pad(
        x, [(0, 0), (0, -x.shape[1] % multiple[0]), (0, -x.shape[2] % multiple[1]), (0, 0)]
    )


def _to_windows(x: Features, window: Size) -> Tokens:
    batch, height, width, channels = x.shape
    x = x.reshape(batch, height // window[0], window[0], width // window[1], window[1], channels)
    return x.swapaxes(2, 3).reshape(batch, -1, window[0] * window[1], channels)


def _from_windows(tokens: Tokens, window: Size, shape: tuple[int, ...]) -> Features:
    batch, height, width, channels = shape
    x = tokens.reshape(batch, height // window[0], width // window[1], *window, channels)
    return x.swapaxes(2, 3).reshape(shape)


def _shift_mask(size: tuple[int, ...], window: Size, shift: Size) -> Float[Array, "windows n n"]:
    """Keeps tokens that the cyclic shift brought together from attending to each other."""
    rows, columns = (jnp.arange(n) >= n - s for n, s in zip(size, shift, strict=True))
    region = _to_windows((2 * rows[:, None] + columns[None])[None, ..., None], window)[0]
    return jnp.where(region == region.swapaxes(1, 2), 0.0, -100.0)


class WindowAttention(nn.Module):
    """Dot-product attention with a bias table (V1), or cosine attention with a bias MLP (V2)."""

    spec: SwinSpec
    heads: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Tokens, window: Size, mask: Array | None) -> Tokens:
        width, v2 = x.shape[-1], self.spec.version == 2
        q, k, v = jnp.split(_dense(3 * width, "qkv", self.dtype, bias=not v2)(x), 3, axis=-1)
        if v2:
            q += self.param("q_bias", nn.zeros, (width,))[None, None, None]
            v += self.param("v_bias", nn.zeros, (width,))[None, None, None]
        q, k, v = (t.reshape(*x.shape[:3], self.heads, -1).swapaxes(2, 3) for t in (q, k, v))
        if v2:
            log_scale = self.param(
                "logit_scale", nn.initializers.constant(np.log(10)), (self.heads, 1, 1)
            )
            q = _unit(q) * jnp.exp(jnp.minimum(log_scale, np.log(100)))[None, None]
            k = _unit(k)
        else:
            q /= np.sqrt(q.shape[-1])
        logits = q.astype(self.dtype) @ k.astype(self.dtype).swapaxes(-1, -2)
        logits += self._position_bias(window)[None, None]
        if mask is not None:
            logits += mask[None, :, None]
        mixed = nn.softmax(logits).astype(self.dtype) @ v.astype(self.dtype)
        return _dense(width, "proj", self.dtype)(mixed.swapaxes(2, 3).reshape(x.shape))

    def _position_bias(self, window: Size) -> Float[Array, "heads n n"]:
        reach = self.spec.window - 1
        span = 2 * reach + 1
        if self.spec.version == 2:
            offsets = np.indices((span, span)).reshape(2, -1).T - reach
            spaced = np.sign(offsets) * np.log2(1 + 8 * np.abs(offsets) / reach) / 3
            hidden = nn.relu(_dense(512, "cpb_mlp.0", jnp.float32)(spaced))
            table = 16 * nn.sigmoid(
                _dense(self.heads, "cpb_mlp.2", jnp.float32, bias=False)(hidden)
            )
        else:
            init = nn.initializers.normal(0.02)
            table = self.param("relative_position_bias_table", init, (span**2, self.heads))
        rows, columns = (np.subtract.outer(i, i) + reach for i in np.indices(window).reshape(2, -1))
        return table.T[:, rows * span + columns]


def _unit(x: Array) -> Array:
    """Scales to length 1. The floor is inside the root, whose slope at 0 is infinite."""
    x = x.astype(jnp.float32)
    return x / jnp.sqrt(jnp.maximum(jnp.square(x).sum(axis=-1, keepdims=True), 1e-24))


class Mlp(nn.Module):
    """Four times as wide, with the exact GELU."""

    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features) -> Features:
        hidden = _dense(4 * x.shape[-1], "fc1", self.dtype)(x)
        # Not nn.gelu: the unused branch of its erfc overflows, which becomes NaN in ONNX.
        hidden = 0.5 * hidden * (1 + jax.lax.erf(hidden * 0.5**0.5))
        return _dense(x.shape[-1], "fc2", self.dtype)(hidden)


class SwinBlock(nn.Module):
    """Attention in windows, then an MLP. V1 normalises each branch's input, V2 its output."""

    spec: SwinSpec
    heads: int
    shifted: bool
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features, scales: Float[Array, "batch 2"]) -> Features:
        """`scales` multiplies the two branches, for stochastic depth."""
        branches: list[Callable[[Features], Features]] = [self._attend, Mlp(self.dtype, name="mlp")]
        for index, branch in enumerate(branches):
            norm = _norm(f"norm{index + 1}")
            update = norm(branch(x)) if self.spec.version == 2 else branch(norm(x))
            x += scales[:, index, None, None, None] * update
        return x

    def _attend(self, x: Features) -> Features:
        _, height, width, _ = x.shape
        side = self.spec.window
        window = (min(side, height), min(side, width))
        shift = (
            side // 2 * (self.shifted and height > side),
            side // 2 * (self.shifted and width > side),
        )
        padded = _pad_to(jnp.roll(x, (-shift[0], -shift[1]), (1, 2)), window)
        mask = _shift_mask(padded.shape[1:3], window, shift) if any(shift) else None
        attention = WindowAttention(self.spec, self.heads, self.dtype, name="attn")
        tokens = attention(_to_windows(padded, window), window, mask)
        return jnp.roll(
            _from_windows(tokens, window, padded.shape)[:, :height, :width], shift, (1, 2)
        )


class PatchMerging(nn.Module):
    """Halves the size and doubles the width."""

    version: int
    dtype: DTypeLike

    @nn.compact
    def __call__(self, x: Features) -> Features:
        reduce, norm = _dense(2 * x.shape[-1], "reduction", self.dtype, bias=False), _norm("norm")
        # The checkpoints stack the four neighbours column by column.
        x = to_blocks(_pad_to(x, (2, 2)).swapaxes(1, 2), 2).swapaxes(1, 2)
        return norm(reduce(x)) if self.version == 2 else reduce(norm(x))


class SwinEncoder(nn.Module):
    """Returns each stage's output, at strides 4, 8, 16 and 32."""

    spec: SwinSpec
    dtype: DTypeLike = jnp.float32
    remat: bool = False

    @nn.compact
    def __call__(
        self, image: Features, scales: Float[Array, "batch blocks 2"] | None = None
    ) -> list[Features]:
        spec, block_class = self.spec, nn.remat(SwinBlock) if self.remat else SwinBlock
        if scales is None:
            scales = jnp.ones((len(image), sum(spec.depths), 2))
        embed = nn.Conv(spec.width, (4, 4), 4, "VALID", dtype=self.dtype, name="patch_embed.proj")
        x = _norm("patch_embed.norm")(embed(_pad_to(image, (4, 4))))
        outputs = []
        for stage, depth in enumerate(spec.depths):
            if stage:
                x = PatchMerging(spec.version, self.dtype, name=f"layers.{stage}.downsample")(x)
            for index in range(depth):
                # In pre-training the last stage is a single window, so it never learnt to shift.
                shifted = index % 2 == 1 and stage < len(spec.depths) - 1
                name = f"layers.{stage}.blocks.{index}"
                block = block_class(spec, spec.heads << stage, shifted, self.dtype, name=name)
                x = block(x, scales[:, sum(spec.depths[:stage]) + index])
            outputs.append(x)
        return outputs
