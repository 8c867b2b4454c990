"""Writing an evaluation's files."""

import base64
import csv
import dataclasses
import functools
import io
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from restore_jax import __version__
from restore_jax.atomic import atomically
from restore_jax.errors import printable
from restore_jax.evaluation import outputs
from restore_jax.evaluation.comparison import CONFIDENCE, RESAMPLES, Comparison, compare_parts
from restore_jax.evaluation.figure import side_by_side
from restore_jax.evaluation.metrics import Metric
from restore_jax.evaluation.scoring import Scored
from restore_jax.evaluation.tables import Table, as_latex, as_markdown, make_tables

INPUT, REFERENCE = "Input", "Reference"


def _as_text(name: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe leads."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


@dataclasses.dataclass(frozen=True, kw_only=True)
class Report:
    """Scores, with what they are of."""

    scored: Sequence[Scored]
    metrics: Mapping[str, Metric]
    methods: Mapping[str, dict[str, Any]]
    """Where each comes from, by its label."""
    data: Mapping[str, Any]
    """Its `path` and `split`, and whether it has `references`."""
    matched: bool

    @functools.cached_property
    def _comparisons(self) -> dict[str, Comparison]:
        return compare_parts(self.scored)

    @functools.cached_property
    def tables(self) -> dict[str, tuple[Table, Table]]:
        """For all the images under "", and for each subset."""
        name, labels = Path(self.data["path"]).resolve().name, [INPUT, *self.methods]
        terms = f" ({self.data['split']}{', brightness matched to the references' * self.matched})"
        return {
            part: make_tables(found, labels, self.metrics, f"{name}/{part}".rstrip("/") + terms)
            for part, found in self._comparisons.items()
        }

    def _means(self, part: str, column: int) -> dict[str, Any]:
        found = self._comparisons[part]
        means = {**found.means[column], "images": found.images, "input": found.means[0]}
        leads = {
            label: {name: lead._asdict() for name, lead in row.items()}
            for label, row in zip([INPUT, *self.methods], found.leads, strict=True)
        }
        del leads[next(iter(self.methods))]
        return means | ({"lead_over": leads} if column == 1 else {})

    def _method(self, label: str, column: int) -> dict[str, Any]:
        return {
            **self._means("", column),
            "method": {"name": label, **self.methods[label]},
            "parts": {part: self._means(part, column) for part in self._comparisons if part},
            "per_image": [
                {"name": row.pair.name, **row.scores[column], "input": row.scores[0]}
                for row in self.scored
            ],
        }

    @functools.cached_property
    def _summary(self) -> dict[str, Any]:
        first, *others = (self._method(label, n) for n, label in enumerate(self.methods, start=1))
        protocol = {
            "pixels": "whole frames as rounded 8-bit RGB; each score is a mean over images",
            "ssim": "11x11 Gaussian window, sigma 1.5, no padding, mean over RGB",
            "brightness_matched": self.matched,
            "metrics": {name: metric.label for name, metric in self.metrics.items()},
            "intervals": f"{CONFIDENCE:.0%} percentile, of {RESAMPLES} paired resamples of scenes",
            "version": __version__,
        }
        return first | {"protocol": protocol, "data": dict(self.data), "others": others}

    def _rows(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        ours = (name + "_brightness_matched" * self.matched for name in self.metrics)
        writer.writerow(["name", *ours, *(f"input_{name}" for name in self.metrics), "method"])
        writer.writerows(
            [_as_text(r.pair.name), *r.scores[n].values(), *r.scores[0].values(), _as_text(label)]
            for n, label in enumerate(self.methods, start=1)
            for r in self.scored
        )
        return text.getvalue()

    def _page(self) -> str:
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        environment.filters["printable"] = printable
        environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
        source = Path(__file__).with_name("report.html").read_text("utf-8")
        name, metric = next(iter(self.metrics.items()))
        worst_first = sorted(
            self.scored,
            key=lambda row: row.scores[1][name] or 0,
            reverse=not metric.higher_is_better,
        )
        return environment.from_string(source).render(
            report=self, rows=worst_first, labels=[INPUT, *self.methods], summary=self._summary
        )

    def write(self, folder: Path) -> None:
        """Writes every one of `outputs.FILES`."""
        tables = [table for both in self.tables.values() for table in both]
        texts = {
            outputs.SUMMARY: json.dumps(self._summary, indent=2),
            outputs.ROWS: self._rows(),
            outputs.PAGE: self._page(),
            outputs.MARKDOWN: as_markdown(tables),
            outputs.LATEX: as_latex(tables),
        }
        for name, text in texts.items():
            with atomically(folder / name) as path:
                path.write_bytes(text.encode())
        labels = [
            INPUT,
            *(label + " (brightness matched)" * self.matched for label in self.methods),
        ]
        labels += [REFERENCE] * self.data["references"]
        with atomically(folder / outputs.FIGURE) as path:
            panels = [row.panels for row in self.scored if row.panels]
            side_by_side(labels, panels).save(path, compress_level=3)
