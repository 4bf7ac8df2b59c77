"""Factor levels, which a trimmed fit tends to lose whole."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from ..core.sample import Sample
from ..core.scales import quantile, weighted_mean
from .far_rows import numeric_columns
from .few_values import FewValues
from .settings import SETTINGS

_MANY_LEVELS = 6
_MOST = 0.75  # of some rows


def levels(sample: Sample) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each factor or two-valued column, each row's level, and its columns."""
    for term, codes in sample.codes.items():
        yield codes - codes.min(), np.flatnonzero(sample.term_of == term)
    X, wanted = sample.X, np.ones(len(sample.term_of), bool)
    for term in sample.codes:
        wanted[sample.term_of == term] = False
    wanted[numeric_columns(X[:: max(len(X) // 50, 1)])] = False
    for j in np.flatnonzero(wanted):
        x = X[:, j]
        if np.array_equal(is_high := x > x.min(), x == x.max()):
            yield is_high.astype(int), np.array([j])


def mostly_within(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """(rows,), whether each of a row's levels has most of its rows among `rows`."""
    within = np.ones(len(rows), bool)
    for level, _ in levels(sample):
        within &= (2 * np.bincount(level, rows) > np.bincount(level))[level]
    return within


def many_levels(sample: Sample) -> list[list[np.ndarray]]:
    """For each factor with many levels, the rows of each level that is big enough for a median."""
    factors = [level for level, _ in levels(sample) if level.max() + 1 >= _MANY_LEVELS]
    parts = [np.split(np.argsort(f, kind="stable"), np.bincount(f).cumsum()[:-1]) for f in factors]
    return [
        [rows for rows in f if sample.counts[rows].sum() >= SETTINGS.agreeing_rows] for f in parts
    ]


def less_level_medians(
    resid: np.ndarray, factors: list[list[np.ndarray]], w: np.ndarray
) -> tuple[np.ndarray, int]:
    """The residuals after a median polish by the `factors`, and how many medians that fitted."""
    resid = resid.copy()
    for factor in factors * (1 if len(factors) == 1 else 3):
        for rows in factor:
            resid[rows] -= quantile(resid[rows], w[rows])
    return resid, sum(map(len, factors))


def lost_levels(sample: Sample, z: np.ndarray, kept: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of mostly rejected levels whose residuals `z`, in scales, agree; and the columns.

    A robust fit drops a rare level with a large effect, and its dummy then has nothing to fit.
    The same happens to one dose of a few, and to the rows in which a rare amount is not zero.
    """
    w, found = sample.counts, np.zeros(len(z), bool)
    if w @ ~kept < SETTINGS.agreeing_rows:
        return np.empty(0, int), np.empty(0, int)
    wanted = np.zeros(sample.X.shape[1], bool)
    for level, columns in chain(levels(sample), _doses(sample)):
        lost = np.bincount(level, w * ~kept)
        for k in np.flatnonzero(
            (2 * lost > np.bincount(level, w)) & (lost >= SETTINGS.agreeing_rows)
        ):
            rows = np.flatnonzero(level == k)
            agree = np.abs(z[rows] - quantile(z[rows], w[rows])) < SETTINGS.agreement
            if w[rows] @ (agree & ~kept[rows]) >= w[rows].sum() / 2:
                found[rows[agree]] = wanted[columns] = True
    for column, rows, x in _rare_amounts(sample):
        lost = w[rows] * ~kept[rows]
        if lost.sum() >= SETTINGS.agreeing_rows and len(np.unique(x)) > 2:
            slope = quantile(z[rows] / x, w[rows] * np.abs(x))
            agree = np.abs(left := z[rows] - slope * x) < SETTINGS.agreement
            # Wrong cells agree on a slope too, but the kept rows would pay for that one.
            harm = (w[rows] - lost) @ (left**2 - z[rows] ** 2) / 2
            shares = [weighted_mean(agree, own) for own in (w[rows], lost)]
            if min(shares) > _MOST and harm < SETTINGS.clearly:
                found[rows[agree]] = wanted[column] = True
    return np.flatnonzero(found), np.flatnonzero(wanted)


def _doses(sample: Sample) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """As `levels`, for the numeric columns that take a few values in step."""
    probe = np.sort(sample.X[:: max(len(sample.y) // 50, 1)], axis=0)
    values = np.count_nonzero(np.diff(probe, axis=0), axis=0) + 1
    for j in np.flatnonzero((values > 2) & (values <= _MANY_LEVELS)):
        if FewValues.of(x := sample.X[:, j], sample.counts).holds(x).all():
            yield np.unique(x, return_inverse=True)[1], np.array([j])


def _rare_amounts(sample: Sample) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each column that mostly has one value, such as 0; its other rows; and their distances."""
    probe = sample.X[:: max(len(sample.y) // 50, 1)]
    middle = np.sort(probe, axis=0)[len(probe) // 2]
    for column in np.flatnonzero((probe == middle).sum(axis=0) > _MOST * len(probe)):
        gaps = sample.X[:, column] - middle[column]
        yield int(column), np.flatnonzero(gaps), gaps[gaps != 0]
