"""What a result says of new rows: predictions, intervals and checks."""

from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..core.folds import make_folds
from ..design.checker import Checker, Ranges
from ..design.combinations import AliasedLevels, find_aliased_levels
from ..design.frames import is_dask
from ..design.new_rows import new_table, new_weights, predict_rows
from ..exceptions import InputError, _number, _unknown
from ..inference.prediction import Calibration, calibrate, calibrate_weighted
from ..inference.refits import out_of_fold
from ..outliers.judges import Judge
from ..partitions.passes import lazily
from ..partitions.reading import refuse_shifts
from .checking import check_rows, learn_checker, learn_ranges
from .state import F, ResultState


class Predicting(ResultState[F]):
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

    def _lazily(self, new: Any, work: Any) -> Any:
        refuse_shifts([*self._spec.factors, *self._spec.offsets])
        return lazily(new, work)

    def _for_workers(self, intervals: bool, checks: bool) -> "Predicting[Any]":
        """What goes to each partition of new rows. Whatever takes a refit is learned here, once."""
        if intervals:
            self._calibrated()
        return self

    def _predict_new(self, new: Any, unseen: str) -> pd.Series:
        """On the link's scale."""
        fit, spec = self._fit, self._spec
        found = predict_rows(
            spec, new, fit.selected, fit.predict, unseen, self._linear, self._aliased
        )
        if self._ranges:
            self._ranges.warn(new)
        return found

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

    @cached_property
    def _aliased(self) -> list[AliasedLevels]:
        if self._kept_rows is None or not self._linear:
            return self._saved_aliased
        return find_aliased_levels(self._spec, self._kept_rows.sample.X, self._fit.selected)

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
