"""The recommended dehazer, which decides region by region how much haze there is."""

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from dehaze_jax import cues
from dehaze_jax.layers import own_mean
from dehaze_jax.rcan import Rcan
from dehaze_jax.swin import ENCODERS, SwinEncoder
from restore_jax.errors import check_choice
from restore_jax.imaging import bilateral, pyramid, wide_fusion
from restore_jax.imaging.colour import luma
from restore_jax.imaging.fusion import BLOCK
from restore_jax.imaging.types import Features, Images, Plane, Window
from restore_jax.models.interface import Plan, TwoStreamModel, amount_of
from restore_jax.models.registry import register_model

_CELL, _DEPTH = 4, 8
_MOST_GAIN = 9.0


class VeilPlan(Plan):
    """The terms of J = c (I + (1 / t - 1) (I - A)), the scattering model solved for the scene."""

    gain: bilateral.Grid
    """1 / t - 1, by position and grey level."""
    airlight: bilateral.Grid
    """A, by position."""
    balance: Float[Array, "batch 1 1 3"]
    """c, the white balance and exposure of the cleared picture."""
    saturation: Float[Array, "batch 1 1 1"]


class _Branches(nn.Module):
    """Swin for the layout of the scene, and RCAN for each cell's own evidence."""

    encoder: str
    rcan: tuple[int, int, int]
    dtype: str

    @nn.compact
    def __call__(
        self, half: Images, cells: Features, depth_scales: Array | None
    ) -> tuple[Features, Features]:
        """Returns features for each cell, and for the whole frame."""
        width = self.rcan[0]
        encoder = SwinEncoder(ENCODERS[self.encoder], self.dtype, name="encoder")
        context, pooled = None, []
        for index, stage in reversed(list(enumerate(encoder(half, depth_scales)))):
            x = nn.Dense(width, name=f"lateral{index}")(nn.LayerNorm(name=f"norm{index}")(stage))
            if context is not None:
                x += pyramid.upsample(context)[:, : x.shape[1], : x.shape[2]]
            context = nn.relu(x)
            pooled.append(own_mean(context))
        assert context is not None
        local = nn.relu(nn.Dense(width, name="cells")(cells))
        x = nn.Dense(width, name="join")(jnp.concatenate([local, pyramid.upsample(context)], -1))
        x = Rcan(*self.rcan, own_mean, self.dtype, remat=False, ends=1, name="rcan")(x)
        return x, jnp.concatenate([*pooled, own_mean(nn.relu(x))], axis=-1)


