"""What a model must offer to be trained, run at any size and exported."""

import math
from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float

from restore_jax.imaging.bilateral import whole_frame
from restore_jax.imaging.colour import AnyArray
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.overview import overview
from restore_jax.imaging.pyramid import trimmed
from restore_jax.imaging.types import Images, PerFrame, Window

_OVERSHOOT = 0.125
"""How far `amount_of` stretches the sigmoid past 0 and 1."""


def amount_of(need: AnyArray) -> AnyArray:
    """From the log odds that a frame needs work to the share of it done, which reaches 0 and 1."""
    tanh = np.tanh if isinstance(need, np.ndarray) else jnp.tanh
    amount: Any = (0.5 + (0.5 + _OVERSHOOT) * tanh(need / 2)).clip(0, 1)
    return amount


class Plan(struct.PyTreeNode):
    """A model's reading of a frame. A subclass adds its own arrays, each with a batch axis.

    A blend of two plans must be a plan, for video's sake.
    """

    need: PerFrame
    """The log odds that the frame needs work."""
    denoise: PerFrame
    """0 keeps the grain, 1 removes the noise that the model sees, and 2 also softens detail."""


def plain_plan(batch: int) -> Plan:
    """The plan of a model that always acts, and decides nothing beforehand."""
    return Plan(need=jnp.full((batch, 1), 9.0), denoise=jnp.ones((batch, 1)))


class TwoStreamModel(nn.Module, kw_only=True):
    """A model that plans from a fixed-size survey of the frame, then renders any part of it.

    Training renders a random crop and inference renders tiles, with the same two methods. Only
    `render` must be defined. The fields are set from a recipe's `model` section.

    Attributes:
        overview: the side of the survey.
        dtype: what the heavy layers should compute in.
        remat: whether blocks should recompute their activations in training, to save memory.
    """

    overview: int = 32
    dtype: str = "float32"
    remat: bool = False

    stride: ClassVar[int] = 8
    """The sides of what `render` takes are multiples of this."""
    halo: ClassVar[int] = 16
    """The pixels of context that a tile needs on each side."""
    sees_past_halo: ClassVar[bool] = False
    """Such a model takes a frame that fits in one piece, with a plain plan and no halo. Larger ones
    are cut into cross-faded tiles, and its own plan serves only to make those agree."""
    scratch_bytes: ClassVar[int] = 100
    """Roughly the memory that `render` needs for each pixel."""

    @property
    def denoises(self) -> bool:
        """Whether `render` heeds the plan's `denoise`."""
        return False

    @property
    def step(self) -> int:
        """What tiles' sides divide by: the stride, and the block in which pixels are moved."""
        return math.lcm(self.stride, BLOCK)

    @property
    def margin(self) -> int:
        """The halo in whole steps."""
        return math.ceil(self.halo / self.step) * self.step

    @property
    def trim(self) -> int:
        """What `render_inside` leaves off each side."""
        return 0 if self.sees_past_halo else self.margin

    @nn.nowrap
    def survey(self, image: AnyArray) -> AnyArray:
        """What `plan` needs of one image."""
        return overview(image, self.overview)

    def plan(self, survey: Images) -> Plan:
        """The low-resolution stream."""
        return plain_plan(len(survey))

    def render(self, plan: Any, crop: Images, window: Window) -> Images:
        """The full-resolution stream. The result is not clipped."""
        raise NotImplementedError

    def render_inside(self, plan: Any, tile: Images, window: Window) -> Images:
        """`render` less the halo. A model can save the work that only the halo needs."""
        return trimmed(self.render(plan, tile, window), self.trim)

    @nn.nowrap
    def is_idle(self, plan: Plan) -> bool:
        """Whether `render` would give the frame back as it is, and so can be skipped."""
        return not (amount_of(np.asarray(plan.need)).any() or np.any(np.asarray(plan.denoise)))

    def tone_map(self, plan: Any, frames: Images) -> Images:
        """A plan applied to small whole frames, for a loss. Fine detail may be left as it is."""
        return self.render(plan, frames, whole_frame(len(frames)))

    def plan_whole(self, images: Array) -> Plan:
        """The plan for frames that will be rendered in one piece."""
        if self.sees_past_halo:
            return plain_plan(len(images))
        return self.plan(jax.vmap(self.survey)(images))

    def rehearse(
        self, survey: Images, crop: Images, window: Window, **options: Any
    ) -> tuple[Plan, Images]:
        """Training's forward pass. The denoiser is always on, so that it meets every photo."""
        plan = plain_plan(len(crop)) if self.sees_past_halo else self.plan(survey, **options)
        return plan, self.render(plan.replace(denoise=jnp.ones_like(plan.need)), crop, window)

    @nn.nowrap
    def as_one_tile(self, images: AnyArray) -> tuple[AnyArray, Float[np.ndarray, "batch 4"]]:
        """Whole frames with the halo and padding that `render` needs, and their windows."""
        (batch, height, width, _), halo = images.shape, self.trim
        pads: Any = [(halo, halo + -side % self.step) for side in (height, width)]
        pad: Any = np.pad if isinstance(images, np.ndarray) else jnp.pad
        padded: Any = pad(images, [(0, 0), *pads, (0, 0)], mode="symmetric")
        window = np.array([-halo, -halo, *padded.shape[1:3]]) / [height, width, height, width]
        return padded, np.tile(window.astype(np.float32), (batch, 1))

    def __call__(self, images: Images) -> Images:
        """Both streams on whole frames of any size, which is what initialising runs."""
        tile, window = self.as_one_tile(images)
        restored = self.render_inside(self.plan_whole(images), tile, jnp.asarray(window))
        return restored[:, : images.shape[1], : images.shape[2]].clip(0, 1)
