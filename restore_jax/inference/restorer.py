"""A model with its weights, and the five steps that every picture takes through it."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from restore_jax.errors import UserError, listing
from restore_jax.imaging.colour import from_float, to_float
from restore_jax.imaging.types import Images, Pixels, Tree
from restore_jax.inference.arrays import Picture, map_frames
from restore_jax.inference.controls import Controls, make_controls
from restore_jax.inference.executor import Executor, check_not_forked
from restore_jax.inference.on_device import is_bare_on_device, map_on_device
from restore_jax.inference.reader import Part, Reader
from restore_jax.inference.render import render_blocks, render_frames
from restore_jax.inference.space import Space, colour_and_alpha
from restore_jax.inference.stream import Stream
from restore_jax.inference.traces import Jitted
from restore_jax.models.interface import Plan, TwoStreamModel, plain_plan
from restore_jax.models.registry import build_model
from restore_jax.models.weights import SHIPPED, Location, Weights, misfits, read_weights


def _plan(model: TwoStreamModel, params: Tree, survey: jax.Array) -> Any:
    return model.apply({"params": params}, survey[None], method="plan")


def _tone_map(model: TwoStreamModel, params: Tree, plan: Plan, small: jax.Array) -> Any:
    return model.apply({"params": params}, plan, small[None], method="tone_map")


@functools.cache
def _compiled(model: TwoStreamModel) -> list[Jitted]:
    """Shared by every set of weights for this model."""
    return [Jitted(function, model) for function in (_plan, _tone_map, render_blocks)]


@functools.partial(jax.jit, static_argnums=0)
def _survey_on_device(model: TwoStreamModel, rgb: jax.Array) -> jax.Array:
    return model.survey(rgb)


class Restorer:
    """Call it on an image. `apply` and `params` are there for jit, vmap and grad."""

    def __init__(self, model: TwoStreamModel, params: Tree, executor: Executor | None = None):
        check_not_forked()
        self.model = model
        self.params = jax.device_put(params)
        (self.device,) = jax.device_put(0).devices()
        self.executor = executor or Executor.for_device(model, self.device)
        self._plan, self._tone_map, self._render = _compiled(model)

    @classmethod
    def load(cls, location: Location, *, task: str | None = None) -> "Restorer":
        """Reads weights, and builds the model that they name."""
        weights = read_weights(location, task=task)
        if location in SHIPPED:  # They are known to fit, and checking takes a fifth of a second.
            return cls(build_model(weights.config), weights.params)
        return cls.of(weights)

    @classmethod
    def of(cls, weights: Weights) -> "Restorer":
        """The model that some weights name, with them."""
        check_not_forked()
        model = build_model(weights.config)
        image = jax.ShapeDtypeStruct((1, 32, 32, 3), np.float32)
        key = jax.ShapeDtypeStruct((2,), np.uint32)
        if names := misfits(weights.params, jax.eval_shape(model.init, key, image)["params"]):
            raise UserError(f"the weights do not fit the model that they name: {listing(names, 3)}")
        return cls(model, weights.params)

    def __call__(
        self, image: Picture, *, ensemble: bool = False, **controls: float | None
    ) -> Picture:
        """Restores an array or a PIL image, and returns the same kind.

        Args:
            image: uint8, uint16, or float from 0 to 1; grey, RGB or RGBA with channels last; one
                image or a batch. OpenCV's BGR gives a different picture: reverse it first, or use
                `stream(channels="bgr")`.
            ensemble: averages over the eight flips and rotations, at eight times the cost.
            **controls: `strength` from 0 (the input exactly) through 1 to 2; `exposure` in stops;
                `shadows` and `warmth` from -1 to 1; `denoise` from 0 to 2, or None for automatic.
        """
        wishes = make_controls(**controls)
        if self.executor.on_device and not ensemble and is_bare_on_device(image):
            self.check(wishes)
            return map_on_device(functools.partial(self._restore_bare, controls=wishes), image)
        return map_frames(
            functools.partial(self.restore, controls=wishes, ensemble=ensemble), image
        )

    def stream(self, *, fps: float = 30, channels: str = "rgb", **controls: float | None) -> Stream:
        """The steady restorer that clips use, to call on each frame of a camera.

        Args:
            fps: how many frames come in a second, which sets how many are averaged.
            channels: "rgb", or "bgr" for OpenCV's frames.
        """
        return Stream(self, fps=fps, channels=channels, **controls)

    def check(self, controls: Controls) -> None:
        """Refuses to work where it could not do as asked."""
        check_not_forked()
        if controls.denoise > 0 and not self.model.denoises:
            raise UserError("this model has no denoiser to control; leave denoise out")

    def restore(
        self,
        frame: Pixels,
        space: Space,
        *,
        controls: Controls,
        ensemble: bool = False,
        reader: Reader | None = None,
    ) -> Pixels:
        """The one way through, for a frame of one to four channels."""
        self.check(controls)
        if not (controls.strength or controls.adjusts):
            return frame.copy()
        reader, (colour, alpha) = reader or Reader(self), colour_and_alpha(frame)

        rgb = space.enter(colour)
        if (framing := reader.framing(rgb, alpha)) is None:
            return frame.copy()
        picture = framing.picture(rgb)
        metered = framing.metered(picture)

        def once(view: Callable[[Pixels], Pixels]) -> Pixels:
            plan, level = reader.plan(view(metered))
            return self.render(plan, view(picture), controls, level, reader.part)

        result = _ensemble(once, picture) if ensemble else once(lambda pixels: pixels)
        if result is picture:
            return frame.copy()
        result = framing.pasted(space.leave(result, colour), colour)
        if alpha is None:
            return result
        return np.concatenate([result, alpha[..., None]], axis=-1, dtype=frame.dtype)

    def _restore_bare(self, rgb: Any, controls: Controls) -> Any:
        """`restore` for a frame on the device that needs no framing."""
        if not (controls.strength or controls.adjusts):
            return rgb
        plan = self._plan(self.params, _survey_on_device(self.model, rgb))
        return self.render(plan, rgb, controls)

    def plan(self, rgb: Pixels) -> Any:
        """Runs the low-resolution stream on one RGB picture."""
        if self.executor.takes_whole(rgb):
            return plain_plan(1)
        return self._plan(self.params, self.model.survey(rgb))

    def sketch(self, plan: Plan, small: Pixels) -> Pixels:
        """A plan's effect on the tones of a small float copy of its frame."""
        if self.model.is_idle(plan):
            return small
        return np.asarray(self._tone_map(self.params, plan, small))[0].clip(0, 1)

    def render(
        self,
        plan: Plan,
        rgb: Pixels,
        controls: Controls = Controls(),
        level: float = 1.0,
        part: Part | None = None,
    ) -> Pixels:
        """Runs the full-resolution stream, or returns `rgb` itself if that would change nothing."""
        if not np.isnan(controls.denoise):
            plan = plan.replace(denoise=jax.device_put(np.full((1, 1), controls.denoise, "f4")))
        if level == 1 and not controls.adjusts and self.model.is_idle(plan):
            return rgb
        on_device = jax.device_put((controls, float(level)))

        def render(tiles: Pixels, windows: np.ndarray) -> jax.Array:
            if part:
                windows = (windows * [*part[2:], *part[2:]] + [*part[:2], 0, 0]).astype(np.float32)
            blocks: jax.Array = self._render(
                self.params, plan, on_device[0], tiles, windows, on_device[1]
            )
            return blocks

        return self.executor(rgb, render)

    def apply(self, params: Tree, images: Images) -> Images:
        """The model as a pure function of float RGB images, (N, H, W, 3) or (H, W, 3)."""
        images = jnp.asarray(images)
        if images.ndim < 3 or images.shape[-1] != 3:
            raise UserError(f"expected shape (H, W, 3) or (N, H, W, 3), not {images.shape}")
        if not (jnp.issubdtype(images.dtype, jnp.floating) or images.dtype in ("uint8", "uint16")):
            raise UserError(f"expected uint8, uint16 or float pixels, not {images.dtype}")
        frames = images.reshape(-1, *images.shape[-3:])
        return render_frames(self.model, params, frames).reshape(images.shape)


def _ensemble(once: Callable[[Callable[[Pixels], Pixels]], Pixels], picture: Pixels) -> Pixels:
    total = np.zeros(picture.shape, np.float32)
    for turns in range(4):
        for step in (1, -1):
            result = once(functools.partial(_turned, turns=turns, step=step))
            total += np.rot90(to_float(result), -turns)[::step] / 8
    return from_float(total, picture.dtype)


def _turned(pixels: Pixels, *, turns: int, step: int) -> Pixels:
    return np.ascontiguousarray(np.rot90(pixels[::step], turns))
