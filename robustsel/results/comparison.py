"""The result of comparing methods on the same folds."""

import numpy as np
import pandas as pd

from ..report.canvas import Axes
from ..report.comparison_plot import plot_errors
from ..report.summary import Summary, table
from .base import Result

_CLEAR_GAIN = 0.05


class Comparison:
    """What `robustsel.compare` found. It prints as its summary."""

    def __init__(
        self, results: dict[str, Result], errors: dict[str, tuple[float, float]], folds: int
    ):
        self._results, self._errors, self._folds = results, errors, folds

    @property
    def results(self) -> dict[str, Result]:
        """Each method's fit to all rows."""
        return dict(self._results)

    @property
    def table(self) -> pd.DataFrame:
        """Held-out ``robust_error`` and ``rmse``, and the ``selected`` and ``outliers`` counts."""
        rows = [
            (*self._errors[name], len(r._fit.selected), r._overview.flagged)
            for name, r in self._results.items()
        ]
        return pd.DataFrame(
            rows, list(self._results), ["robust_error", "rmse", "selected", "outliers"]
        )

    @property
    def selection(self) -> pd.DataFrame:
        """Whether each method selected each column, for the columns that any did."""
        labels = pd.Index(self._first._spec.labels)
        chosen = pd.DataFrame(
            {name: labels.isin(labels[r._fit.selected]) for name, r in self._results.items()},
            labels,
        )
        return chosen[chosen.any(axis=1)]

    def summary(self) -> Summary:
        """Report the errors, and who selected what.

        Returns
        -------
        Summary
        """
        errors, chosen, overview = self.table, self.selection, self._first._overview
        chosen = chosen.iloc[np.argsort(-chosen.sum(axis=1).to_numpy(), kind="stable")]
        marks = {name: np.where(column, "x", "") for name, column in chosen.items()}
        facts = {
            "Formula": self._first._spec.formula,
            "Rows": f"{overview.used:,} used, {overview.dropped:,} dropped",
            "Folds": self._folds,
        }
        tables = [
            table(
                "Held-out error, and the fit to all rows",
                {"method": errors.index, **dict(errors.items())},
            ),
            table("Selected columns", {"column": chosen.index, **marks}, most=20),
        ]
        notes = ["robust_error caps large residuals, so it shows how well most rows are predicted."]
        notes += self._on_curves()
        if getattr(self._first._fit, "deviance", None):
            notes.append("Both errors are of deviance residuals.")
        notes += [
            f"{name} did not converge." for name, r in self._results.items() if not r.converged
        ]
        return Summary("Comparison", facts, tables, overview.notes + notes)

    def plot(self, ax: Axes = None) -> Axes:
        """Draw each method's robust and ordinary held-out error.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        return plot_errors(self.table, ax)

    def _on_curves(self) -> list[str]:
        """Sets the best curved method against the best linear one."""
        errors = self.table["robust_error"]
        linear = np.array([result._model._is_linear for result in self._results.values()])
        if linear.all() or not linear.any() or not errors[linear].min():
            return []
        line, curve = errors[linear].idxmin(), errors[~linear].idxmin()
        gain = 1 - errors[curve] / errors[line]
        if gain > _CLEAR_GAIN:
            return [
                f"Curves or interactions matter: {curve} has {gain:.0%} less error than {line}."
            ]
        return [f"Curves and interactions add little: {curve} is not clearly better than {line}."]

    @property
    def _first(self) -> Result:
        return next(iter(self._results.values()))

    def __repr__(self) -> str:
        return self.summary().as_text()

    def _repr_html_(self) -> str:
        return self.summary().as_html()
