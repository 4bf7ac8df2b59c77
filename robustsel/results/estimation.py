"""The part of a linear result that estimates effects, and how far to trust them."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd

from ..design.frames import Label
from ..design.new_rows import predict_rows
from ..exceptions import InputError, _number, _unknown
from ..inference.effects import double_selection
from ..inference.estimates import Estimates, of_fit
from ..inference.refits import halves, warn_unconverged
from ..inference.splitting import aggregate, one_split
from ..inference.stability import false_selections, frequencies
from ..linear.fit import LinearFit
from ..report.canvas import Axes
from ..report.coefficient_plot import plot_intervals
from ..robust.scales import root_mean_square
from .base import Result
from .stability import StabilityResult

_ESTIMATES = ["coef", "lwr", "upr", "pvalue", "se"]


class Estimation(Result[LinearFit]):
    @property
    def df_model(self) -> float:
        """The number of selected columns."""
        return float(len(self._fit.selected))

    @property
    def df_resid(self) -> float:
        """The number of rows that the fit keeps, less its selected columns and its intercept."""
        return self._kept_and_bic[0] - self.df_model - self._spec.intercept

    @property
    def bic(self) -> float:
        """BIC by the family's likelihood on the kept rows: compare fits that keep the same ones."""
        return self._kept_and_bic[1]

    def effect(self, term: Label, level: float = 0.95) -> pd.DataFrame:
        """Estimate one term's effect, with the others held fixed, whether or not it was selected.

        It controls for the columns that predict the response and for those that predict the term
        (Belloni, Chernozhukov and Hansen 2014), under robust weights. Choose the term before you
        see the fit. It is no cure for a confounder that is not in the formula.

        Parameters
        ----------
        term : str
            A term of the formula: a number, or a whole factor.
        level : float, default 0.95

        Returns
        -------
        DataFrame
            For each of the term's columns: ``coef``, ``se``, ``lwr``, ``upr``, ``pvalue``, and the
            ``term_pvalue`` that tests them all together. Errors are clustered by any ``groups``.
        """
        level, spec = _number("level", level, 0, 1, "()"), self._spec
        if term not in spec.terms and term not in spec.labels:
            raise _unknown("term", term, spec.terms)
        t = spec.terms.index(term) if term in spec.terms else spec.term_of[spec.labels.index(term)]
        columns = np.flatnonzero(spec.term_of == t)
        found = (self._fixed if self._is_fixed else self._effects(columns)).of(columns)
        if not found.known.any():
            raise InputError(
                f"The effect of {term!r} cannot be estimated: it is constant, or other terms "
                "determine it, or it rests on a single row or group."
            )
        frame = pd.DataFrame(found.table(level), [spec.labels[j] for j in columns], _ESTIMATES)
        return frame[["coef", "se", "lwr", "upr", "pvalue"]].assign(
            term_pvalue=found.joint_pvalue()
        )

    def inference(self, level: float = 0.95, *, splits: int = 50) -> pd.DataFrame:
        """Give confidence intervals and p-values that allow for the selection.

        Each split selects terms on half of the rows, and estimates them without a penalty, and
        robustly, on the other half (Meinshausen, Meier and Bühlmann 2009). Unpenalised terms get
        their `effect`. With ``lam=0`` nothing is selected, so this is the usual table at once.

        Parameters
        ----------
        level : float, default 0.95
            Of each interval on its own.
        splits : int, default 50

        Returns
        -------
        DataFrame
            ``coef``, ``lwr``, ``upr``, ``pvalue`` and ``se``, indexed as `params`. P-values from
            splits are family-wise. A column that most splits leave out has no estimate, infinite
            ends and a p-value of 1.
        """
        level = _number("level", level, 0, 1, "()")
        splits = _number("splits", splits, 1, whole=True)
        sample, options, spec = self._rows.sample, self._options, self._spec
        if self._is_fixed:
            return pd.DataFrame(self._fixed.table(level), spec.param_labels, _ESTIMATES)
        self._refuse_other_quantiles()
        split = partial(one_split, sample, self._refit)
        found = options.executor.map(split, halves(sample, splits, options.seed), "splits")
        warn_unconverged(estimates.converged for estimates in found)
        values = aggregate(found, len(spec.labels), level)
        if self._forced is not None:
            values[1 + self._forced.columns] = self._forced.table(level)
        return pd.DataFrame(values[not spec.intercept :], spec.param_labels, _ESTIMATES)

    def plot_coefficients(self, table: pd.DataFrame | None = None, ax: Axes = None) -> Axes:
        """Draw slopes with their intervals, each for one standard deviation of its column.

        Parameters
        ----------
        table : DataFrame, optional
            From `inference` or `effect`. By default, `inference` is called.
        ax : Axes, optional

        Returns
        -------
        Axes
        """
        table, sample = self.inference() if table is None else table, self._rows.sample
        u = sample.w * self._fit.weights / (sample.w @ self._fit.weights)
        sd = pd.Series(root_mean_square(sample.X - u @ sample.X, u), self._spec.labels)
        slopes = table[["coef", "lwr", "upr"]].mul(sd.reindex(table.index), axis=0)
        return plot_intervals(slopes.dropna(), self._link_scale, ax)

    def stability(self, threshold: float = 0.75, *, pairs: int = 50) -> StabilityResult:
        """Repeat the selection on complementary halves of the rows (Shah and Samworth 2013).

        Parameters
        ----------
        threshold : float, default 0.75
            The frequency, above 0.5, from which a column counts as stable.
        pairs : int, default 50

        Returns
        -------
        StabilityResult
            With ``frequencies``, ``selected``, the ``bound`` on false selections, and ``plot()``.
        """
        threshold, pairs = (
            _number("threshold", threshold, 0.5, 1, "(]"),
            _number("pairs", pairs, 1, whole=True),
        )
        sample, options = self._rows.sample, self._options
        shares = frequencies(sample, self._refit, pairs, options.seed, options.executor.map)
        bound = false_selections(shares[(options.penalty_factor > 0) & sample.varying], threshold)
        return StabilityResult(
            pd.Series(shares, self._spec.labels, name="frequency"), threshold, bound
        )

    @property
    def _is_fixed(self) -> bool:
        """Whether nothing was selected, shrunk or bounded."""
        lam = self._options.lam
        free = isinstance(lam, float) and lam == 0 or not self._options.penalty_factor.any()
        return free and self._options.box is None

    @property
    def _link_scale(self) -> Label:
        return self._spec.response

    @cached_property
    def _fixed(self) -> Estimates:
        if self.df_resid < 1:
            raise InputError("With lam=0, standard errors need more rows than columns.")
        return self._estimates()

    def _estimates(self) -> Estimates:
        return of_fit(self._rows.sample, self._fit, self._model._quantile(self._options))

    @cached_property
    def _forced(self) -> Estimates | None:
        """The effects of the unpenalised columns, if the others are penalised."""
        columns = np.flatnonzero((self._options.penalty_factor == 0) & self._rows.sample.varying)
        return self._effects(columns).of(columns) if len(columns) else None

    def _effects(self, columns: np.ndarray) -> Estimates:
        self._refuse_other_quantiles()
        found = double_selection(self._rows.sample, columns, self._options.penalty_factor == 0)
        warn_unconverged([found.converged])
        return found

    def _refuse_other_quantiles(self) -> None:
        if self._model._quantile(self._options) not in (None, 0.5):
            raise InputError(
                "After a selection, effect() and inference() refit the centre of the data, so they "
                "need quantile=0.5. For another quantile, fit with lam=0."
            )

    def _margin(self, new: Any, level: float, unseen: str) -> np.ndarray:
        if not self._is_fixed:
            return super()._margin(new, level, unseen)
        margin = partial(self._fixed.margin, level=level)
        if new is None:
            return margin(self._rows.sample.X)
        spec = replace(self._spec, offsets=[])
        with catch_warnings(action="ignore"):  # the prediction itself has given them
            return predict_rows(spec, new, self._fit.selected, margin, unseen, True).to_numpy()

    @cached_property
    def _kept_and_bic(self) -> tuple[float, float]:
        if self._overview.kept is not None and self._overview.bic is not None:
            return self._overview.kept, self._overview.bic
        n, misfit = self._kept_and_misfit()
        return n, float(misfit + np.log(n) * (self.df_model + self._spec.intercept))

    def _kept_and_misfit(self) -> tuple[float, float]:
        """The number of kept rows, and minus twice their log likelihood."""
        sample, kept = self._rows.sample, self._fit.weights > 0
        counts, w, resid = sample.counts[kept], sample.w[kept], (sample.y - self._fitted)[kept]
        n = float(counts.sum())
        with np.errstate(divide="ignore"):
            deviance = n * (np.log(2 * np.pi * (w @ resid**2) / n) + 1) - np.log(w / counts).sum()
        return n, float(deviance)
