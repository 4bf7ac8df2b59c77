"""A fit without a penalty, by any linear method and in any family, and its estimates."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import ndtri

from ..core.sample import Sample
from ..core.scales import quantile
from ..families import family_of, loss_of
from ..families.baseline import BaselineFamily
from ..families.deviance import Deviance
from ..linear.awlasso import PlainSquares, WeightedSquares
from ..linear.class_solvers import WeightedClasses
from ..linear.family_solvers import PlainFamily, WeightedFamily
from ..linear.fit import LinearFit
from ..solvers.likelihood import Likelihood
from ..solvers.path import FinalFit, PathPoint, PathSolver
from ..solvers.penalties import Penalty
from ..solvers.serial import Whitened, whitened
from ..solvers.standardize import StandardizedSample, standardize_sample
from ..solvers.weighted import WeightedLoss
from .estimates import Estimates, Scores, within

Solve = Callable[[StandardizedSample, np.ndarray], PathSolver]  # given the penalty factors


def plain_solver(
    data: StandardizedSample, factor: np.ndarray
) -> PlainSquares | PlainFamily | WeightedClasses:
    if (family := family_of(data.sample)).by_class:
        return WeightedClasses(data, np.ones(len(data.sample.y)))
    return PlainSquares(data) if family.least_squares else PlainFamily(data, factor)


def _under_weights(fit: LinearFit, data: StandardizedSample, factor: np.ndarray) -> PathSolver:
    if fit.deviance is None:
        return WeightedSquares(data, fit.weights)
    return WeightedFamily(data, fit.weights, fit.deviance.alpha, fit.deviance.dispersion)


@dataclass(frozen=True)
class Unpenalised:
    """A fit of some of the design's `columns`."""

    columns: np.ndarray
    scores: Scores
    weights: np.ndarray  # (rows,)
    resid: np.ndarray  # (rows,)
    box: np.ndarray | None = None
    converged: bool = True

    def estimates(self, contrasts: np.ndarray | None = None) -> Estimates:
        """Of its coefficients, or of (contrasts, all columns) combinations of the slopes."""
        own = None if contrasts is None else contrasts[:, self.columns]
        found = within(self.scores.estimates(own), self.box, own)
        if contrasts is None:
            found = replace(found, columns=np.r_[self.columns, -1][found.columns])
        return replace(found, converged=self.converged)


@dataclass(frozen=True)
class Method:
    """What an unpenalised fit takes over from the user's."""

    solve: Solve
    quantile: float | None  # that it fits, or None for a mean
    box: np.ndarray | None  # (2, columns), bounds on the slopes
    sensitivity: float = 1.0  # by which its scores are further divided
    spent: float = 0.0  # the degrees of freedom that its samples have lost before they came

    @property
    def on_all_rows(self) -> "Method":
        return Method(plain_solver, None, self.box)

    def under(self, fit: LinearFit) -> "Method":
        """With the row weights of `fit`, and its overdispersion, in place of learning new ones."""
        if self.quantile is not None:
            return self
        return replace(self, solve=partial(_under_weights, fit), sensitivity=fit.sensitivity)

    def slopes(self, sample: Sample, columns: np.ndarray) -> np.ndarray:
        """The intercept and the slopes of a refit alone. NaN where there is no finite one."""
        data, _, final = self._solved(sample.columns(columns), columns)
        if not final.point.eased:
            return np.r_[data.in_data_units(final.point.intercept, final.point.coef)]
        found = self.refit(sample, columns).estimates()
        return np.r_[[0] * (not sample.intercept), np.where(found.known, found.coef, np.nan)]

    def _solved(
        self, part: Sample, columns: np.ndarray
    ) -> tuple[StandardizedSample, Penalty, FinalFit]:
        data = standardize_sample(part, standardize=True, robust=True)
        bounds = None if self.box is None else self.box[:, columns] * data.divisor
        free = Penalty("lasso", np.zeros(len(columns)), bounds=bounds)
        solver = self.solve(data, free.factor)
        return data, free, solver.finalize(free, next(solver.fit_path(free, [0.0])))

    def refit(self, sample: Sample, columns: np.ndarray) -> Unpenalised:
        """Under row weights that are learned for these `columns`."""
        sample = sample.columns(columns).dense()
        box = None if self.box is None else self.box[:, columns]
        data, free, final = self._solved(sample, columns)
        coef = np.r_[data.in_data_units(final.point.intercept, final.point.coef)]
        scores = self._scores(sample, coef, final)
        if white := _whitened(data, final.point.coef, final, free):
            scores = replace(scores, memory=white.memory)
            if self.quantile is None:
                scores = _whitened_scores(sample, white, data.divisor)
        resid = _resid(sample, coef)
        sensitivity = scores.sensitivity * self.sensitivity
        scores = replace(scores, sensitivity=sensitivity, spent=self.spent)
        return Unpenalised(columns, scores, final.weights, resid, box, final.point.converged)

    def of_fit(self, sample: Sample, fit: LinearFit) -> Unpenalised:
        """One that is unpenalised already. Its slopes stay as they are."""
        sample, coef = sample.dense(), np.r_[fit.intercept, fit.coef]
        scores = self._scores(sample, coef, fit)
        if sample.time is not None:
            data = standardize_sample(sample, standardize=True, robust=True)
            free = Penalty("lasso", np.zeros(len(fit.coef)))
            white = _whitened(data, fit.coef * data.divisor, fit, free)
            scores = replace(scores, memory=white.memory if white else None)
        return Unpenalised(np.arange(len(fit.coef)), scores, fit.weights, _resid(sample, coef))

    def _scores(self, sample: Sample, coef: np.ndarray, fit: FinalFit | LinearFit) -> Scores:
        """`coef` is (1 + columns,), led by the intercept even where that is 0."""
        if (level := self.quantile) is None:
            return _of_mean(sample, coef, fit.weights, fit.sensitivity, fit.deviance)
        resid, w = _resid(sample, coef), sample.w * fit.weights
        signs = np.where(resid < -1e-7 * fit.scale, level - 1, level)
        signs[np.abs(resid) <= 1e-7 * fit.scale] = np.sqrt(level * (1 - level))  # rows on the fit
        curvature = w * _density(resid, sample, level, fit.scale)
        return Scores(sample, coef[not sample.intercept :], curvature, w * signs, jackknife=False)


