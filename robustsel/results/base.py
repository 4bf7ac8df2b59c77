"""What the result of every method offers."""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

import numpy as np
import pandas as pd

from ..core.folds import make_folds
from ..core.sample import Sample
from ..core.scales import r_squared
from ..design.checker import Checker, Ranges
from ..design.combinations import Tangle, find_tangles
from ..design.design import Design, Overview, Rows
from ..design.frames import is_dask
from ..design.new_rows import new_table, new_weights, predict_rows
from ..design.spec import DesignSpec
from ..exceptions import InputError, _number, _unknown
from ..families import FAMILIES, Family
from ..formula.columns import Label
from ..inference.prediction import Calibration, calibrate, calibrate_weighted
from ..inference.refits import Refit, out_of_fold
from ..io import archive
from ..io.schema import SavedModel
from ..outliers.judges import Judge
from ..partitions.passes import lazily
from ..partitions.reading import refuse_shifts
from ..report import row_plots
from ..report.calibration_plot import plot_calibration
from ..report.canvas import Axes, Figure
from ..report.cell_plot import plot_cells
from ..report.summary import Summary, Table
from .cells import all_inputs
from .checking import check_rows, learn_checker, learn_ranges
from .diagnostics import RowReport
from .fit import Fit
from .notes import flagged_total, on_outliers, on_ties

F = TypeVar("F", bound=Fit)

# The fields of a fit that have a value for each row.
_BY_ROW = ("weights", "row_weights", "outliers", "scores")
_NAIVE = ("bse", "pvalues", "tvalues", "conf_int", "cov_params")


