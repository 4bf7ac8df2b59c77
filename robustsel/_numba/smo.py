"""Sequential minimal optimisation for epsilon-SVR, with one variable for each row.

The dual is ``min b'Kb / 2 - y'b + epsilon |b|_1`` with ``sum(b) = 0`` and ``|b_i| <= C_i``;
`gradient` is ``Kb - y``. Raising b_i costs ``gradient[i] + up[i]``, and lowering it gains
``gradient[i] + down[i]``. The optimum has no gain above any cost.
"""

import numpy as np

from .compile import kernel

Array = np.ndarray

_INDEX = (1 << 13) - 1  # so `optimise` takes at most 8,192 variables
_BLOCKED = 1e300


@kernel
def _offsets(beta: float, bound: float, epsilon: float) -> tuple[float, float]:
    up = _BLOCKED if beta >= bound else epsilon if beta >= 0.0 else -epsilon
    down = -_BLOCKED if beta <= -bound else epsilon if beta > 0.0 else -epsilon
    return up, down


@kernel
def _ranked(value: float, index: int) -> int:
    """An integer that sorts as `value` does and carries `index`, so that argmax vectorises."""
    bits = np.float64(value).view(np.int64)
    return int((bits ^ ((bits >> 63) & 0x7FFFFFFFFFFFFFFF)) & ~_INDEX | index)


@kernel
def optimise(
    K: Array, bounds: Array, epsilon: float, tol: float, budget: int, beta: Array, gradient: Array
) -> int:
    """Update pairs chosen by second-order gain (Fan, Chen and Lin 2005); give their number."""
    n = len(beta)
    up, down, diagonal = np.empty(n), np.empty(n), np.empty(n, np.float32)
    for t in range(n):
        up[t], down[t] = _offsets(beta[t], bounds[t], epsilon)
        diagonal[t] = K[t, t]
    i, j, step, cost = 0, 0, 0.0, 0.0
    for iteration in range(budget + 1):
        best = -(1 << 63)
        for t in range(n):
            gradient[t] += step * (np.float64(K[i, t]) - np.float64(K[j, t]))
            best = max(best, _ranked(cost - gradient[t] - up[t], t))
        i = best & _INDEX
        cost, own = gradient[i] + up[i], diagonal[i]
        # The partner need only be nearly the best, so single precision serves, at twice the speed.
        keenest, violated, limit = np.int32(0), np.int32(0), np.float32(tol)
        for t in range(n):
            gain = max(np.float32(gradient[t] + down[t] - cost), np.float32(0))
            rough = max(own + diagonal[t] - K[i, t] - K[i, t], np.float32(1e-12))
            violated = np.int32(violated + (gain > limit))
            bits = np.float32(gain * gain / rough).view(np.int32)
            keenest = max(keenest, np.int32(bits & ~_INDEX | t))
        if violated == 0 or iteration == budget:
            return iteration
        j = int(keenest) & _INDEX
        curvature = max(float(own) - 2.0 * K[i, j] + diagonal[j], 1e-12)
        # A variable stops at its bound, or at zero, where its slope changes.
        top = 0.0 if beta[i] < 0.0 else bounds[i]
        bottom = 0.0 if beta[j] > 0.0 else -bounds[j]
        step = min((gradient[j] + down[j] - cost) / curvature, top - beta[i], beta[j] - bottom)
        beta[i] = top if step == top - beta[i] else beta[i] + step
        beta[j] = bottom if step == beta[j] - bottom else beta[j] - step
        up[i], down[i] = _offsets(beta[i], bounds[i], epsilon)
        up[j], down[j] = _offsets(beta[j], bounds[j], epsilon)
    return budget


@kernel
def survey(
    bounds: Array, epsilon: float, beta: Array, gradient: Array, rise: Array, fall: Array
) -> tuple[float, float, int]:
    """The largest violation, the bias, and the number of free variables.

    `rise` and `fall` get how far each variable is from wanting to move that way.
    """
    least, most, total, free = _BLOCKED, -_BLOCKED, 0.0, 0
    for t in range(len(beta)):
        up, down = _offsets(beta[t], bounds[t], epsilon)
        rise[t], fall[t] = gradient[t] + up, -gradient[t] - down
        least, most = min(least, rise[t]), max(most, -fall[t])
        if up == down and beta[t] != 0.0:
            total += rise[t]
            free += 1
    for t in range(len(beta)):
        rise[t] -= most
        fall[t] += least
    return most - least, -total / free if free else -(least + most) / 2, free


@kernel
def gather(K: Array, rows: Array, out: Array) -> None:
    for a in range(len(rows)):
        source = K[rows[a]]
        for b in range(len(rows)):
            out[a, b] = source[np.uint64(rows[b])]


@kernel
def accumulate(K: Array, rows: Array, changes: Array, gradient: Array) -> None:
    for a in range(len(rows)):
        row, change = rows[a], changes[a]
        for t in range(len(gradient)):
            gradient[t] += change * K[row, t]
