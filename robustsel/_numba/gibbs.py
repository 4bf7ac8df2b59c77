"""Collapsed Gibbs moves over which terms are in a model, and how wide each one's prior is.

The model's columns keep the Cholesky factor `R` of their Gram matrix plus their ridges, and
``z = R^-T X'y``. Unlike an explicit inverse, that stays accurate among nearly collinear columns.
A term is tried by extending both beyond the model's `k` columns, and enters when `k` grows.
"""

import math

import numpy as np

from .compile import lean_kernel

Array = np.ndarray

# In place of a move's partner: draw the term's level alone, or enter it at the level that it has.
ALONE, ENTER = -1, -2
RECORD = -1  # in place of a move's term


def workspace(columns: int, widest: int, levels: int) -> tuple[Array, ...]:
    """Allocate the last arguments of `gibbs`, for terms of at most `widest` columns."""
    model = np.empty((columns, columns)), np.empty(columns), np.empty(columns, np.int64)
    term = np.empty((widest, columns)), np.empty((widest, widest + 1))
    return *model, *term, np.empty(2 * levels), np.empty(2 * levels)


@lean_kernel
def gibbs(
    gram: Array,
    cross: Array,
    total: float,
    rows: float,
    starts: Array,
    widths: Array,
    inflation: Array,
    log_prior: Array,
    counts: Array,
    concentration: float,
    most_odds: float,
    moves: Array,
    uniforms: Array,
    level: Array,
    chances: Array,
    draws: Array,
    mean: Array,
    R: Array,
    z: Array,
    columns: Array,
    U: Array,
    M: Array,
    weights: Array,
    factors: Array,
) -> float:
    """Make the `moves`, each a term and a partner. Returns the recorded sums of squares, summed.

    Term t has the columns from ``starts[t]``, and at level l the prior variance ``widths[l]``.
    Level 0 is out, and the last is for forced terms. `counts` has the terms at each level.
    Where exactly one of a pair is in, their move draws which. Each move of a term alone adds its
    conditional probabilities to `chances`. Each record stores `level` in `draws`, and adds the
    slopes to `mean`. A negative one of the `uniforms` takes the likeliest outcome.
    """
    levels, recorded, squares = len(widths) - 1, 0, 0.0
    k = len(mean) - len(cross)  # a literal 0 would compile `_remove` twice
    for move in range(len(moves)):
        t, partner = moves[move, 0], moves[move, 1]
        if partner >= 0 and (level[t] > 0) == (level[partner] > 0):
            continue
        if partner >= 0 and level[t] == 0:
            t, partner = partner, t
        if t != RECORD and partner != ENTER:
            counts[level[t]] -= 1
            if level[t] > 0:
                k = _remove(R, z, columns, k, starts[t], starts[t + 1])
        left = total
        for i in range(k):
            left -= z[i] * z[i]
        left = max(left, 1e-13 * total)

        if t == RECORD:
            for i in range(k - 1, -1, -1):
                value = z[i]
                for j in range(i + 1, k):
                    value -= R[i, j] * U[0, j]
                U[0, i] = value / R[i, i]
                mean[columns[i]] += U[0, i]
            for s in range(len(level)):
                draws[recorded, s] = level[s] > 0
            recorded, squares = recorded + 1, squares + left
            continue

        # Score each outcome, draw one, and come round once more to enter it. An outcome is a level
        # of the term, or from `levels` on one of its partner. Its chance is the exponential of its
        # `weights`, times its `factors`.
        outcomes = 0 if partner == ENTER else levels if partner == ALONE else 2 * levels
        inside, projected, s, step = 0.0, -1, t, level[t]
        for i in range(1, levels):
            inside += counts[i]
        top = weights[0] = 0.0 if partner == ALONE else -np.inf
        factors[0] = max(counts[0] + 1, (inside + 1) / most_odds)
        weights[levels], factors[levels] = -np.inf, 0.0
        for outcome in range(min(outcomes, 1), outcomes + 1):
            entering, drawn = outcome == outcomes, outcome
            if entering and outcomes:
                mass, likeliest = 0.0, 1
                for i in range(outcomes):
                    weights[i] = math.exp(weights[i] - top) * factors[i]
                    mass += weights[i]
                    likeliest = i if i > 1 and weights[i] > weights[likeliest] else likeliest
                drawn, rest = 0, uniforms[move] * mass - weights[0]
                while rest >= 0 and drawn < outcomes - 1:
                    drawn += 1
                    rest -= weights[drawn]
                if uniforms[move] < 0 and 2 * weights[0] <= mass:
                    drawn = likeliest
                for i in range(levels if partner == ALONE else 0):
                    chances[t, i] += weights[i] / mass
            if outcomes:
                s, step = (t, drawn) if drawn < levels else (partner, drawn - levels)
                if entering:
                    level[t] = 0
                    level[s] = step
                    counts[step] += 1
            if step == 0:
                continue
            first, m = starts[s], starts[s + 1] - starts[s]
            if s != projected:
                _project(gram, cross, R, z, columns, k, first, m, U, M)
                projected = s

            # The rest of the Cholesky factor, under this level's ridge.
            ridge, volume, log_volume, gain = inflation[s] / widths[step], 1.0, 0.0, 0.0
            is_quick = m == 1 and not entering  # one column is scored without its factor
            if is_quick:
                value = max(M[0, 0], 1e-14 * gram[first, first]) + ridge
                volume, gain = value / ridge, M[0, 1] * M[0, 1] / value
            for a in range(0 if is_quick else m):
                at, root, pull = k + a, 1.0, M[a, m]
                for b in range(a, m):
                    value = M[a, b]
                    for c in range(k, at):
                        value -= R[c, at] * R[c, k + b]
                    if b == a:
                        value = max(value, 1e-14 * gram[first + a, first + a]) + ridge
                        volume, root = volume * value / ridge, math.sqrt(value)
                    R[at, k + b] = value / root
                for c in range(k, at):
                    pull -= R[c, at] * z[c]
                z[at] = pull / root
                gain += z[at] * z[at]
                if volume > 1e30:  # logarithms are slow, and a single column rarely needs one
                    volume, log_volume = 1.0, log_volume + math.log(volume)
            if entering:
                k += m
                break
            share = min(gain, left - 1e-13 * total) / left
            prior = (inside + 1) * (counts[step] + concentration)
            prior /= inside + concentration * (levels - 1)
            value = -rows / 2 * math.log(1 - share) / inflation[s] - log_volume / 2 + log_prior[s]
            weights[outcome], factors[outcome] = value, prior / math.sqrt(volume)
            top = max(top, value)
    return squares