class Result(ABC, Generic[F]):
    """A fitted model. `robustsel.fit` and ``Model.fit`` make these."""

    _linear = False
    _predicts_from_rows = False
    _axis_names = "Fitted value", "Standardised residual"

    def __init__(
        self,
        model: Any,  # the class, which refits
        spec: DesignSpec,
        options: Any,
        fit: F,
        overview: Overview,
        rows: Rows | None,
        calibration: Calibration | None = None,
        tangles: list[Tangle] | None = None,
        checker: Checker | None = None,
    ):
        self._model, self._spec, self._options, self._fit = model, spec, options, fit
        self._overview, self._kept_rows, self._calibration = overview, rows, calibration
        self._saved_tangles, self._saved_checker = tangles or [], checker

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

    @classmethod
    def _of(cls, model: Any, design: Design, options: Any, fit: F) -> "Result[F]":
        overview = design.overview(int(fit.outliers.sum()))
        return cls(model, design.spec, options, fit, overview, design.rows)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What looks wrong with the data or the fit, and what to try. Empty if nothing does."""
        found = self._findings(self._kept_rows.sample) if self._kept_rows else []
        found += self._report.on_grave_cells() if self._kept_rows else []
        return (*self._overview.notes, *found)

    @cached_property
    def model(self) -> Any:
        """The model that was fitted, with ``formula``, ``endog``, ``exog`` and ``exog_names``."""
        rows = self._rows
        used, notes = np.ones(len(rows.index), bool), self._overview.notes
        design = Design(self._spec, rows, used, notes)
        return self._model._holding(design, self._options.as_given(self._spec))

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.9,
        *,
        unseen: Literal["raise", "nan", "mean"] = "raise",
        which: Literal["mean", "linear"] = "mean",
    ) -> Any:
        """Predict the response, as the formula's left side transforms it.

        Parameters
        ----------
        new : DataFrame or dict, optional
            Rows with the columns behind `selected`, in any order. An array, for a model built from
            arrays. By default, the rows used in the fit. A Dask frame gets a lazy answer.
        interval : {None, "prediction", "confidence"}
            "prediction" adds an interval for the response of a new clean row, at that row's
            weight, exposure or trials if the spread follows them. It comes from
            out-of-fold residuals, so the first call refits the model once for each fold.
            "confidence" adds one for the fitted value, and needs a linear fit with ``lam=0``.
        level : float, default 0.9
        unseen : {"raise", "nan", "mean"}
            For a level that no training row had, or a combination of levels that they cannot
            settle: an error, NaN, or the mean prediction over the training rows' levels.
        which : {"mean", "linear"}
            With a family, "linear" gives the scale of the link: log odds, or the log of the mean.

        Returns
        -------
        Series, or with an interval a DataFrame of ``fit``, ``lwr`` and ``upr``
            A row for each row of `new`. It is NaN where a needed value is missing, unless the fit
            had ``missing="impute"``, and, with a warning, where a term cannot be computed.

        Warns
        -----
        DataWarning
            If a value that it needs is impossible beside the training rows. See `check`.
        """
        if interval not in (None, "prediction", "confidence"):
            raise _unknown("interval", interval, ["prediction", "confidence"])
        if unseen not in ("raise", "nan", "mean"):
            raise _unknown("value of unseen", unseen, ["raise", "nan", "mean"])
        if which not in ("mean", "linear"):
            raise _unknown("value of which", which, ["mean", "linear"])
        level = _number("level", level, 0, 1, "()")
        if which == "linear" and interval == "prediction" and not self._family.least_squares:
            raise InputError("A prediction interval is for the response, so it needs which='mean'.")
        if is_dask(new):
            light = self._for_workers(intervals=interval == "prediction", checks=False)
            asked = dict(interval=interval, level=level, unseen=unseen, which=which)
            return self._lazily(new, partial(light.predict, **asked))
        if new is None:
            linear = self._by_row(self._fitted + self._offset, "fit")
        else:
            linear = self._predict_new(new := new_table(self._spec, new), unseen)
        eta, mean = linear.to_numpy(), self._family.mean if which == "mean" else np.asarray
        if interval is None:
            return pd.Series(mean(eta), linear.index, name="fit", copy=True)
        if interval == "confidence":
            margin = self._margin(new, level, unseen)
            low, high = mean(eta - margin), mean(eta + margin)
        else:
            low, high = self._interval(eta, level, new)
        return pd.DataFrame({"fit": mean(eta), "lwr": low, "upr": high}, linear.index)

    @property
    def cells(self) -> pd.DataFrame:
        """The values that look wrong, worst first.

        Each has its ``row``, ``column``, ``value``, the ``expected`` one, and a ``score``: how many
        sds it is from that.
        """
        return self._report.cells.reset_index(drop=True)

    def diagnostics(self) -> pd.DataFrame:
        """Describe each row used.

        Returns
        -------
        DataFrame
            ``weight``; ``std_resid``, the residual over `scale`, or with a family the quantile
            residual; ``leverage``, a robust distance in x; ``kind``: regular, vertical outlier,
            good leverage or bad leverage; and ``suspect``, the column that made the row an outlier,
            or else that of its worst entry in `cells`. Where the outlier model judged the rows,
            ``score`` is the log odds that the row is an error, and those above 0 are flagged.
        """
        return self._report.with_suspects()

    def check(self, new: Any) -> pd.DataFrame:
        """Judge new rows as the training rows were judged.

        Parameters
        ----------
        new : DataFrame or dict
            As for `predict`. Any of the formula's other columns help, and so does the response.

        Returns
        -------
        DataFrame
            The columns of `diagnostics`, and ``flagged``. A row without a response has no
            ``std_resid``, and is flagged if a value that the fit needs is impossible.

        Examples
        --------
        >>> import robustsel as rs
        >>> result = rs.fit("stack_loss ~ .", rs.datasets.stackloss())
        >>> new = {"air_flow": [60, 600], "water_temp": [20, 20]}
        >>> result.check(new).query("flagged")["suspect"].to_dict()
        {1: 'air_flow'}
        """
        if self._checker is None:
            raise InputError(
                "check() needs more than this file holds: an earlier release saved it with "
                "data=False. Fit and save the model again."
            )
        if is_dask(new):
            return self._lazily(new, self._for_workers(intervals=False, checks=True).check)
        return check_rows(self._checker, self._spec, self._fit, new_table(self._spec, new))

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
        inputs = all_inputs(self._report.spec, self._report.rows)
        blank = pd.DataFrame(np.isnan(inputs.values), self._rows.index, inputs.labels)
        return plot_cells(self._report.cells, blank, ax)

    def plot_diagnostics(self, ax: Any = None) -> Figure:
        """Draw the outlier map, residuals against fitted values, and a normal Q-Q plot.

        Parameters
        ----------
        ax : sequence of three Axes, optional
            With a time, there is a fourth panel: the residuals against that.

        Returns
        -------
        Figure
        """
        cutoffs = self._fit.cutoff, self._report.distances.metric.cutoff
        return row_plots.plot_diagnostics(
            self._report.standing(),
            self._fitted + self._offset,
            *cutoffs,
            self._axis_names,
            self._rows.times,
            ax,
        )

    def plot_calibration(self, ax: Axes = None) -> Axes:
        """Draw the observed mean against the held-out prediction, in bins of the rows not flagged.

        Where the flagged rows hold much of the total, the means with them are drawn too.
        For classes, it shows whether the probabilities can be taken at their word. The first call
        refits the model once for each fold.

        Parameters
        ----------
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        rows, predicted, w = self._held_out
        y, flagged = self._response, self._fit.outliers
        means = self._family.mean(predicted + np.broadcast_to(self._offset, len(y))[rows])
        both = bool(flagged_total(self._rows.sample, flagged, y))
        return plot_calibration(means, y[rows], w, flagged[rows], both, self._spec.response, ax)

    def save(self, path: str | PathLike, *, data: bool = True) -> None:
        """Write the model to one file, which `robustsel.load` opens in this or any later release.

        Parameters
        ----------
        path : str or path
            Used as it is; ``.npz`` is the usual ending. An existing file is replaced atomically
            and keeps its permissions. A symbolic link is followed.
        data : bool, default True
            Whether to include the training rows. Without them the model still predicts, with
            intervals, and has its summary. Factor levels, the columns' ranges and quantiles, and
            the sorted held-out residuals remain. The kernel methods need their rows.
        """
        if not data and self._predicts_from_rows:
            raise InputError(
                f"{self._model._title} cannot be saved with data=False: it predicts from its "
                "support vectors, which are training rows, and its coefficients give their "
                "responses back. Save it with its data, or fit a linear method."
            )
        rows, overview = self._kept_rows if data else None, self._overview
        if rows is None:
            overview = self._overview_without_rows()
        fit = self._fit_to_save(rows is not None)
        calibration = self._calibration if rows else self._calibrated()
        tangles, checker = ([], None) if rows else (self._tangles, self._checker)
        method, options = self._options.method, vars(self._options)
        saved = SavedModel(
            method, options, self._spec, overview, fit, calibration, rows, tangles, checker
        )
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
        if overview.flagged and self._kept_rows:
            tables.append(self._report.worst_rows(most and (most + 1) // 2))
        if any(t.shortened for t in tables):
            notes.insert(0, "summary(max_rows=None) shows every row of these tables.")
        facts = {
            "Formula": self._spec.formula,
            "Columns": f"{len(self._fit.selected):,} selected of {len(self._spec.labels):,}",
            "Rows": (
                f"{overview.used:,} used, {overview.dropped:,} dropped, {overview.flagged:,} "
                "flagged as outliers"
            ),
            **self._headlines(),
        }
        details = {**own, **self._quality()}
        if self.converged:
            details["Converged"] = "yes"
        else:
            facts["Converged"] = "NO: a solver stopped at its cap, or some rows did not settle"
        notes = [*self.notes, *notes]
        return Summary(self._model._title, facts, tables, notes, most is None, details)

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
        # A kernel's checker cannot either. Both are made again when they are needed.
        return {k: v for k, v in vars(self).items() if k not in ("model", "_checker", "_found")}

    @abstractmethod
    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        """The method's own facts, tables and notes for the summary."""

    def _lazily(self, new: Any, work: Any) -> Any:
        refuse_shifts([*self._spec.factors, *self._spec.offsets])
        return lazily(new, work)

    def _for_workers(self, intervals: bool, checks: bool) -> "Result[Any]":
        """What goes to each partition of new rows. Whatever takes a refit is learned here, once."""
        if intervals:
            self._calibrated()
        return self

    def _predict_new(self, new: Any, unseen: str) -> pd.Series:
        """On the link's scale."""
        fit, spec = self._fit, self._spec
        found = predict_rows(
            spec, new, fit.selected, fit.predict, unseen, self._linear, self._tangles
        )
        if self._ranges:
            self._ranges.warn(new)
        return found

    @property
    def _family(self) -> Family:
        return FAMILIES[self._spec.family]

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

    @cached_property
    def _ranges(self) -> Ranges | None:
        if self._kept_rows is None:
            return self._saved_checker.ranges if self._saved_checker else None
        return learn_ranges(self._spec, self._kept_rows, self._fit)

    @cached_property
    def _checker(self) -> Checker | None:
        if self._kept_rows is None or self._ranges is None:
            return self._saved_checker
        return learn_checker(self._report, self._judge(), self._ranges)

    def _judge(self) -> Judge:
        judge: Judge = self._model._judge(self._rows.sample, self._options)
        return judge

    def _fit_to_save(self, with_rows: bool) -> Any:
        fit: Any = self._fit
        empty = {k: v[:0] for k, v in vars(fit).items() if k in _BY_ROW and v is not None}
        return fit if with_rows else replace(fit, **empty)

    @property
    def _link_scale(self) -> Label:
        return self._spec.response

    @cached_property
    def _tangles(self) -> list[Tangle]:
        if self._kept_rows is None or not self._linear:
            return self._saved_tangles
        return find_tangles(self._spec, self._kept_rows.sample.X, self._fit.selected)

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

    def _interval(self, eta: np.ndarray, level: float, new: Any) -> tuple[np.ndarray, np.ndarray]:
        below, above = self._calibrated().offsets(eta, level, self._weights_of(new))
        return eta + below, eta + above

    def _weights_of(self, new: Any) -> np.ndarray | float:
        """The rows' sample weights, if their intervals follow those."""
        if not self._calibrated().power:
            return 1.0
        if new is None:
            return self._rows.sample.w * self._rows.sample.weight_unit
        return new_weights(self._spec, new, "A prediction interval") if self._spec.keys else 1.0

    def _margin(self, new: Any, level: float, unseen: str) -> np.ndarray:
        """Half the width of each row's confidence interval."""
        raise InputError(
            "interval='confidence' needs a linear method with lam=0, since it cannot allow for "
            "selection or shrinkage. Use interval='prediction'."
        )

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, Any, np.ndarray]:
        sample, options = self._rows.sample, self._options
        folds = make_folds(options.cv, sample, options.seed)
        return out_of_fold(sample, self._refit, folds, options.executor.map)

    def _calibrated(self) -> Calibration:
        if self._calibration is None:
            sample, (rows, predicted, w) = self._rows.sample, self._held_out
            resid, offset = sample.y[rows] - predicted, np.broadcast_to(self._offset, len(sample.y))
            predicted = None if self._overview.even_intervals else predicted + offset[rows]
            if self._spec.keys:
                self._calibration = calibrate_weighted(sample, rows, resid, predicted, w)
            else:
                self._calibration = calibrate(resid, predicted, w)
        return self._calibration

    @property
    def _response(self) -> np.ndarray:
        rows = self._rows
        return rows.sample.y if rows.offset is None else rows.sample.y + rows.offset

    @cached_property
    def _report(self) -> RowReport:
        fitted = self.fittedvalues.to_numpy()
        return RowReport(self._spec, self._rows, self._fit, fitted, self._std_resid)

    def _quality(self) -> dict[str, Any]:
        return {"Scale": self.scale}

    def _headlines(self) -> dict[str, Any]:
        return {"R-squared": self._explained()}

    def _findings(self, sample: Sample) -> list[str]:
        return [
            *on_ties(self._spec, sample),
            *on_outliers(self._spec, sample, self._fit.outliers, self._response),
        ]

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
