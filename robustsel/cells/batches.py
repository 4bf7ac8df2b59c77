"""Finds a batch in another unit that is so large that no robust model could learn around it."""

import numpy as np

from ..core.scales import root_mean_square
from .causes import FACTORS

_LEAST_ROWS = 6  # on each side of a split
_MOST_SHARE = 0.38  # of the rows beyond a valley. Two even humps are rather two populations
_LEAST_FACTOR = 1.5  # between the two sides. From miles to kilometres is 1.6
_LEAST_VALUES = 8  # distinct ones in each group, or the groups are only levels
PREDICTED = 0.3  # the R-squared from which other columns explain a group, which is then genuine
_UNRELATED = 0.05  # the same, if the groups overlap
_SHARES = np.r_[0.03, 0.05, 0.08:0.93:0.04, 0.95, 0.97]  # of the rows, below a split
_VALLEY, _GAP = 3.0, 5.0  # the least distance of the sides' medians, in their interquartile ranges
_SPARSE = 0.4  # the least share of that distance that the values nearest to the split span
_ALIKE = 1.6  # the largest ratio of the two ranges
_VAST = 80.0  # genuine groups, such as prices in two seasons, often differ by less
_CONTEXT = 10  # columns
_LOG_FACTORS = np.log(FACTORS[FACTORS > 1])


def large_batches(X: np.ndarray, judged: np.ndarray, any_rows: bool) -> np.ndarray:
    """(rows, columns), the smaller group of each column that splits into two like groups.

    Beyond a gap, a group that the other columns predict, such as one site, only counts with
    `any_rows`, and if its factor is vast. Groups that overlap must also be equally wide.
    """
    found = np.zeros(X.shape, bool)
    columns = np.flatnonzero(judged & (np.mean(X > 0, axis=0) > 0.9))
    logs = np.log(np.where(X[:, columns] > 0, X[:, columns], np.nan))
    edges = splits(logs)
    for k in np.flatnonzero(~np.isnan(edges)):
        own = logs[:, k]
        low, high = own < edges[k], own >= edges[k]
        rows = low if low.sum() < high.sum() else high
        if _differ_by_a_unit(own[low], own[high]):
            is_vast = any_rows and np.median(own[high]) - np.median(own[low]) > np.log(_VAST)
            is_batch = is_vast or _told_by_others(rows, X, columns[k]) < PREDICTED
            found[:, columns[k]] = rows & is_batch
    if len(columns) and 4 * X.shape[1] < len(X):
        # Allowing for the other columns narrows both groups, which can show a valley between them.
        context = X.copy()
        context[:, columns] = logs
        # The residuals are on the scale of the logarithms again.
        resid = given_the_others(_standardised(context))[:, columns] * np.nanstd(logs, axis=0)
        valleys = splits(resid, overlapping=True)
        for k in np.flatnonzero(np.isnan(edges) & ~np.isnan(valleys)):
            upper = resid[:, k] > valleys[k]
            found[:, columns[k]] = _overlapping_batch(X, columns[k], logs[:, k], upper)
    return found


def _overlapping_batch(X: np.ndarray, j: int, logs: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """(rows,), any batch in column j, whose `logs` split into the `upper` rows and the others."""
    known = ~np.isnan(logs)
    rows = known & (upper if upper.mean() < 0.5 else ~upper)
    is_unit = _differ_by_a_unit(logs[known & ~upper], logs[known & upper], _ALIKE)
    return np.asarray(rows & (is_unit and _told_by_others(rows, X, j) < _UNRELATED))


def _differ_by_a_unit(low: np.ndarray, high: np.ndarray, alike: float = np.inf) -> bool:
    """Whether these two groups of logarithms coincide once a usual factor is taken out.

    The ratio of their widths may be up to `alike`.
    """
    if min(len(np.unique(low)), len(np.unique(high))) < _LEAST_VALUES:
        return False
    first, middle, third = np.array([np.quantile(g, [0.25, 0.5, 0.75]) for g in (low, high)]).T
    narrow, wide = sorted(third - first)
    misfit = np.abs(middle[1] - middle[0] - _LOG_FACTORS).min()
    return bool(misfit < narrow / 2 and wide <= alike * narrow)


def _told_by_others(rows: np.ndarray, X: np.ndarray, column: int) -> float:
    """The R-squared with which the other columns say which these `rows` are."""
    Z = _standardised(np.delete(X, column, axis=1))
    return explained_share(rows, Z[:, np.argsort(-np.abs(rows @ Z))[:_CONTEXT]])


def _standardised(X: np.ndarray) -> np.ndarray:
    """Blanks and constant columns become 0."""
    X = np.ma.masked_invalid(X)
    return np.asarray(((X - X.mean(axis=0)) / X.std(axis=0)).filled(0))


def splits(logs: np.ndarray, overlapping: bool = False) -> np.ndarray:
    """(columns,), the value that divides each column into two distinct groups, or NaN for none.

    A gap must lie between the groups, or a valley if they may be `overlapping`. NaN has no say.
    """
    ordered, quarters = np.sort(logs, axis=0), np.arange(1, 4)[:, None, None]
    counts, columns = np.count_nonzero(~np.isnan(logs), axis=0), np.arange(logs.shape[1])
    shares = _SHARES[np.minimum(_SHARES, 1 - _SHARES) < _MOST_SHARE] if overlapping else _SHARES
    below = np.outer(shares, counts).astype(int).clip(_LEAST_ROWS, counts - _LEAST_ROWS)
    # (3, splits, columns), the quartiles of the values on each side.
    low = ordered[quarters * below // 4, columns]
    high = ordered[below + quarters * (counts - below) // 4, columns]
    distance, near = high[1] - low[1], np.minimum(below, counts - below) // 3
    # A long tail has a distant side too, but there the values near the split lie close together.
    is_sparse = ordered[below + near, columns] - ordered[below - near, columns] > _SPARSE * distance
    width = np.maximum(low[2] - low[0], high[2] - high[0]) + 1e-9
    apart = distance / width * (is_sparse & (distance > np.log(_LEAST_FACTOR)))
    best = apart.argmax(axis=0), columns
    is_split = apart[best] > (_VALLEY if overlapping else _GAP)
    return np.where(is_split, (low[1] + high[1])[best] / 2, np.nan)


def given_the_others(X: np.ndarray) -> np.ndarray:
    """Each column's residuals from a ridge fit to the others."""
    (n, p), X = X.shape, X - X.mean(axis=0)
    sd = root_mean_square(X, np.full(n, 1 / n)) + 1e-300
    X /= sd
    precision = np.linalg.inv(X.T @ X / n + (0.01 + p / n) * np.eye(p))
    return np.asarray(X @ precision * (sd / precision.diagonal()))


def explained_share(rows: np.ndarray, X: np.ndarray) -> float:
    """The adjusted R-squared of an indicator of these `rows`, in a ridge fit to X."""
    resid = given_the_others(np.column_stack([X.clip(-3, 3), rows]))[:, -1]
    return float(1 - resid @ resid / max(len(X) - X.shape[1], 1) / rows.var())
