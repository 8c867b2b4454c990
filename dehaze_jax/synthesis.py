"""More training pairs: synthetic fog and smoke, varied real haze, and clear photos."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from restore_jax.imaging import bilateral, jpeg
from restore_jax.imaging.colour import luma, power, ramp
from restore_jax.imaging.types import Images
from restore_jax.training.batch import Batch, Views, choose
from restore_jax.training.draws import Draws
from restore_jax.training.recolour import recolour

Pairing = tuple[Views, Views]
"""An input and its target."""

_KEPT = 0.1
"""The share of fog's optical depth that a target keeps, so that distance still looks distant."""
_MOST_GAIN = {"fog": 4.5, "smoke": 14.0}
"""A target also keeps whatever it would take more than this gain to remove."""


class Light(NamedTuple):
    """What lights the haze."""

    airlight: Array
    cast: Array
    """The colour of the light on the whole scene, which the target does not have."""


def _cloud(draws: Draws, example: Batch, *, roughness: Array | float) -> Views:
    """Fractal noise with a spread of about 1: random lattices of 4 to 25 cells, interpolated."""
    octaves = [draws.noise((1, cells, 1, 1, cells)) for cells in (4, 7, 13, 25)]

    def field(like: Images, window: Array) -> Images:
        return sum(  # type: ignore[return-value]
            roughness**n
            * bilateral.stretch_grid(grid, window, *like.shape[1:3])[:, :, 0, 0, :, None]
            for n, grid in enumerate(octaves)
        )

    return Views(
        field(example.input.crop, example.window),
        field(example.input.overview, bilateral.whole_frame(1)),
    )


def _light(draws: Draws, scene: Views, smoke: Array) -> Light:
    """Grey or blue daylight, the scene's own dim light, sand, or a city's at night."""
    blueness = (draws.uniform(-0.04, 0.06) + smoke * draws.uniform(0, 0.12)) * jnp.array(
        [[[[-1.0, 0.0, 1.0]]]]
    )
    mean = scene.overview.mean(axis=(1, 2), keepdims=True) + 0.02
    grey = luma(mean)[..., None]
    night = grey < 0.2
    daylight = jnp.maximum(draws.uniform(0.5, 1.0), grey * 1.1).clip(0, 0.98) * (1 + blueness)
    lamplight = draws.uniform(0.2, 0.55) * power(mean / grey, 0.6) * draws.log_uniform(0.8, 1.2, 3)
    airlight = jnp.where(night, lamplight, daylight * draws.uniform(0.985, 1.015, 3))
    dust = draws.chance(0.25) * ~night * ~smoke * draws.uniform(0.1, 0.7)
    sand = jnp.concatenate([0 * dust, draws.uniform(0.3, 0.55), 0 * dust + 1], axis=-1)
    return Light(airlight.clip(0, 1), jnp.exp(-dust * sand))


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
    density, patchiness = draws.log_uniform(0.7, 2.2), draws.uniform(0.3, 1.0)
    gaps = draws.uniform(0, 0.4)
    cloud = _cloud(draws, example, roughness=draws.uniform(0.35, 0.65))
    return cloud.map(lambda field: density * (jnp.exp(patchiness * field) - gaps).clip(0, 3.2))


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
    """I = J t + A (1 - t), with a camera's noise. The target keeps the deepest of the haze."""
    airlight, cast = _light(draws, scene, smoke)
    glare = draws.uniform(0, 0.1)
    tilt = jnp.where(smoke, 0.1, draws.uniform(-0.05, 0.7) * draws.uniform(0.3, 1))
    # Light adds linearly, but a camera's contrast curve takes part of that back.
    gamma = draws.uniform(0.8, 1.5).clip(1, None)
    shading = _cloud(draws, example, roughness=0.3).map(
        lambda cloud, row: 1 + glare * cloud - tilt * row,
        example.paint(lambda y, x: jnp.minimum(y, 0.7) - 0.2 + 0 * x),
    )
    glow = shading.map(lambda shade: power(jnp.minimum(airlight * shade, 1), gamma))
    # Little in a foggy scene is brighter than the fog.
    peak = (draws.uniform(1.05, 1.6) * luma(airlight)[..., None]).clip(0.6, 1)
    light = scene.map(lambda image: power(image / (1 + (1 / peak - 1) * image), gamma))

    def veiled(depth: Views) -> Views:
        mixed = light.map(lambda j, a, d: a + (j - a) * jnp.exp(-d), glow, depth)
        return mixed.map(lambda image: power(image, 1 / gamma))

    def left(depth: Images) -> Images:
        most = jnp.log(jnp.where(smoke, _MOST_GAIN["smoke"], _MOST_GAIN["fog"]))
        kept = _KEPT * ~smoke * depth
        return kept + jax.nn.softplus(4 * (depth - kept - most)) / 4

    hazy = veiled(depth).map(lambda image: image * cast)
    level = jnp.sqrt(luma(cast)[..., None])
    return recorded(draws, hazy), veiled(depth.map(left)).map(lambda image: image * level)


