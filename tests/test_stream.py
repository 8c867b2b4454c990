"""The restorer for camera loops."""

import gc
import tracemalloc

import numpy as np
import pytest
from pictures import dark, error, noisy, scene
from PIL import Image

import limpid_jax
from restore_jax.errors import UserError
from restore_jax.inference.temporal import SteadyRestorer

FRAMES = [noisy(scene() / 8 * gain, 2, seed) for seed, gain in enumerate([1, 1.03, 0.98, 1.01])]


@pytest.fixture(scope="module")
def model():
    return limpid_jax.load()


def test_it_is_what_clips_use_in_either_order(model):
    steady, rgb, bgr = (
        SteadyRestorer(model),
        model.stream(fps=25),
        model.stream(fps=25, channels="bgr"),
    )
    for frame in FRAMES:
        expected, given = steady(frame, seconds=1 / 25), frame[..., ::-1].copy()
        result = bgr(given)
        assert (rgb(frame) == expected).all()
        assert (result[..., ::-1] == expected).all()
        assert (given[..., ::-1] == frame).all()
        assert result.flags.c_contiguous
        assert result.flags.writeable


def test_controls_change_between_frames(model):
    stream, frame = model.stream(warmth=0.5), dark()
    assert error(stream(frame), model(frame, warmth=0.5)).max() <= 1
    assert error(stream(frame, exposure=1), model(frame, warmth=0.5, exposure=1)).max() <= 1
    with pytest.raises(UserError, match="from 0 to 2"):
        stream.adjust(strength=3)
    stream.adjust(warmth=None, shadows=0.5)
    assert error(stream(frame), model(frame, shadows=0.5)).max() <= 1


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x / np.float32(255),
        lambda x: x[..., 0],
        lambda x: x[:33, :47],
        lambda x: np.dstack([x, 255 * (x[..., 0] > 9).astype(np.uint8)]),
        Image.fromarray,
    ],
)
def test_a_steady_scene_looks_like_its_photo_in_any_form(model, form):
    stream, frame = model.stream(), form(dark())
    stream(scene())
    for _ in range(3):
        assert error(stream(frame), model(frame)).max() <= 1.01 * np.ptp(model(frame)) / 200


def test_memory_does_not_grow(model):
    stream, held = model.stream(), []
    tracemalloc.start()
    for _ in range(3):
        for frame in FRAMES * 8:
            stream(frame)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[2] - held[1] < FRAMES[0].nbytes


def test_mistakes_are_named(model):
    for options in ({"fps": 0}, {"channels": "yuv"}):
        with pytest.raises(UserError, match=next(iter(options))):
            model.stream(**options)
    with pytest.raises(UserError, match="NoneType"):
        model.stream(channels="bgr")(None)
