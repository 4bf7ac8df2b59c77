"""The result of a selection: what was kept, and why the rest was not."""

from typing import Any

import pandas as pd

from ..design.design import Overview
from ..design.frames import Label
from ..design.spec import DesignSpec
from ..report.canvas import Axes
from ..report.graph_plot import plot_neighbours
from ..report.summary import Summary, Table, listing, table
from ..selection.selectors import Selection

_TITLES = {"causal": "Causal", "blanket": "Blanket", "mrmr": "mRMR", "migs": "MIGS"}


class SelectionResult:
    """What `robustsel.select` found."""

    def __init__(self, spec: DesignSpec, selection: Selection, overview: Overview):
        self._spec, self._selection, self._overview = spec, selection, overview

    @property
    def selected(self) -> list[Label]:
        """The terms that were kept: in the formula's order, or for a ranking, best first."""
        return self._names(self._selection.kept)

    @property
    def dropped(self) -> pd.DataFrame:
        """For each term that a test dropped: the terms it was ``given``, and its ``pvalue``.

        A ranking by mutual information makes no tests, so its table is empty.
        """
        dropped = sorted(self._selection.dropped, key=lambda s: (not s.given, s.variable))
        columns = {
            "given": [self._names(s.given) for s in dropped],
            "pvalue": [s.pvalue for s in dropped],
        }
        return pd.DataFrame(columns, self._names([s.variable for s in dropped]))

    def summary(self) -> Summary:
        """Report what was kept, and the set that separated each dropped term.

        Returns
        -------
        Summary
        """
        facts, tables, notes = self._describe(most=100)
        overview = self._overview
        head = {
            "Formula": self._spec.formula,
            "Rows": f"{overview.used:,} used, {overview.dropped:,} dropped",
        }
        return Summary(
            f"{_TITLES[self._selection.selector]} selection",
            head | facts,
            tables,
            overview.notes + notes,
        )

    def plot(self, ax: Axes = None) -> Axes:
        """Draw the response, its neighbours, and the terms that they screen off.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return plot_neighbours(
            self._spec.response, self.selected, self.dropped["given"].to_dict(), ax
        )

    def __repr__(self) -> str:
        kept = listing(self.selected) or "nothing"
        return (
            f"<{_TITLES[self._selection.selector]} selection among {len(self._spec.terms)} "
            f"terms: {kept}>"
        )

    def _names(self, terms: list[int]) -> list[Label]:
        return [self._spec.terms[t] for t in terms]

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        found = self._selection
        facts = {"Kept": listing(self.selected, 20) or "nothing"}
        if found.alpha is None:
            how = "chosen by cross-validation" if found.validated else "as given"
            facts["Selector"] = f"{found.selector}, {len(found.kept)} terms ({how})"
            return (
                facts,
                [table("Ranking", {"term": self.selected, "score, in nats": found.scores}, most)],
                [],
            )
        facts["Selector"] = f"{found.selector}, {found.tests:,} tests at alpha = {found.alpha:g}"
        dropped = self.dropped
        columns = {
            "term": dropped.index,
            "p-value": dropped["pvalue"],
            "given": [listing(given, 20) or "(nothing)" for given in dropped["given"]],
        }
        notes = [
            "Kept terms may be causes or effects of the response, or share a hidden cause with it."
        ]
        if found.over_budget:
            notes.append(
                f"The budget max_sets={found.max_sets} was reached for "
                f"{listing(self._names(found.over_budget))}: "
                "an untried set might separate them."
            )
        if len(found.kept) > 4:
            notes.append("Tests given more than three terms are less reliable.")
        return (
            facts,
            [table("Dropped: no dependence found, given these terms", columns, most)],
            notes,
        )
