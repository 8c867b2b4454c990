"""Pyramid fusion over four levels, which removes grain, blotches and banding."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike
from jaxtyping import Array

from restore_jax.imaging import pyramid
from restore_jax.imaging.colour import LUMA, luma, ramp, value
from restore_jax.imaging.fusion import BLOCK, add_detail, band_features, split_denoise
from restore_jax.imaging.types import Features, Images, PerFrame

STRIDE, HALO = 16, 32
_PIXELS = BLOCK**2
_TO_GREY = np.kron(np.eye(_PIXELS), np.array(LUMA)[:, None]).astype(np.float32)
_FROM_GREY = np.kron(np.eye(_PIXELS), np.ones((1, 3))).astype(np.float32)


def _exactly(a: Array, b: Array | np.ndarray) -> Array:
    return jnp.matmul(a, b, precision="highest")


def greys(blocks: Features) -> Features:
    """The grey level of each pixel of a block, or of any sixteen pixels in a row."""
    return _exactly(blocks, _TO_GREY)


def per_channel(plane: Features) -> Features:
    """One number for each of sixteen pixels, repeated for its three channels."""
    return _exactly(plane, _FROM_GREY)


def _weigh(band: Images, grey_weight: Array | float, colour_weight: Array | float) -> Images:
    return colour_weight * band + (grey_weight - colour_weight) * luma(band)[..., None]


def graded(image: Images, grade: Images) -> Images:
    """Changes saturation, red and blue by the shares in `grade`, and keeps grey's brightness."""
    saturation, red, blue = jnp.split(grade, 3, axis=-1)
    green = -(LUMA[0] * red + LUMA[2] * blue) / LUMA[1]
    return _weigh(image, 1.0, 1 + saturation) * (1 + jnp.concatenate([red, green, blue], axis=-1))


def with_hue_of(original: Images, image: Images) -> Images:
    """Moves the middle channel back to where it lay between the others, in what was bright.

    A curve that bends would turn a blue sky cyan. In the dark it undoes the camera's own bend.
    """
    (low, high), (new_low, new_high) = ((-value(-x), value(x)) for x in (original, image))
    share = (original - low[..., None]) / (high - low + 1e-6)[..., None]
    kept = new_low[..., None] + share * (new_high - new_low)[..., None]
    return image + (ramp(high, 0.15, 0.35) * ramp(high - low, 0.02, 0.08))[..., None] * (
        kept - image
    )


def lost_saturation(original: Images, toned: Images) -> Features:
    """By what share a curve that bends has brought the channels together, outside deep shadow."""
    before, after = (1.02 + value(-x) / (jnp.abs(value(x)) + 1e-3) for x in (original, toned))
    return (ramp(value(original), 0.03, 0.12) * (before / after - 1).clip(0, 1.5))[..., None]


def revived(image: Images, share: Features) -> Images:
    """Moves the lower channels further from the highest, so that nothing new can pass white."""
    return image + share * (image - value(image)[..., None])


