"""Weighted coordinate descent, and the concentration steps of trimmed fits that run on it.

Matrices arrive transposed and in C order, so that ``A[j]`` is column j. Row weights ``u`` sum to
one. Coefficient j is penalised on the scale ``unit[j] * beta[j]``.
"""

import numpy as np

from .compile import kernel

Array = np.ndarray

L1, MCP, SCAD = 0, 1, 2
# MCP bends at 1.5: the usual 3 leaves weak slopes still shrunk where noise columns enter.
MCP_BEND, SCAD_BEND = 1.5, 3.7


@kernel
def moments(
    A: Array, first: int, end: int, u: Array, centred: bool, mean: Array, curvature: Array
) -> None:
    """Store the weighted mean and variance of a run of columns; the variance of a constant is 0."""
    for j in range(first, end):
        centre = 0.0
        if centred:
            for i in range(len(u)):
                centre += u[i] * A[j, i]
        total = 0.0
        for i in range(len(u)):
            gap = A[j, i] - centre
            total += u[i] * gap * gap
        mean[j] = centre
        curvature[j] = total if total > 1e-24 * centre * centre else 0.0


@kernel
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
    state: Array,
    gradient: Array,
    beta: Array,
    turns: Array,
    l1: float,
    l2: float,
    screen: float,
    shape: int,
    tol: float,
    max_sweeps: int,
) -> bool:
    """Minimise half the weighted mean square plus the penalty, in place, from `beta`.

    With `gram`, A is the centred Gram matrix and `state` is the gradient; otherwise `state` is
    ``u * residual``. Columns are visited in the order of `turns`. Those whose last `gradient` is
    at most `screen` wait until the rest have converged. `box` has a row of lower bounds, and one
    of upper bounds.

    A negative curvature is filled in when its column is first needed. MCP and SCAD
    are majorised by their tangent at each update, so every update lowers the objective.
    """
    p, m = len(beta), len(state)
    working = np.empty(p, np.int64)
    waiting = np.empty(p, np.int64)
    size = rest = 0
    for j in turns:
        if curvature[j] == 0.0:
            continue
        if beta[j] != 0.0 or abs(gradient[j]) > screen * factor[j] * unit[j]:
            working[size] = j
            size += 1
        else:
            waiting[rest] = j
            rest += 1
    everything = True
    for _ in range(max_sweeps):
        largest = 0.0
        for k in range(size):
            j = working[k]
            old = beta[j]
            if old == 0.0 and not everything:
                continue
            if curvature[j] < 0.0:
                moments(A, j, j + 1, u, centred, mean, curvature)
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
            largest = max(largest, curvature[j] * change * change)
            if gram:
                for i in range(m):
                    state[i] -= change * A[j, i]
            else:
                centre = mean[j]
                for i in range(m):
                    state[i] -= change * u[i] * (A[j, i] - centre)
        if largest > tol or not everything:
            everything = largest <= tol
            continue
        before, still = size, 0
        for k in range(rest):
            j = waiting[k]
            if gram:
                slope = state[j]
            else:
                slope = 0.0
                for i in range(m):
                    slope += A[j, i] * state[i]
            gradient[j] = slope
            if abs(slope) > l1 * factor[j] * unit[j]:
                working[size] = j
                size += 1
            else:
                waiting[still] = j
                still += 1
        rest = still
        if size == before:
            return True
    return False


@kernel
def trace(
    A: Array,
    gram: bool,
    u: Array,
    centred: bool,
    mean: Array,
    curvature: Array,
    unit: Array,
    factor: Array,
    box: Array,
    state: Array,
    gradient: Array,
    beta: Array,
    turns: Array,
    lams: Array,
    shape: int,
    tol: float,
    max_sweeps: int,
    cross: Array,
    null: float,
    least: float,
    found: Array,
) -> int:
    """`descend` to each of ``lams[1:]`` in turn, and count those before the first that stalls.

    Row k of `found` gets the residual variance, the number of slopes and the slopes at ``lams[k]``;
    row 0 brings the variance at the start. `tol` is relative to it. `cross` is the gradient at
    zero, where the variance is `null`. No variance is below `least`.
    """
    for k in range(1, len(lams)):
        lam = lams[k]
        screen = max(2 * lam - lams[k - 1], lam / 2) if lams[k - 1] else lam
        if not descend(
            A, gram, u, centred, mean, curvature, unit, factor, box, state, gradient, beta, turns,
            lam, 0 * lam, screen, shape, tol * found[k - 1, 0], max_sweeps,
        ):  # fmt: skip
            return k - 1
        variance, size = null if gram else 0.0, 0
        for i in range(len(state)):
            if gram:
                variance -= beta[i] * (cross[i] + state[i])
            elif u[i] > 0.0:
                variance += state[i] * state[i] / u[i]
        for j in range(len(beta)):
            found[k, 2 + j] = beta[j]
            size += beta[j] != 0.0
        found[k, 0], found[k, 1] = max(variance, least), size
    return len(lams) - 1


@kernel
def trim(resid: Array, w: Array, keep: float, order: Array, u: Array) -> None:
    """Give `u` the share of each row among the `keep` units of weight that fit best."""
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
    for k in range(len(order)):
        u[order[k]] = w[order[k]] / keep if k < low else 0.0
    u[order[low]] = room / keep


@kernel
def concentrate(
    A: Array,
    y: Array,
    w: Array,
    keep: float,
    centred: bool,
    unit: Array,
    factor: Array,
    l1: float,
    l2: float,
    relative: bool,
    shape: int,
    steps: int,
    tol: float,
    max_sweeps: int,
    beta: Array,
    u: Array,
    resid: Array,
    gram: bool,
) -> float:
    """Alternate a penalised fit to the rows `u` with keeping the rows that fit best, in place.

    With `relative`, `l1` is a multiple of the kept rows' root mean square, as in the square-root
    lasso. Gives their mean square. `gram` must be False: a literal would compile `descend` a
    second time.
    """
    p, n = len(beta), len(y)
    mean, curvature, gradient = np.empty(p), np.empty(p), np.empty(p)
    state, before, order = np.empty(n), np.empty(n), np.empty(n, np.int64)
    for i in range(n):
        order[i] = i
    turns, box = np.empty(p, np.int64), np.empty((2, p))
    for j in range(p):
        gradient[j], turns[j], box[0, j], box[1, j] = 0.0, j, -np.inf, np.inf
    loss, settled = 0.0, False
    for step in range(steps + 1):
        for i in range(n):
            resid[i] = y[i]
        for j in range(p):
            curvature[j] = -1.0
            if beta[j] != 0.0:
                slope = beta[j]
                for i in range(n):
                    resid[i] -= slope * A[j, i]
        for turn in range(2):
            centre = 0.0
            if centred:
                for i in range(n):
                    centre += u[i] * resid[i]
            for i in range(n):
                resid[i] -= centre
            if turn == 0 and step > 0:
                for i in range(n):
                    before[i] = u[i]
                trim(resid, w, keep, order, u)
                moved = 0.0
                for i in range(n):
                    moved += abs(u[i] - before[i])
                settled = settled and moved < 1e-9
        loss = 0.0
        for i in range(n):
            state[i] = u[i] * resid[i]
            loss += state[i] * resid[i]
        if step == steps or settled:
            break
        level = l1 * np.sqrt(loss) if relative else l1
        settled = descend(
            A, gram, u, centred, mean, curvature, unit, factor, box, state, gradient, beta, turns,
            level, l2, level, shape, tol * loss, max_sweeps,
        )  # fmt: skip
    return loss
