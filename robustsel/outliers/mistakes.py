"""Asks the cell model for the mistakes that a fit could bend to: batches, and a row of totals.

It is only asked where a quick look gives a reason, since it takes as long as a small fit.
"""

import numpy as np

from ..cells.causes import FACTOR_CAUSES, totals
from ..cells.learning import learn_cells
from ..core.sample import Sample
from ..solvers.standardize import StandardizedSample
from .settings import SETTINGS

_POSITIVE = 0.97  # the share of a column above zero, from which it is an amount
_DENSER = 5.0  # how much denser a batch is than the valley before it
_MOST_CONTEXT = 50  # columns. In a wider table, the suspects are judged by themselves


def total_response(data: StandardizedSample) -> float:
    """The scaled response of a row that is the sum of all the others, or else NaN."""
    sample, y = data.sample, data.sample.y + data.offset
    if abs(2 * y[np.abs(y).argmax()] - y.sum()) > 1e-3 * abs(y.sum()):
        return np.nan
    values = np.column_stack([sample.X * data.divisor + data.centre, y])
    rows, columns = totals(values, np.ones(values.shape[1], bool))
    # A response that only takes a few values can add up by chance.
    is_total = (columns == len(data.centre)).any() and np.count_nonzero(rows == rows[-1]) > 1
    return float(sample.y[rows[-1]]) if is_total else np.nan


def batch_cells(sample: Sample, data: StandardizedSample) -> np.ndarray:
    """(rows, columns), the cells of `sample` that are in another unit, as many in their column are.

    `data` says how the sample has been scaled.
    """
    numeric = ~np.isin(sample.term_of, list(sample.codes))
    suspects = numeric & _has_a_second_mode(sample.X * data.divisor + data.centre)
    found = wrong_cells(sample, data, np.flatnonzero(suspects), FACTOR_CAUSES)
    return found & (sample.counts @ found >= SETTINGS.batch_rows)


def wrong_cells(
    sample: Sample, data: StandardizedSample, columns: np.ndarray, causes: np.ndarray | None = None
) -> np.ndarray:
    """(rows, columns), the wrong cells in these `columns`, with any cause or the given `causes`."""
    found, judged = np.zeros(sample.X.shape, bool), np.isin(np.arange(len(data.centre)), columns)
    if not len(columns):
        return found
    read = np.flatnonzero(judged | (len(judged) <= _MOST_CONTEXT))
    values = sample.X[:, read] * data.divisor[read] + data.centre[read]
    cells = learn_cells(np.c_[values, sample.y + data.offset], np.r_[judged[read], False])[1]
    if causes is not None:
        cells = cells.take(np.isin(cells.cause, causes))
    found[cells.rows, read[cells.columns]] = True
    return found


def _has_a_second_mode(values: np.ndarray) -> np.ndarray:
    """(columns,), whether on a log scale a wide valley sets a dense end of an amount apart.

    In a genuine tail the values only thin out, so those beyond a valley are no denser than it.
    """
    n, found = len(values), np.zeros(values.shape[1], bool)
    amounts = np.flatnonzero((values > 0).mean(axis=0) > _POSITIVE)
    logs = np.log(np.sort(values[:, amounts], axis=0).clip(1e-300))
    # A valley spans a few rows, and has `beyond` others outside it.
    span, beyond = max(n // 60, 2), np.arange(SETTINGS.batch_rows, n // 4)
    bulk = logs[7 * n // 10] - logs[3 * n // 10]
    for tail in (logs, -logs[::-1]):
        valley, spread = (
            tail[beyond + span - 1] - tail[beyond - 1],
            tail[3 * beyond // 4] - tail[beyond // 4],
        )
        is_wide = (valley > SETTINGS.batch_reach * bulk) & (valley < 100) & (bulk > 0)
        is_dense = (spread > 0) & (valley / span > _DENSER * spread / (beyond[:, None] / 2))
        found[amounts] |= (is_wide & is_dense).any(axis=0)
    return found
