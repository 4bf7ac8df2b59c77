"""What a result holds, and its values for the training rows."""

from functools import cached_property, partial
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd

from ..design.checker import Checker
from ..design.combinations import AliasedLevels
from ..design.design import Overview, Rows
from ..design.spec import DesignSpec
from ..exceptions import InputError
from ..families import Family, family_of
from ..formula.columns import Label
from ..inference.prediction import Calibration
from ..inference.refits import Refit
from .diagnostics import RowReport
from .fit import Fit

F = TypeVar("F", bound=Fit)


class ResultState(Generic[F]):
    _linear = False

    def __init__(
        self,
        model: Any,  # the class, which refits
        spec: DesignSpec,
        options: Any,
        fit: F,
        overview: Overview,
        rows: Rows | None,
        calibration: Calibration | None = None,
        aliased: list[AliasedLevels] | None = None,
        checker: Checker | None = None,
    ):
        self._model, self._spec, self._options, self._fit = model, spec, options, fit
        self._overview, self._kept_rows, self._calibration = overview, rows, calibration
        self._saved_aliased, self._saved_checker = aliased or [], checker

    @property
    def selected(self) -> list[Label]:
        """The labels of the columns that the model uses, in the design's order."""
        return [self._spec.labels[j] for j in self._fit.selected]

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._overview.used

    @property
    def scale(self) -> float:
        """A robust estimate of the residuals' standard deviation."""
        return float(self._fit.scale)

    @property
    def converged(self) -> bool:
        """Whether every solver met its tolerance."""
        return bool(self._fit.converged)

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted value of each row used."""
        return self._by_row(self._family.mean(self._fitted + self._offset), "fit")

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted value, for each row used."""
        return self._by_row(self._resid, "resid")

    @property
    def weights(self) -> pd.Series:
        """The weight in [0, 1] that the method gave each row, apart from any sample_weight."""
        return self._by_row(self._fit.weights, "weight")

    @property
    def outliers(self) -> pd.Index:
        """The labels of the rows not to trust."""
        return self._rows.index[self._fit.outliers]

    @property
    def rsquared(self) -> float:
        """The share of the variance that is explained, on the rows that the fit keeps."""
        return float(self._fit.r_squared)

    @property
    def _family(self) -> Family:
        return family_of(self._spec)

    @property
    def _rows(self) -> Rows:
        if self._kept_rows is None:
            raise InputError(
                "This needs the training rows, and the model was saved with data=False."
            )
        return self._kept_rows

    @property
    def _offset(self) -> np.ndarray | float:
        return 0.0 if self._rows.offset is None else self._rows.offset

    @cached_property
    def _fitted(self) -> np.ndarray:
        return self._fit.predict(self._rows.sample.X)

    @property
    def _link_scale(self) -> Label:
        return self._spec.response

    @property
    def _resid(self) -> np.ndarray:
        return self._rows.sample.y - self._fitted

    @property
    def _refit(self) -> Refit:
        return partial(self._model._refit, self._options, self._fit)

    def _by_row(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self._rows.index, name=name, copy=True)

    @property
    def _std_resid(self) -> np.ndarray:
        return self._resid / self.scale

    @property
    def _response(self) -> np.ndarray:
        rows = self._rows
        return rows.sample.y if rows.offset is None else rows.sample.y + rows.offset

    @cached_property
    def _report(self) -> RowReport:
        fitted = self.fittedvalues.to_numpy()
        return RowReport(self._spec, self._rows, self._fit, fitted, self._std_resid)
