"""Pairs that real sets lack: backlight, night, deep darkness, and photos needing no help."""

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray
from ml_collections import ConfigDict

from limpid_jax.camera import photograph, underexpose
from limpid_jax.curves import expose
from limpid_jax.lighting import (
    add_lights,
    backlight,
    brightly_exposed,
    fairly_exposed,
    floodlight,
    illuminant,
)
from restore_jax.imaging.colour import luma, power
from restore_jax.imaging.types import Images
from restore_jax.training.batch import Batch, Pairing, Views, choose
from restore_jax.training.draws import Draws
from restore_jax.training.recolour import recolour


def vary_real(draws: Draws, example: Batch, share: float) -> Pairing:
    """Another exposure and other colours for a pair with bright parts, lest it be learnt by heart.

    A frame that is dark all over is left as it is: its noise tells its exposure.
    """
    varied = draws.chance(share) & (example.input.overview.max() > 0.45)
    saturation, tint = draws.log_uniform(0.7, 1.4), draws.log_uniform(0.92, 1.08, 3)
    gain, gamma = draws.log_uniform(0.7, 1.2), draws.log_uniform(0.9, 1.15)
    swapped = draws.chance(0.25)

    def recoloured(image: Images) -> Images:
        grey = luma(image)[..., None]
        colour = jnp.where(swapped, image[..., ::-1], image)
        colour -= luma(colour)[..., None]
        return ((grey + saturation * colour) * (tint + grey * (1 - tint))).clip(0, 1)

    degraded = example.input.map(lambda x: expose(power(recoloured(x), gamma), gain[0, 0]))
    target = example.target.map(recoloured)
    return choose(varied, degraded, example.input), choose(varied, target, example.target)


def diversify(batch: Batch, shares: ConfigDict) -> Batch:
    """Makes inputs for clean photos, and replaces the given shares of real pairs."""

    def one(key: PRNGKeyArray, example: Batch) -> Batch:
        draws, layers = Draws(key, 256), example.scene_layers()

        def scene() -> Views:
            varied = recolour(draws, example.target, gammas=(0.8, 1.2), saturations=(0.75, 1.4))
            return choose(draws.chance(0.4), varied, example.target)

        def at_times_by_night() -> Views:
            picture, night = scene(), draws.chance(shares.get("night", 0)) & ~example.paired[0]
            return choose(night, floodlight(draws, picture, example), picture)

        def real() -> Pairing:
            return vary_real(draws, example, shares.get("varied", 0))

        def dark() -> Pairing:
            tint = jnp.where(draws.chance(0.15), illuminant(draws), 1.0)
            target = brightly_exposed(at_times_by_night().map(lambda image: image * tint))
            return underexpose(draws, target), target

        def well_lit() -> Pairing:
            # A frame with nothing in it should stay as it is, be it black or white.
            flat, is_blank = draws.uniform(-0.4, 1.1).clip(0, 1), draws.chance(0.05)
            picture = at_times_by_night()
            blank = picture.map(lambda image: jnp.broadcast_to(flat, image.shape))
            picture = choose(is_blank, blank, picture)
            noisy = photograph(draws, picture, noise=(0.006, 0.06))
            target = choose(is_blank | example.paired[0], picture, fairly_exposed(picture))
            return choose(draws.chance(0.55), noisy, picture), target

        def backlit() -> Pairing:
            return backlight(draws, fairly_exposed(example.target), layers)

        kind, in_shade = draws.uniform(0, 1).squeeze(), shares.get("backlit", 0)
        of_pair = jnp.select([kind < shares.dark, kind > 1 - shares.well_lit], [1, 2], 0)
        of_photo = jnp.select([kind < in_shade, kind < 0.45 + in_shade / 2], [3, 1], 2)
        chosen = jnp.where(example.paired[0], of_pair, of_photo)
        pairing = jax.lax.switch(chosen, [real, dark, well_lit, backlit])
        example = example._replace(input=pairing[0], target=pairing[1])
        lights = draws.chance(shares.lights).squeeze() & (chosen < 2)
        pairing = jax.lax.cond(lights, lambda: add_lights(draws, example), lambda: pairing)
        return example._replace(input=pairing[0], target=pairing[1])

    return batch.map_examples(one)
