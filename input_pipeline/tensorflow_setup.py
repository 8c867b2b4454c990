"""Importing TensorFlow quietly, off the network and off the accelerators."""

import contextlib
import functools
import os
from typing import Any

from restore_jax.errors import require
from restore_jax.machine import muted


@functools.cache
def tensorflow() -> Any:
    """The module, with GPUs hidden from it so that JAX has their memory."""
    if os.environ.get("TF_CPP_MIN_LOG_LEVEL") != "0":  # Importing JAX has set it to 1.
        os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    with muted():
        tf = require("tensorflow", extra="train", purpose="training")
        with contextlib.suppress(RuntimeError):  # The caller's own TensorFlow is already running.
            tf.config.set_visible_devices([], "GPU")
    return tf


@functools.cache
def tensorflow_datasets() -> Any:
    """The module, kept from probing for Google Cloud."""
    os.environ.setdefault("NO_GCE_CHECK", "true")
    tensorflow()
    return require("tensorflow_datasets", extra="train", purpose="TFDS")
