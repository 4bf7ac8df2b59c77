"""Repeated sample splitting (Meinshausen, Meier and Bühlmann 2009), with a robust refit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr, stdtrit

from ..core.parallel import SERIAL
from ..core.sample import Sample
from ..linear.awlasso import UnderWeights, learn_weights
from ..linear.fit import LinearFit
from ..linear.penalties import Penalty
from ..robust.imputation import refilled
from ..robust.self_paced import SCALED, normal_efficiency
from ..robust.standardize import standardize_sample
from .refits import Refit

_EXTRA_COLUMNS = 3


@dataclass(frozen=True)
class Split:
    """One half's estimates of the intercept (column -1) and of the other half's choice."""

    columns: np.ndarray
    coef: np.ndarray
    error: np.ndarray
    df: float
    converged: bool


def one_split(sample: Sample, refit: Refit, halves: tuple[np.ndarray, np.ndarray]) -> Split:
    fit = refit(refilled(sample, halves[0]), halves[0])
    columns = _screened(fit, most=len(halves[1]) // 3)
    data = standardize_sample(
        refilled(sample, halves[1]).columns(columns).take(halves[1]), standardize=True, robust=True
    )
    free = Penalty("lasso", np.zeros(len(columns)))
    solver = UnderWeights(data, learn_weights(data, free.factor, SCALED, SERIAL.track))
    final = solver.finalize(free, next(solver.fit_path(free, [0.0])))

    lead, w = int(sample.intercept), data.sample.w * final.weights
    design = np.c_[np.ones((len(w), lead)), data.sample.X] * np.sqrt(w)[:, None]
    # Each row of `wanted` turns the scaled coefficients into one in the data's units.
    wanted = np.diag(np.r_[np.ones(lead), 1 / data.divisor])
    wanted[:lead, lead:] = -data.centre / data.divisor
    size = np.abs(wanted).max(axis=1)
    wanted /= size[:, None]
    inverse = np.linalg.pinv(design, rcond=1e-7)
    lost = np.linalg.norm(wanted - wanted @ inverse @ design, axis=1) > 1e-4 * np.linalg.norm(
        wanted, axis=1
    )
    df = max(w.sum() - np.vdot(inverse.T, design), 1)
    resid = data.resid(final.point.intercept, final.point.coef)
    sigma = max(np.sqrt((w * resid) @ resid / df / normal_efficiency(SCALED)), data.resolution)
    intercept, slopes = data.in_data_units(final.point.intercept, final.point.coef)
    return Split(
        np.r_[np.full(lead, -1), columns][~lost],
        np.r_[np.full(lead, intercept), slopes][~lost],
        (sigma * size * np.linalg.norm(wanted @ inverse, axis=1))[~lost],
        df,
        fit.converged and final.point.converged,
    )


def _screened(fit: LinearFit, most: int) -> np.ndarray:
    """The selected columns and the next few on the path: a missed one would bias the others."""
    path, selected = fit.path, fit.selected
    sizes = np.count_nonzero(path.slopes, axis=1)
    last = np.flatnonzero(sizes <= len(selected) + _EXTRA_COLUMNS)[-1]
    own = np.abs(fit.coef[path.columns]) * path.unit
    later = np.abs(path.slopes[last]) * path.unit
    order = np.lexsort((-later, -own))
    return np.sort(path.columns[order[(own + later)[order] > 0][:most]])


def aggregate(splits: list[Split], p: int, level: float) -> np.ndarray:
    """Rows of estimate, lower end, upper end and p-value, for the intercept and the p columns.

    Twice the median of valid p-values is valid, so each split's interval has half the error rate.
    A split that did not test a column gives it a p-value of 1 and an infinite interval.
    """
    shape = len(splits), p + 1
    coef, lower, upper, pvalue = (np.full(shape, v) for v in (np.nan, -np.inf, np.inf, 1.0))
    for k, split in enumerate(splits):
        at, reach = split.columns + 1, stdtrit(split.df, 1 - (1 - level) / 4) * split.error
        coef[k, at], lower[k, at], upper[k, at] = split.coef, split.coef - reach, split.coef + reach
        family = np.where(at > 0, np.count_nonzero(at), 1)
        pvalue[k, at] = family * 2 * stdtr(split.df, -np.abs(split.coef) / split.error)
    middle = (len(splits) - 1) // 2
    lower, upper = np.sort(lower, axis=0)[middle], -np.sort(-upper, axis=0)[middle]
    estimate, tested = np.full(p + 1, np.nan), np.isfinite(lower)
    estimate[tested] = np.nanmedian(coef[:, tested], axis=0)
    return np.column_stack(
        [estimate, lower, upper, np.minimum(-2 * np.sort(-pvalue, axis=0)[middle], 1)]
    )
