import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import pyvips
import skimage.data
from pictures import dark, error, hazy
from PIL import Image, ImageCms

import dehaze_jax
import limpid_jax
from limpid_jax import enhance
from restore_jax.errors import UserError
from restore_jax.inference import restorer
from restore_jax.inference.executor import Executor
from restore_jax.inference.restorer import Restorer
from restore_jax.inference.space import Space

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
    alpha = random.integers(128, 256, (40, 56, 1), np.uint8)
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
    assert (np.asarray(enhance(sideways, strength=0)) == IMAGE).all()


def test_strength_blends_from_the_exact_input():
    floats = IMAGE / 255
    assert (enhance(floats, strength=0) == floats).all()
    assert (
        error(enhance(floats, strength=0.25), 0.75 * floats + 0.25 * enhance(floats)).max() < 1e-6
    )
    with pytest.raises(UserError, match="from 0 to 2"):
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
        assert not idle or error(jax.jit(restorer.apply)(restorer.params, image), image).max() == 0
    assert verdicts == {True, False}


def test_apply_takes_integers_too():
    model = limpid_jax.load()
    assert error(jax.jit(model.apply)(model.params, IMAGE), enhance(IMAGE)).max() <= 1
    with pytest.raises(UserError, match="uint8, uint16 or float"):
        model.apply(model.params, IMAGE.astype(int))


@pytest.mark.parametrize(("package", "picture"), [(limpid_jax, dark), (dehaze_jax, hazy)])
def test_the_result_ignores_how_a_frame_is_cut_and_batched(package, picture):
    usual, image = package.load(), picture(150, 200)
    batched = Restorer(usual.model, usual.params, Executor(usual.model, ((48, 80),), batch=5))
    assert error(batched(image), usual(image)).max() <= 1


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_working_space_is_undone_exactly(dtype):
    ramp = np.linspace(0.2, 1, 99)[None, :, None] * np.iinfo(dtype).max
    ramp, linear = ramp.astype(dtype), Space.of_transfer(8)
    assert error(linear.leave(linear.enter(ramp), ramp), ramp).max() <= 2 * (dtype == "uint16")
    assert linear.enter(ramp)[0, 0, 0] / 65535 == pytest.approx(0.4845, abs=1e-3)


_FORK = """
import os, threading, numpy as np, jax, flax.linen, PIL.Image
before = threading.active_count(), dict(os.environ)
import limpid_jax, dehaze_jax
assert (threading.active_count(), dict(os.environ)) == before
assert not jax._src.xla_bridge.backends_are_initialized()
image = np.full((40, 40, 3), 9, np.uint8)
limpid_jax.enhance(image)
if not os.fork():
    for restore in (limpid_jax.enhance, dehaze_jax.dehaze):
        try:
            restore(image)
        except ValueError as error:
            print(error, flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="it cannot fork")
def test_importing_starts_nothing_and_a_forked_child_is_told_the_cure():
    done = subprocess.run([sys.executable, "-c", _FORK], capture_output=True, text=True, timeout=90)
    assert done.stdout.count("get_context('spawn')") == 2, done.stderr


def test_a_pil_image_is_read_by_its_profile_unless_a_conversion_has_outdated_it():
    tagged = Image.fromarray(IMAGE)
    tagged.info["icc_profile"] = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert (np.asarray(enhance(tagged)) == enhance(IMAGE)).all()
    for profile in (tagged.info["icc_profile"], bytes(pyvips.Image.profile_load("cmyk"))):
        for image in (tagged.convert("L"), tagged.copy()):
            image.info["icc_profile"] = profile
            assert (np.asarray(enhance(image)) == enhance(np.asarray(image))).all()


def as_on_an_accelerator(model):
    return Restorer(model.model, model.params, Executor(model.model, ((96, 128),), 4, 0, True))


@pytest.mark.parametrize("size", [(50, 70), (200, 300)])
def test_frames_cut_and_joined_on_the_device_give_the_same_result(size, monkeypatch):
    usual, image = limpid_jax.load(), dark(*size)
    there, expected = as_on_an_accelerator(usual), usual(image)
    assert error(there(image), expected).max() <= 1
    monkeypatch.setattr(restorer, "map_frames", None)  # The way by the host.
    result = there(jax.device_put(np.stack([image, image])))
    assert isinstance(result, jax.Array)
    assert error(result[1], expected).max() <= 1


@pytest.mark.parametrize("pads", [((24, 24), (0, 0)), ((0, 0), (31, 31)), ((9, 20), (14, 5))])
def test_bars_are_kept_in_a_frame_on_the_device(pads):
    usual = limpid_jax.load()
    framed = np.pad(dark(300, 400), [*pads, (0, 0)], constant_values=255)
    assert error(as_on_an_accelerator(usual)(jax.device_put(framed)), usual(framed)).max() <= 1
