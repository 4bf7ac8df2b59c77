"""The estimates of a fit without a penalty, in any family."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from ..core.parallel import SERIAL
from ..core.sample import Sample
from ..core.scales import quantile
from ..families import FAMILIES
from ..families.deviance import Deviance
from ..linear.awlasso import robust_solver
from ..linear.fit import LinearFit
from ..outliers.self_paced import SCALED
from ..solvers.likelihood import Likelihood
from ..solvers.penalties import Penalty
from ..solvers.standardize import standardize_sample
from .estimates import Estimates, sandwich


def of_fit(sample: Sample, fit: LinearFit, level: float | None) -> Estimates:
    """Those of a fit of the quantile `level`, or else of the mean."""
    coef = np.r_[fit.intercept, fit.coef]
    if level is None:
        return _of_mean(sample, coef, fit.weights, fit.sensitivity, fit.deviance)
    resid, w = sample.y - fit.predict(sample.X), sample.w * fit.weights
    signs = np.where(resid < -1e-7 * fit.scale, level - 1, level)
    signs[np.abs(resid) <= 1e-7 * fit.scale] = np.sqrt(level * (1 - level))  # rows on the fit
    curvature = w * _density(resid, sample, level, fit.scale)
    return sandwich(sample, coef[not sample.intercept :], curvature, w * signs, jackknife=False)


def robust_refit(sample: Sample, columns: np.ndarray) -> Estimates:
    """Fit the `columns` without a penalty, under weights that are learned for them."""
    sample, free = sample.columns(columns), Penalty("lasso", np.zeros(len(columns)))
    data = standardize_sample(sample, standardize=True, robust=True)
    solver = robust_solver(data, free.factor, SCALED, SERIAL.track)
    final = solver.finalize(free, next(solver.fit_path(free, [0.0])))
    coef = np.r_[data.in_data_units(final.point.intercept, final.point.coef)]
    found = _of_mean(sample, coef, final.weights, final.sensitivity, final.deviance)
    labels = np.r_[np.full(int(sample.intercept), -1), columns]
    return replace(found, columns=labels, converged=final.point.converged)


def _of_mean(
    sample: Sample, coef: np.ndarray, v: np.ndarray, sensitivity: float, deviance: Deviance | None
) -> Estimates:
    """`coef` is (1 + columns,), led by the intercept even where that is 0."""
    family, w = FAMILIES[sample.family], sample.w * v
    if deviance:
        family = family.overdispersed(deviance.alpha, family.exposure(sample))
    if deviance and deviance.separated:
        # Let the slopes run, and set aside the rows that they then fit without fail. Whatever
        # only those rows settled has no estimate.
        data = standardize_sample(sample, standardize=True, robust=True)
        likelihood = Likelihood(data, family, v, 1.0)
        at = likelihood.unpenalised(Penalty("lasso", np.zeros(sample.X.shape[1])))
        coef, w = np.r_[data.in_data_units(at.intercept, at.coef)], w * ~likelihood.sure(at)
    _, score, curvature = family.derivatives(sample.y, sample.predictor(coef[0], coef[1:]))
    coef = coef[not sample.intercept :]
    if not w.any():
        columns, nothing = np.arange(-int(sample.intercept), sample.X.shape[1]), np.zeros(len(coef))
        return Estimates(columns, coef, nothing + 1, nothing[:, None], nothing > 0, 1.0)
    return sandwich(sample, coef, w * curvature, w * score / sensitivity, jackknife=True)


def _density(resid: np.ndarray, sample: Sample, level: float, scale: float) -> np.ndarray:
    """Powell's (1991) kernel estimate of each row's density at the fit."""
    from statsmodels.regression.quantile_regression import hall_sheather

    w = sample.counts
    step = min(hall_sheather(w.sum(), level), 0.9 * level, 0.9 * (1 - level))
    spread = (quantile(resid, w, 0.75) - quantile(resid, w, 0.25)) / 1.34
    sd = min(spread, np.sqrt(np.cov(resid, aweights=w))) or scale
    width = (ndtri(level + step) - ndtri(level - step)) * sd / 3**0.5  # the sd of that window
    return np.exp(-(np.minimum(np.abs(resid) / width, 30) ** 2) / 2) / (width * np.sqrt(2 * np.pi))
