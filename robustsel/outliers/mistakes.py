"""Asks the cell model for the mistakes that a fit could bend to: batches, and a row of totals.

It is only asked where a quick look gives a reason, since it takes as long as a small fit.
"""

import numpy as np

from ..cells.causes import FACTOR_CAUSES, totals
from ..cells.learning import learn_cells
from ..core.sample import Sample
from ..solvers.standardize import StandardizedSample
from .settings import SETTINGS

_SHARES = np.array([0.03, 0.15, 0.85, 0.97])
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
    found, values = np.zeros(sample.X.shape, bool), sample.X * data.divisor + data.centre
    numeric = ~np.isin(sample.term_of, list(sample.codes))
    suspects = numeric & _has_a_crowded_end(values)
    if not suspects.any():
        return found
    columns = np.flatnonzero(suspects | (len(suspects) <= _MOST_CONTEXT))
    values = np.column_stack([values[:, columns], sample.y + data.offset])
    cells = learn_cells(values, np.r_[suspects[columns], False])[1]
    cells = cells.take(np.isin(cells.cause, FACTOR_CAUSES))
    found[cells.rows, columns[cells.columns]] = True
    return found & (sample.counts @ found >= SETTINGS.batch_rows)


def _has_a_crowded_end(values: np.ndarray) -> np.ndarray:
    """(columns,), whether many rows of an amount lie far out, and on a log scale too."""
    places = (_SHARES * (len(values) - 1)).round().astype(int)
    found = np.zeros(values.shape[1], bool)
    amounts = np.flatnonzero((values > 0).mean(axis=0) > _SHARES[-1])
    marks = np.sort(values[:, amounts], axis=0)[places].clip(1e-300)
    steps = np.diff([marks, np.log(marks)], axis=1)
    wide = (steps[:, ::2] > SETTINGS.batch_reach * steps[:, 1:2]) & (steps[:, 1:2] > 0)
    found[amounts] = wide.all(axis=0).any(axis=0)
    return found
