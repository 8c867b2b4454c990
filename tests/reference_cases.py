"""What make_references.py and the tests both compute with. It needs only NumPy and Pillow."""

import zlib

import numpy as np
from pictures import dark, hazy, metric_cases, noisy, scene

SWIN_CASES = [("v1", (224, 224)), ("v1", (256, 352)), ("v2", (256, 256)), ("v2", (288, 416))]


def seeded_tensor(name, shape):
    """A stand-in for a trained tensor, large enough that every layer matters."""
    values = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape, np.float32)
    if name.startswith("lin"):
        return np.abs(values)
    if values.squeeze().ndim <= 1:
        return 0.3 * values + np.float32("norm" in name and name.endswith("weight"))
    return values / np.float32(np.sqrt(values[0].size))


def seeded_pristine():
    random = np.random.default_rng(0)
    return random.uniform(0, 1, 36), np.cov(random.normal(0, 0.1, (36, 100)))


def sample(features):
    """A thousand of a layer's values."""
    return np.random.default_rng(0).choice(np.ravel(features), 1000)


def lpips_cases():
    return [(result[:83, :150], target[:83, :150]) for result, target in metric_cases()]


def niqe_cases():
    """The last has black blocks, whose features are partly undefined."""
    barred = noisy(scene(300, 400, 2), 6)
    barred[:, :140] = 0
    return [noisy(scene(200, 300), 3), noisy(hazy(389, 291, 1), 12), barred]


def clahe_cases():
    """Sizes that divide into tiles both ways, one way and neither."""
    return [dark(160, 240)[..., 0], hazy(96, 131)[..., 1], noisy(scene(203, 157), 9)[..., 2]]
