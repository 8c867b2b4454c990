"""Bars, borders, transparency and captions."""

import io

import numpy as np
import pytest
from pictures import dark, error, hazy, noisy, scene
from PIL import Image, ImageDraw

import limpid_jax
from dehaze_jax import dehaze
from limpid_jax import enhance
from restore_jax.evaluation.fidelity import psnr
from restore_jax.inference.bars import NO_MARGINS, find_margins, inside
from restore_jax.inference.framing import Framing
from restore_jax.inference.temporal import SteadyRestorer
from restore_jax.photos.reading import read_photo


def framed(image, margins, level):
    return np.pad(image, [margins[:2], margins[2:], (0, 0)], constant_values=level)


def through_jpeg(image):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file))


@pytest.mark.parametrize("seed", range(12))
def test_bars_of_any_width_are_found(seed):
    a, b, c = np.random.default_rng(seed).integers(3, 150, 3).tolist()
    for picture in (dark, hazy, scene):
        image = noisy(picture(120, 160, seed), 1)
        for margins, level in [((a, a, 0, 0), 0), ((0, 0, b, b), 0), ((a, c, b, b), 255)]:
            assert find_margins(framed(image, margins, level)) == margins
        assert find_margins(image) == NO_MARGINS
    lossy = through_jpeg(framed(scene(120, 160, seed), (a + 16, a + 16, 0, 0), 0))
    assert error(find_margins(lossy), (a + 16, a + 16, 0, 0)).max() <= 1


@pytest.mark.parametrize(
    ("restore", "picture"), [(enhance, dark), (enhance, scene), (dehaze, hazy)]
)
@pytest.mark.parametrize(("margins", "level"), [((31, 31, 0, 0), 0), ((9, 40, 9, 9), 255)])
def test_the_picture_is_restored_as_if_bare_and_bars_are_kept(restore, picture, margins, level):
    image = picture()
    result = restore(framed(image, margins, level), exposure=0.3)
    assert (result == framed(restore(image, exposure=0.3), margins, level)).all()


@pytest.mark.parametrize("level", [0, 255])
def test_a_plain_sky_is_picture(level):
    image = noisy(scene(200, 300) / 2 + 40, 1)
    sea, city = image.copy(), image.copy()
    sea[:80] = level
    skyline = np.random.default_rng(0).integers(40, 110, 15).repeat(20)
    city[np.arange(200)[:, None] < skyline] = level
    monument = np.full_like(image, level)
    across, down = np.meshgrid(np.arange(300) - 150, np.arange(200) - 100)
    body = (np.abs(across) < (down + 60) / 2) & (down < 50)
    monument[body] = image[body]
    for photo in (sea, city, monument):
        assert find_margins(photo) == NO_MARGINS


def test_a_subtitle_or_a_black_sky_does_not_hide_a_letterbox():
    frame = framed(scene(200, 300), (40, 40, 0, 0), 0)
    subtitled = Image.fromarray(frame)
    ImageDraw.Draw(subtitled).text((60, 255), "Where did everybody go?", "white", font_size=14)
    frame[40:90, :] = 0
    frame[70:90, 100:130] = 200
    assert find_margins(np.asarray(subtitled)) == find_margins(frame) == (40, 40, 0, 0)


def test_what_is_transparent_is_neither_metered_nor_changed(random):
    hidden = np.hypot(*(np.mgrid[:96, :128] - [[[48]], [[64]]])) > 50
    alpha = np.where(hidden, 0, 255).astype(np.uint8)
    for image in (dark(), scene()):
        results = []
        for under in (0, 255, random.integers(0, 256, image.shape)):
            cutout = np.dstack([np.where(hidden[..., None], under, image).astype(np.uint8), alpha])
            results.append(enhance(cutout))
            assert (results[-1][hidden] == cutout[hidden]).all()
        assert all((result[~hidden] == results[0][~hidden]).all() for result in results)
    assert error(results[0][~hidden, :3], image[~hidden]).mean() < 2
    assert (enhance(np.dstack([dark(), 0 * alpha]))[..., :3] == dark()).all()


@pytest.mark.parametrize(("top", "size"), [(8, 14), (360, 26)])
def test_a_caption_hardly_moves_the_exposure(top, size):
    image = noisy(scene(400, 600) / 20, 1)
    stamped = Image.fromarray(image)
    ImageDraw.Draw(stamped).text((10, top), "2020-01-01 02:14 CAM 1", "white", font_size=size)
    rest = np.s_[70:330]
    assert psnr(np.asarray(enhance(stamped))[rest], enhance(image)[rest]) > 35


def test_a_clips_bars_hold_through_dark_frames_and_go_when_the_picture_fills_them():
    steady, margins = SteadyRestorer(limpid_jax.load()), (24, 24, 0, 0)
    vignetted = dark()
    vignetted[:30, 10:] = vignetted[-20:, :-10] = 0
    assert find_margins(framed(vignetted, margins, 0)) != margins
    for picture in (dark(), vignetted, 0 * dark(), vignetted):
        assert steady.framing(framed(picture, margins, 0), None).margins == margins
    assert steady.framing(dark(144, 128), None).margins == NO_MARGINS


@pytest.mark.parametrize(
    "name",
    ["dark_letterbox", "dark_white_border", "dark_timestamp", "lit_pillarbox", "lit_cutout",
     "hazy_letterbox"],
)  # fmt: skip
def test_real_framed_photos(real_data, name):
    kind = name.partition("_")[0]
    restore = dehaze if kind == "hazy" else enhance
    bare, frame = (read_photo(real_data / f"faults/pictures/{n}.png").pixels for n in (kind, name))
    down, across = (np.subtract(frame.shape, bare.shape)[:2] // 2).tolist()
    margins, result = (down, down, across, across), restore(frame)
    below_caption = np.s_[40 * ("timestamp" in name) :, :, :3]
    assert psnr(inside(result, margins)[below_caption], restore(bare)[below_caption]) > 35
    inside(result, margins)[:] = inside(frame, margins)
    assert (result == frame).all()


def test_lit_windows_and_sky_through_leaves_are_metered(random):
    city, leaves = dark(400, 600), dark(400, 600)
    for y, x in random.integers(0, (396, 594), (500, 2)):
        city[y : y + 4, x : x + 6] = 240
    leaves[:70][random.random((70, 600)) < np.linspace(0.4, 0, 70)[:, None]] = 230
    for photo in (city, leaves):
        assert Framing().metered(photo) is photo
