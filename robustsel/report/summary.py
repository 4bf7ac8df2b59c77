"""A summary as text, HTML and LaTeX. Every cell is escaped, so labels stay text."""

import html
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_WIDTH = 78
_CELL = 40
_DETAILS = "How it was fitted"
_TRAITS = {
    "curved": "off centre at extreme predictions",
    "fanning": "its spread changes with the prediction",
    "spread by weight": "its spread changes with the sample weight",
    "on a log scale": "judged on a log scale",
}
_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "²": r"\textsuperscript{2}",
}


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    shortened: bool = False


def table(title: str, columns: dict[str, Any], most: int | None = None) -> Table:
    """The first `most` rows of `columns`. The title says when there are more."""
    values = [list(column) for column in columns.values()]
    count = len(values[0])
    if most is not None and count > most:
        title += f" (first {most} of {count:,})"
    rows = [[cell(value) for value in row] for row in zip(*(v[:most] for v in values))]
    numeric = [k > 0 and not any(map(_is_word, v)) for k, v in enumerate(values)]
    return Table(title, list(columns), rows, numeric, len(rows) < count)


def _is_word(value: Any) -> bool:
    return isinstance(value, str) and not re.fullmatch(r"[<>]?\d\.\d\d", value)


def cell(value: Any) -> str:
    if isinstance(value, float | np.floating):
        value = float(value)
        return (
            ""
            if np.isnan(value)
            else f"{value:.0f}"
            if 1e4 <= abs(value) < 1e8
            else f"{value + 0:.4g}"
        )
    return " ".join(str(value).split())


def chance(probability: float) -> str:
    return (
        ">0.99" if probability > 0.995 else "<0.01" if probability < 0.005 else f"{probability:.2f}"
    )


def listing(labels: Sequence[Any], most: int | None = 6) -> str:
    most = most or len(labels)
    rest = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(str(label) for label in labels[:most]) + rest


class Summary:
    """A report that prints as text, and shows as HTML in a notebook."""

    def __init__(
        self,
        title: str,
        facts: dict[str, Any],
        tables: Iterable[Table],
        notes: Iterable[str],
        whole: bool = False,
        details: dict[str, Any] | None = None,
        cautions: Iterable[str] = (),
    ):
        self._title, self._whole = title, whole
        self._cautions = [f"Caution: {cell(note)}" for note in cautions]
        self._facts = [[name, cell(value)] for name, value in facts.items()]
        self._details = [[name, cell(value)] for name, value in (details or {}).items()]
        self._tables = [t for t in tables if t.rows]
        self._notes = [cell(note) for note in notes]

    def as_text(self) -> str:
        """Return the summary as aligned plain text."""
        lines = [self._title, "=" * _WIDTH, *map(_paragraph, self._cautions)]
        lines += [""] * bool(self._cautions) + list(self._fact_lines(self._facts))
        shorten = str if self._whole else _shorten
        for t in self._tables:
            grid = [[shorten(text) for text in row] for row in (t.header, *t.rows)]
            widths = [max(map(_width, column)) for column in zip(*grid)]
            lines += ["", t.title, "-" * _WIDTH]
            lines += ["  ".join(map(_pad, row, widths, t.numeric)).rstrip() for row in grid]
        if self._details:
            lines += ["", _DETAILS, "-" * _WIDTH, *self._fact_lines(self._details)]
        lines.append("=" * _WIDTH)
        lines += map(_paragraph, self._notes)
        return "\n".join(lines)

    def as_html(self) -> str:
        """Return the summary as HTML tables."""

        def row(tag: str, texts: list[str], numeric: list[bool]) -> str:
            sides = ("right" if right else "left" for right in numeric)
            cells = (
                f'<{tag} style="text-align:{side}">{html.escape(text)}</{tag}>'
                for text, side in zip(texts, sides)
            )
            return f"<tr>{''.join(cells)}</tr>"

        # The classes keep a notebook from reading a label's dollar signs as mathematics.
        lines = ['<div class="tex2jax_ignore mathjax_ignore">']
        lines += [f"<p><strong>{html.escape(note)}</strong></p>" for note in self._cautions]
        for t in self._all_tables():
            lines.append(f"<table>\n<caption>{html.escape(t.title)}</caption>")
            lines += [row("th", t.header, t.numeric)] if t.header else []
            lines += [*(row("td", texts, t.numeric) for texts in t.rows), "</table>"]
        lines += [f"<p>{html.escape(note)}</p>" for note in self._notes]
        return "\n".join([*lines, "</div>"])

    def as_latex(self) -> str:
        """Return the summary as LaTeX tables that need no package."""

        def row(texts: list[str]) -> str:
            return " & ".join(map(latex, texts)) + r" \\"

        lines = [rf"\noindent\textbf{{{latex(note)}}}\par" for note in self._cautions]
        for t in self._all_tables():
            layout = "".join("r" if right else "l" for right in t.numeric)
            lines += [r"\begin{center}", rf"\textbf{{{latex(t.title)}}}\par"]
            lines += [rf"\begin{{tabular}}{{{layout}}}", r"\hline"]
            lines += [row(t.header), r"\hline"] if t.header else []
            lines += [*map(row, t.rows), r"\hline", r"\end{tabular}", r"\end{center}"]
        return "\n".join(lines + [rf"\noindent {latex(note)}\par" for note in self._notes])

    def _all_tables(self) -> list[Table]:
        details = [Table(_DETAILS, [], self._details, [False, False])] if self._details else []
        return [Table(self._title, [], self._facts, [False, False]), *self._tables, *details]

    def _fact_lines(self, facts: list[list[str]]) -> Iterator[str]:
        indent = max((len(name) for name, _ in facts), default=0) + 2
        most = None if self._whole else 3
        for name, value in facts:
            wrapped = textwrap.wrap(value, _WIDTH - indent, max_lines=most, placeholder=" ...")
            yield name.ljust(indent) + ("\n" + " " * indent).join(wrapped)

    __str__ = __repr__ = as_text
    _repr_html_ = as_html


def _paragraph(text: str) -> str:
    return textwrap.fill(text, _WIDTH, subsequent_indent="  ")


def latex(text: str) -> str:
    return "".join(_LATEX.get(c, c) for c in text)


def _width(text: str) -> int:
    """The terminal columns that `text` takes: two for a Chinese character, none for an accent."""
    return sum(
        0
        if unicodedata.category(c) in ("Mn", "Cf")
        else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def _shorten(text: str) -> str:
    return text if len(text) <= _CELL else f"{text[: _CELL - 15]}...{text[-12:]}"


def _pad(text: str, width: int, right: bool) -> str:
    space = " " * (width - _width(text))
    return space + text if right else text + space


def noise_in_words(traits: list[str]) -> str:
    return "; ".join(_TRAITS.get(trait, trait) for trait in sorted(traits)) or "normal"
