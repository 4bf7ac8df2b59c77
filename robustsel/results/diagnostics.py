"""The part of a result that describes its rows and cells."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..report import row_plots
from ..report.canvas import Axes, Figure
from ..report.cell_plot import plot_cells
from ..report.summary import Table, table
from ..robust.distances import Distances, leverage_distances
from ..robust.imputation import with_whole_levels
from .cells import all_inputs, list_cells
from .state import F, State


class Diagnostics(State[F]):
    _axis_names = "Fitted value", "Standardised residual"

    @property
    def cells(self) -> pd.DataFrame:
        """The values that look wrong, worst first: ``row``, ``column``, ``value``, ``expected``."""
        return self._cells.reset_index(drop=True)

    def diagnostics(self) -> pd.DataFrame:
        """Describe each row used.

        Returns
        -------
        DataFrame
            ``weight``; ``std_resid``, the residual over `scale`, or with a family the quantile
            residual; ``leverage``, a robust distance in x; ``kind``: regular, vertical outlier,
            good leverage or bad leverage; and ``suspect``, the column of the row's worst entry in
            `cells`, if it has one.
        """
        cells, suspect = self._cells, np.full(self.nobs, None)
        suspect[cells.index[::-1]] = cells["column"].to_numpy()[::-1]
        return self._standing().assign(suspect=pd.Series(suspect, dtype=object).array)

    def plot_cells(self, ax: Axes = None) -> Axes:
        """Draw a map of the cells that are too high, too low or blank.

        A large table shows its worst rows and columns.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        inputs = all_inputs(self._spec, self._rows)
        blank = pd.DataFrame(np.isnan(inputs.values), self._rows.index, inputs.labels)
        return plot_cells(self._cells, blank, ax)

    def plot_diagnostics(self, ax: Any = None) -> Figure:
        """Draw the outlier map, residuals against fitted values, and a normal Q-Q plot.

        Parameters
        ----------
        ax : sequence of three Axes, optional

        Returns
        -------
        Figure
        """
        cutoffs = self._fit.cutoff, self._distances.cutoff
        return row_plots.plot_diagnostics(
            self._standing(), self._fitted + self._offset, *cutoffs, self._axis_names, ax
        )

    @property
    def _std_resid(self) -> np.ndarray:
        return self._resid / self.scale

    def _standing(self) -> pd.DataFrame:
        distances = self._distances
        leverage = np.sqrt(distances.squared)
        kind = self._fit.outliers + 2 * (leverage > distances.cutoff)
        columns = {
            "weight": self._fit.weights,
            "std_resid": self._std_resid,
            "leverage": leverage,
            "kind": pd.Categorical.from_codes(kind, list(row_plots.KINDS)),
        }
        return pd.DataFrame(columns, self._rows.index)

    @cached_property
    def _cells(self) -> pd.DataFrame:
        vertical = self._fit.outliers & (self._spec.classes is None)
        if vertical.any():
            vertical = vertical & (self._distances.squared <= self._distances.cutoff**2)
        fitted = self.fittedvalues.to_numpy()
        return list_cells(self._spec, self._rows, fitted, np.abs(self._std_resid), vertical)

    @cached_property
    def _distances(self) -> Distances:
        sample = with_whole_levels(self._rows.sample)
        n, p = sample.X.shape
        # Among many columns, a row that is extreme in the few that matter would not stand out.
        if p > min(n / 4, 100) and len(self._fit.selected):
            sample = sample.columns(self._fit.selected)
        return leverage_distances(sample.X, sample.counts, ~self._fit.outliers)

    def _worst_rows(self, most: int | None) -> list[Table]:
        if not self._overview.flagged or self._kept_rows is None:
            return []
        rows = self.diagnostics()[self._fit.outliers].fillna({"suspect": ""})
        rows = rows.iloc[np.argsort(-rows["std_resid"].abs().to_numpy(), kind="stable")]
        return [table("Outliers, worst first", {"row": rows.index, **dict(rows.items())}, most)]
