"""More training pairs: synthetic fog and smoke, varied real haze, and clear photos."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray
from ml_collections import ConfigDict

from dehaze_jax.atmosphere import add_haze, fog_depth, overcast, smoke_depth
from restore_jax.imaging import jpeg
from restore_jax.imaging.colour import luma, ramp
from restore_jax.imaging.pyramid import upsample
from restore_jax.imaging.types import Images
from restore_jax.training.batch import Batch, Pairing, Views, choose
from restore_jax.training.draws import Draws
from restore_jax.training.recolour import recolour


def add_figure(draws: Draws, example: Batch) -> Pairing:
    """At times, stands something dark and close in both pictures, such as a passer-by or a post."""
    present, across, top = draws.chance(0.25), draws.uniform(-0.05, 1.05), draws.uniform(-0.2, 0.8)
    half_width, tall = draws.log_uniform(0.015, 0.15), draws.uniform(0.2, 1.2)
    wobble, softness = draws.uniform(-0.3, 0.4).clip(0, 1), draws.log_uniform(0.002, 0.008)

    def cover(y: Array, x: Array) -> Array:
        sideways = half_width * (1 + wobble * jnp.sin(23 * y)) - jnp.abs(x - across)
        depth = jnp.minimum(sideways, jnp.minimum(y - top, top + tall - y))
        return present * ramp(depth, 0, softness)

    def stand(image: Images, share: Images, cloth: Images) -> Images:
        return image + share * (coat * (0.6 + cloth) - image)

    coat, outline = draws.log_uniform(0.02, 0.2) * draws.uniform(0.8, 1.2, 3), example.paint(cover)
    degraded, target = example.input, example.target
    return degraded.map(stand, outline, target), target.map(stand, outline, target)


def recorded(draws: Draws, picture: Views) -> Views:
    """With a little noise, and often as a JPEG."""
    noise = draws.noise(picture.crop.shape)
    sigma = jnp.where(draws.chance(0.15), draws.uniform(0.008, 0.03), draws.log_uniform(5e-4, 8e-3))
    blotches = upsample(upsample(noise[:, ::4, ::4]))
    noise += draws.uniform(-1, 2).clip(0, 2) * (blotches - luma(blotches)[..., None])
    crop = (picture.crop + sigma * (noise + luma(noise)[..., None]) / 1.5).clip(0, 1)
    crop = jnp.where(draws.chance(0.75), jpeg.compress(crop, draws.log_uniform(0.1, 1.0)), crop)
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
        draws = Draws(key, 192)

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
            hazy, target = add_haze(draws, example, picture, depth, smoke)
            return recorded(draws, hazy), target

        def clear() -> Pairing:
            picture = scene()
            grain = draws.uniform(-0.04, 0.06).clip(0, 1) * draws.noise(picture.crop.shape)
            grainy = Views((picture.crop + grain).clip(0, 1), picture.overview)
            return choose(draws.chance(0.4), recorded(draws, grainy), grainy), picture

        synthetic = draws.chance(shares.hazed).squeeze() | ~example.paired[0]
        chosen = jnp.where(draws.chance(shares.clear).squeeze(), 2, synthetic.astype(int))
        pairing = jax.lax.switch(chosen, [lambda: vary_real(draws, example), hazed, clear])
        pairing = add_figure(draws, example._replace(input=pairing[0], target=pairing[1]))
        return example._replace(input=pairing[0], target=pairing[1])

    return batch.map_examples(one)