def recorded(draws: Draws, picture: Views) -> Views:
    """With a little noise, and often as a JPEG."""
    noise = draws.noise(picture.crop.shape)
    sigma = jnp.where(draws.chance(0.1), draws.uniform(0.01, 0.04), draws.log_uniform(5e-4, 8e-3))
    crop = (picture.crop + sigma * (noise + luma(noise)[..., None]) / 1.5).clip(0, 1)
    crop = jnp.where(draws.chance(0.75), jpeg.compress(crop, draws.uniform(0.08, 0.6)), crop)
    return Views(jnp.round(crop * 255) / 255, picture.overview)


def vary_real(draws: Draws, example: Batch) -> Pairing:
    """Thins or thickens real haze, and recolours both pictures alike."""
    change = draws.uniform(-0.35, 0.35)
    veil = example.input.overview.mean(axis=(1, 2), keepdims=True) * draws.uniform(1, 1.2)
    gain = draws.log_uniform(0.88, 1.12) * draws.log_uniform(0.94, 1.06, 3)
    saturation = draws.log_uniform(0.85, 1.2)
    # A camera meters the hazy scene afresh, so its exposure says little about the clear one's.
    exposure = draws.log_uniform(0.78, 1.15)

    def vary(image: Images) -> Images:
        grey = luma(image)[..., None]
        return (gain * (grey + saturation * (image - grey))).clip(0, 1)

    def rehaze(hazy: Images, clear: Images) -> Images:
        return exposure * (hazy + jnp.abs(change) * (jnp.where(change < 0, clear, veil) - hazy))

    return example.input.map(rehaze, example.target).map(vary), example.target.map(vary)


def diversify(batch: Batch, shares: ConfigDict) -> Batch:
    """Hazes clean photos and a share of the real targets, and leaves a share of all clear."""

    def one(key: PRNGKeyArray, example: Batch) -> Batch:
        draws = Draws(key)

        def scene() -> Views:
            varied = recolour(draws, example.target, gammas=(0.8, 1.1), saturations=(0.5, 1.2))
            return choose(draws.chance(0.5), varied, example.target)

        def hazed() -> Pairing:
            smoke, layers = draws.chance(shares.get("smoke", 0)), example.scene_layers()
            depth = jax.lax.cond(
                smoke.squeeze(),
                lambda: smoke_depth(draws, example),
                lambda: fog_depth(draws, example, layers),
            )
            picture = scene()
            picture = choose(draws.chance(0.6) & ~smoke, overcast(draws, picture, layers), picture)
            return add_haze(draws, example, picture, depth, smoke)

        def clear() -> Pairing:
            picture = scene()
            return choose(draws.chance(0.5), recorded(draws, picture), picture), picture

        synthetic = draws.chance(shares.hazed).squeeze() | ~example.paired[0]
        chosen = jnp.where(draws.chance(shares.clear).squeeze(), 2, synthetic.astype(int))
        pairing = jax.lax.switch(chosen, [lambda: vary_real(draws, example), hazed, clear])
        return example._replace(input=pairing[0], target=pairing[1])

    return batch.map_examples(one)