class WideFusion(nn.Module):
    """Eq. 13 to 15 of the LIMPID paper, with each band's weights predicted for each 4x4 block.

    The levels are the whole, a quarter, an eighth and a sixteenth of the resolution. Working at the
    last two, the network sees 64 pixels across at little cost. It weighs the grey and the colour of
    each band, and corrects fine grey detail, so it has no way to add a hue.

    Attributes:
        keeps_level: whether that correction must leave each block's mean alone. If it need not, the
            network learns to lift black.
    """

    dtype: DTypeLike
    width: int
    keeps_level: bool

    @nn.compact
    def __call__(
        self,
        blocks: Features,
        gain: Features,
        denoise: PerFrame,
        *,
        hues: Images | None = None,
        revival: Features | None = None,
        grade: Images | None = None,
        colourfulness: Features,
        trim: int = 0,
    ) -> Features:
        """Takes and returns a crop in block layout.

        Args:
            gain: how much each block's noise has been amplified.
            denoise: as in a plan.
            hues: each block's original colour, for `with_hue_of`.
            revival: for each block, as `revived` takes it.
            grade: for each block, as `graded` takes it.
            colourfulness: the share of its colour that each block may keep.
            trim: the pixels to leave off each side of the result.
        """
        amount, sharpness = split_denoise(denoise)
        quarter = pyramid.block_means(blocks, BLOCK)
        eighth = pyramid.downsample(quarter)
        base = pyramid.upsample(pyramid.upsample(pyramid.downsample(eighth)))
        middle = pyramid.upsample(eighth)

        # Only what lies within a block goes in, or the reach would outgrow the halo.
        around = pyramid.repeat_pixels(pyramid.average_pool(quarter, 2), 2)
        cues = [8 * (quarter - around), 4 * quarter - 2, jnp.log(gain) - 1]
        kernel = self.param("band", nn.initializers.lecun_normal(), (3 * _PIXELS, self.width))
        x = self._dense("cues", jnp.concatenate(cues, axis=-1), self.width)
        x = nn.relu(band_features(blocks, kernel) + x)
        narrow = self._dense("narrow", x, self.width // 2) + self._context(x)
        pixel_greys = greys(blocks)

        # From here on, only two blocks of the halo matter.
        early = max(trim // BLOCK - 2, 0)
        colourfulness = jnp.broadcast_to(colourfulness, gain.shape)
        x, narrow, blocks, pixel_greys, quarter, middle, base, colourfulness = (
            pyramid.trimmed(maps, early)
            for maps in (x, narrow, blocks, pixel_greys, quarter, middle, base, colourfulness)
        )
        x += nn.relu(nn.Conv(self.width, (3, 3), dtype=self.dtype, name="conv4")(narrow))

        weights = 1 + amount * jnp.tanh(nn.Dense(7, kernel_init=nn.zeros, name="weights")(x))
        fine_grey, fine_colour, *coarse, base_colour = jnp.split(weights, 7, axis=-1)
        fine_grey, fine_colour = sharpness * fine_grey, sharpness * fine_colour
        fused = _weigh(quarter - middle, *coarse[:2]) + _weigh(middle - base, *coarse[2:])
        fused += _weigh(base, 1.0, base_colour)
        if revival is not None:
            fused = revived(fused, pyramid.trimmed(revival, early))
        if hues is not None:
            fused = with_hue_of(pyramid.trimmed(hues, early), fused)
        if grade is not None:
            grade = pyramid.trimmed(grade, early)
            fused = graded(fused, grade)
            fine_colour *= 1 + grade[..., :1]
        fused = _weigh(fused, 1.0, colourfulness)
        fine_colour /= 1 / colourfulness  # XLA keeps a quotient, but recomputes a product.

        # Up(fused) + W_L (blocks - Up(quarter)) + correction, with one matmul at full resolution.
        upsampling = pyramid.block_upsampling_matrix(BLOCK)
        grey = pyramid.neighbourhoods(luma(quarter)[..., None])
        grey = pixel_greys - _exactly(grey, upsampling[::3, ::3])
        correction = self.param("correction", nn.zeros, (self.width, _PIXELS)) / 8
        correction -= self.keeps_level * correction.mean(axis=1, keepdims=True)
        grey = (fine_grey - fine_colour) * grey + amount * sharpness * (x @ correction)
        near = pyramid.neighbourhoods(fused) - fine_colour * pyramid.neighbourhoods(quarter)
        synthesis = np.concatenate([upsampling, _FROM_GREY])
        near, grey, blocks, fine_colour = (
            pyramid.trimmed(maps, trim // BLOCK - early)
            for maps in (near, grey, blocks, fine_colour)
        )
        smooth = _exactly(jnp.concatenate([near, grey], axis=-1), synthesis)
        return add_detail(smooth, blocks, fine_colour)

    def _context(self, x: Features) -> Features:
        """Down to a sixteenth and back, with one convolution there."""
        width = self.width
        eighth = nn.relu(nn.Conv(width, (2, 2), 2, dtype=self.dtype, name="down8")(x))
        low = nn.relu(nn.Conv(3 * width // 2, (2, 2), 2, dtype=self.dtype, name="down16")(eighth))
        low += nn.relu(nn.Conv(low.shape[-1], (3, 3), dtype=self.dtype, name="conv16")(low))
        eighth = nn.relu(eighth + pyramid.from_blocks(self._dense("up8", low, 4 * width), 2))
        return pyramid.repeat_pixels(self._dense("up4", eighth, width // 2), 2)

    def _dense(self, name: str, x: Features, width: int) -> Features:
        return nn.Dense(width, dtype=self.dtype, name=name)(x)