def _resid(sample: Sample, coef: np.ndarray) -> np.ndarray:
    return family_of(sample).resid(sample.y, sample.predictor(coef[0], coef[1:]))


def _whitened(
    data: StandardizedSample, slopes: np.ndarray, fit: FinalFit | LinearFit, free: Penalty
) -> Whitened | None:
    sample, family = data.sample, family_of(data.sample)
    if sample.time is None or fit.deviance and fit.deviance.separated:
        return None
    if fit.deviance:
        family = loss_of(sample, fit.weights, fit.deviance.alpha)

    def solved(own: WeightedLoss) -> PathPoint:
        return PlainSquares(own.data).solve(free, 0.0, slopes)

    return whitened(WeightedLoss(data, family, fit.weights, 1.0, fit.sensitivity), slopes, solved)


def _whitened_scores(sample: Sample, white: Whitened, divisor: np.ndarray) -> Scores:
    """Those of generalised least squares, which leaves the intercept without an estimate."""
    assert sample.time is not None
    data, slopes = white.loss.data, white.point.coef
    own = replace(data.sample, X=data.sample.X * divisor, time=sample.time[white.rows])
    return Scores(
        own, slopes / divisor, own.w, data.resid(0, slopes) / white.loss.sensitivity, True
    )


def _of_mean(
    sample: Sample, coef: np.ndarray, v: np.ndarray, sensitivity: float, deviance: Deviance | None
) -> Scores:
    family, w = loss_of(sample, v, deviance.alpha if deviance else 0.0), sample.w * v
    if deviance and deviance.separated:
        # Let the slopes run, and set aside the rows that they then fit without fail. Whatever
        # only those rows settled has no estimate.
        data = standardize_sample(sample, standardize=True, robust=True)
        likelihood = Likelihood(data, family, v, 1.0)
        at = likelihood.unpenalised(Penalty("lasso", np.zeros(sample.X.shape[1])))
        coef, w = np.r_[data.in_data_units(at.intercept, at.coef)], w * ~likelihood.sure(at)
    eta = sample.predictor(coef[0], coef[1:])
    _, score, curvature = family.derivatives(sample.y, eta)
    found = Scores(sample, coef[not sample.intercept :], w * curvature, w * score, True)
    if isinstance(family, BaselineFamily):
        found = replace(found, influence=partial(family.influence, sample.y, eta, w))
    return replace(found, sensitivity=sensitivity)


def _density(resid: np.ndarray, sample: Sample, level: float, scale: float) -> np.ndarray:
    """Powell's (1991) kernel estimate of each row's density at the fit."""
    from statsmodels.regression.quantile_regression import hall_sheather

    w = sample.counts
    step = min(hall_sheather(w.sum(), level), 0.9 * level, 0.9 * (1 - level))
    spread = (quantile(resid, w, 0.75) - quantile(resid, w, 0.25)) / 1.34
    sd = min(spread, np.sqrt(np.cov(resid, aweights=w))) or scale
    width = (ndtri(level + step) - ndtri(level - step)) * sd / 3**0.5  # the sd of that window
    return np.exp(-(np.minimum(np.abs(resid) / width, 30) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