@lean_kernel
def _project(
    gram: Array, cross: Array, R: Array, z: Array, columns: Array, k: int, first: int, m: int,
    U: Array, M: Array,
) -> None:  # fmt: skip
    """`M` gets what the model leaves of a term's Gram block, and then of its cross products."""
    for a in range(m):
        u = U[a]
        for i in range(k):
            u[i] = gram[first + a, columns[i]]
        rest, columns[k + a] = cross[first + a], first + a
        for i in range(k):
            value = u[i] / R[i, i]
            u[i] = R[i, k + a] = value
            rest -= value * z[i]
            for j in range(i + 1, k):
                u[j] -= value * R[i, j]
        M[a, m] = rest
        for b in range(a + 1):
            rest = gram[first + a, first + b]
            for i in range(k):
                rest -= u[i] * U[b, i]
            M[b, a] = rest


@lean_kernel
def _remove(R: Array, z: Array, columns: Array, k: int, first: int, end: int) -> int:
    """Delete a term's columns, restore the triangle by Givens rotations, and give the new size."""
    at, m = 0, end - first
    while columns[at] != first:
        at += 1
    for i in range(k):
        for j in range(max(at, i - m), k - m):
            R[i, j] = R[i, j + m]
    for j in range(at, k - m):
        columns[j] = columns[j + m]
        for i in range(j + m, j, -1):
            upper, lower = R[i - 1, j], R[i, j]
            length = math.sqrt(upper * upper + lower * lower)
            if length == 0:
                continue
            cos, sin = upper / length, lower / length
            for c in range(j, k - m):
                upper, lower = R[i - 1, c], R[i, c]
                R[i - 1, c], R[i, c] = cos * upper + sin * lower, cos * lower - sin * upper
            z[i - 1], z[i] = cos * z[i - 1] + sin * z[i], cos * z[i] - sin * z[i - 1]
    return k - m
