"""Weighted coordinate descent, and the other steps of a trimmed fit.

Matrices arrive transposed and in C order, so that ``A[j]`` is column j. Row weights ``u`` sum to
one. Coefficient j is penalised on the scale ``unit[j] * beta[j]``.
"""

import numpy as np

from .compile import lean_kernel

Array = np.ndarray

L1, MCP, SCAD = 0, 1, 2
# MCP bends at 1.5: the usual 3 leaves weak slopes still shrunk where noise columns enter.
MCP_BEND, SCAD_BEND = 1.5, 3.7
FLAT = 1e-24  # times its squared mean, the variance that rounding gives a constant column


@lean_kernel
def variances(A: Array, u: Array, mean: Array, found: Array) -> None:
    """Store each column's weighted mean square about its `mean`, with no copy of A."""
    for j in range(len(mean)):
        total = 0.0
        for i in range(len(u)):
            gap = A[j, i] - mean[j]
            total += u[i] * gap * gap
        found[j] = total


@lean_kernel
def descend(
    A: Array,
    gram: bool,
    u: Array,
    centred: bool,
    mean: Array,
    curvature: Array,
    unit: Array,
    factor: Array,
    box: Array,
    working: Array,
    waits: Array,
    state: Array,
    gradient: Array,
    beta: Array,
    turns: Array,
    l1s: Array,
    l2: float,
    screen: float,
    shape: int,
    tol: float,
    max_sweeps: int,
    variance: float,
    least: float,
    found: Array,
) -> int:
    """Minimise half the weighted mean square plus the penalty, in place, at each of `l1s` in turn.

    Counts those before the first that stalls. Row k of `found` gets the mean square, the number of
    slopes and the slopes at ``l1s[k]``. The mean square starts as `variance` and is never below
    `least`, and `tol` is relative to it.

    With `gram`, A is the centred Gram matrix and `state` is the gradient; otherwise `state` is
    ``u * residual``. Columns are visited in the order of `turns`. Those whose last `gradient` is
    at most `screen` wait until the rest have converged; after the first level, the strong rule
    sets it. `box` has a row of lower bounds, and one of upper bounds. `working` and `waits` are
    scratch space, with an integer for each column.

    A negative curvature is filled in when its column is first needed. MCP and SCAD
    are majorised by their tangent at each update, so every update lowers the objective.
    """
    p, m = len(beta), len(state)
    for level in range(len(l1s)):
        l1, enough = l1s[level], tol * max(variance, least)
        if level:
            screen = max(2 * l1 - l1s[level - 1], l1 / 2)
        size = 0
        for j in turns:
            waits[j] = 0
            if curvature[j] == 0.0:
                continue
            if beta[j] != 0.0 or abs(gradient[j]) > screen * factor[j] * unit[j]:
                working[size] = j
                size += 1
            else:
                waits[j] = 1
        everything = True
        for _ in range(max_sweeps):
            largest = 0.0
            for k in range(size):
                j = working[k]
                old = beta[j]
                if old == 0.0 and not everything:
                    continue
                if curvature[j] < 0.0:
                    centre = total = 0.0
                    for i in range(m if centred else 0):
                        centre += u[i] * A[j, i]
                    for i in range(m):
                        total += u[i] * (A[j, i] - centre) * (A[j, i] - centre)
                    mean[j], curvature[j] = centre, total if total > FLAT * centre * centre else 0.0
                if curvature[j] == 0.0:
                    beta[j] = 0.0
                    continue
                if gram:
                    slope = state[j]
                else:
                    slope = 0.0
                    for i in range(m):
                        slope += A[j, i] * state[i]
                gradient[j] = slope
                threshold = l1 * factor[j]
                scaled = abs(old) * unit[j]
                if shape == MCP:
                    threshold = max(threshold - scaled / MCP_BEND, 0.0)
                elif shape == SCAD and scaled > threshold:
                    threshold = max(SCAD_BEND * threshold - scaled, 0.0) / (SCAD_BEND - 1.0)
                target = slope + curvature[j] * old
                # The margin keeps rounding from admitting the twin of an active column.
                excess = abs(target) - threshold * unit[j]
                new = 0.0
                if excess > 1e-10 * abs(target):
                    new = excess / (curvature[j] + l2 * factor[j] * unit[j] * unit[j])
                    new = new if target > 0.0 else -new
                new = min(max(new, box[0, j]), box[1, j])
                change = new - old
                if change == 0.0:
                    continue
                beta[j] = new
                variance -= change * (2 * slope - curvature[j] * change)
                largest = max(largest, curvature[j] * change * change)
                if gram:
                    for i in range(m):
                        state[i] -= change * A[j, i]
                else:
                    centre = mean[j]
                    for i in range(m):
                        state[i] -= change * u[i] * (A[j, i] - centre)
            if largest > enough or not everything:
                everything = largest <= enough
                continue
            # In the order of memory: that of `turns` would miss the cache at every column.
            for j in range(p):
                if not waits[j]:
                    continue
                if gram:
                    slope = state[j]
                else:
                    slope = 0.0
                    for i in range(m):
                        slope += A[j, i] * state[i]
                gradient[j] = slope
            before = size
            for j in turns:
                if waits[j] and abs(gradient[j]) > l1 * factor[j] * unit[j]:
                    working[size], waits[j] = j, 0
                    size += 1
            if size == before:
                break
        else:
            return level
        found[level, 0], found[level, 1] = max(variance, least), 0.0
        for j in range(p):
            found[level, 2 + j] = beta[j]
            found[level, 1] += beta[j] != 0.0
    return len(l1s)


@lean_kernel
def trim(resid: Array, w: Array, keep: float, order: Array, u: Array) -> float:
    """Give `u` the share of each row among the `keep` units of weight that fit best.

    Returns the sum of the changes in `u`. `order` is any order of the rows, and is overwritten.
    """
    low, high, room = 0, len(order), keep
    while high - low > 1:
        pivot = abs(resid[order[(low + high) // 2]])
        left, right, below = low, high - 1, 0.0
        while left <= right:
            while abs(resid[order[left]]) < pivot:
                left += 1
            while abs(resid[order[right]]) > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left += 1
                right -= 1
        split = left if left < high else high - 1
        for k in range(low, split):
            below += w[order[k]]
        if below < room:
            low, room = split, room - below
        else:
            high = split
    moved = 0.0
    for k in range(len(order)):
        share = (w[order[k]] if k < low else room if k == low else 0.0) / keep
        moved += abs(share - u[order[k]])
        u[order[k]] = share
    return moved


@lean_kernel
def residuals(
    A: Array, y: Array, beta: Array, u: Array, centred: bool, resid: Array, state: Array
) -> float:
    """Store the residuals, and `u` times them as the `state`. Returns their mean square."""
    for i in range(len(y)):
        resid[i] = y[i]
    for j in range(len(beta)):
        slope = beta[j]
        for i in range(len(y) if slope != 0.0 else 0):
            resid[i] -= slope * A[j, i]
    centre = loss = 0.0
    for i in range(len(y) if centred else 0):
        centre += u[i] * resid[i]
    for i in range(len(y)):
        resid[i] -= centre
        state[i] = u[i] * resid[i]
        loss += state[i] * resid[i]
    return loss
