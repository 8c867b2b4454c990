"""More training pairs: synthetic haze, and clear photos as their own targets."""

import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from restore_jax.imaging import jpeg
from restore_jax.imaging.colour import luma, power
from restore_jax.imaging.types import Images
from restore_jax.training.batch import Batch, Views, choose
from restore_jax.training.draws import Draws
from restore_jax.training.recolour import recolour


def _cloud(draws: Draws, example: Batch) -> Views:
    """A smooth random field with a spread of about 1, stronger at coarse scales."""
    waves = 8
    frequency, angle = draws.log_uniform(2, 22, waves), draws.uniform(0, 6.283, waves)
    phase, amplitude = draws.uniform(0, 6.283, waves), 1.1 / jnp.sqrt(frequency)

    def field(y: Array, x: Array) -> Array:
        # sin(a + b) expanded, so that the sines are taken once a row and once a column.
        a, b = frequency * jnp.cos(angle) * y + phase, frequency * jnp.sin(angle) * x
        rows = jnp.concatenate([amplitude * jnp.sin(a), amplitude * jnp.cos(a)], axis=-1)
        columns = jnp.concatenate([jnp.cos(b), jnp.sin(b)], axis=-1)
        return jnp.einsum("bhk,bwk->bhw", rows[:, :, 0], columns[:, 0])[..., None]

    return example.paint(field)


def _slope(draws: Draws, example: Batch) -> Views:
    """A plane that rises by 1 across the frame, in any direction."""
    angle = draws.uniform(0, 6.283)
    return example.paint(lambda y, x: (y - 0.5) * jnp.cos(angle) + (x - 0.5) * jnp.sin(angle))


def _airlight(draws: Draws, scene: Views) -> Array:
    """Haze glows with daylight, or with the light that the scene itself gives back."""
    blueness = draws.uniform(-0.04, 0.13) * jnp.array([-1.0, 0.0, 1.0]).reshape(1, 1, 1, 3)
    daylight = draws.uniform(0.45, 0.92) * (1 + blueness)
    mean = scene.overview.mean(axis=(1, 2), keepdims=True) + 0.02
    grey = luma(mean)[..., None]
    level = (grey * draws.uniform(0.9, 1.5) + draws.uniform(0, 0.2)).clip(0.15, 0.9)
    ambient = level * power(mean / grey, draws.uniform(0.3, 0.9)) * (1 + blueness / 2)
    return jnp.where(draws.chance(0.65), ambient, daylight) * draws.uniform(0.97, 1.03, 3)


def add_haze(draws: Draws, example: Batch, scene: Views) -> Views:
    """I = J t + A (1 - t), with patchy density, a slope for distance, and a camera's noise."""
    density, patchiness = draws.log_uniform(0.25, 1.6), draws.uniform(0.05, 1.0)
    recession, glare = draws.uniform(0, 1.5), draws.uniform(0, 0.6)
    airlight = _airlight(draws, scene)
    # Light adds linearly, but a camera's contrast curve takes part of that back.
    gamma = draws.uniform(1, 1.8)

    def haze(image: Images, cloud: Images, distance: Images, towards_light: Images) -> Images:
        depth = density * jnp.exp(patchiness * cloud + recession * distance)
        transmission = jnp.maximum(jnp.exp(-depth), 0.05)
        glow = jnp.minimum(airlight * (1 + glare * towards_light), 1)
        mixed = power(image, gamma) * transmission + power(glow, gamma) * (1 - transmission)
        return power(mixed, 1 / gamma).clip(0, 1)

    hazy = scene.map(haze, _cloud(draws, example), _slope(draws, example), _slope(draws, example))
    crop = hazy.crop + draws.log_uniform(0.0005, 0.008) * draws.noise(hazy.crop.shape)
    crop = jnp.where(draws.chance(0.6), jpeg.compress(crop, draws.uniform(0.05, 0.5)), crop)
    return Views(jnp.round(crop.clip(0, 1) * 255) / 255, hazy.overview)


def _vary_real(draws: Draws, example: Batch) -> tuple[Views, Views]:
    """Thins or thickens real haze, and recolours both pictures alike."""
    change = draws.uniform(-0.35, 0.35)
    veil = example.input.overview.mean(axis=(1, 2), keepdims=True) * draws.uniform(1, 1.2)
    gain = draws.log_uniform(0.88, 1.12) * draws.log_uniform(0.94, 1.06, 3)
    saturation = draws.log_uniform(0.85, 1.2)

    def vary(image: Images) -> Images:
        grey = luma(image)[..., None]
        return (gain * (grey + saturation * (image - grey))).clip(0, 1)

    def rehaze(hazy: Images, clear: Images) -> Images:
        return hazy + jnp.abs(change) * (jnp.where(change < 0, clear, veil) - hazy)

    return example.input.map(rehaze, example.target).map(vary), example.target.map(vary)


def diversify(batch: Batch, shares: ConfigDict) -> Batch:
    """Hazes clean photos and a share of the real targets, and leaves a share of all clear."""

    def one(key: PRNGKeyArray, example: Batch) -> Batch:
        draws = Draws(key)
        real_input, real_target = _vary_real(draws, example)
        varied = recolour(draws, example.target, gammas=(0.85, 1.6))
        scene = choose(draws.chance(0.5), varied, example.target)
        synthetic = draws.chance(shares.hazed) | ~example.paired
        clear = draws.chance(shares.clear)
        hazy = choose(synthetic, add_haze(draws, example, scene), real_input)
        # A camera meters the hazy scene afresh, so its exposure says little about the clear one's.
        exposure = draws.log_uniform(0.78, 1.15)
        hazy = hazy.map(lambda image: jnp.minimum(exposure * image, 1))
        return example._replace(
            input=choose(clear, scene, hazy), target=choose(clear | synthetic, scene, real_target)
        )

    return batch.map_examples(one)
