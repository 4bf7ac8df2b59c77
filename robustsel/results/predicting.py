"""What a result says of new rows: predictions, intervals and checks."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Generic, Literal, Self

import numpy as np
import pandas as pd

from ..design.checker import strata_of
from ..design.design import Rows
from ..design.frames import is_dask
from ..design.new_rows import new_table, new_weights
from ..exceptions import InputError, _number, _unknown
from ..families.cox import Cox
from ..formula.factors import UNSEEN
from ..partitions.passes import lazily
from ..partitions.reading import refuse_other_rows
from ..report.canvas import Axes
from ..report.survival_plot import plot_survival
from .checking import check_rows
from .state import F, ResultState
from .training import Digest, NoRows, Training


class Predicting(Generic[F]):
    def __init__(self, training: Training, completion: Callable[[], F] | None = None):
        """An older file lacks a part of its fit, which the `completion` supplies when needed."""
        self._training, self._completion = training, completion
        self._state: ResultState[F] = training.state
        self._model, self._spec = self._state.model, self._state.spec
        self._options, self._fit = self._state.options, self._state.fit
        self._overview, self._family = self._state.overview, self._state.family

    def predict(
        self,
        new: Any = None,
        interval: str | None = None,
        level: float = 0.9,
        *,
        unseen: Literal["raise", "nan", "mean"] = "raise",
        which: Literal["mean", "linear", "class"] = "mean",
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
        which : {"mean", "linear", "class"}
            With a family, "linear" gives the scale of the link: log odds, or the log of the mean.
            Several classes get their log odds against the first.
            For classes and ratings, "class" gives the likeliest.

        Returns
        -------
        Series, or with an interval a DataFrame of ``fit``, ``lwr`` and ``upr``
            A row for each row of `new`. It is NaN where a needed value is missing, unless the fit
            had ``missing="impute"``, and, with a warning, where a term cannot be computed. Ratings
            and several classes get a frame of probabilities, and ``Surv`` the relative risks.

        Warns
        -----
        DataWarning
            If a value that it needs is impossible beside the training rows. See `check`.
        """
        if interval not in (None, "prediction", "confidence"):
            raise _unknown("interval", interval, ["prediction", "confidence"])
        if unseen not in ("raise", "nan", "mean"):
            raise _unknown("value of unseen", unseen, ["raise", "nan", "mean"])
        if which not in ("mean", "linear", "class"):
            raise _unknown("value of which", which, ["mean", "linear", "class"])
        if which == "class" and (interval or not self._spec.classes):
            raise InputError("which='class' needs classes or ratings, and takes no interval.")
        if interval and self._family.of_levels:
            raise InputError(
                f"family={self._family.name!r} has no interval for a row. effect() gives intervals "
                "for the terms."
            )
        level = _number("level", level, 0, 1, "()")
        if interval == "prediction":
            self._state.scoring.check_interval(which)
        training = self._training
        if is_dask(new):
            light = self._for_workers(
                calibration=training.calibration if interval == "prediction" else None,
                fixed=training.fixed_estimates() if interval == "confidence" else None,
            )
            asked = dict(interval=interval, level=level, unseen=unseen, which=which)
            return self._lazily(new, partial(light.predict, **asked))
        if new is None:
            linear = self._labelled(training.whole.linear, self._rows.index)
        else:
            linear = training.predict(new := new_table(self._spec, new), unseen)
        eta = linear.to_numpy()
        mean = self._family.predict if which == "mean" else self._family.linear
        if which == "class":
            return self._likeliest(self._family.predict(eta), linear.index)
        if interval is None:
            return self._labelled(mean(eta), linear.index)
        if interval == "confidence":
            margin = training.margin(new, level, unseen)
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
        if (checker := self._training.checker) is None:
            raise InputError(
                "check() needs more than this file holds: an earlier release saved it with "
                "data=False. Fit and save the model again."
            )
        if is_dask(new):
            return self._lazily(new, self._for_workers(checker=checker)._check_partition)
        model = self._whole_fit.outlier_model
        return check_rows(self._state, checker, model, new_table(self._spec, new))

    def survival(self, new: Any, times: Any) -> pd.DataFrame:
        """After ``Surv``, give each row's chance of no event until each time.

        Parameters
        ----------
        new : DataFrame or dict
            As for `predict`, with the columns of any ``strata``.
        times : number or sequence
            After the last event that was seen, a curve stays flat.

        Returns
        -------
        DataFrame
            Rows by times. It is NaN where `predict` is, or where the stratum is blank.
        """
        family, spec = self._cox, self._spec
        times = np.array([_number("times", t, 0) for t in np.ravel(times)])
        eta, strata = self.predict(new, which="linear"), strata_of(spec, new_table(spec, new))
        if spec.strata and (strata == UNSEEN).any():
            raise InputError(
                f"Row {eta.index[strata.argmin()]} is in a level of {spec.strata.label} that no "
                "training row had, so it has no baseline."
            )
        found = family.survival(np.where(strata < 0, np.nan, eta), strata.clip(0), times)
        return pd.DataFrame(found, eta.index, pd.Index(times, name="time"))

    def plot_survival(self, new: Any, ax: Axes = None) -> Axes:
        """After ``Surv``, draw the survival curve of each row.

        Parameters
        ----------
        new : DataFrame or dict
            As for `survival`. Up to ten rows are named.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        times = self._cox.times()
        times = np.unique(np.quantile(times, np.linspace(0, 1, 500), method="nearest"))
        return plot_survival(self.survival(new, times), ax)

    @property
    def thresholds(self) -> pd.Series:
        """The cuts between ratings: the log odds of being below each, less the slopes' part."""
        if "cuts" not in self._family.learned:
            raise AttributeError("thresholds needs family='ordinal'.")
        labels = [f"{low}|{high}" for low, high in pairwise(self._spec.classes or [])]
        return pd.Series(self._family.learned["cuts"], labels, name="threshold", copy=True)

    @property
    def power(self) -> float:
        """The power of the mean with which a Tweedie response's variance grows."""
        if "power" not in self._family.learned:
            raise AttributeError("power needs family='tweedie'.")
        return float(self._family.learned["power"][0])

    @property
    def _cox(self) -> Cox:
        if not isinstance(self._family, Cox):
            raise InputError("Survival curves need a formula such as 'Surv(time, event) ~ x'.")
        return self._family

    def _labelled(self, values: np.ndarray, index: pd.Index) -> Any:
        if values.ndim == 1:
            return pd.Series(values, index, name="fit", copy=True)
        return pd.DataFrame(values, index, self._spec.classes, copy=True)

    def _likeliest(self, chances: np.ndarray, index: pd.Index) -> pd.Series:
        chances = np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances
        codes = np.where(np.isnan(chances[:, 0]), -1, chances.argmax(axis=1))
        ordered = self._family.reads == "ratings"
        classes = pd.Categorical.from_codes(codes, pd.Index(self._spec.classes or []), ordered)
        return pd.Series(classes, index, name="fit")

    def _check_partition(self, part: pd.DataFrame) -> pd.DataFrame:
        """Dask can only write a column whose type does not depend on its values."""
        return self.check(part).astype({"suspect": "string"})

    @cached_property
    def _whole_fit(self) -> F:
        return self._completion() if self._completion else self._fit

    @property
    def _rows(self) -> Rows:
        return self._training.whole.rows

    def _by_row(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, self._rows.index, name=name, copy=True)

    def _lazily(self, new: Any, work: Any) -> Any:
        refuse_other_rows([*self._spec.factors, *self._spec.offsets])
        return lazily(new, work)

    def _for_workers(self, **needed: Any) -> Self:
        """Without the training rows. Whatever of a `Digest` is `needed` has been learned once."""
        training = self._training
        fit: Any = self._whole_fit if "checker" in needed else self._fit
        fit = fit if "checker" in needed else replace(fit, outlier_model=None)
        digest = Digest(training.ranges, training.aliased, **needed)
        return type(self)(NoRows(replace(self._state, fit=fit).without_rows(), digest))

    def _interval(self, eta: np.ndarray, level: float, new: Any) -> tuple[np.ndarray, np.ndarray]:
        if (calibration := self._training.calibration) is None:
            raise InputError("This model was saved without its prediction intervals. Fit it again.")
        weights: np.ndarray | float = 1.0
        if calibration.power and new is None:
            weights = self._rows.sample.w * self._rows.sample.weight_unit
        elif calibration.power and self._spec.keys:
            weights = new_weights(self._spec, new, "A prediction interval")
        return self._state.scoring.interval(calibration, eta, level, weights)
