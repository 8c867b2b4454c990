import jax.numpy as jnp
import numpy as np
import pytest
import skimage.data
from pictures import dark, error, hazy
from PIL import Image

import dehaze_jax
import limpid_jax
from limpid_jax import enhance
from restore_jax.errors import UserError

IMAGE = dark(40, 56)


@pytest.mark.parametrize(
    ("dtype", "white"), [("uint16", 65535), (">u2", 65535), ("float32", 1), ("float64", 1)]
)
def test_every_depth_gives_the_same_picture(dtype, white):
    result = enhance((IMAGE * (white / 255)).astype(dtype))
    assert result.dtype == np.dtype(dtype)
    assert error(result * (255 / white), enhance(IMAGE)).max() <= 0.6


def test_detail_below_eight_bits_is_kept():
    ramp = np.tile(np.linspace(300, 550, 200).astype(np.uint16)[None, :, None], (40, 1, 3))
    assert len(np.unique(enhance(ramp)[20, :, 1])) > 150


def test_alpha_grey_and_batches(random):
    alpha = random.integers(0, 256, (40, 56, 1), np.uint8)
    assert (enhance(np.dstack([IMAGE, alpha])) == np.dstack([enhance(IMAGE), alpha])).all()
    grey = enhance(IMAGE[..., 0])
    assert grey.shape == (40, 56)
    assert (enhance(np.dstack([IMAGE[..., 0], alpha])) == np.dstack([grey, alpha])).all()
    assert (enhance(np.stack([IMAGE, IMAGE[::-1]]))[1] == enhance(IMAGE[::-1])).all()
    assert (enhance(jnp.asarray(IMAGE)) == enhance(IMAGE)).all()


@pytest.mark.parametrize(
    ("mode", "returned"),
    [("RGB", "RGB"), ("RGBA", "RGBA"), ("L", "L"), ("P", "RGB"), ("CMYK", "RGB"), ("1", "L")],
)
def test_pil_images(mode, returned):
    result = enhance(Image.fromarray(IMAGE).convert(mode))
    assert (result.mode, result.size) == (returned, (56, 40))


def test_a_pil_image_with_an_orientation_tag_gives_the_upright_result():
    sideways = Image.fromarray(np.rot90(IMAGE))
    sideways.getexif()[274] = 6
    sideways.info["exif"] = sideways.getexif().tobytes()
    result = enhance(sideways)
    assert (np.asarray(result) == enhance(IMAGE)).all()
    assert 274 not in result.getexif()


def test_strength_blends_from_the_exact_input():
    floats = IMAGE / 255
    assert (enhance(floats, strength=0) == floats).all()
    assert (
        error(enhance(floats, strength=0.25), 0.75 * floats + 0.25 * enhance(floats)).max() < 1e-6
    )
    with pytest.raises(UserError, match="from 0 to 1"):
        enhance(IMAGE, strength=float("nan"))


def test_the_ensemble_turns_with_its_input():
    turned = enhance(np.rot90(IMAGE), ensemble=True)
    assert error(turned, np.rot90(enhance(IMAGE, ensemble=True))).max() <= 1


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (IMAGE.transpose(2, 0, 1), "channels last"),
        (IMAGE.astype(float), "divide"),
        (np.full((4, 4, 3), np.nan), "NaN"),
        (IMAGE.astype(int), "uint8, uint16 or float"),
        (IMAGE[:0], "shape"),
        ("night.jpg", "array or a PIL image"),
    ],
)
def test_bad_arrays_say_what_is_expected(image, message):
    with pytest.raises(UserError, match=message):
        enhance(image)


@pytest.mark.parametrize("package", [limpid_jax, dehaze_jax])
def test_rendering_is_skipped_only_where_it_would_change_nothing(package):
    restorer, verdicts = package.load(), set()
    for image in (dark(), hazy(), skimage.data.astronaut(), skimage.data.coffee()):
        plan = restorer.plan(image)
        verdicts.add(idle := restorer.model.is_idle(plan))
        assert not idle or (restorer.render(plan, image) == image).all()
    assert verdicts == {True, False}
