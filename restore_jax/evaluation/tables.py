"""A comparison as tables for a terminal, Markdown and LaTeX."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from restore_jax.errors import printable
from restore_jax.evaluation.comparison import CONFIDENCE, Comparison, Difference
from restore_jax.evaluation.metrics import Metric


class Cell(NamedTuple):
    text: str
    bold: bool = False
    interval: str = ""


class Table(NamedTuple):
    """Plain text, which each format escapes for itself."""

    caption: str
    corner: str
    metrics: Sequence[Metric]
    rows: dict[str, list[Cell]]
    bold_means: str

    @property
    def full_caption(self) -> str:
        """For the formats that have bold type."""
        bold = any(cell.bold for cells in self.rows.values() for cell in cells)
        return self.caption + f" Bold marks {self.bold_means}." * bold


def _lead_cell(metric: Metric, lead: Difference) -> Cell:
    mean, low, high = (metric.text(value, "+") for value in lead)
    return Cell(mean, lead.excludes_zero, "" if lead.low is None else f"[{low}, {high}]")


def make_tables(
    comparison: Comparison, labels: Sequence[str], metrics: Mapping[str, Metric], subject: str
) -> tuple[Table, Table]:
    """The means, and the first method's lead over each other row. `labels` start with the input."""
    best = {
        name: metric.text((max if metric.higher_is_better else min)(values))
        for name, metric in metrics.items()
        if len(values := [v for s in comparison.means[1:] if (v := s[name]) is not None]) > 1
    }
    means = {
        label: [
            Cell(text := metric.text(scores[name]), row > 0 and text == best.get(name))
            for name, metric in metrics.items()
        ]
        for row, (label, scores) in enumerate(zip(labels, comparison.means, strict=True))
    }
    leads = {
        label: [_lead_cell(metric, lead[name]) for name, metric in metrics.items()]
        for label, lead in zip(labels, comparison.leads, strict=True)
        if label != labels[1]
    }
    shared = comparison.scenes < comparison.images
    images = f"{comparison.images} image" + "s" * (comparison.images > 1)
    units, columns = f"{comparison.scenes} scenes" if shared else "the images", [*metrics.values()]
    lead = (
        f"{subject}: the score of {labels[1]} minus each row's, "
        f"with {CONFIDENCE:.0%} paired bootstrap intervals over {units}."
    )
    return (
        Table(f"{subject}: means over {images}.", "Method", columns, means, "the best method"),
        Table(lead, f"{labels[1]} minus", columns, leads, "an interval that excludes 0"),
    )


def as_text(table: Table) -> str:
    """Aligned columns, with each interval under its value."""
    lines = [[printable(table.corner), *(metric.label for metric in table.metrics)]]
    for label, cells in table.rows.items():
        lines.append([printable(label), *(cell.text for cell in cells)])
        if any(cell.interval for cell in cells):
            lines.append(["", *(cell.interval for cell in cells)])
    first, *widths = (max(map(len, column)) for column in zip(*lines, strict=True))
    return "\n".join(
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]) for label, *cells in lines
    )


def _markdown_text(text: str) -> str:
    """Also stops what starts a list, and what GitHub would make a link or a formula of."""
    return re.sub(r"[\\`*_\[\]<>|&~#$@]|^[-+]|:(?=\S)|(?:(?<=www)|(?<=\d))[.)](?= |[a-z])",
                  r"\\\g<0>", printable(text).strip())  # fmt: skip


def _markdown_lines(table: Table) -> Iterator[str]:
    arrows = (f"{m.label} {'↑' if m.higher_is_better else '↓'}" for m in table.metrics)
    yield from (_markdown_text(table.full_caption), "")
    yield f"| {_markdown_text(table.corner)} | {' | '.join(arrows)} |"
    yield "|---|" + "---:|" * len(table.metrics)
    for label, cells in table.rows.items():
        texts = (f"{'**' * c.bold}{c.text}{'**' * c.bold} {c.interval}".strip() for c in cells)
        yield f"| {_markdown_text(label)} | {' | '.join(texts)} |"


def as_markdown(tables: Sequence[Table]) -> str:
    """GitHub's pipe tables."""
    return "\n\n".join("\n".join(_markdown_lines(table)) for table in tables) + "\n"


_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # A row's end would take them.
    | {
        character: f"\\text{name}{{}}"
        for character, name in {
            "\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater",
            "|": "bar", "`": "asciigrave",
        }.items()
    }
    | {'"': "\\texttt{\\char34}"}
)  # fmt: skip


def _latex_text(text: str) -> str:
    return re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX))


def _latex_numbers(text: str) -> str:
    return "--" if text == "-" else re.sub("[-+]", r"$\g<0>$", text)


def _latex_lines(table: Table) -> Iterator[str]:
    def row(*cells: str) -> str:
        return "    " + " & ".join(cells) + r" \\"

    arrows = (rf"{m.label} $\{'up' if m.higher_is_better else 'down'}arrow$" for m in table.metrics)
    yield from (
        r"\begin{table*}",
        r"  \centering",
        rf"  \caption{{{_latex_text(table.full_caption)}}}",
    )
    if any(cell.interval for cells in table.rows.values() for cell in cells):
        yield r"  \small\setlength{\tabcolsep}{3pt}"
    yield from (rf"  \begin{{tabular}}{{l{'c' * len(table.metrics)}}}", r"    \toprule")
    yield from (row(_latex_text(table.corner), *arrows), r"    \midrule")
    for label, cells in table.rows.items():
        values = ((r"\textbf{%s}" if c.bold else "%s") % _latex_numbers(c.text) for c in cells)
        yield row(_latex_text(label), *values)
        if any(cell.interval for cell in cells):
            yield row("", *(rf"{{\scriptsize {_latex_numbers(c.interval)}}}" for c in cells))
    yield from (r"    \bottomrule", r"  \end{tabular}", r"\end{table*}")


def as_latex(tables: Sequence[Table]) -> str:
    """Floats to `\\input`."""
    floats = ("\n".join(_latex_lines(table)) for table in tables)
    return "% Needs \\usepackage{booktabs}\n" + "\n\n".join(floats) + "\n"
