"""Unpenalised estimates for classes, counts and amounts, with the same sandwich errors."""

from dataclasses import replace

import numpy as np

from ..core.parallel import SERIAL
from ..core.sample import Sample
from ..families import FAMILIES
from ..families.family import Family
from ..glm.solver import RobustFamily
from ..linear.fit import LinearFit
from ..solvers.likelihood import Likelihood
from ..solvers.penalties import Penalty
from ..solvers.standardize import standardize_sample
from .estimates import Estimates, sandwich


def of_family_fit(sample: Sample, fit: LinearFit) -> Estimates:
    """Those of a fit without a penalty."""
    assert fit.deviance
    family = FAMILIES[sample.family]
    family = family.overdispersed(fit.deviance.alpha, family.exposure(sample))
    coef = np.r_[fit.intercept, fit.coef]
    return _estimates(sample, family, fit.weights, coef, fit.sensitivity, fit.deviance.separated)


def family_refit(sample: Sample) -> Estimates:
    """Fit every column without a penalty, under weights that are learned for them."""
    data = standardize_sample(sample, standardize=True, robust=True)
    free = Penalty("lasso", np.zeros(sample.X.shape[1]))
    solver = RobustFamily(data, free.factor, SERIAL.track)
    final = solver.finalize(free, next(solver.fit_path(free, [0.0])))
    point, family = final.point, solver.likelihood.family
    coef = np.r_[data.in_data_units(point.intercept, point.coef)]
    found = _estimates(sample, family, final.weights, coef, final.sensitivity, point.eased)
    return replace(found, converged=point.converged)


def _estimates(
    sample: Sample,
    family: Family,
    v: np.ndarray,
    coef: np.ndarray,
    sensitivity: float,
    separated: bool,
) -> Estimates:
    w = sample.w * v
    if separated:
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
