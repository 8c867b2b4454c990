"""Which devices JAX computes on."""

import collections

import jax


def on_accelerator() -> bool:
    """Whether work goes to a GPU or a TPU."""
    return jax.default_backend() != "cpu"


def describe_devices(devices: list[jax.Device]) -> str:
    """Such as "the CPU" or "8 x NVIDIA H100 80GB HBM3"."""
    if len(devices) == 1 and devices[0].platform == "cpu":
        return "the CPU"
    kinds = collections.Counter(device.device_kind for device in devices)
    return ", ".join(f"{count} x {kind}" for kind, count in kinds.items())
