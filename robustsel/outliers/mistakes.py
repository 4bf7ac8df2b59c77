"""Asks the cell model for the mistakes that a fit could bend to: codes, batches, swaps, totals.

It is only asked where a quick look gives a reason, since it takes as long as a small fit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cells.causes import FACTOR_CAUSES, SWAP, Habits, is_usual_code, totals
from ..cells.learning import learn_cells
from ..core.matrix import outside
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


def batch_cells(data: StandardizedSample) -> np.ndarray:
    """(rows, columns), the cells that belong to a batch in another unit."""
    sample = data.sample
    suspects = _is_numeric(sample) & _has_a_second_mode(sample.X * data.divisor + data.centre)
    if not suspects.any():
        return np.zeros(sample.X.shape, bool)
    found = np.isin(_causes(data, np.flatnonzero(suspects), batches=True)[:, :-1], FACTOR_CAUSES)
    return np.asarray(found & (sample.counts @ found >= SETTINGS.batch_rows))


def possible_codes(data: StandardizedSample) -> np.ndarray:
    """(rows, columns), the far cells that hold a usual code, or a negative number among amounts."""
    sample = data.sample
    found = np.zeros(sample.X.shape, bool)
    reach = np.where(_is_numeric(sample), SETTINGS.far_code, np.inf)
    at = outside(sample.X, -reach, reach)
    values, mostly_positive = _in_own_units(sample.X[at], data, at[1]), data.centre > data.divisor
    found[at] = (values < 0) & mostly_positive[at[1]] | is_usual_code(values)
    if len(own := np.flatnonzero(found.any(axis=0))):
        values = _in_own_units(sample.X[:, own], data, own)
        found[:, own] &= Habits.of(values).rules_out(values)
    return found


@dataclass(frozen=True)
class Suspects:
    """The extreme cells and the possible codes. The cell model is asked about them at most once."""

    data: StandardizedSample
    cells: np.ndarray  # (rows, columns)

    def listed(self, among: np.ndarray) -> np.ndarray:
        """(rows, columns), the cells `among` these that the cell model lists as wrong."""
        return among & (self.causes >= 0) if among.any() else among.copy()

    @cached_property
    def causes(self) -> np.ndarray:
        """(rows, columns), the cause of each wrong cell, or -1."""
        return _causes(self.data, np.flatnonzero(self.cells.any(axis=0)))[:, :-1]


def swapped_responses(data: StandardizedSample) -> np.ndarray:
    """(rows,), those whose response was swapped with another cell."""
    partners = _is_numeric(data.sample) & (len(data.centre) <= _MOST_CONTEXT)
    return np.asarray(_causes(data, np.flatnonzero(np.r_[partners, True]))[:, -1] == SWAP)


def _causes(data: StandardizedSample, columns: np.ndarray, batches: bool = False) -> np.ndarray:
    """(rows, columns + 1), the cause of each wrong cell in these `columns`, and -1 elsewhere.

    The response is the last column. It takes twice as long if it must find `batches` too.
    """
    sample, p = data.sample, len(data.centre)
    found, judged = np.full((len(sample.y), p + 1), -1, np.int8), np.zeros(p + 1, bool)
    judged[columns] = True
    read = np.flatnonzero(judged[:p] | (p <= _MOST_CONTEXT))
    values = np.c_[_in_own_units(sample.X[:, read], data, read), sample.y + data.offset]
    read = np.r_[read, p]
    cells = learn_cells(values, judged[read], quick=range(1 - batches, 2))[1]
    found[cells.rows, read[cells.columns]] = cells.cause
    return found


def _is_numeric(sample: Sample) -> np.ndarray:
    return ~np.isin(sample.term_of, list(sample.codes))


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
        valley = tail[beyond + span - 1] - tail[beyond - 1]
        is_wide = (valley > SETTINGS.batch_reach * bulk) & (valley < 100) & (bulk > 0)
        if not is_wide.any():
            continue
        spread = tail[3 * beyond // 4] - tail[beyond // 4]
        is_dense = (spread > 0) & (valley / span > _DENSER * spread / (beyond[:, None] / 2))
        # No mistake changes a value by a smaller factor than the one from miles to kilometres.
        is_far = tail[n // 2] - tail[beyond // 2] > np.log(1.5)
        is_varied = np.cumsum(np.diff(tail, axis=0) != 0, axis=0)[beyond - 2] >= 3
        found[amounts] |= (is_wide & is_dense & is_far & is_varied).any(axis=0)
    return found
