"""Exporting a model, and proving the export before anyone uses it."""

import jax
import numpy as np
from PIL import Image

from restore_jax.errors import UserError
from restore_jax.export.graph import frame_function
from restore_jax.export.runtimes import RUNTIMES
from restore_jax.imaging.colour import from_float
from restore_jax.imaging.types import Pixels
from restore_jax.inference.restorer import Restorer


def _probes(width: int, height: int) -> list[Pixels]:
    """A noisy patchwork of colours, made dark, made hazy, and as it is."""
    random = np.random.default_rng(0)
    patches = Image.fromarray(random.integers(0, 256, (9, 16, 3), np.uint8))
    scene = np.asarray(patches.resize((width, height), Image.Resampling.NEAREST), np.float32) / 255
    noise = random.standard_normal(scene.shape, np.float32) / 200
    return [from_float(x + noise, np.uint8) for x in (scene / 10, scene / 3 + 0.5, scene)]


def export_model(restorer: Restorer, kind: str, *, width: int, height: int) -> bytes:
    """The exported file's bytes, once its runtime has matched JAX to within 1 of 255."""
    runtime = RUNTIMES[kind]
    model = runtime.convert(frame_function(restorer), (height, width, 3))
    run = runtime.load(model)
    probes = _probes(width, height)
    # An accelerator multiplies at a reduced precision, which no runtime would match.
    with jax.default_device(jax.devices("cpu")[0]):
        exact = Restorer(restorer.model, jax.device_get(restorer.params))
        # Exports leave framing out.
        references = [exact.render(exact.plan(probe), probe) for probe in probes]
    for probe, expected in zip(probes, references, strict=True):
        error = np.abs(run(probe).astype(np.int16) - expected).max()
        if error > 1:
            raise UserError(f"the {kind} model differs from JAX by {error} of 255, so was not kept")
    return model
