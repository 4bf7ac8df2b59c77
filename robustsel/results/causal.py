"""The result of a selection followed by an SVR."""

from typing import Any

from ..causal.selectors import CausalFit
from ..report.canvas import Axes
from ..report.summary import Table
from .selection import SelectionResult
from .svr import SVRResult


class CausalResult(SVRResult[CausalFit]):
    """A support vector regression on selected terms."""

    @property
    def selection(self) -> SelectionResult:
        """The selection, as `robustsel.select` gives it."""
        return SelectionResult(
            self._spec, self._fit.selection, self._overview, self._options.approximation
        )

    def plot_selection(self, ax: Axes = None) -> Axes:
        """Draw the response, its neighbours, and the terms that they screen off.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return self.selection.plot(ax)

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        facts, _, notes = super()._describe(most)
        if self._options.use_effects:
            del facts["Inputs"]
        if "Validated RMSE" in facts:
            facts["Validated RMSE"] += ", selecting afresh in each fold"
        own, tables, own_notes = self.selection._describe(most)
        if not self._fit.selection.kept:
            own_notes = ["No term was selected, so the model is a constant."]
        return own | facts, tables, own_notes + notes
