"""Every metric by name: how it is shown, and what it compares a result with."""

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Literal, NamedTuple

from restore_jax.evaluation import features, fidelity
from restore_jax.evaluation.colour_difference import ciede2000
from restore_jax.evaluation.lightness_order import loe
from restore_jax.imaging.types import Pixels

Scores = dict[str, float | None]
"""None stands for a metric that an image is too small or too flat to have."""
Measure = Callable[[Pixels, Pixels], float | None]


class Metric(NamedTuple):
    label: str
    digits: int
    higher_is_better: bool
    against: Literal["reference", "input", "nothing"] = "reference"

    def text(self, value: float | None, sign: str = "") -> str:
        """A score as tables show it."""
        return "-" if value is None else f"{value:{sign}.{self.digits}f}"


METRICS = {
    "psnr": Metric("PSNR", 2, True),
    "ssim": Metric("SSIM", 4, True),
    "ms_ssim": Metric("MS-SSIM", 4, True),
    "fsim": Metric("FSIM", 4, True),
    "gmsd": Metric("GMSD", 4, False),
    "ciede2000": Metric("CIEDE2000", 2, False),
    "lpips": Metric("LPIPS", 4, False),
    "niqe": Metric("NIQE", 3, False, "nothing"),
    "loe": Metric("LOE", 1, False, "input"),
}
WITH_REFERENCES = ("psnr", "ssim", "ms_ssim", "fsim", "gmsd", "ciede2000")
WITHOUT_REFERENCES = ("niqe", "loe")

_MEASURES: dict[str, Measure] = {
    "psnr": fidelity.psnr,
    "ssim": fidelity.ssim,
    "fsim": features.fsim,
    "gmsd": features.gmsd,
    "ciede2000": ciede2000,
    "loe": loe,
}


@dataclasses.dataclass(frozen=True)
class Judge:
    """Scores 8-bit RGB images by the metrics in `names`."""

    names: Sequence[str] = WITH_REFERENCES
    learnt: Mapping[str, Measure] = dataclasses.field(default_factory=dict)
    """LPIPS and NIQE, with their published parameters."""
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)
    """Longer labels than the usual ones, such as one that names LPIPS's network."""

    @functools.cached_property
    def metrics(self) -> dict[str, Metric]:
        return {
            name: METRICS[name]._replace(label=self.labels.get(name, METRICS[name].label))
            for name in self.names
        }

    def __call__(self, image: Pixels, degraded: Pixels, target: Pixels) -> Scores:
        scores: Scores = {}
        if "ms_ssim" in self.names:
            scores["ssim"], scores["ms_ssim"] = fidelity.ssim_and_ms_ssim(image, target)
        for name in self.metrics.keys() - scores.keys():
            other = target if METRICS[name].against == "reference" else degraded
            scores[name] = {**_MEASURES, **self.learnt}[name](image, other)
        return {name: scores[name] for name in self.names}
