"""Puts bad cells at their corrected or expected values, before the formula sees them."""

from collections import Counter
from dataclasses import dataclass, replace
from warnings import catch_warnings

import numpy as np
import pandas as pd

from ..cells.causes import BadCells
from ..formula.columns import Label, plain
from ..formula.factors import Columns
from .inputs import Inputs
from .spec import DesignSpec


@dataclass(frozen=True)
class Repair:
    found: BadCells
    cells: BadCells  # those that are changed: to `expected`, which is any correction
    labels: list[Label]  # of the columns that `cells` counts: the plain ones first

    @classmethod
    def of(cls, direct: np.ndarray, sources: list[Label], inputs: Inputs) -> "Repair":
        joined = inputs.joined(direct, sources)
        found = joined.cell_model()[1]
        known = ~np.isnan(found.corrected)
        values = np.where(known, found.corrected, found.expected)
        cells = replace(found, expected=values, doubt=found.doubt * ~known)
        # To guess a response from its row would only tell the fit what it assumes.
        predictor = np.array(joined.roles, str)[found.columns] != "response"
        return cls(found, cells.take(known | predictor), joined.labels)

    @property
    def notes(self) -> list[str]:
        if not len(self.cells.rows):
            return []
        ((column, count),) = Counter(self.cells.columns.tolist()).most_common(1)
        return [
            f"Cells repaired: {len(self.cells.rows):,}, most in {self.labels[column]!r} "
            f"({count:,}). result.cells lists them."
        ]

    def direct(self, direct: np.ndarray) -> np.ndarray:
        cells, direct = self.cells, direct.copy("F")
        own = cells.columns < direct.shape[1]
        direct[cells.rows[own], cells.columns[own]] = cells.expected[own]
        return direct

    def columns(self, columns: Columns, used: np.ndarray, sds: float = 0) -> Columns:
        """Copies of the columns that have bad cells, each `sds` from its expected value."""
        cells, mended, places = self.cells, dict(columns), np.flatnonzero(used)
        for j in np.unique(cells.columns).tolist():
            if (label := self.labels[j]) in columns:
                own, values = cells.columns == j, plain(columns[label]).to_numpy(float, copy=True)
                values[places[cells.rows[own]]] = cells.expected[own] + sds * cells.doubt[own]
                mended[label] = pd.Series(values)
        return mended

    def doubt(
        self,
        spec: DesignSpec,
        X: np.ndarray,
        direct: np.ndarray,
        columns: Columns,
        used: np.ndarray,
    ) -> np.ndarray | None:
        """How far each cell of the design `X` moves when the repairs move by their own doubt."""
        cells = self.cells
        if not len(cells.rows):
            return None
        doubt, own = np.zeros(X.shape, order="F"), cells.columns < len(spec.direct)
        if spec.products:
            moved, values = self.columns(columns, used, sds=1), {}
            with catch_warnings(action="ignore"):  # a spline may be pushed past its last knot
                for k, factor in enumerate(spec.factors):
                    values[k] = factor.encode(factor.evaluate(moved, used).values[used])
            np.abs(spec.assemble(direct, values) - X, out=doubt)
            doubt[~np.isfinite(doubt)] = 0
        doubt[cells.rows[own], spec.direct[cells.columns[own]]] = cells.doubt[own]
        return doubt
