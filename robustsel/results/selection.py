"""The result of a selection: what was kept, and why the rest was not."""

from typing import Any

import numpy as np
import pandas as pd

from ..causal.selectors import Selection
from ..design.design import Overview
from ..design.spec import DesignSpec
from ..formula.columns import Label
from ..report.canvas import Axes
from ..report.graph_plot import plot_neighbours
from ..report.summary import Summary, Table, listing, table

_TITLES = {"causal": "Causal", "blanket": "Blanket", "mrmr": "mRMR", "migs": "MIGS"}
_SOUND_CONDITIONERS = {False: 9, True: 3}  # by whether the test is the exact one


class SelectionResult:
    """What `robustsel.select` found."""

    def __init__(
        self, spec: DesignSpec, selection: Selection, overview: Overview, approximation: str
    ):
        self._spec, self._selection, self._overview = spec, selection, overview
        self._approximation = approximation

    @property
    def selected(self) -> list[Label]:
        """The terms that were kept: in the formula's order, or for a ranking, best first."""
        return self._names(self._selection.kept)

    @property
    def roles(self) -> pd.Series:
        """Each selected term's: "cause", "effect", or "undecided" where the data does not say."""
        known = {found.variable: found.role for found in self._selection.roles}
        roles = [known.get(t, "undecided") for t in self._selection.kept]
        return pd.Series(roles, self.selected, dtype=str, name="role")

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
            cautions=overview.cautions,
        )

    def plot(self, ax: Axes = None) -> Axes:
        """Draw the response, its neighbours, and the terms that they screen off.

        An arrow runs from a cause to the response, and from the response to an effect.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return plot_neighbours(
            self._spec.response, self.roles.to_dict(), self.dropped["given"].to_dict(), ax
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
        search = f" ({found.search} search)" if found.selector == "causal" else ""
        facts["Selector"] = (
            f"{found.selector}{search}, {found.tests:,} tests at alpha = {found.alpha:g}"
        )
        dropped = self.dropped
        columns = {
            "term": dropped.index,
            "p-value": dropped["pvalue"],
            "given": [listing(given, 20) or "(nothing)" for given in dropped["given"]],
        }
        notes = [
            "A cause, or an undecided term, may only share a hidden cause with the response. The "
            "p-values behind a role are of the term against another: before and after the response "
            "is held fixed, or the term itself, if the other is independent of the response."
        ]
        if found.over_budget:
            notes.append(
                f"The budget max_sets={found.max_sets} was reached for "
                f"{listing(self._names(found.over_budget))}: "
                "an untried set might separate them."
            )
        exact = self._approximation == "exact"
        if len(found.kept) - 1 > (most_given := _SOUND_CONDITIONERS[exact]):
            notes.append(
                f"Given more than {most_given} terms, the test may find a dependence that is not "
                "there, so some kept terms may be proxies."
            )
        separated = table("Dropped: no dependence found, given these terms", columns, most)
        return facts, [self._role_table(most), separated][not found.kept :], notes

    def _role_table(self, most: int | None) -> Table:
        known, rows = {found.variable: found for found in self._selection.roles}, []
        for t in self._selection.kept:
            if not (r := known.get(t)):
                rows.append(("undecided", "", np.nan, np.nan))
                continue
            given = f", given {listing(self._names(r.given), 3)}" if r.given else ""
            rows.append((r.role, f"{self._spec.terms[r.other]}{given}", r.before, r.after))
        columns = dict(zip(("role", "against", "p before", "p after"), map(list, zip(*rows))))
        return table("Kept", {"term": self.selected, **columns}, most)
