"""The function that gets exported."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, UInt8

from restore_jax.errors import UserError
from restore_jax.imaging.colour import from_float, to_float
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.pyramid import from_blocks, to_blocks
from restore_jax.inference.restorer import Restorer

Frame = UInt8[Array, "height width 3"]


def _dense_on_two_rows(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    """LiteRT's converter fails on a dense layer over a 1x1 feature map, so give it two."""
    if not (isinstance(context.module, nn.Dense) and context.method_name == "__call__"):
        return call(*args, **kwargs)
    (x,) = args
    return call(jnp.concatenate([x, x]))[:1] if x.ndim > 2 and x.size == x.shape[-1] else call(x)


def frame_function(restorer: Restorer) -> Callable[[Frame], Frame]:
    """The whole model with its weights as constants.

    Other runtimes do not fuse loops, so pixels are moved about only while they are still bytes.
    """
    if restorer.model.tiling.whole:
        raise UserError("the full-resolution dehazer cannot be exported; the compact one can")
    params, halo = jax.device_get(restorer.params), restorer.model.tiling.halo

    @nn.intercept_methods(_dense_on_two_rows)
    def restore(image: Frame) -> Frame:
        model = restorer.model.bind({"params": params})
        tile, window = model.as_one_tile(image[None])
        crop = from_blocks(to_float(to_blocks(tile, BLOCK)), BLOCK)
        result = to_blocks(model.render(model.plan(model.survey(image)[None]), crop, window), BLOCK)
        pixels = from_blocks(from_float(result, image.dtype), BLOCK)
        return pixels[0, halo : halo + image.shape[0], halo : halo + image.shape[1]]

    return restore
