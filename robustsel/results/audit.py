"""What an audit of a table finds."""

from itertools import islice

import pandas as pd

from ..formula.columns import Label
from ..report.canvas import Axes
from ..report.cell_plot import plot_cells
from ..report.summary import Summary, listing, table
from .cell_words import findings, sentences

_TOLD = ["swap", "total", "decimal", "unit", "sign"]  # the causes that get a sentence


class AuditResult:
    """The values and rows to check against the source. `robustsel.audit` makes these."""

    def __init__(
        self,
        cells: pd.DataFrame,
        duplicates: pd.Index,
        blank: pd.DataFrame,
        unjudged: dict[Label, str],
    ):
        self._cells, self._duplicates, self._blank = cells, duplicates, blank
        self._unjudged = unjudged

    @property
    def cells(self) -> pd.DataFrame:
        """The values that look wrong, worst first, as on a fit's result."""
        return self._cells.reset_index(drop=True)

    @property
    def duplicates(self) -> pd.Index:
        """The labels of the rows that repeat an earlier one."""
        return self._duplicates

    @property
    def unjudged(self) -> pd.Series:
        """For each column whose values were not judged, the reason."""
        return pd.Series(self._unjudged, dtype=object, name="reason")

    def summary(self, max_rows: int | None = 15) -> Summary:
        """Report the findings on one screen.

        Parameters
        ----------
        max_rows : int or None, default 15
            The most cells to show. None shows them all.

        Returns
        -------
        Summary
        """
        rows, columns = self._blank.shape
        blanks = self._blank.sum()
        facts = {
            "Table": f"{rows:,} rows, {columns:,} columns",
            "Suspect cells": _counted(self._cells["column"].value_counts()),
            "Blank cells": _counted(blanks[blanks > 0].sort_values(ascending=False, kind="stable")),
            "Repeated rows": f"{len(self._duplicates):,}",
        }
        if len(self._duplicates):
            facts["Repeated rows"] += f": {listing(self._duplicates)}"
        # Quotes show stray spaces.
        found, covered = findings(self._cells)
        rest = self._cells if max_rows is None else self._cells[~covered]
        found += islice(sentences(rest[rest["cause"].isin(_TOLD)]), 3)
        shown = {name: list(values) for name, values in rest.items()}
        for name in ("value", "expected", "corrected"):
            shown[name] = [repr(v) if isinstance(v, str) else v for v in shown[name]]
        cells = table("Cells to check, worst first", shown, max_rows)
        notes = found + [
            f"Not judged ({reason}): {listing(list(labels.index), None)}."
            for reason, labels in self.unjudged.groupby(self.unjudged, sort=False)
        ]
        if len(self._cells):
            notes.append(
                "A score is the distance from the expected value, in standard deviations. A listed "
                "value is unlikely, not proved wrong."
            )
        return Summary("Audit", facts, [cells], notes, max_rows is None)

    def plot_cells(self, ax: Axes = None) -> Axes:
        """Draw a map of the cells that are wrong or blank, coloured by their cause.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return plot_cells(self._cells, self._blank, ax)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary().as_html()


def _counted(counts: pd.Series) -> str:
    if not len(counts):
        return "0"
    return f"{counts.sum():,}: {listing([f'{name} ({n:,})' for name, n in counts.items()], 4)}"
