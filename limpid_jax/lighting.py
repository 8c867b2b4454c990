"""Relighting good photos: lamps, backlight, night, and the exposure that a target should have."""

import jax.numpy as jnp
from jaxtyping import Array

from limpid_jax.camera import photograph
from limpid_jax.curves import expose
from limpid_jax.rules import backlit_share, key_of, shadow_lift
from restore_jax.imaging.colour import luma, power, ramp, value
from restore_jax.imaging.types import Images, PerFrame
from restore_jax.training.batch import Batch, Pairing, Views, choose
from restore_jax.training.draws import Draws

_KEY = 0.47
"""The level of a good photo's lit parts, at the least."""


def illuminant(draws: Draws) -> Array:
    """The colour of light anywhere from blue dusk to a sodium lamp."""
    warmth = draws.uniform(-0.6, 1.0)
    colour = jnp.exp(warmth * jnp.array([0.3, 0.0, -0.7]).reshape(1, 1, 1, 3))
    return colour / colour.max()


def add_lights(draws: Draws, example: Batch) -> Pairing:
    """Paints lamps, and at times a sky or a window, equally bright into input and target."""
    lamps = 6
    y0, x0 = draws.uniform(0, 1, lamps), draws.uniform(0, 1, lamps)
    radius, softness = draws.log_uniform(0.005, 0.09, lamps), draws.log_uniform(0.001, 0.02)
    angle, ripple = draws.uniform(-1.8, 1.8), draws.uniform(0, 0.06)
    horizon = jnp.where(draws.chance(0.3), draws.uniform(0.1, 0.4), 2.0)

    def coverage(y: Array, x: Array) -> Array:
        lamp = (radius - jnp.sqrt((y - y0) ** 2 + (x - x0) ** 2)).max(axis=-1, keepdims=True)
        height = (0.5 - y) * jnp.cos(angle) + (0.5 - x) * jnp.sin(angle)
        sky = height + ripple * jnp.sin(19 * x + 13 * y) - horizon
        return (0.5 + jnp.maximum(lamp, sky) / (2 * softness)).clip(0, 1)

    colour = draws.uniform(0.6, 1.05) * draws.uniform(0.9, 1.05, 3) * illuminant(draws)
    texture = draws.uniform(0, 0.5)
    light = example.target.map(lambda image: (colour + texture * (image - 0.6)).clip(0, 1))
    light = choose(draws.chance(0.5), example.target.map(jnp.sqrt), light)
    mask = example.paint(coverage)

    def lit(picture: Views) -> Views:
        return picture.map(lambda image, light, mask: image + mask * (light - image), light, mask)

    return lit(example.input), lit(example.target)


def fairly_exposed(scene: Views) -> Views:
    """Lifts a dim photo a little, and the shadows of a backlit one. Most are left as they are.

    Dimness is judged by the lit parts, so that night stays night.
    """
    key, backlit = key_of(scene.overview), backlit_share(scene.overview)[0, 0]
    gain = jnp.clip(_KEY * (1 - key) / (key * (1 - _KEY)), 1, 3)
    gain = 1 + (gain - 1) * ramp(-key, -0.32, -0.26)

    def lift(image: Images) -> Images:
        return _scaled(image, gain) * (1 + backlit * shadow_lift(value(image)[..., None]))

    return scene.map(lift)


def brightly_exposed(scene: Views) -> Views:
    """Takes a photo most of the way to mid-grey, as a moody one's exposure could not be guessed.

    A night scene is left as dark as it is.
    """
    mean = luma(scene.overview).mean().reshape(1, 1) + 1e-3
    gain = power(1.05 * (1 - mean) / mean, 0.7).clip(1, 3)
    gain = 1 + (gain - 1) * ramp(mean, 0.14, 0.24)
    return scene.map(lambda image: _scaled(image, gain))


def _scaled(image: Images, gain: PerFrame) -> Images:
    level = value(image)[..., None] + 1e-6
    return image * expose(level, gain) / level


def backlight(draws: Draws, scene: Views, layers: Views) -> Pairing:
    """Shades the foreground or its subjects before a bright background, or deepens all shadows."""
    nearest, softness = draws.uniform(0.2, 0.85), draws.log_uniform(0.03, 0.3)
    has_sky = layers.overview[..., 1].mean() > 0.1
    all_but_sky, by_tone = has_sky & draws.chance(0.6), ~has_sky & draws.chance(0.45)
    shade, toe = draws.log_uniform(0.1, 0.45), draws.uniform(0.85, 1.15)
    glare = draws.uniform(0.9, 1.7).clip(1, None)[0, 0]
    skylight = 1 + draws.uniform(-0.02, 0.06) * jnp.array([[[[-1.0, 0.0, 1.0]]]])
    flare = draws.uniform(-0.03, 0.05).clip(0, 1)
    knee = draws.uniform(0.55, 0.9)

    def shaded_share(image: Images, layers: Images) -> Images:
        near, sky, subject = jnp.split(layers, 3, axis=-1)
        front = jnp.maximum(ramp(near, nearest - softness, nearest + softness), subject)
        shadows = 1 - ramp(luma(image)[..., None], knee - 0.4, knee + 0.1)
        return jnp.where(all_but_sky, 1 - sky, jnp.where(by_tone, shadows, front))

    def light(image: Images, share: Images) -> Images:
        # A subject in the shade should still look it.
        return 0.8 * share * image + (1 - share) * expose(image, glare)

    def darken(image: Images, share: Images) -> Images:
        return image + share * (shade * skylight * power(image, toe) + flare - image)

    share = scene.map(shaded_share, layers)
    target = scene.map(light, share)
    return photograph(draws, target.map(darken, share), noise=(5e-4, 6e-3)), target


def floodlight(draws: Draws, scene: Views, example: Batch) -> Views:
    """Turns day to night: lamplight on the nearer things or on one spot, and all else dark."""
    nearest, lamp = draws.uniform(-0.3, 0.8), illuminant(draws)
    dusk = draws.log_uniform(0.004, 0.08)
    layers = example.scene_layers()
    everywhere = draws.chance(0.5) & (layers.overview[..., 1].mean() > 0.1)
    row, column = draws.uniform(0.35, 0.75), draws.uniform(0.2, 0.8)
    tall, wide = draws.log_uniform(0.06, 0.3), draws.log_uniform(0.02, 0.4)
    beam = example.paint(
        lambda y, x: ramp(-(((y - row) / tall) ** 2) - ((x - column) / wide) ** 2, -1.2, -0.6)
    )

    def relight(image: Images, layers: Images, beam: Images) -> Images:
        near, sky, subject = jnp.split(layers, 3, axis=-1)
        lit = jnp.maximum(ramp(near, nearest, nearest + 0.15) * ramp(-sky, -0.7, 0), subject)
        lit = jnp.where(everywhere, lit, beam)
        return image * (1 - lit) * dusk + lit * lamp * expose(image, 2.0 - everywhere[0, 0])

    return scene.map(relight, layers, beam)
