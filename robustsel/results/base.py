"""What the result of every method offers."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core.sample import Sample
from ..design.design import Design, Overview
from ..exceptions import _number
from ..io import archive
from ..io.schema import SavedModel
from ..report.canvas import Axes
from ..report.summary import Summary, Table
from ..robust.scales import r_squared
from .diagnostics import Diagnostics
from .notes import on_outliers, on_ties
from .prediction import Prediction
from .state import F

_BY_ROW = (
    "weights",
    "row_weights",
    "outliers",
)  # the fields of a fit that have a value for each row
_NAIVE = ("bse", "pvalues", "tvalues", "conf_int", "cov_params")


class Result(Prediction[F], Diagnostics[F], ABC):
    """A fitted model. `robustsel.fit` and ``Model.fit`` make these."""

    @classmethod
    def _of(cls, model: Any, design: Design, options: Any, fit: F) -> "Result[F]":
        overview = design.overview(int(fit.outliers.sum()))
        return cls(model, design.spec, options, fit, overview, design.rows)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What looks wrong with the data or the fit, and what to try. Empty if nothing does."""
        found = self._findings(self._kept_rows.sample) if self._kept_rows else []
        return (*self._overview.notes, *found)

    @cached_property
    def model(self) -> Any:
        """The model that was fitted, with ``formula``, ``endog``, ``exog`` and ``exog_names``."""
        rows = self._rows
        used, notes = np.ones(len(rows.index), bool), self._overview.notes
        design = Design(self._spec, rows, used, notes)
        return self._model._holding(design, self._options.as_given(self._spec))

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
            overview = self._overview_without_rows()
            fit = replace(
                fit, **{k: v[:0] for k, v in vars(fit).items() if k in _BY_ROW and v is not None}
            )
        calibration = self._calibration if rows else self._calibrated()
        method, options = self._options.method, vars(self._options)
        saved = SavedModel(method, options, self._spec, overview, fit, calibration, rows)
        archive.write(path, saved)

    @abstractmethod
    def plot_tuning(self, ax: Axes = None) -> Axes:
        """Draw the criterion that chose the tuning values."""

    def summary(self, max_rows: int | None = 15) -> Summary:
        """Report the fit on one screen.

        Parameters
        ----------
        max_rows : int or None, default 15
            The most slopes to show, and about twice the most outliers. None shows all of both.

        Returns
        -------
        Summary
            Prints as text; also has ``as_text()``, ``as_html()`` and ``as_latex()``.
        """
        most = None if max_rows is None else _number("max_rows", max_rows, 1, whole=True)
        overview = self._overview
        own, tables, notes = self._describe(most)
        tables += self._worst_rows(most and (most + 1) // 2)
        if any(t.shortened for t in tables):
            notes.insert(0, "summary(max_rows=None) shows every row of these tables.")
        facts = {
            "Formula": self._spec.formula,
            "Rows": (
                f"{overview.used:,} used, {overview.dropped:,} dropped, {overview.flagged:,} "
                "flagged as outliers"
            ),
            "Columns": f"{len(self._fit.selected):,} selected of {len(self._spec.labels):,}",
            **own,
            **self._quality(),
            "Converged": "yes" if self.converged else "NO: a solver stopped at its iteration cap",
        }
        return Summary(self._model._title, facts, tables, [*self.notes, *notes], whole=most is None)

    def __repr__(self) -> str:
        formula = self._spec.formula
        return (
            f"<{self._model._title} {formula if len(formula) <= 40 else formula[:37] + '...'!r}: "
            f"{len(self._fit.selected)} of {len(self._spec.labels)} columns, "
            f"{self._overview.flagged} of {self.nobs} rows flagged"
            f"{'' if self.converged else ', not converged'}>"
        )

    if not TYPE_CHECKING:  # or type checkers would accept any attribute

        def __getattr__(self, name: str) -> Any:
            if name in _NAIVE:
                raise AttributeError(
                    f"A result has no {name}, since the usual one would ignore that the data chose "
                    "the columns. A linear method's inference() allows for that."
                )
            return object.__getattribute__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        # The model holds the options as they were given, and a generator of folds cannot pickle.
        return {name: value for name, value in vars(self).items() if name != "model"}

    @abstractmethod
    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        """The method's own facts, tables and notes for the summary."""

    def _quality(self) -> dict[str, Any]:
        return {"Scale": self.scale, "R-squared": self._explained()}

    def _findings(self, sample: Sample) -> list[str]:
        return [*on_ties(self._spec, sample), *on_outliers(self._spec, sample, self._fit.outliers)]

    def _overview_without_rows(self) -> Overview:
        return replace(self._overview, notes=list(self.notes), r_squared=self._overall_r_squared())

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
