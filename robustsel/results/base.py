"""What the result of every method offers."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from ..core.folds import make_folds
from ..core.sample import Sample
from ..design.build import Design, Overview, Rows
from ..design.frames import Label
from ..design.spec import DesignSpec
from ..exceptions import InputError, _number, _unknown
from ..inference.prediction import Calibration, calibrate
from ..inference.refits import Refit, out_of_fold
from ..io import archive
from ..io.schema import SavedModel
from ..report import row_plots
from ..report.canvas import Axes, Figure
from ..report.summary import Summary, Table, table
from ..robust.distances import Distances, leverage_distances
from ..robust.scales import r_squared
from .notes import on_outliers, on_ties


class Fit(Protocol):
    """A method's fit, on arrays."""

    @property
    def scale(self) -> float: ...
    @property
    def cutoff(self) -> float: ...
    @property
    def r_squared(self) -> float: ...
    @property
    def converged(self) -> bool: ...
    @property
    def selected(self) -> np.ndarray: ...
    @property
    def weights(self) -> np.ndarray: ...
    @property
    def outliers(self) -> np.ndarray: ...
    def predict(self, X: np.ndarray) -> np.ndarray: ...


F = TypeVar("F", bound=Fit)
_BY_ROW = ("weights", "outliers")  # the fields of a fit that have a value for each row


