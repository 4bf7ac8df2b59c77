"""The result of a linear fit to sparse columns."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.sample import Sample
from ..design.checker import Checker
from ..design.combinations import AliasedLevels
from ..design.new_rows import new_table, predict_sparse
from ..exceptions import InputError
from .diagnostics import RowReport
from .family import FamilyResult
from .linear import LinearResult

_MOST_COLUMNS, _MOST_CELLS = 500, 1e8  # that are selected, for a dense copy of just those


class SparseResult(LinearResult):
    """Its cells, and new rows, are judged on the selected columns alone."""

    def check(self, new: Any) -> pd.DataFrame:
        if not self._is_narrow:
            raise InputError(
                f"check() copies the selected columns, and {len(self._fit.selected):,} of "
                f"{self.nobs:,} rows are too many. Fit with a larger lam."
            )
        return self._narrow.check(new_table(self._spec, new))

    check.__doc__ = LinearResult.check.__doc__

    @property
    def _is_narrow(self) -> bool:
        count = len(self._fit.selected)
        return count <= _MOST_COLUMNS and count * self.nobs <= _MOST_CELLS

    @cached_property
    def _narrow(self) -> LinearResult:
        """The same fit on dense columns: the computed ones, and the selected if they are few."""
        spec, columns = self._spec.among(self._fit.selected[: None if self._is_narrow else 0])
        rows, options = self._kept_rows, self._options
        rows = rows and replace(rows, sample=rows.sample.columns(columns).dense())
        options = replace(options, penalty_factor=options.penalty_factor[columns], bounds=None)
        fit, kept = replace(self._fit, coef=self._fit.coef[columns]), self._saved_checker
        kind = LinearResult if self._family.least_squares else FamilyResult
        return kind(
            self._model, spec, options, fit, self._overview, rows, None, self._saved_aliased, kept
        )

    def _predict_new(self, new: Any, unseen: str) -> pd.Series:
        if self._is_narrow and len(new) * len(self._fit.selected) <= _MOST_CELLS:
            return self._narrow._predict_new(new, unseen)
        return predict_sparse(self._spec, new, self._fit.intercept, self._fit.coef, unseen)

    @cached_property
    def _checker(self) -> Checker | None:
        return self._narrow._checker if self._is_narrow else None

    @cached_property
    def _aliased(self) -> list[AliasedLevels]:
        return self._narrow._aliased

    @cached_property
    def _report(self) -> RowReport:
        narrow, fitted = self._narrow, self.fittedvalues.to_numpy()
        return RowReport(narrow._spec, narrow._rows, narrow._fit, fitted, self._std_resid)

    def _margin(self, new: Any, level: float, unseen: str) -> np.ndarray:
        if self._options.is_fixed and self._is_narrow:
            return self._narrow._margin(new, level, unseen)
        return super(LinearResult, self)._margin(new, level, unseen)

    def _on_form(self, sample: Sample) -> Iterator[str]:
        if self._is_narrow:
            yield from self._narrow._on_form(self._narrow._rows.sample)


class SparseFamilyResult(SparseResult, FamilyResult):
    """The same with a link."""
