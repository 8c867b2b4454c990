import io
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pictures import error, noisy, scene
from PIL import Image
from scipy import ndimage

from restore_jax.imaging import bilateral, colour, jpeg, pyramid
from restore_jax.imaging.fusion import protect_highlights
from restore_jax.imaging.overview import overview


def gathered(grid, guide):
    """Trilinear interpolation by its definition: eight corners for each pixel."""
    rows, _, depth, columns = grid.shape
    height, width = guide.shape
    y, x = jnp.meshgrid(jnp.arange(height) + 0.5, jnp.arange(width) + 0.5, indexing="ij")
    places = [y / height * rows - 0.5, guide * depth - 0.5, x / width * columns - 0.5]
    total = 0
    for corner in itertools.product((0, 1), repeat=3):
        cells = [jnp.floor(place) + step for place, step in zip(places, corner, strict=True)]
        weight = jnp.prod(1 - jnp.abs(jnp.stack(places) - jnp.stack(cells)), axis=0)
        i, k, j = (
            cell.astype(int).clip(0, size - 1)
            for cell, size in zip(cells, (rows, depth, columns), strict=True)
        )
        total += weight[..., None] * grid[i, :, k, j]
    return total.transpose(2, 0, 1)


@pytest.mark.parametrize("size", [(1, 1), (7, 13), (33, 50)])
def test_slicing_matches_gathers_in_values_and_gradients(size, random):
    grid = random.normal(size=(16, 12, 8, 16)).astype(np.float32)
    guide = random.uniform(-0.1, 1.1, size).astype(np.float32)
    cotangent = random.normal(size=(12, *size)).astype(np.float32)

    def ours(grid, guide):
        return bilateral.slice_grid(grid[None], guide[None], bilateral.whole_frame(1))[0]

    def both(function):
        value, pull_back = jax.vjp(function, grid, guide)
        return value, *pull_back(cotangent)

    results = (jax.jit(both, static_argnums=0)(function) for function in (ours, gathered))
    for got, expected in zip(*results, strict=True):
        np.testing.assert_allclose(got, expected, atol=5e-4)


def test_a_window_slices_as_that_part_of_the_frame(random):
    grid, image = random.normal(size=(1, 16, 12, 8, 16)), random.random((1, 40, 50, 3))
    apply = jax.jit(bilateral.apply_grid)
    window = jnp.array([[7 / 40, 20 / 50, 11 / 40, 25 / 50]])
    whole = apply(grid, image, bilateral.whole_frame(1))
    assert error(apply(grid, image[:, 7:18, 20:45], window), whole[:, 7:18, 20:45]).max() < 1e-4


def test_splatting_keeps_the_two_sides_of_an_edge_apart(random):
    bright = random.random((1, 32, 32)) < 0.5
    guide, maps = np.where(bright, 0.9, 0.1), np.where(bright, 5.0, -3.0)[..., None]
    grid = jax.jit(lambda: bilateral.splat(maps, guide, size=4, depth=8))()
    sliced = bilateral.slice_grid(grid, guide, bilateral.whole_frame(1))
    assert error(sliced[:, 0], maps[..., 0]).max() < 0.15
    assert np.isfinite(grid).all()


def test_composed_grids_apply_in_turn(random):
    first, second = (np.tile(m, (1, 2, 1, 2, 2)) for m in random.normal(size=(2, 1, 1, 12, 1, 1)))
    image, frame = random.random((1, 4, 4, 3)), bilateral.whole_frame(1)
    apply = jax.jit(bilateral.apply_grid)
    composed = apply(bilateral.compose_affine(second, first), image, frame)
    assert error(composed, apply(second, apply(first, image, frame), frame)).max() < 1e-5


def test_pyramid_steps_match_scipy_and_jax(random):
    image = random.random((1, 8, 12, 3)).astype(np.float32)
    kernel = np.outer([1, 3, 3, 1], [1, 3, 3, 1])[None, ..., None] / 64
    blurred = ndimage.correlate(image, kernel, mode="nearest")
    assert error(pyramid.downsample(image), blurred[:, 1::2, 1::2]).max() < 1e-6
    doubled = jax.image.resize(image, (1, 16, 24, 3), "linear")
    assert error(pyramid.upsample(image), doubled).max() < 1e-6
    blocks = pyramid.upsample_to_blocks(image, 4)
    quadrupled = jax.image.resize(image, (1, 32, 48, 3), "linear")
    assert error(pyramid.from_blocks(blocks, 4), quadrupled).max() < 1e-6
    assert (pyramid.from_blocks(pyramid.to_blocks(image, 4), 4) == image).all()


@pytest.mark.parametrize("period", [2, 3, 4, 8])
def test_the_overview_does_not_alias_stripes(period):
    stripes = np.zeros((64, 2048, 3), np.uint8)
    stripes[:, ::period] = 255
    assert abs(overview(stripes, 32).mean() - 1 / period) < 0.02


def test_the_overview_is_close_to_an_area_average():
    image = scene(700, 900)
    expected = np.asarray(Image.fromarray(image).resize((32, 32), Image.Resampling.BOX))
    assert error(overview(image, 32) * 255, expected).mean() < 1.5


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_every_level_survives_float(dtype):
    levels = np.arange(colour.white(dtype) + 1, dtype=dtype)
    assert (colour.from_float(colour.to_float(levels), dtype) == levels).all()


def test_srgb_curves():
    levels = jnp.linspace(0, 1, 256)
    assert error(colour.linear_to_srgb(colour.srgb_to_linear(levels)), levels).max() < 1e-5
    assert colour.srgb_to_linear(jnp.array(0.5)) == pytest.approx(0.21404, abs=1e-5)


def test_simulated_jpeg_loses_about_as_much_as_libjpeg():
    image, file = noisy(scene(64, 64), 6), io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=75)
    ours = jax.jit(jpeg.compress)(image[None] / 255, 0.5)[0] * 255
    assert error(ours, image).mean() == pytest.approx(error(Image.open(file), image).mean(), 0.2)


def test_highlight_protection_is_monotonic_and_keeps_unchanged_pixels():
    levels = jnp.linspace(0, 1, 256)
    assert error(protect_highlights(levels, levels), levels).max() < 1e-4
    pushed = protect_highlights(3 * levels, jnp.full(256, 0.8))
    assert (np.diff(pushed) > 0).all()
    assert pushed.max() < 1