class Result(ABC, Generic[F]):
    """A fitted model. `robustsel.fit` and ``Model.fit`` make these."""

    def __init__(
        self,
        model: Any,  # the class, which refits
        spec: DesignSpec,
        options: Any,
        fit: F,
        overview: Overview,
        rows: Rows | None,
        calibration: Calibration | None = None,
    ):
        self._model, self._spec, self._options, self._fit = model, spec, options, fit
        self._overview, self._kept_rows, self._calibration = overview, rows, calibration

    @classmethod
    def _of(cls, model: Any, design: Design, options: Any, fit: F) -> "Result[F]":
        overview = design.overview(int(fit.outliers.sum()))
        return cls(model, design.spec, options, fit, overview, Rows(design.sample, design.index))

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

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What looks wrong with the data or the fit, and what to try. Empty if nothing does."""
        found = self._findings(self._kept_rows.sample) if self._kept_rows else []
        return (*self._overview.notes, *found)

    @property
    def fittedvalues(self) -> pd.Series:
        """The fitted value of each row used."""
        return self._by_row(self._fitted, "fit")

    @property
    def resid(self) -> pd.Series:
        """The response less the fitted value, for each row used."""
        return self._by_row(self._rows.sample.y - self._fitted, "resid")

    def predict(self, new: Any, interval: str | None = None, level: float = 0.9) -> Any:
        """Predict the response, as the formula's left side transforms it.

        Parameters
        ----------
        new : DataFrame or dict
            Rows with the formula's columns, in any order. An array, for a model built from arrays.
        interval : {None, "prediction"}
            Add an interval for the response of a new clean row. It comes from out-of-fold
            residuals, so the first call refits the model once for each fold.
        level : float, default 0.9

        Returns
        -------
        Series, or with an interval a DataFrame of ``fit``, ``lwr`` and ``upr``
            A row for each row of `new`; NaN where a column of the formula is missing.
        """
        if interval not in (None, "prediction"):
            raise _unknown("interval", interval, ["prediction"])
        level = _number("level", level, 0, 1, "()")
        X, complete, index = self._spec.transform(new)
        values = np.full(len(index), np.nan)
        values[complete] = self._fit.predict(X)
        if interval is None:
            return pd.Series(values, index, name="fit")
        below, above = self._calibrated().offsets(level)
        return pd.DataFrame({"fit": values, "lwr": values + below, "upr": values + above}, index)

    def save(self, path: str | PathLike, *, data: bool = True) -> None:
        """Write the model to one file, which `robustsel.load` opens in this or any later release.

        Parameters
        ----------
        path : str or path
            Used as it is; ``.npz`` is the usual ending. An existing file is replaced atomically
            and keeps its permissions. A symbolic link is followed.
        data : bool, default True
            Whether to include the training rows. Without them the model still predicts, with
            intervals, and has its summary. Factor levels, spline knots, sorted held-out residuals
            and an SVR's support vectors, which are training rows, always remain.
        """
        fit: Any = self._fit
        rows, overview = self._kept_rows if data else None, self._overview
        if rows is None:
            overview = replace(
                overview, notes=list(self.notes), r_squared=self._overall_r_squared()
            )
            fit = replace(fit, **{k: v[:0] for k, v in vars(fit).items() if k in _BY_ROW})
        calibration = self._calibration if rows else self._calibrated()
        method, options = self._options.method, vars(self._options)
        saved = SavedModel(method, options, self._spec, overview, fit, calibration, rows)
        archive.write(path, saved)

    def diagnostics(self) -> pd.DataFrame:
        """Describe each row used.

        Returns
        -------
        DataFrame
            ``weight``; ``std_resid``, the residual over `scale`; ``leverage``, a robust distance
            in x; and ``kind``: regular, vertical outlier, good leverage or bad leverage.
        """
        distances = self._distances
        leverage = np.sqrt(distances.squared)
        kind = self._fit.outliers + 2 * (leverage > distances.cutoff)
        columns = {
            "weight": self._fit.weights,
            "std_resid": self.resid.to_numpy() / self.scale,
            "leverage": leverage,
            "kind": pd.Categorical.from_codes(kind, list(row_plots.KINDS)),
        }
        return pd.DataFrame(columns, self._rows.index)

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
        return row_plots.plot_diagnostics(self.diagnostics(), self._fitted, *cutoffs, ax)

    @abstractmethod
    def plot_tuning(self, ax: Axes = None) -> Axes:
        """Draw the criterion that chose the tuning values."""

    def summary(self) -> Summary:
        """Report the fit on one screen.

        Returns
        -------
        Summary
            Prints as text; also has ``as_text()``, ``as_html()`` and ``as_latex()``.
        """
        overview = self._overview
        own, tables, notes = self._describe()
        facts = {
            "Formula": self._spec.formula,
            "Rows": (
                f"{overview.used:,} used, {overview.dropped:,} dropped, {overview.flagged:,} "
                "flagged as outliers"
            ),
            "Columns": f"{len(self._fit.selected):,} selected of {len(self._spec.labels):,}",
            **own,
            "Scale": self.scale,
            "R-squared": self._explained(),
            "Converged": "yes" if self.converged else "NO: a solver stopped at its iteration cap",
        }
        return Summary(
            self._model._title, facts, [*tables, *self._worst_rows()], [*self.notes, *notes]
        )

    def __repr__(self) -> str:
        formula = self._spec.formula
        return (
            f"<{self._model._title} {formula if len(formula) <= 40 else formula[:37] + '...'!r}: "
            f"{len(self._fit.selected)} of {len(self._spec.labels)} columns, "
            f"{self._overview.flagged} of {self.nobs} rows flagged"
            f"{'' if self.converged else ', not converged'}>"
        )

    @abstractmethod
    def _describe(self) -> tuple[dict[str, Any], list[Table], list[str]]:
        """The method's own facts, tables and notes for the summary."""

    def _findings(self, sample: Sample) -> list[str]:
        return [*on_ties(self._spec, sample), *on_outliers(self._spec, sample, self._fit.outliers)]

    def _overall_r_squared(self) -> float | None:
        if self._kept_rows is None:
            return self._overview.r_squared
        sample = self._kept_rows.sample
        return r_squared(sample.y, sample.y - self._fitted, sample.w, sample.intercept)

    def _explained(self) -> str:
        shares = {"the kept rows": self._fit.r_squared, "all rows": self._overall_r_squared()}
        return ", ".join(
            f"{'undefined' if np.isnan(share) else round(share, 3) + 0.0} on {rows}"
            for rows, share in shares.items()
            if share is not None
        )

    @property
    def _rows(self) -> Rows:
        if self._kept_rows is None:
            raise InputError(
                "This needs the training rows, and the model was saved with data=False."
            )
        return self._kept_rows

    @property
    def _refit(self) -> Refit:
        return partial(self._model._refit, self._rows.sample, self._options, self._fit)

    def _calibrated(self) -> Calibration:
        if self._calibration is None:
            sample, options = self._rows.sample, self._options
            folds = make_folds(options.cv, len(sample.y), options.seed)
            self._calibration = calibrate(
                *out_of_fold(sample, self._refit, folds, options.executor.map)
            )
        return self._calibration

    def _by_row(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self._rows.index, name=name, copy=True)

    @cached_property
    def _fitted(self) -> np.ndarray:
        return self._fit.predict(self._rows.sample.X)

    @cached_property
    def _distances(self) -> Distances:
        sample = self._rows.sample
        n, p = sample.X.shape
        # Among many columns, a row that is extreme in the few that matter would not stand out.
        if p > min(n / 4, 100) and len(self._fit.selected):
            sample = sample.columns(self._fit.selected)
        return leverage_distances(sample.X, sample.counts, ~self._fit.outliers)

    def _worst_rows(self) -> list[Table]:
        if not self._overview.flagged or self._kept_rows is None:
            return []
        rows = self.diagnostics()[self._fit.outliers]
        rows = rows.iloc[np.argsort(-rows["std_resid"].abs().to_numpy(), kind="stable")]
        return [table("Outliers, worst first", {"row": rows.index, **dict(rows.items())}, most=8)]
