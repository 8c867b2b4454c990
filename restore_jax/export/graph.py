"""The function that gets exported."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, UInt8

from restore_jax.errors import UserError
from restore_jax.inference.restorer import Restorer

Frame = UInt8[Array, "height width 3"]

_MOST_SCRATCH = 1000
"""Bytes for each pixel. An export runs a frame in one piece."""


def _dense_on_two_rows(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
    """LiteRT's converter fails on a dense layer over a 1x1 feature map, so give it two."""
    if not (isinstance(context.module, nn.Dense) and context.method_name == "__call__"):
        return call(*args, **kwargs)
    (x,) = args
    return call(jnp.concatenate([x, x]))[:1] if x.ndim > 2 and x.size == x.shape[-1] else call(x)


def frame_function(restorer: Restorer) -> Callable[[Frame], Frame]:
    """The whole model with its weights as constants."""
    if restorer.model.scratch_bytes > _MOST_SCRATCH:
        raise UserError("a model as heavy as the full-resolution dehazer cannot be exported")
    params = jax.device_get(restorer.params)

    @nn.intercept_methods(_dense_on_two_rows)
    def restore(image: Frame) -> Frame:
        return restorer.apply(params, image)

    return restore
