"""Weighted quantiles in linear time, and the M-scale that starts from one.

numpy's partition takes no weights, and on a dummy it is far slower than a sort. The loops here
have no branches, since these could not be predicted.
"""

import numpy as np

from .compile import kernel

Array = np.ndarray


@kernel
def _gather(
    column: Array, w: Array, step: int, low: float, high: float, values: Array, weights: Array
) -> int:
    """Copy every `step`-th row that has weight and lies from `low` to `high`, and count them."""
    kept = 0
    for i in range(0, len(column), step):
        value = column[i]
        values[kept], weights[kept] = value, w[i]
        kept += (low <= value) & (value <= high) & (w[i] > 0)
    return kept


@kernel
def _weigh(column: Array, w: Array, low: float, high: float) -> tuple[float, float, float]:
    """The weight below `low`, the weight up to and with `high`, and all of it."""
    under = through = total = 0.0
    for i in range(len(column)):
        under += w[i] * (column[i] < low)
        through += w[i] * (column[i] <= high)
        total += w[i]
    return under, through, total


@kernel
def _select(values: Array, weights: Array, n: int, wanted: float, slack: float) -> float:
    """Quickselect the value with the weight `wanted` below it, overwriting the first `n` rows."""
    below = above = np.nan  # the nearest values set aside on each side
    state = 1
    while n > 0:
        # A pseudo-random pivot is as good on sorted or periodic columns as on any others.
        state = state * 48271 % 2147483647
        pivot = values[state % n]
        under = through = 0.0
        for i in range(n):
            under += weights[i] * (values[i] < pivot)
            through += weights[i] * (values[i] <= pivot)
        if under + slack < wanted < through - slack:
            return pivot
        down, kept = wanted <= under + slack, 0
        for i in range(n):
            value = values[i]
            values[kept], weights[kept] = value, weights[i]
            kept += (value < pivot) if down else (value > pivot)
        n = kept
        if down:
            above = pivot
        else:
            below, wanted = pivot, wanted - through
    return above if np.isnan(below) else below if np.isnan(above) else below / 2 + above / 2


@kernel
def quantiles(columns: Array, w: Array, q: float, found: Array) -> None:
    """Store the quantile of each ``columns[j]``."""
    values, weights = np.empty(len(w)), np.empty(len(w))
    for j in range(len(found)):
        n, total = np.int64(0), 0.0
        for i in range(len(w)):
            values[n], weights[n] = columns[j, i], w[i]
            n += w[i] > 0
            total += w[i]
        found[j] = _select(values, weights, n, q * total, 1e-12 * total)


@kernel
def _of_probe(column: Array, w: Array, step: int, q: float, values: Array, weights: Array) -> float:
    n = _gather(column, w, step, -np.inf, np.inf, values, weights)
    total = _weigh(values[:n], weights[:n], 0.0, 0.0)[2]
    return _select(values, weights, n, q * total, 1e-12 * total)


@kernel
def tall_quantile(column: Array, w: Array, q: float, values: Array, weights: Array) -> float:
    """Search only the rows that a probe places near the quantile. The last two are scratch."""
    step = round(len(w) ** (1 / 3))
    share = 2 * (step / len(w)) ** 0.5
    low = _of_probe(column, w, step, q - share, values, weights)
    high = _of_probe(column, w, step, q + share, values, weights)
    under, through, total = _weigh(column, w, low, high)
    if not under + 1e-9 * total < q * total < through - 1e-9 * total:
        low, high, under = -np.inf, np.inf, 0.0
    n = _gather(column, w, np.int64(1), low, high, values, weights)
    return _select(values, weights, n, q * total - under, 1e-12 * total)


@kernel
def bisquare_scale(resid: Array, w: Array, target: float, scale: float) -> float:
    """From `scale`, find the one at which the weighted bisquare losses sum to `target`."""
    for _ in range(50 if scale > 0 else 0):
        loss, reach = 0.0, 1.5476 * scale
        for i in range(len(w)):
            size = min(abs(resid[i]) / reach, 1.0)
            inside = 1 - size * size
            loss += w[i] * (1 - inside * inside * inside)
        ratio = np.sqrt(loss / target)
        scale *= ratio
        if abs(ratio - 1) < 1e-4 or scale == 0:
            break
    return scale
