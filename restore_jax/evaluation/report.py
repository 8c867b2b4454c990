"""Writing scores as metrics.json, per_image.csv and a self-contained index.html."""

import base64
import csv
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from restore_jax import __version__
from restore_jax.atomic import atomically
from restore_jax.errors import printable
from restore_jax.evaluation.scoring import METRICS, Scored, mean_scores

FILES = ("metrics.json", "per_image.csv", "index.html")


def summarise(scored: Sequence[Scored], *, matched: bool, **provenance: Any) -> dict[str, Any]:
    """The contents of metrics.json."""
    return {
        **mean_scores([row.result for row in scored]),
        "images": len(scored),
        "input": mean_scores([row.untouched for row in scored]),
        "protocol": {
            "pixels": "whole frames as rounded 8-bit RGB; each score is a mean over images",
            "ssim": "11x11 Gaussian window, sigma 1.5, no padding, mean over RGB",
            "brightness_matched": matched,
            "version": __version__,
        },
        **provenance,
        "per_image": [{"name": row.name, **row.result, "input": row.untouched} for row in scored],
    }


def _as_text(name: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe leads."""
    name = printable(name)
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _table(scored: Sequence[Scored], matched: bool) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    label = "_brightness_matched" * matched
    writer.writerow(["name", *(name + label for name in METRICS), *(f"input_{n}" for n in METRICS)])
    writer.writerows([_as_text(r.name), *r.result.values(), *r.untouched.values()] for r in scored)
    return text.getvalue()


def _page(scored: Sequence[Scored], summary: dict[str, Any]) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["printable"] = printable
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(Path(__file__).with_name("report.html").read_text("utf-8"))
    worst_first = sorted(scored, key=lambda row: row.result["psnr"] or 0)
    return template.render(rows=worst_first, summary=summary, metrics=list(METRICS))


def write_report(folder: Path, scored: Sequence[Scored], summary: dict[str, Any]) -> None:
    """Writes the three files."""
    table = _table(scored, summary["protocol"]["brightness_matched"])
    texts = (json.dumps(summary, indent=2), table, _page(scored, summary))
    for name, text in zip(FILES, texts, strict=True):
        with atomically(folder / name) as path:
            path.write_bytes(text.encode())
