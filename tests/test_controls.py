import jax
import numpy as np
import pytest
import skimage.data
from pictures import dark, error, hazy, noisy, save
from PIL import Image

from dehaze_jax import dehaze
from limpid_jax import enhance
from restore_jax.errors import UserError
from restore_jax.evaluation.fidelity import psnr

LIT = skimage.data.coffee()[100:292, 150:406]
CASES = [(enhance, dark(192, 256)), (enhance, LIT), (dehaze, hazy(192, 256)), (dehaze, LIT)]
RAMP = np.tile(np.arange(256, dtype=np.uint8)[None, :, None], (8, 1, 3))


def light(image):
    return (((image / 255 + 0.055) / 1.055) ** 2.4) @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize(("restore", "image"), CASES)
def test_each_control_does_what_it_says(restore, image):
    plain = restore(image)
    middle = (light(plain) > 0.1) & (light(plain) < 0.25)
    for stops in (-1, 1):
        change = light(restore(image, exposure=stops))[middle] / light(plain)[middle]
        assert np.log2(change.mean()) == pytest.approx(stops, abs=0.3)
    for sign in (-1, 1):
        warmth = (restore(image, warmth=sign / 2) - plain.astype(float)).mean(axis=(0, 1))
        assert sign * warmth[0] > 2
        assert sign * warmth[2] < -2
        lift = sign * (restore(image, shadows=sign) - plain.astype(float)).max(axis=-1)
        level = plain.max(axis=-1)
        assert error(restore(image, shadows=sign), plain)[(level > 30) & (level < 90)].max() > 5
        assert lift.min() >= 0
        assert lift[level > 200].max(initial=0) <= 1


@pytest.mark.parametrize("wish", [{"exposure": 2}, {"shadows": 1}, {"shadows": -1}, {"warmth": 1}])
def test_tones_keep_their_order_and_the_ends_are_held(wish):
    result = enhance(RAMP, strength=0, **wish)[0].astype(int)
    assert (np.diff(result, axis=0) >= 0).all()
    assert result[[0, -1]].tolist() == [[0] * 3, [255] * 3]
    assert result[180].max() < 255


def test_strength_goes_past_the_model_without_clipping():
    once, twice = (enhance(dark(), strength=strength) for strength in (1, 2))
    assert twice.mean() > once.mean() + 15
    assert (twice == 255).sum() <= (once >= 253).sum()


@pytest.mark.parametrize("restore", [enhance, dehaze])
def test_denoise_cleans_a_good_photo_and_0_keeps_the_grain(restore):
    grainy = noisy(LIT, 10)
    off, on, double = (restore(grainy, denoise=amount) for amount in (0, 1, 2))
    assert psnr(on, LIT) > psnr(grainy, LIT) + 2
    roughness = [np.abs(np.diff(x.astype(float), axis=0)).mean() for x in (grainy, off, on, double)]
    assert roughness[1] > 0.95 * roughness[0]
    assert roughness[3] < roughness[2] < 0.7 * roughness[1]


def test_changing_a_control_compiles_nothing(caplog):
    enhance(dark())
    with jax.log_compiles():
        enhance(dark(), strength=1.3, exposure=1, shadows=np.float32(0.5), warmth=-1, denoise=0)
        enhance(dark(), strength=0.5, denoise=2)
    assert not caplog.records


def test_the_command_line_takes_the_same_controls(limpid, tmp_path):
    wishes = {"strength": 1.2, "exposure": -0.5, "shadows": 0.5, "warmth": 0.2, "denoise": 1.5}
    options = [f"--{name}={wish}" for name, wish in wishes.items()]
    for command, (restore, image) in zip(("enhance", "dehaze"), CASES[::2], strict=True):
        source, output = save(tmp_path / "a.png", image), tmp_path / f"{command}.png"
        assert limpid(command, source, "-o", output, *options)[0] == 0
        assert (np.asarray(Image.open(output)) == restore(image, **wishes)).all()
    assert limpid("enhance", source, "--warmth=3") == (
        1,
        "limpid: warmth must be from -1 to 1, not 3.0\n",
    )


@pytest.mark.parametrize("wish", [{"denoise": -1}, {"exposure": np.nan}, {"shadows": "1"}])
def test_a_bad_control_is_refused(wish):
    with pytest.raises(UserError, match="must be from"):
        enhance(dark(), **wish)
