"""Synthetic fog and smoke: how deep they lie, what lights them, and the picture through them."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array

from restore_jax.imaging import bilateral
from restore_jax.imaging.colour import luma, power, ramp
from restore_jax.imaging.types import Images
from restore_jax.training.batch import Batch, Pairing, Views
from restore_jax.training.draws import Draws

_KEPT = 0.05
"""The share of fog's optical depth that a target keeps, so that distance still looks distant."""
_MOST_GAIN = {"fog": 4.5, "smoke": 18.0}
"""A target also keeps whatever it would take more than this gain to remove."""


class Light(NamedTuple):
    """What lights the haze."""

    glow: Views
    """The airlight at each pixel."""
    cast: Array
    """The colour of the light on the whole scene, which the target does not have."""
    peak: Array
    """The brightest that the scene can be."""


def _cloud(draws: Draws, example: Batch, *, roughness: Array | float) -> Views:
    """Fractal noise with a spread of about 1: random lattices of 4 to 25 cells, interpolated."""
    octaves = [draws.noise((1, cells, 1, 1, cells)) for cells in (4, 7, 13, 25)]

    def field(like: Images, window: Array) -> Images:
        planes = (bilateral.stretch_grid(grid, window, *like.shape[1:3]) for grid in octaves)
        terms = (roughness**n * plane[:, :, 0, 0, :, None] for n, plane in enumerate(planes))
        return functools.reduce(jnp.add, terms)

    return Views(
        field(example.input.crop, example.window),
        field(example.input.overview, bilateral.whole_frame(1)),
    )


def _light(draws: Draws, example: Batch, smoke: Array) -> Light:
    """Grey, blue or sandy daylight, or lamplight of any colour, uneven across the frame."""
    blueness = draws.uniform(-0.04, 0.06) + smoke * draws.uniform(0, 0.11)
    grey = luma(example.target.overview).mean()
    night = (grey < 0.2) | (draws.chance(0.13) & ~smoke)
    daylight = jnp.maximum(draws.uniform(0.45, 1.0) + 0.05 * smoke, grey * 0.9).clip(0, 0.98)
    lamplight = draws.uniform(0.15, 0.5) * draws.log_uniform(0.85, 1.15, 3)
    blueness += night * draws.uniform(-0.6, 0.5)
    airlight = jnp.where(night, lamplight, daylight * draws.uniform(0.98, 1.02, 3))
    airlight *= 1 + blueness * jnp.array([[[[-1.0, 0.0, 1.0]]]])
    airlight *= 1 - smoke * draws.uniform(-0.05, 0.1).clip(0, 1) * jnp.array([[[[1.0, 1.0, 0.0]]]])

    glare = jnp.where(night, draws.uniform(0.15, 0.6), draws.uniform(0, 0.12))
    glare += draws.uniform(-0.015, 0.015, 3) * (1 + 6 * night)
    tilt = jnp.where(smoke, 0.1, draws.uniform(-0.1, 0.7) * draws.uniform(0.3, 1))
    vignette = draws.uniform(-1, 0.9).clip(0, 1)
    fall = example.paint(
        lambda y, x: (
            tilt * (jnp.minimum(y, 0.7) - 0.2) + vignette * ((y - 0.4) ** 2 + (x - 0.5) ** 2)
        )
    )
    glow = _cloud(draws, example, roughness=0.3).map(
        lambda cloud, fall: jnp.minimum(airlight * jnp.exp(glare * cloud - fall), 1), fall
    )
    dust = draws.chance(0.2) * ~night * ~smoke * draws.uniform(0.12, 0.7)
    sand = jnp.concatenate([0 * dust, draws.uniform(0.3, 0.55), 0 * dust + 1], axis=-1)
    # Little in a foggy scene is brighter than the fog.
    peak = (draws.uniform(1.05, 1.6) * luma(airlight)[..., None]).clip(0.3, 1)
    return Light(glow, jnp.exp(-dust * sand), jnp.where(grey < 0.2, 1, peak))


