"""Making more clean pictures from a few."""

from restore_jax.imaging.colour import luma, power
from restore_jax.imaging.types import Images
from restore_jax.training.batch import Views
from restore_jax.training.draws import Draws


def recolour(
    draws: Draws, picture: Views, *, gammas: tuple[float, float], saturations: tuple[float, float]
) -> Views:
    """Varies saturation, tint, contrast and tone, as other scenes and cameras would."""
    saturation, tint = draws.log_uniform(*saturations), draws.log_uniform(0.92, 1.08, 3)
    gamma, contrast = draws.log_uniform(*gammas), draws.uniform(-0.2, 0.8)

    def vary(image: Images) -> Images:
        grey = luma(image)[..., None]
        image = power(((grey + saturation * (image - grey)) * tint).clip(0, 1), gamma)
        return image + contrast * image * (1 - image) * (2 * image - 1)

    return picture.map(vary)
