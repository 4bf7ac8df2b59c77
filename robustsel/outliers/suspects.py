"""Quick looks for mistakes: a row of totals, a code, or a batch in another unit.

They decide whether the cell model is asked, since that takes a third as long as a small fit.
"""

import numpy as np

from ..cells.causes import FEW, Habits, is_usual_code, totals
from ..core.matrix import outside
from ..core.sample import Sample
from ..core.scales import mad, root_mean_square
from ..families import family_of
from ..solvers.standardize import StandardizedSample
from .settings import SETTINGS

MOST_CONTEXT = 50  # columns. In a wider table, the suspects are judged by themselves
_POSITIVE = 0.97  # the share of a column above zero, from which it is an amount
_BATCH_SHARES = np.array([0.025, 0.05, 0.1, 0.2])  # of the rows
_LEAST_FACTOR = 1.6  # of a batch, as from miles to kilometres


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


def possible_codes(data: StandardizedSample) -> np.ndarray:
    """(rows, columns + 1), the far cells that hold a usual code, and negative ones among amounts.

    The response is the last column.
    """
    sample, found = data.sample, np.zeros((len(data.sample.y), len(data.centre) + 1), bool)
    centre, divisor = scales_with_response(data)
    scaled = np.column_stack([sample.X, sample.y / divisor[-1]])
    is_judged = np.r_[is_numeric(sample), not family_of(sample).repeats_by_chance()]
    reach = np.where(is_judged, SETTINGS.far_code, np.inf)
    at = outside(scaled, -reach, reach)
    found[at] = is_usual_code(in_own_units(scaled[at], centre[at[1]], divisor[at[1]]))
    negative = scaled < -centre / divisor - 1e-6
    found |= negative & is_judged & (negative.mean(axis=0) <= FEW)
    if len(own := np.flatnonzero(found.any(axis=0))):
        values = in_own_units(scaled[:, own], centre[own], divisor[own])
        found[:, own] &= Habits.of(values).rules_out(values)
    return found


def scales_with_response(data: StandardizedSample) -> tuple[np.ndarray, np.ndarray]:
    """The columns' centres and divisors, and then the response's, which is not yet divided."""
    y = data.sample.y
    spread = mad(y, data.sample.counts) or np.abs(y).max() or 1.0
    return np.r_[data.centre, data.offset], np.r_[data.divisor, spread]


def is_numeric(sample: Sample) -> np.ndarray:
    return ~np.isin(sample.term_of, list(sample.codes))


def in_own_units(scaled: np.ndarray, centre: np.ndarray, divisor: np.ndarray) -> np.ndarray:
    """Undoing the scaling leaves rounding noise, which would hide a code such as 0 or -9."""
    unit = 10.0 ** np.ceil(5 - np.log10(1e-6 * np.abs(centre) + divisor))
    return np.asarray(np.round((scaled * divisor + centre) * unit) / unit)


def possible_batches(data: StandardizedSample) -> np.ndarray:
    """(columns,), the amounts in which a tight group is several times what its rows imply."""
    sample, found = data.sample, np.zeros(len(data.centre), bool)
    values = sample.X * data.divisor + data.centre
    is_positive = values > 1e-9 * data.divisor
    amounts = np.flatnonzero(is_numeric(sample) & (is_positive.mean(axis=0) > _POSITIVE))
    # A column with a few values, such as a count of rooms, has a valley between any two.
    steps = np.count_nonzero(np.diff(np.sort(values[:, amounts], axis=0), axis=0), axis=0)
    amounts, n = amounts[steps >= SETTINGS.few_values], len(values)
    shares = _BATCH_SHARES[n * _BATCH_SHARES >= 0.75 * SETTINGS.batch_rows]
    if not (len(amounts) and len(shares)):
        return found
    logs = np.log(np.where(is_positive, values, np.abs(data.centre) + 1e-300)[:, amounts])
    if len(found) <= MOST_CONTEXT:
        values[:, amounts] = logs
        logs = _given_the_others(np.column_stack([values, sample.y]))[:, amounts]
    logs = np.sort(logs, axis=0)
    # The quartiles of the bulk, a place short of the group, and the group's own quartiles.
    places = np.r_[
        np.outer([0.25, 0.5, 0.75], 1 - shares), 1 - np.outer([1.25, 0.75, 0.5, 0.25], shares)
    ]
    at = (n * places).astype(int)
    low, middle, high, short, first, centre, last = np.hstack([logs[at], -logs[::-1][at]])
    least = np.maximum(np.log(_LEAST_FACTOR), SETTINGS.batch_reach * (high - low))
    # In a genuine tail the values only thin out, so the group is no denser than those before it.
    found[amounts] = ((centre - middle > least) & (first - short > last - first)).any(axis=0)
    return found


def _given_the_others(X: np.ndarray) -> np.ndarray:
    """Each column's residuals from a ridge fit to the others."""
    (n, p), X = X.shape, X - X.mean(axis=0)
    sd = root_mean_square(X, np.full(n, 1 / n)) + 1e-300
    X /= sd
    precision = np.linalg.inv(X.T @ X / n + (0.01 + p / n) * np.eye(p))
    return np.asarray(X @ precision * (sd / precision.diagonal()))
