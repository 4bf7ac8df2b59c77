"""Weighted quantiles in linear time, and the M-scale that starts from one.

numpy's partition takes no weights, and on a dummy it is far slower than a sort. The loops over
the rows have no branches, since these could not be predicted.
"""

import numpy as np

from .compile import lean_kernel

Array = np.ndarray

_TIE = 1e-12  # of the total weight, within which a share counts as the one that is wanted
_MOST_MISSES = 5


@lean_kernel
def quantiles(columns: Array, w: Array, q: float, hints: Array, room: Array, found: Array) -> None:
    """Find the quantile of each ``columns[j]``, by narrowing a bracket around it.

    The pivots are first ``hints[:, j]``, which must be values of the column, and then random rows.
    Weighing the rows below a pivot is far quicker than moving them. So those inside the bracket are
    only gathered, in the (2, rows) `room`, once they are hard to hit.
    """
    total = 0.0
    for i in range(len(w)):
        total += w[i]
    for j in range(len(found)):
        values, weights, n = columns[j], w, len(w)
        wanted, slack, passed = q * total, _TIE * total, 0.0
        below = above = np.nan
        state, turn, misses = 1, 0, 0
        while n > 0:
            # A pseudo-random pivot is as good on sorted or periodic columns as on any others.
            state = state * 48271 % 2147483647
            k, hinted = state * n >> 31, turn < len(hints)
            pivot = hints[turn, j] if hinted else values[k] if weights[k] > 0 else np.nan
            turn, misses = turn + 1, misses + 1
            if not (pivot != pivot or pivot <= below or pivot >= above):
                under, through, misses = 0.0, 0.0, 0
                for i in range(n):
                    value, weight = values[i], weights[i]
                    under += weight if value < pivot else 0.0
                    through += weight if value <= pivot else 0.0
                if wanted <= under + slack:
                    above = pivot
                elif wanted >= through - slack:
                    below, passed = pivot, through
                else:
                    below = above = pivot
                    break
            elif misses > _MOST_MISSES:
                kept = 0
                for i in range(n):
                    room[0, kept], room[1, kept] = value, weight = values[i], weights[i]
                    kept += ~(
                        (value != value) | (value <= below) | (value >= above) | (weight <= 0)
                    )
                values, weights, n = room[0], room[1], kept
                wanted, passed, misses = wanted - passed, 0.0, 0
        found[j] = above if below != below else below if above != above else below / 2 + above / 2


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
