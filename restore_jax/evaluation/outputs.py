"""The names of what an evaluation writes."""

from collections.abc import Sequence
from pathlib import Path

SUMMARY, ROWS, PAGE = "metrics.json", "per_image.csv", "index.html"
MARKDOWN, LATEX, FIGURE = "table.md", "table.tex", "comparison.png"
FILES = (SUMMARY, ROWS, PAGE, MARKDOWN, LATEX, FIGURE)
RESULTS = "results"


def less_reports(files: Sequence[Path]) -> list[Path]:
    """Drops the pictures of any report among the files, which are not data."""
    ours = [file.with_name(n) for file in files if file.name == ROWS for n in (FIGURE, RESULTS)]
    return [file for file in files if not any(map(file.is_relative_to, ours))]
