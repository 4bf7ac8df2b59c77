"""The part of a result that predicts."""

from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ..core.folds import make_folds
from ..design.new_rows import predict_rows
from ..exceptions import InputError, _number, _unknown
from ..inference.prediction import Calibration, calibrate
from ..inference.refits import out_of_fold
from ..report.calibration_plot import plot_calibration
from ..report.canvas import Axes
from .state import F, State


class Prediction(State[F]):
    _linear = False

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
            arrays. By default, the rows used in the fit.
        interval : {None, "prediction", "confidence"}
            "prediction" adds an interval for the response of a new clean row. It comes from
            out-of-fold residuals, so the first call refits the model once for each fold.
            "confidence" adds one for the fitted value, and needs a linear fit with ``lam=0``.
        level : float, default 0.9
        unseen : {"raise", "nan", "mean"}
            For a level that no training row had: an error, NaN, or the mean prediction over the
            levels, each weighted by its share of the training rows.
        which : {"mean", "linear"}
            With a family, "linear" gives the scale of the link: log odds, or the log of the mean.

        Returns
        -------
        Series, or with an interval a DataFrame of ``fit``, ``lwr`` and ``upr``
            A row for each row of `new`. It is NaN where a needed value is missing, unless the fit
            had ``missing="impute"``, and, with a warning, where a term cannot be computed.
        """
        if interval not in (None, "prediction", "confidence"):
            raise _unknown("interval", interval, ["prediction", "confidence"])
        if unseen not in ("raise", "nan", "mean"):
            raise _unknown("value of unseen", unseen, ["raise", "nan", "mean"])
        if which not in ("mean", "linear"):
            raise _unknown("value of which", which, ["mean", "linear"])
        level, fit, spec = _number("level", level, 0, 1, "()"), self._fit, self._spec
        if which == "linear" and interval == "prediction" and spec.family != "gaussian":
            raise InputError("A prediction interval is for the response, so it needs which='mean'.")
        if new is None:
            linear = self._by_row(self._fitted + self._offset, "fit")
        else:
            linear = predict_rows(spec, new, fit.selected, fit.predict, unseen, self._linear)
        eta, mean = linear.to_numpy(), self._mean if which == "mean" else np.asarray
        if interval is None:
            return pd.Series(mean(eta), linear.index, name="fit", copy=True)
        if interval == "confidence":
            margin = self._margin(new, level, unseen)
            low, high = mean(eta - margin), mean(eta + margin)
        else:
            low, high = self._interval(eta, level)
        return pd.DataFrame({"fit": mean(eta), "lwr": low, "upr": high}, linear.index)

    def plot_calibration(self, ax: Axes = None) -> Axes:
        """Draw the observed mean against the held-out prediction, in bins of the rows not flagged.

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
        kept, y = ~self._fit.outliers[rows], self.fittedvalues.to_numpy() + self._resid
        means = self._mean(predicted + np.broadcast_to(self._offset, len(y))[rows])
        return plot_calibration(means[kept], y[rows][kept], w[kept], self._spec.response, ax)

    def _interval(self, eta: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        below, above = self._calibrated().offsets(eta, level)
        return eta + below, eta + above

    def _margin(self, new: Any, level: float, unseen: str) -> np.ndarray:
        """Half the width of each row's confidence interval."""
        raise InputError(
            "interval='confidence' needs a linear method with lam=0, since it cannot allow for "
            "selection or shrinkage. Use interval='prediction'."
        )

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, Any, np.ndarray]:
        sample, options = self._rows.sample, self._options
        folds = make_folds(options.cv, sample.units, options.seed)
        return out_of_fold(sample, self._refit, folds, options.executor.map)

    def _calibrated(self) -> Calibration:
        if self._calibration is None:
            sample, (rows, predicted, w) = self._rows.sample, self._held_out
            resid, offset = sample.y[rows] - predicted, np.broadcast_to(self._offset, len(sample.y))
            predicted = None if self._overview.even_intervals else predicted + offset[rows]
            self._calibration = calibrate(resid, predicted, w)
        return self._calibration
