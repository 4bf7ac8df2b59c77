"""Asks the cell model for the mistakes that a fit could bend to: codes, batches and totals.

It is only asked where a quick look gives a reason, since it takes as long as a small fit.
"""

import numpy as np

from ..cells.causes import FACTOR_CAUSES, Habits, is_usual_code, totals
from ..cells.learning import learn_cells
from ..core.matrix import outside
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


def mistaken_cells(data: StandardizedSample, isolated: np.ndarray) -> np.ndarray:
    """(rows, columns), the cells that are codes, have the wrong sign or are in a batch.

    The `isolated` cells are known already.
    """
    sample = data.sample
    numeric = ~np.isin(sample.term_of, list(sample.codes))
    ruled_out = _ruled_out(data, numeric, isolated)
    suspects = numeric & _has_a_second_mode(sample.X * data.divisor + data.centre)
    if not len(columns := np.flatnonzero(suspects | ruled_out.any(axis=0))):
        return ruled_out
    causes = causes_of_cells(data, columns)
    in_batch = np.asarray(np.isin(causes, FACTOR_CAUSES))
    in_batch &= sample.counts @ in_batch >= SETTINGS.batch_rows
    return np.asarray(in_batch | ruled_out & (causes >= 0))


def _ruled_out(data: StandardizedSample, among: np.ndarray, isolated: np.ndarray) -> np.ndarray:
    """(rows, columns), the far cells that hold a code, or a negative number among amounts."""
    sample = data.sample
    found, reach = np.zeros_like(isolated), np.where(among, SETTINGS.far_code, np.inf)
    at = outside(sample.X, -reach, reach)
    values, mostly_positive = _in_own_units(sample.X[at], data, at[1]), data.centre > data.divisor
    found[at] = ((values < 0) & mostly_positive[at[1]] | is_usual_code(values)) & ~isolated[at]
    if len(own := np.flatnonzero(found.any(axis=0))):
        values = _in_own_units(sample.X[:, own], data, own)
        found[:, own] &= Habits.of(values).rules_out(values)
    return found


def causes_of_cells(data: StandardizedSample, columns: np.ndarray) -> np.ndarray:
    """(rows, columns), the cause of each wrong cell in these `columns`, and -1 everywhere else."""
    sample = data.sample
    found, judged = np.full(sample.X.shape, -1, np.int8), np.zeros(len(data.centre), bool)
    if len(columns):
        judged[columns] = True
        read = np.flatnonzero(judged | (len(judged) <= _MOST_CONTEXT))
        values = np.c_[_in_own_units(sample.X[:, read], data, read), sample.y + data.offset]
        cells = learn_cells(values, np.r_[judged[read], False], quick=True)[1]
        found[cells.rows, read[cells.columns]] = cells.cause
    return found


def _in_own_units(scaled: np.ndarray, data: StandardizedSample, columns: np.ndarray) -> np.ndarray:
    """Undoing the scaling leaves rounding noise, which would hide a code such as 0 or -9."""
    divisor, centre = data.divisor[columns], data.centre[columns]
    unit = 10.0 ** np.ceil(5 - np.log10(1e-6 * np.abs(centre) + divisor))
    return np.asarray(np.round((scaled * divisor + centre) * unit) / unit)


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
    # A column with a few values, such as a count of rooms, has a valley between any two.
    bulk *= np.count_nonzero(np.diff(logs, axis=0), axis=0) >= SETTINGS.few_values
    for tail in (logs, -logs[::-1]):
        valley, spread = (
            tail[beyond + span - 1] - tail[beyond - 1],
            tail[3 * beyond // 4] - tail[beyond // 4],
        )
        is_wide = (valley > SETTINGS.batch_reach * bulk) & (valley < 100) & (bulk > 0)
        is_dense = (spread > 0) & (valley / span > _DENSER * spread / (beyond[:, None] / 2))
        found[amounts] |= (is_wide & is_dense).any(axis=0)
    return found
