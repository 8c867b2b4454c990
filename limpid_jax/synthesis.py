"""Training pairs that LOL lacks: extreme darkness, lamps and skies, and photos needing no help."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from restore_jax.imaging import jpeg
from restore_jax.imaging.colour import linear_to_srgb, luma, power, srgb_to_linear
from restore_jax.imaging.types import Images
from restore_jax.training.batch import Batch, Views, choose
from restore_jax.training.draws import Draws
from restore_jax.training.recolour import recolour


def underexpose(draws: Draws, scene: Views) -> Views:
    """A camera 3 to 400 times short of light: noise, white balance, quantisation and JPEG."""
    night = draws.chance(0.35)
    shortfall = jnp.where(night, draws.log_uniform(3, 40), draws.log_uniform(4, 400))
    kept = night * draws.uniform(0.5, 1)
    balance = draws.log_uniform(0.85, 1.15, 3)
    shot = draws.log_uniform(4e-6, 3e-4) * shortfall  # Variance at white, once brightened.
    read = draws.log_uniform(2e-5, 3e-4) * shortfall
    channel_noise = 1 + draws.uniform(0, 0.7) * jnp.array([1.0, 0.0, 1.0]).reshape(1, 1, 1, 3)
    blur = draws.uniform(0, 0.8)
    levels = jnp.where(draws.chance(0.8), 255.0, 65535.0)

    def record(image: Images, noise: Images) -> Images:
        light = srgb_to_linear(image)
        # At night the camera exposes for the brightest things, and leaves the rest in the dark.
        light *= power(shortfall, kept * jnp.square(luma(light)[..., None]))
        light = light * balance + noise * channel_noise * jnp.sqrt(shot * light + read**2)
        return jnp.round(linear_to_srgb((light / shortfall).clip(0, 1)) * levels) / levels

    noise = draws.noise(scene.crop.shape)
    # Demosaicing spreads each sample's noise to its neighbours.
    side = noise.shape[1]
    spread = (jnp.eye(side) + blur[0, 0] * jnp.eye(side, k=1)) / jnp.sqrt(1 + blur[0, 0] ** 2)
    noise = jnp.einsum("bhwc,hy,wx->byxc", noise, spread, spread)
    crop = record(scene.crop, noise)
    compressed = jnp.round(jpeg.compress(crop, draws.uniform(0.05, 0.4)).clip(0, 1) * 255) / 255
    # An overview pixel averages many recorded ones: that keeps clipping's bias but not the noise.
    quantiles = jnp.array([-1.53, -0.68, -0.21, 0.21, 0.68, 1.53]).reshape(6, 1, 1, 1)
    overview = record(scene.overview, quantiles).mean(axis=0, keepdims=True)
    return Views(jnp.where(draws.chance(0.3), compressed, crop), overview)


def _illuminant(draws: Draws) -> Array:
    """The colour of light anywhere from blue dusk to a sodium lamp."""
    warmth = draws.uniform(-0.6, 1.0)
    colour = jnp.exp(warmth * jnp.array([0.3, 0.0, -0.7]).reshape(1, 1, 1, 3))
    return colour / colour.max()


def add_lights(draws: Draws, example: Batch) -> tuple[Views, Views]:
    """Paints lamps, and at times a sky or a window, equally bright into input and target."""
    lamps = 6
    y0, x0 = draws.uniform(0, 1, lamps), draws.uniform(0, 1, lamps)
    radius, softness = draws.log_uniform(0.005, 0.09, lamps), draws.log_uniform(0.001, 0.02)
    angle, ripple = draws.uniform(-1.8, 1.8), draws.uniform(0, 0.06)
    horizon = jnp.where(draws.chance(0.5), draws.uniform(0.0, 0.4), 2.0)

    def coverage(y: Array, x: Array) -> Array:
        lamp = (radius - jnp.sqrt((y - y0) ** 2 + (x - x0) ** 2)).max(axis=-1, keepdims=True)
        height = (0.5 - y) * jnp.cos(angle) + (0.5 - x) * jnp.sin(angle)
        sky = height + ripple * jnp.sin(19 * x + 13 * y) - horizon
        return (0.5 + jnp.maximum(lamp, sky) / (2 * softness)).clip(0, 1)

    colour = draws.uniform(0.6, 1.05) * draws.uniform(0.9, 1.05, 3) * _illuminant(draws)
    texture = draws.uniform(0, 0.5)
    light = example.target.map(lambda image: (colour + texture * (image - 0.6)).clip(0, 1))
    light = choose(draws.chance(0.5), example.target.map(jnp.sqrt), light)
    mask = example.paint(coverage)

    def lit(picture: Views) -> Views:
        return picture.map(lambda image, light, mask: image + mask * (light - image), light, mask)

    return lit(example.input), lit(example.target)


def diversify(batch: Batch, shares: ConfigDict) -> Batch:
    """Replaces the given shares of real pairs by synthetic ones, made from their targets."""

    def one(key: PRNGKeyArray, example: Batch) -> Batch:
        draws = Draws(key)
        kind = draws.uniform(0, 1)
        dark = (kind < shares.dark) | ~example.paired
        well_lit = kind > jnp.where(example.paired, 1 - shares.well_lit, 0.5)
        varied = recolour(draws, example.target, gammas=(0.7, 1.4))
        scene = choose(draws.chance(0.5), varied, example.target)
        # A frame with nothing in it should stay as it is, be it black or white.
        flat = draws.uniform(-0.4, 1.1).clip(0, 1)
        blank = jax.tree.map(lambda image: jnp.broadcast_to(flat, image.shape), scene)
        tint = jnp.where(draws.chance(0.25), _illuminant(draws), 1.0)
        lamplit = scene.map(lambda image: image * tint)
        example = example._replace(
            input=choose(dark, underexpose(draws, lamplit), example.input),
            target=choose(dark, lamplit, example.target),
        )
        lights = draws.chance(shares.lights)
        lit_input, lit_target = add_lights(draws, example)
        unchanged = choose(draws.chance(0.06), blank, scene)
        return example._replace(
            input=choose(well_lit, unchanged, choose(lights, lit_input, example.input)),
            target=choose(well_lit, unchanged, choose(lights, lit_target, example.target)),
        )

    return batch.map_examples(one)
