"""Repeated sample splitting (Meinshausen, Meier and Bühlmann 2009), with an unpenalised refit."""

from dataclasses import replace

import numpy as np

from ..cells.imputation import refilled
from ..core.sample import Sample
from ..linear.fit import LinearFit
from .estimates import Estimates
from .refits import Refit
from .unpenalised import Method

_EXTRA_COLUMNS = 3


def one_split(
    sample: Sample, refit: Refit, method: Method, halves: tuple[np.ndarray, np.ndarray]
) -> Estimates:
    """One half's estimates of the intercept, and of the terms that the other half chooses."""
    fit = refit(refilled(sample, halves[0]), halves[0])
    half, rows = refilled(sample, halves[1]).take(halves[1]), len(halves[1])
    ranked = _screened(fit)[: rows // 3]
    # A third of the rows may go to columns, or up to half if a large factor needs them.
    widest = np.bincount(half.term_of)[half.term_of[ranked]].max(initial=0)
    room = np.clip(widest + rows / 10, rows / 3, rows / 2)
    found = method.refit(half, whole_terms(half, ranked, room)).estimates()
    return replace(found, converged=found.converged and fit.converged)


def _screened(fit: LinearFit) -> np.ndarray:
    """The selected columns and the next few on the path: a missed one would bias the others."""
    path, selected = fit.path, fit.selected
    sizes = np.count_nonzero(path.slopes, axis=1)
    last = np.flatnonzero(sizes <= len(selected) + _EXTRA_COLUMNS)[-1]
    own = np.abs(fit.coef[path.columns]) * path.unit
    later = np.abs(path.slopes[last]) * path.unit
    order = np.lexsort((-later, -own))
    return path.columns[order[(own + later)[order] > 0]]


def whole_terms(sample: Sample, ranked: np.ndarray, room: float) -> np.ndarray:
    """All columns of the terms of the `ranked` columns, for as many as there is `room`.

    To leave out one dummy would silently move the baseline of the others.
    """
    widths, terms = np.bincount(sample.term_of, sample.varying), []
    for term in dict.fromkeys(sample.term_of[ranked].tolist()):
        if widths[term] <= room:
            terms.append(term)
            room -= widths[term]
    return np.flatnonzero(np.isin(sample.term_of, terms))


def aggregate(splits: list[Estimates], p: int, level: float) -> np.ndarray:
    """Rows as in `Estimates.table`, for the intercept and the p columns.

    Twice the median of valid p-values is valid, so each split's interval has half the error rate.
    A split that did not test a column gives it a p-value of 1 and an infinite interval.
    """
    tables = np.tile([np.nan, -np.inf, np.inf, 1, np.nan], (len(splits), p + 1, 1))
    for table, split in zip(tables, splits):
        at = split.columns + 1
        table[at] = split.table((1 + level) / 2)
        table[at[at > 0], 3] *= max(np.count_nonzero(split.known & (at > 0)), 1)
    coef, lower, upper, pvalue, se = np.moveaxis(tables, 2, 0)
    middle = (len(splits) - 1) // 2
    lower, upper = np.sort(lower, axis=0)[middle], -np.sort(-upper, axis=0)[middle]
    medians, tested = np.full((2, p + 1), np.nan), np.isfinite(lower)
    medians[:, tested] = [np.nanmedian(values[:, tested], axis=0) for values in (coef, se)]
    pvalue = np.minimum(-2 * np.sort(-pvalue, axis=0)[middle], 1)
    return np.column_stack([medians[0], lower, upper, pvalue, medians[1]])