def fog_depth(draws: Draws, example: Batch, layers: Views) -> Views:
    """Optical depth that grows from a clear foreground to a horizon, and a sky at infinity."""
    density, steepness = draws.log_uniform(0.5, 3.2), draws.log_uniform(0.6, 2.5)
    horizon = draws.uniform(-0.1, 0.6)
    clear_from = jnp.maximum(draws.uniform(0.45, 1.35), horizon + 0.1)
    # From a tower or through a long lens, even the nearest things are far.
    nearest = draws.uniform(-0.6, 0.6).clip(0, 1)
    has_subject, subject_depth = draws.chance(0.5), draws.uniform(-0.2, 0.25).clip(0, 1)
    sky_depth = jnp.where(draws.chance(0.85), 8.0, 0.0)
    patchiness, by_row = draws.uniform(0, 0.3), draws.uniform(-0.7, 1.5).clip(0, 1)

    def depth(layers: Images, cloud: Images, row: Images) -> Images:
        near, sky, subject = jnp.split(layers, 3, axis=-1)
        far = power(1 - ramp(near + by_row * (row - near), horizon, clear_from), steepness)
        optical = density * (nearest + (1 - nearest) * far) * jnp.exp(patchiness * cloud)
        optical += sky_depth * jnp.square(ramp(sky, 0.05, 0.7))
        # Mixed as transmission, which is what a pixel on an edge averages.
        share = has_subject * subject
        through = (1 - share) * jnp.exp(-optical) + share * jnp.exp(-subject_depth * optical)
        return -jnp.log(through + 1e-4).clip(None, 0)

    rows = example.paint(lambda y, x: y + 0 * x)
    return layers.map(depth, _cloud(draws, example, roughness=0.4), rows)


def smoke_depth(draws: Draws, example: Batch) -> Views:
    """Billows of widely varying density, with clear gaps between them."""
    density, patchiness = draws.log_uniform(0.7, 2.4), draws.uniform(0.1, 0.9)
    gaps = draws.uniform(0, 0.4)
    cloud = _cloud(draws, example, roughness=draws.uniform(0.35, 0.65))
    return cloud.map(lambda field: density * (jnp.exp(patchiness * field) - gaps).clip(0, 2.9))


def overcast(draws: Draws, scene: Views, layers: Views) -> Views:
    """Takes the sun off a scene, and at times lays a grey road in front, which is not haze."""
    lift, softness = draws.uniform(0, 0.06), draws.uniform(0.7, 1)
    paved, kerb = draws.chance(0.4) * draws.uniform(0.6, 0.9), draws.uniform(0.55, 0.85)
    asphalt = draws.uniform(0.25, 0.6) * draws.uniform(0.97, 1.03, 3)

    def dull(image: Images, layers: Images) -> Images:
        near, _, subject = jnp.split(layers, 3, axis=-1)
        image = lift + (1 - lift) * power(image, softness)
        return image + paved * ramp(near, kerb, kerb + 0.05) * (1 - subject) * (asphalt - image)

    return scene.map(dull, layers)


def add_haze(draws: Draws, example: Batch, scene: Views, depth: Views, smoke: Array) -> Pairing:
    """I = J t + A (1 - t). The target keeps the deepest of the haze."""
    glow, cast, peak = _light(draws, example, smoke)
    # Light adds linearly, but a camera's contrast curve takes part of that back.
    gamma = draws.uniform(0.8, 1.5).clip(1, None)
    level, glow = luma(glow.overview).mean(), glow.map(lambda image: power(image, gamma))
    dimming = jnp.minimum(1.4 * peak, 1)
    light = scene.map(lambda x: power(dimming * x / (1 + (dimming / peak - 1) * x), gamma))

    # Fine droplets scatter more blue than red, so thin smoke is bluer than thick.
    fineness = jnp.where(smoke, draws.uniform(0, 0.2), draws.uniform(-0.12, 0.12).clip(0, 1))
    extinction = 1 + fineness * jnp.array([[[[-0.7, 0.0, 1.0]]]])

    def veiled(depth: Views) -> Views:
        mixed = light.map(lambda j, a, d: a + (j - a) * jnp.exp(-extinction * d), glow, depth)
        return mixed.map(lambda image: power(image, 1 / gamma))

    def left(depth: Images) -> Images:
        most = jnp.log(jnp.where(smoke, _MOST_GAIN["smoke"], _MOST_GAIN["fog"]))
        kept = _KEPT * ~smoke * depth
        return kept + jax.nn.softplus(4 * (depth - kept - most)) / 4

    hazy = veiled(depth).map(lambda image: image * cast)
    # The veil was much of a dim picture's light, so the target makes some of that up.
    thick = ramp(1 - jnp.exp(-depth.overview).mean(), 0.3, 0.55)
    lift = jnp.sqrt(luma(cast)[..., None]) * power(0.75 / level, 0.4 * thick).clip(1, 1.5)
    target = veiled(depth.map(left)).map(lambda x: x * lift / (1 + jax.nn.relu(lift - 1) * x * x))
    return hazy, target
