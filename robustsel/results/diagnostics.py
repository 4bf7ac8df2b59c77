"""Describes the rows and cells of a fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd
from scipy.special import expit

from ..cells.imputation import with_whole_levels
from ..design.design import Rows
from ..design.spec import DesignSpec
from ..outliers.distances import Distances, leverage_distances
from ..report import row_plots
from ..report.summary import Table, chance, table
from .cell_words import findings, sentences
from .cells import GRAVE, list_cells, may_have_grave_cells
from .fit import Fit
from .suspects import OffBand

_TOLD = 3  # findings about columns, in a summary


@dataclass(frozen=True)
class RowReport:
    spec: DesignSpec
    rows: Rows
    fit: Fit
    fitted: np.ndarray
    std_resid: np.ndarray
    off_band: OffBand

    def standing(self) -> pd.DataFrame:
        fit, leverage = self.fit, np.sqrt(self.distances.squared)
        far = self.distances.far | (fit.outliers.any() and self._cells[2])
        return standing(
            self.rows.index, fit.weights, self.std_resid, leverage, fit.outliers, far, fit.scores
        )

    def with_suspects(self) -> pd.DataFrame:
        return self.standing().assign(suspect=pd.Series(self._cells[1], dtype=object).array)

    def worst_rows(self, most: int | None) -> Table:
        rows = self.with_suspects()[self.fit.outliers].fillna({"suspect": ""})
        worst = rows["score"] if "score" in rows else rows["std_resid"].abs()
        rows = rows.iloc[np.argsort(-worst.to_numpy(), kind="stable")]
        columns = {"row": rows.index, **dict(rows.items())}
        if "score" in rows:  # every such row has a weight of 0, or nearly
            chances = [chance(p) for p in expit(rows["score"])]
            others = {name: rows[name] for name in ("std_resid", "leverage", "kind", "suspect")}
            columns = {"row": rows.index, "P(error)": chances, **others}
        return table("Outliers, worst first", columns, most)

    def on_grave_cells(self) -> list[str]:
        """A flagged row's response is in the summary anyway, and repairs have their own note."""
        inputs = self.rows.inputs
        if inputs.repaired or not may_have_grave_cells(self.spec, self.rows):
            return []
        response = [c for c, role in zip(inputs.labels, inputs.roles) if role == "response"]
        cells, named = self.cells, self.cells["cause"] != "other"
        found, covered = findings(cells)
        grave = (cells["score"] >= GRAVE) & ~cells["column"].isin(response)
        found = found[:_TOLD] + list(islice(sentences(cells[(named | grave) & ~covered]), 1))
        return [*found[:-1], f"{found[-1]} result.cells lists what to check."] if found else []

    @property
    def cells(self) -> pd.DataFrame:
        return self._cells[0]

    @cached_property
    def _cells(self) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        far = self.distances.far if self.fit.outliers.any() else self.fit.outliers
        return list_cells(
            self.spec, self.rows, self.fit, self.fitted, self.std_resid, far, self.off_band
        )

    @cached_property
    def distances(self) -> Distances:
        sample = with_whole_levels(self.rows.sample)
        n, p = sample.X.shape
        # Among many columns, a row that is extreme in the few that matter would not stand out.
        columns = np.arange(p)
        if p > min(n / 4, 100) and len(self.fit.selected):
            sample = sample.columns(columns := self.fit.selected)
        found = leverage_distances(sample.X, sample.counts, ~self.fit.outliers)
        return replace(found, metric=found.metric.among(columns))


def standing(
    index: pd.Index,
    weights: np.ndarray,
    std_resid: np.ndarray,
    leverage: np.ndarray,
    flagged: np.ndarray,
    far: np.ndarray,
    scores: np.ndarray | None,
) -> pd.DataFrame:
    kind = pd.Categorical.from_codes(flagged + 2 * far, list(row_plots.KINDS))
    columns = {"weight": weights, "std_resid": std_resid, "leverage": leverage, "kind": kind}
    return pd.DataFrame(columns if scores is None else columns | {"score": scores}, index)
