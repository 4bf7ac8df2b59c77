"""Describes the rows and cells of a fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from ..cells.imputation import with_whole_levels
from ..design.design import Rows
from ..design.spec import DesignSpec
from ..outliers.distances import Distances, leverage_distances
from ..report import row_plots
from ..report.summary import Table, table
from .cells import list_cells
from .fit import Fit


@dataclass(frozen=True)
class RowReport:
    spec: DesignSpec
    rows: Rows
    fit: Fit
    fitted: np.ndarray
    std_resid: np.ndarray

    def standing(self) -> pd.DataFrame:
        leverage = np.sqrt(self.distances.squared)
        kind = self.fit.outliers + 2 * (leverage > self.distances.cutoff)
        columns = {
            "weight": self.fit.weights,
            "std_resid": self.std_resid,
            "leverage": leverage,
            "kind": pd.Categorical.from_codes(kind, list(row_plots.KINDS)),
        }
        if self.fit.scores is not None:
            columns["score"] = self.fit.scores
        return pd.DataFrame(columns, self.rows.index)

    def with_suspects(self) -> pd.DataFrame:
        suspect = np.full(len(self.fitted), None)
        suspect[self.cells.index[::-1]] = self.cells["column"].to_numpy()[::-1]
        return self.standing().assign(suspect=pd.Series(suspect, dtype=object).array)

    def worst_rows(self, most: int | None) -> Table:
        rows = self.with_suspects()[self.fit.outliers].fillna({"suspect": ""})
        if "score" in rows:  # every such row has a weight of 0, or nearly
            rows = rows[["score", "std_resid", "leverage", "kind", "suspect"]]
        worst = rows["score"] if "score" in rows else rows["std_resid"].abs()
        rows = rows.iloc[np.argsort(-worst.to_numpy(), kind="stable")]
        return table("Outliers, worst first", {"row": rows.index, **dict(rows.items())}, most)

    @cached_property
    def cells(self) -> pd.DataFrame:
        vertical = self.fit.outliers & (self.spec.classes is None)
        if vertical.any():
            vertical = vertical & (self.distances.squared <= self.distances.cutoff**2)
        return list_cells(self.spec, self.rows, self.fitted, np.abs(self.std_resid), vertical)

    @cached_property
    def distances(self) -> Distances:
        sample = with_whole_levels(self.rows.sample)
        n, p = sample.X.shape
        # Among many columns, a row that is extreme in the few that matter would not stand out.
        if p > min(n / 4, 100) and len(self.fit.selected):
            sample = sample.columns(self.fit.selected)
        return leverage_distances(sample.X, sample.counts, ~self.fit.outliers)