@register_model("dehaze_regions")
class RegionalDehazer(TwoStreamModel):
    """Runs Swin and RCAN on the overview, for a transmission that is sliced at full resolution.

    Where a region is clear, 1 / t - 1 is 0. A sky is as bright as the airlight, so stays put.
    """

    encoder: str = "swin_tiny_early"
    rcan_width: int = 32
    rcan_groups: int = 1
    rcan_blocks: int = 2
    fusion_width: int = 32

    stride, halo = wide_fusion.STRIDE, wide_fusion.HALO

    def __post_init__(self) -> None:
        check_choice("encoder", self.encoder, ENCODERS)
        super().__post_init__()

    @property
    def denoises(self) -> bool:
        return True

    def setup(self) -> None:
        rcan = (self.rcan_width, self.rcan_groups, self.rcan_blocks)
        small = nn.initializers.normal(1e-3)
        self.network = _Branches(self.encoder, rcan, self.dtype)
        self.meter = nn.Sequential([nn.Dense(64), nn.relu, nn.Dense(12, kernel_init=nn.zeros)])
        self.tail = nn.Dense(16)
        self.pixels = nn.Dense(16)
        self.density = nn.Dense(1, kernel_init=small)
        self.glow = nn.Dense(5, kernel_init=small)
        self.fusion = wide_fusion.WideFusion(self.dtype, self.fusion_width, keeps_level=False)

    def plan(self, survey: Images, depth_scales: Array | None = None) -> VeilPlan:
        half, mean = pyramid.average_pool(survey, 2), own_mean(survey)
        coarse, contrast = pyramid.average_pool(half, 2), cues.cell_contrast(survey, _CELL)
        local = cues.local_cues(pyramid.to_blocks(survey, _CELL), cues.cell_slope(survey, _CELL))
        rows = jnp.linspace(-1, 1, coarse.shape[1]).reshape(1, -1, 1, 1) + 0 * contrast
        cells = jnp.concatenate([4 * coarse - 2, *_departures(coarse, mean), *local, rows], -1)
        features, frame = self.network(4 * half - 2, cells, depth_scales)
        reading = self.meter(jnp.concatenate([frame, own_mean(cells)], axis=-1))
        verdict, shift, thickness, grading = jnp.split(reading, [1, 4, 5], axis=-1)
        need = jnp.minimum(2 * verdict + 2, cues.most_need(contrast))
        amount = amount_of(need)

        # The airlight starts from the colour of the regions that the network points to. Where
        # nothing shows but haze, it is the picture's own colour.
        pointer, local_shift, blank = jnp.split(self.glow(features), [1, 4], axis=-1)
        weights = nn.softmax((pointer + 2 * local[0]).reshape(len(pointer), -1))
        seen = own_mean(weights.reshape(pointer.shape) * coarse) * weights.shape[1]
        departure = 0.2 * local_shift + nn.sigmoid(blank - 1) * (coarse - seen)
        airlight = seen + 0.2 * shift + pyramid.average_pool(departure, 2)

        pixels = jnp.concatenate([4 * half - 2, *_departures(half, seen)], axis=-1)
        fine = nn.relu(pyramid.upsample(self.tail(features)) + self.pixels(pixels))
        density = self.density(fine) + thickness - 1.5
        # Splatted as a logarithm, so that a clear pixel counts for as much as a hazy one.
        log_gain = amount * jnp.log(_MOST_GAIN) * nn.sigmoid(2 * density)
        grid = bilateral.splat(log_gain, luma(half), size=coarse.shape[1], depth=_DEPTH, spread=0.6)

        log_balance, saturation = _grade(grading, seen, mean)
        return VeilPlan(
            need=need[:, 0, 0],
            denoise=amount[:, 0, 0],
            gain=jnp.exp(grid) - 1,
            airlight=airlight.swapaxes(2, 3)[:, :, :, None],
            balance=jnp.exp(amount * log_balance),
            saturation=1 + amount * saturation,
        )

    def render_inside(self, plan: VeilPlan, tile: Images, window: Window) -> Images:
        return self.render(plan, tile, window, self.trim)

    def render(self, plan: VeilPlan, crop: Images, window: Window, trim: int = 0) -> Images:
        # Slicing is fastest along whole rows, and a change of channels on runs of pixels.
        runs = (*crop.shape[:2], -1, BLOCK**2)
        guide = wide_fusion.greys(crop.reshape(*runs[:3], 3 * BLOCK**2)).reshape(crop.shape[:3])
        gain = wide_fusion.per_channel(self._gain(plan, guide, window).reshape(runs))
        gain = pyramid.to_blocks(gain.reshape(crop.shape), BLOCK)
        airlight = pyramid.upsample_to_blocks(self._airlight(plan, gain, window), BLOCK)
        blocks = _unveiled(
            pyramid.to_blocks(crop, BLOCK),
            gain,
            airlight,
            jnp.tile(plan.balance, BLOCK**2),
        )
        amplified = 1 + pyramid.block_means(gain, BLOCK)[..., :1]
        blocks = self.fusion(
            blocks, amplified, plan.denoise, colourfulness=plan.saturation, trim=trim
        )
        return pyramid.from_blocks(blocks, BLOCK)

    def tone_map(self, plan: VeilPlan, frames: Images) -> Images:
        window = bilateral.whole_frame(len(frames))
        gain = self._gain(plan, luma(frames), window)[..., None]
        scene = _unveiled(frames, gain, self._airlight(plan, frames, window), plan.balance)
        return scene + (plan.saturation - 1) * (scene - luma(scene)[..., None])

    @nn.nowrap
    def _gain(self, plan: VeilPlan, guide: Plane, window: Window) -> Plane:
        return bilateral.slice_grid(plan.gain, guide, window)[:, 0]

    @nn.nowrap
    def _airlight(self, plan: VeilPlan, like: Features, window: Window) -> Images:
        planes = bilateral.stretch_grid(plan.airlight, window, *like.shape[1:3])
        return planes[:, :, :, 0].swapaxes(2, 3)


def _departures(image: Images, reference: Features) -> list[Features]:
    """How far each pixel is from a colour, and from grey. Haze shrinks both towards nothing."""
    away = image - reference
    colour = away - luma(away)[..., None]
    return [4 * away, jnp.tanh(20 * colour)]


def _grade(reading: Features, airlight: Features, mean: Features) -> tuple[Features, Features]:
    """Each channel's log gain, under 2 so that tones keep their order, and a change of saturation.

    Light as tinted as sand's is undone by the airlight's own colour.
    """
    neutralise, tint, saturation, exposure, normalise = jnp.split(reading, [1, 4, 5, 6], axis=-1)
    cast = jnp.log(luma(airlight)[..., None] + 0.01) - jnp.log(airlight + 0.01)
    dimness = jnp.log(0.5 / (luma(mean)[..., None] + 0.05))
    colour = 1.2 * cast * nn.sigmoid(3 * neutralise - 1) + 0.08 * jnp.tanh(tint)
    log_gain = 0.4 * exposure + dimness * normalise + colour
    return 0.68 * jnp.tanh(log_gain / 0.68), 0.5 * jnp.tanh(saturation)


def _unveiled(image: Features, gain: Features, airlight: Features, balance: Features) -> Features:
    """The scene, with what would fall below black or pass white eased in instead of clipped."""
    change = gain * (image - airlight)
    room = jnp.where(change < 0, image, 1 - image)
    excess = nn.relu(jnp.abs(change) - 0.75 * room)
    eased = jnp.abs(change) - excess * excess / (0.25 * room + excess + 1e-6)
    scene = image + jnp.where(change < 0, -eased, eased)
    return scene * balance / (1 + nn.relu(balance - 1) * scene * scene)
