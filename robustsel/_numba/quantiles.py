"""Weighted quantiles in linear time, and the M-scale that starts from one.

numpy's partition takes no weights, and on a dummy it is far slower than a sort. The loops here
have no branches, since these could not be predicted.
"""

import numpy as np

from .compile import lean_kernel

Array = np.ndarray


@lean_kernel
def quantiles(columns: Array, w: Array, q: float, tie: float, weights: Array, found: Array) -> None:
    """Quickselect the quantile of each ``columns[j]``. Shares within `tie` of `q` count as it.

    It overwrites `columns`, and `weights`, which is as long as `w`.
    """
    for j in range(len(found)):
        values = columns[j]
        n, total = 0, 0.0
        for i in range(len(w)):
            values[n], weights[n] = values[i], w[i]
            n += w[i] > 0
            total += w[i]
        wanted, slack, state = q * total, tie * total, 1
        below = above = np.nan  # the nearest values set aside on each side
        while n > 0:
            # A pseudo-random pivot is as good on sorted or periodic columns as on any others.
            state = state * 48271 % 2147483647
            pivot, under, through = values[state % n], 0.0, 0.0
            for i in range(n):
                under += weights[i] * (values[i] < pivot)
                through += weights[i] * (values[i] <= pivot)
            if under + slack < wanted < through - slack:
                below = above = pivot
                break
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
        found[j] = above if below != below else below if above != above else below / 2 + above / 2


@lean_kernel
def between(
    column: Array, w: Array, low: float, high: float, values: Array, weights: Array
) -> tuple[int, float]:
    """Copy the rows from `low` to `high`. Gives their number, and the weight of those below."""
    kept, under = 0, 0.0
    for i in range(len(column)):
        under += w[i] * (column[i] < low)
    for i in range(len(column)):
        value = column[i]
        values[kept], weights[kept] = value, w[i]
        kept += (low <= value) & (value <= high)
    return kept, under


@lean_kernel
def bisquare_scale(resid: Array, w: Array, target: float, scale: float) -> float:
    """From `scale`, find the one at which the weighted bisquare losses sum to `target`."""
    for _ in range(50 if scale > 0 else 0):
        loss, slope, narrowness = 0.0, 0.0, 1 / (1.5476 * scale)
        for i in range(len(w)):
            size = abs(resid[i]) * narrowness
            inside = 1 - size * size if size < 1 else 0.0
            loss += w[i] * (1 - inside * inside * inside)
            slope += w[i] * 6 * (1 - inside) * inside * inside
        # Newton's step where it is safe: near the root, and where the loss is not flat.
        near = abs(loss - target) < 0.05 * target and slope > 0.3 * target
        ratio = 1 + (loss - target) / slope if near else np.sqrt(loss / target)
        scale *= ratio
        if abs(ratio - 1) < 1e-4 or scale == 0:
            break
    return scale
