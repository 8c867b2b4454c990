"""What a camera or a phone records when it is short of light."""

import jax.numpy as jnp

from restore_jax.imaging import jpeg, pyramid
from restore_jax.imaging.colour import linear_to_srgb, luma, power, srgb_to_linear
from restore_jax.imaging.types import Images
from restore_jax.training.batch import Views
from restore_jax.training.draws import Draws


def grain(draws: Draws, shape: tuple[int, ...]) -> Images:
    """Noise of about unit variance: spread by demosaicing, with coloured blotches and bands."""
    batch, side, _, _ = shape
    blur = draws.uniform(-0.3, 1).clip(0, 0.8)[0, 0]
    spread = (jnp.eye(side) + blur * jnp.eye(side, k=1)) / jnp.sqrt(1 + blur**2)
    fine = jnp.einsum("bhwc,hy,wx->byxc", draws.noise(shape), spread, spread)
    shared = draws.uniform(-0.5, 1).clip(0, 1)  # Denoising in the camera leaves mostly grey grain.
    fine += shared * (1.5 * luma(fine)[..., None] - fine)
    blotches = draws.noise((batch, side // 8, side // 8, 3))
    blotches = pyramid.upsample(pyramid.upsample(pyramid.upsample(blotches)))
    blotches -= 0.8 * luma(blotches)[..., None]
    bands = draws.noise((batch, side, 1, 1)) * draws.uniform(-0.3, 0.2).clip(0, 1)
    return fine + draws.uniform(-0.3, 0.5).clip(0, 1) * blotches + bands


def underexpose(draws: Draws, scene: Views) -> Views:
    """3 to 500 times short of light: noise, white balance, a toe, quantisation and JPEG."""
    night = draws.chance(0.25)
    shortfall = jnp.where(night, draws.log_uniform(3, 40), draws.log_uniform(4, 500))
    kept = night * draws.uniform(0.5, 1)
    balance = draws.log_uniform(0.92, 1.08, 3)
    phone = draws.chance(0.55)  # It smooths its noise away, so contours show in what is left.
    quiet = jnp.where(phone, draws.log_uniform(0.1, 0.7), 1.0)
    shot = draws.log_uniform(4e-6, 3e-4) * shortfall  # Variance at white, once brightened.
    read = draws.log_uniform(2e-5, 2e-4) * shortfall
    channel_noise = quiet * (1 + draws.uniform(0, 0.7) * jnp.array([[[[1.0, 0.0, 1.0]]]]))
    toe = draws.uniform(0.9, 1.15).clip(1, None)
    levels = jnp.where(phone | draws.chance(0.7), 255.0, 65535.0)

    def record(image: Images, noise: Images) -> Images:
        light = srgb_to_linear(image)
        # At night the camera exposes for the brightest things, and leaves the rest in the dark.
        light *= power(shortfall, kept * jnp.square(luma(light)[..., None]))
        light = light * balance + noise * channel_noise * jnp.sqrt(shot * light + read**2)
        encoded = power(linear_to_srgb((light / shortfall).clip(0, 1)), toe)
        return jnp.round(encoded * levels) / levels

    crop = record(scene.crop, grain(draws, scene.crop.shape))
    # An overview pixel averages many recorded ones: that keeps clipping's bias but not the noise.
    quantiles = jnp.array([-1.27, -0.32, 0.32, 1.27]).reshape(4, 1, 1, 1)
    overview = record(scene.overview, quantiles).mean(axis=0, keepdims=True)
    return Views(jnp.where(phone, jpeg.compress(crop, draws.uniform(0.06, 0.35)), crop), overview)


def photograph(draws: Draws, scene: Views, *, noise: tuple[float, float]) -> Views:
    """A well-exposed picture with a grain of some strength within `noise`, often as a JPEG."""
    sigma = draws.log_uniform(*noise) * (
        1 + draws.uniform(-0.8, 0.8) * (luma(scene.crop) - 0.4)[..., None]
    )
    crop = jnp.round((scene.crop + sigma * grain(draws, scene.crop.shape)).clip(0, 1) * 255) / 255
    compressed = jpeg.compress(crop, draws.uniform(0.06, 0.35))
    return Views(jnp.where(draws.chance(0.5), compressed, crop), scene.overview)
