"""Simplex pivots for weighted quantile regression with an L1 penalty.

A vertex has k active columns and passes through k rows. Only the inverse of that k x k block is
kept, so neither tall nor wide data needs a large basis.
"""

import numpy as np

from .compile import kernel

Array = np.ndarray


@kernel
def _sift(times: Array, items: Array, at: int, size: int) -> None:
    """Restore a binary min-heap below position `at`."""
    time, item = times[at], items[at]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size and times[child + 1] < times[child]:
            child += 1
        if times[child] >= time:
            break
        times[at], items[at] = times[child], items[child]
        at = child
    times[at], items[at] = time, item


@kernel
def _refill(times: Array, items: Array, count: int, about: int, heap: Array, heaped: Array) -> int:
    """Move `about` so many of the earliest `times` to a new heap, and give their number."""
    limit, size, left = np.inf, np.int64(0), 0
    for at in range(0, count if count > 2 * about else 0, about):
        limit = min(limit, times[at])
    for at in range(count):
        if times[at] > limit:
            times[left], items[left] = times[at], items[at]
            left += 1
        else:
            heap[size], heaped[size] = times[at], items[at]
            size += 1
    for at in range(size // 2 - 1, -1, -1):
        _sift(heap, heaped, at, size)
    return int(size)


@kernel
def _set_dual(A: Array, i: int, value: float, dual: Array, pull: Array) -> None:
    change = value - dual[i]
    dual[i] = value
    for j in range(len(pull)):
        pull[j] += change * A[j, i]


@kernel
def pivot(
    A: Array,
    low: Array,
    high: Array,
    cost: Array,
    size: Array,
    k: int,
    columns: Array,
    rows: Array,
    inverse: Array,
    block: Array,
    coef: Array,
    sign: Array,
    resid: Array,
    dual: Array,
    pull: Array,
    gradient: Array,
    budget: int,
) -> tuple[int, int]:
    """Move from vertex to vertex, in place; give the new k and the number of pivots.

    Minimises ``sum(max(low r, high r)) + cost @ |b|``, with ``A[j]`` column j, of typical `size`.
    ``inverse[s, e]`` is the change of ``coef[s]`` with the response of ``rows[e]``, and `block`
    holds those rows of the design. Every other row has its `dual` at `low` or `high`, and `pull`
    is ``A @ dual``. Fewer pivots than `budget` means that the vertex is optimal; `gradient` then
    holds each column's dual.
    """
    q, n = A.shape
    room = len(columns)
    inner, step, along, norms = np.empty(room), np.empty(room), np.empty(room), np.empty(room)
    change, times, items = np.empty(n), np.empty(n + room), np.empty(n + room, np.int64)
    heap, heaped = np.empty(n + room), np.empty(n + room, np.int64)
    for pivots in range(budget):
        for e in range(k):
            inner[e], norms[e] = 0.0, 0.0
        for s in range(k):
            gap, scale = cost[columns[s]] * sign[s] - pull[columns[s]], size[columns[s]] ** 2
            for e in range(k):
                inner[e] += inverse[s, e] * gap
                norms[e] += scale * inverse[s, e] ** 2
        for j in range(q):
            gradient[j] = pull[j]
        for e in range(k):
            value = inner[e]
            for j in range(q):
                gradient[j] += value * block[e, j]
        for s in range(k):
            gradient[columns[s]] = 0.0

        # Take the edge that falls fastest for its length: free a row, or add a column.
        best, slope, freed, added, side = 1e-10, 0.0, -1, -1, 0.0
        for e in range(k):
            over, under = inner[e] - high[rows[e]], low[rows[e]] - inner[e]
            if max(over, under) > best * np.sqrt(norms[e]):
                slope, freed, side = max(over, under), e, 1.0 if over > under else -1.0
                best = slope / np.sqrt(norms[e])
        for j in range(q if k < room else 0):
            if abs(gradient[j]) - cost[j] > best * size[j]:
                slope, freed, added = abs(gradient[j]) - cost[j], -1, j
                best, side = slope / size[j], 1.0 if gradient[j] > 0 else -1.0
        if slope == 0.0:
            return k, pivots

        length = size[added] if added >= 0 else 0.0
        for i in range(n):
            change[i] = side * A[added, i] if added >= 0 else 0.0
        for s in range(k):
            total = inverse[s, freed] if freed >= 0 else 0.0
            for e in range(k if added >= 0 else 0):
                total += inverse[s, e] * block[e, added]
            step[s], j = -side * total, columns[s]
            length += abs(total) * size[j]
            total *= -side
            for i in range(n):
                change[i] += total * A[j, i]

        # Pass each residual or coefficient that changes sign, until the slope is used up.
        count = np.int64(0)
        for i in range(n):
            times[count], items[count] = resid[i] / change[i], i
            count += (dual[i] * change[i] > 0.0) & (abs(change[i]) > 1e-11 * length)
        for s in range(k):
            if cost[columns[s]] > 0.0 and sign[s] * step[s] * size[columns[s]] < -1e-11 * length:
                times[count], items[count] = -coef[s] / step[s], n + s
                count += 1
        if count == 0:
            return k, budget
        ready, about = np.int64(0), np.int64(64)  # most moves pass few, so sort only the first
        while True:
            if ready == 0:
                ready, about = _refill(times, items, count, about, heap, heaped), 8 * about
            time, stop = heap[0], heaped[0]
            if stop < n:
                slope -= (high[stop] - low[stop]) * abs(change[stop])
            else:
                slope -= 2 * cost[columns[stop - n]] * abs(step[stop - n])
            if slope <= 1e-12 * length or count == 1:
                break
            if stop < n:
                _set_dual(A, stop, low[stop] if dual[stop] > 0 else high[stop], dual, pull)
            else:
                sign[stop - n] = -sign[stop - n]
            count, ready = count - 1, ready - 1
            heap[0], heaped[0] = heap[ready], heaped[ready]
            _sift(heap, heaped, np.int64(0), ready)
        for i in range(n):
            resid[i] -= time * change[i]
        for s in range(k):
            coef[s] += time * step[s]
        if freed >= 0:
            i = rows[freed]
            _set_dual(A, i, high[i] if side > 0 else low[i], dual, pull)

        # Each kind of exchange is one rank-one update, by `step` and `along`.
        for e in range(k):
            along[e] = inverse[stop - n, e] if stop >= n else 0.0
        for s in range(k if stop < n else 0):
            value = A[columns[s], stop]
            for e in range(k):
                along[e] += value * inverse[s, e]
        divisor = step[stop - n] if stop >= n else change[stop]
        for s in range(k):
            value = step[s] / divisor
            for e in range(k):
                inverse[s, e] -= value * along[e]
        slot = stop - n if stop >= n else k  # the place of an added column
        line = freed if freed >= 0 else k  # the place of a new row
        if added >= 0:
            columns[slot], coef[slot], sign[slot] = added, side * time, side
            for e in range(k):
                inverse[slot, e] = -side * along[e] / divisor
        if stop < n:
            rows[line], resid[stop] = stop, 0.0
            _set_dual(A, stop, resid[stop], dual, pull)
            for j in range(q):
                block[line, j] = A[j, stop]
            for s in range(k):
                inverse[s, line] = step[s] / divisor
            if added >= 0:
                inverse[k, k] = side / divisor
                k += 1
        elif freed >= 0:
            k -= 1
            columns[slot] = columns[k]
            coef[slot] = coef[k]
            sign[slot] = sign[k]
            rows[line] = rows[k]
            for e in range(k + 1):
                inverse[slot, e] = inverse[k, e]
            for s in range(k):
                inverse[s, line] = inverse[s, k]
            for j in range(q):
                block[line, j] = block[k, j]
    return k, budget
