"""The numbers that people write for a missing value, and where a column shows them to be that."""

import numpy as np

from ..core.scales import weighted_mean

_NINES = 10.0 ** np.arange(1, 10) - 1
_CODES = np.sort(
    np.r_[0, -1, _NINES, -_NINES, _NINES[:4] + 0.9, -_NINES[:4] - 0.9, _NINES[:4] + 0.99]
)
# Surveys tell the reasons for a blank apart with the likes of 77, 88, 97, 98, -7 and -8.
_REASONS = np.r_[_NINES[1:] - 1, _NINES[1:] - 2, _NINES[1:] * 7 / 9, _NINES[1:] * 8 / 9]
_ALL_CODES = np.sort(np.r_[_CODES, _REASONS, -_REASONS, -7, -8])
_FEWEST = 4  # codes beside a scale, from which they are sure
_FEWEST_TIMES = 12  # distinct ones. Fewer may be a schedule of visits, with growing steps
_PRICED = 0.6  # the share of a column's values that end in 9, from which it holds prices
_DEAREST = 4.0  # the most that such a price is, over the next
_TIME_GAP = 1.5  # a code, over the last other time


def may_be_code(values: np.ndarray) -> np.ndarray:
    """Whether each is a number that people write for a missing value, such as 0, -9 or 998."""
    return _is_among(values, _ALL_CODES)


def ends_in_a_code(X: np.ndarray) -> np.ndarray:
    """Whether each column's least or greatest value may be a code other than 0."""
    ends = np.array([np.fmin.reduce(X), np.fmax.reduce(X)])
    return np.asarray((may_be_code(ends) & (ends != 0)).any(axis=0))


def _is_among(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """As numpy's isin, but quicker, since the `codes` are sorted."""
    return np.asarray(codes[codes[:-1].searchsorted(values)] == values)


def codes_beside_a_scale(column: np.ndarray, least: int = _FEWEST) -> np.ndarray:
    """(rows,), the codes beside a run of whole numbers, such as 9 beside ratings of 1 to 5.

    There must be `least` of them. So many would otherwise pass for a long tail.
    """
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    runs = np.cumsum(np.diff(values, prepend=values[:1]) >= 3)
    is_code = may_be_code(values) & (values != 0) | np.isin(values, (7, 8)) & (9 in values)
    on_scale = np.isin(runs, runs[~is_code])
    scale = values[on_scale]
    is_scale = len(scale) > 1 and not (scale % 1).any() and np.ptp(scale) + 1 < 1.2 * len(scale)
    return np.isin(column, values[~on_scale]) & (is_scale and counts[~on_scale].sum() >= least)


def codes_among_times(times: np.ndarray, events: np.ndarray, w: np.ndarray) -> np.ndarray:
    """(rows,), the codes such as 9999 that lie far beyond all other times to an event.

    Where such rows hardly ever have an event, the code means "never", and the censored are sound.
    """
    suspects = may_be_code(times) & (times >= 99)
    others = np.unique(times[~suspects])
    found = suspects & (times > _TIME_GAP * others.max(initial=0))
    if len(others) < _FEWEST_TIMES or not 0 < w @ found < w.sum() / 2:
        return np.zeros(len(times), bool)
    is_unknown = 3 * weighted_mean(events, w * found) > weighted_mean(events, w * ~found)
    return np.asarray(found & (events | is_unknown))


def scale_codes(X: np.ndarray, judged: np.ndarray) -> np.ndarray:
    """(rows, columns), the `codes_beside_a_scale` in the `judged` columns."""
    found = np.zeros(X.shape, bool)
    for j in np.flatnonzero(judged & ends_in_a_code(X)):
        found[:, j] = codes_beside_a_scale(X[:, j])
    return found


def without_codes(X: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Return X with NaN for the usual codes, and for a survey's if those recur beyond a gap."""
    if not (suspects := may_be_code(X) & (X != 0)).any():
        return np.where(X == 0, np.nan, X)
    others = np.where(suspects, np.nan, X)
    low, high = (end.reduce(others, initial=np.nan) for end in (np.fmin, np.fmax))
    gap = np.maximum(high / 10 - low / 10, 3.5 * step)
    apart = suspects & ((np.where(low < 0, low - gap, -2) > X) | (high + gap < X))
    are_codes = (X == 0) | apart & (apart.sum(axis=0) >= 3)
    are_codes[suspects] |= _is_among(X[suspects], _CODES)
    # Nines are one more price where most prices end in them, as 199 and 4.99 do.
    is_priced = _share_ending_in_nine(others, step) > _PRICED
    are_codes &= ~(is_priced & (X > 0) & (high > X / _DEAREST))
    # The last of even steps, as in 33, 66 and 99, is no code.
    for end, side in ((high, 1), (low, -1)):
        inner = np.fmax.reduce(np.where(others == end, np.nan, side * others), initial=np.nan)
        are_codes &= (X == 0) | (end - side * inner / 2 != X / 2)
    return np.where(are_codes, np.nan, X)


def _share_ending_in_nine(X: np.ndarray, step: np.ndarray) -> np.ndarray:
    """(columns,). A column that is not rounded to a `step` has no last digit."""
    digits = np.round(X.clip(0, 1e15) / np.where(step > 0, step, np.inf)) % 10
    return np.asarray((digits == 9).sum(axis=0) / (X > 0).sum(axis=0).clip(1))
