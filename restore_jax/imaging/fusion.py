"""Applying a grid at full resolution by pyramid fusion. Equations are the LIMPID paper's."""

import flax.linen as nn
import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array

from restore_jax.imaging import bilateral, pyramid
from restore_jax.imaging.colour import luma
from restore_jax.imaging.types import Features, Images, PerFrame, Window

BLOCK = 4


def gaussian_pyramid(image: Images, levels: int) -> list[Images]:
    """Eq. 10, finest level first."""
    images = [image]
    for _ in range(levels - 1):
        images.append(pyramid.downsample(images[-1]))
    return images


def fuse_level(high: Images, low: Images, w_gh: Array, w_gl: Array) -> Images:
    """Eq. 13, given the upsampled coarser result."""
    return w_gh * high + w_gl * low


def laplacian(finest: Images, low: Images) -> Images:
    """Eq. 14, given the upsampled coarser result."""
    return finest - low


def add_detail(fused: Images, detail: Images, w_l: Array) -> Images:
    """Eq. 15."""
    return fused + w_l * detail


def band_features(blocks: Features, kernel: Array) -> Features:
    """A linear layer on each block less its mean. Centring the kernel does that at no cost."""
    to_mean = pyramid.block_mean_matrix(BLOCK)
    return blocks @ (8 * (kernel - to_mean @ (BLOCK**2 * to_mean.T @ kernel)))


def split_denoise(denoise: PerFrame) -> tuple[Features, Features]:
    """The share of the denoiser's work that is done, and of the finest band that is then kept.

    Extrapolating its work past 1 would turn noise inside out, so the band is faded instead.
    """
    denoise = denoise[:, None, None]
    return jnp.minimum(denoise, 1), 1 - 0.5 * nn.relu(denoise - 1)


def protect_highlights(result: Features, original: Features) -> Features:
    """Bends the top of the range smoothly, so that only what was white can come out white.

    The bend starts at 0.9, or at the original level if that is higher: an unchanged pixel is kept.
    """
    knee = jnp.clip(original, 0.9, 1 - 1e-4)
    excess = nn.relu(result - knee)
    return result - excess * excess / (1 - knee + excess)


class AdaptiveFusion(nn.Module):
    """Eq. 13 to 15 with weights predicted for each 4x4 block, which lets fusion remove noise.

    The grid is sliced at a quarter and an eighth of the resolution only. Full resolution enters as
    the Laplacian band, which W_L fades where it is noise and a linear term cleans.
    """

    dtype: DTypeLike
    width: int = 32

    @nn.compact
    def __call__(
        self,
        grid: bilateral.Grid,
        blocks: Features,
        window: Window,
        log_gain: PerFrame,
        denoise: PerFrame,
    ) -> Features:
        """Takes and returns a crop in block layout.

        `log_gain` is how much it has been amplified already. `denoise` is as in a plan.
        """
        amount, sharpness = split_denoise(denoise)
        quarter, eighth = gaussian_pyramid(pyramid.block_means(blocks, BLOCK), 2)
        affine = bilateral.slice_grid(grid, luma(quarter), window)
        high, gain = bilateral.apply_affine(affine, quarter), bilateral.grey_gain(affine)
        low = pyramid.upsample(bilateral.apply_grid(grid, eighth, window))

        noise_level = jnp.broadcast_to(log_gain[:, None, None], gain.shape)
        cues = jnp.concatenate([8 * (high - low), 2 * quarter - 1, noise_level / 2, gain - 1], -1)
        x = self._features(blocks, cues)
        weights = 1 + amount * nn.Dense(3, kernel_init=nn.zeros, name="weights")(x)
        w_grey, w_colour, w_l = jnp.split(weights, 3, axis=-1)
        correction = x @ self.param("correction", nn.zeros, (self.width, blocks.shape[-1])) / 8

        fused = fuse_level(high, low, w_colour, 1 - w_colour)
        fused += (w_grey - w_colour) * luma(high - low)[..., None]
        detail = laplacian(blocks, pyramid.upsample_to_blocks(quarter, BLOCK))
        result = add_detail(
            pyramid.upsample_to_blocks(fused, BLOCK), detail, w_l * gain * sharpness
        )
        return result + amount * sharpness * gain * correction

    def _features(self, blocks: Features, cues: Features) -> Features:
        kernel = self.param("band", nn.initializers.lecun_normal(), (blocks.shape[-1], self.width))
        x = nn.relu(band_features(blocks, kernel) + nn.Dense(self.width, name="cues")(cues))
        for index in range(2):
            narrow = nn.Dense(self.width // 2, dtype=self.dtype, name=f"narrow{index}")(x)
            x += nn.relu(nn.Conv(self.width, (3, 3), dtype=self.dtype, name=f"conv{index}")(narrow))
        return x
