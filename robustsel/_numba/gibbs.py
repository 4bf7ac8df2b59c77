"""Collapsed Gibbs moves over which terms are in a model, and how wide each one's prior is.

The model's columns keep the Cholesky factor `R` of their Gram matrix plus their ridges, and
``z = R^-T X'y``. Unlike an explicit inverse, that stays accurate among nearly collinear columns.
"""

import math

import numpy as np

from .compile import kernel

Array = np.ndarray

# In place of a move's partner: draw the term's level alone, or enter it at the level that it has.
ALONE, ENTER = -1, -2
RECORD = -1  # in place of a move's term


@kernel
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
) -> float:
    """Make the `moves`, each a term and a partner. Gives the recorded sums of squares, summed.

    Term t has the columns from ``starts[t]``, and at level l the prior variance ``widths[l]``.
    Level 0 is out, and the last is for forced terms. `counts` has the terms at each level.
    Where exactly one of a pair is in, their move draws which. Each move of a term alone adds its
    conditional probabilities to `chances`. Each record stores `level` in `draws`, and adds the
    slopes to `mean`. A negative one of the `uniforms` takes the likeliest outcome.
    """
    p, levels, widest = len(cross), len(widths) - 1, 1
    for t in range(len(level)):
        widest = max(widest, starts[t + 1] - starts[t])
    R, z, columns, work = np.empty((p, p)), np.empty(p), np.empty(p, np.int64), np.empty(p)
    U, M, L = np.empty((widest, p)), np.empty((widest, widest + 1)), np.empty((widest, widest + 1))
    # An outcome's chance is the exponential of its `weights`, times its `factors`.
    weights, factors = np.empty(2 * levels), np.empty(2 * levels)
    k, recorded, squares = len(mean) - p, 0, 0.0  # a literal 0 would compile `_remove` twice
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
            level[t] = 0
        left = total
        for i in range(k):
            left -= z[i] * z[i]
        left = max(left, 1e-13 * total)

        if t == RECORD:
            for i in range(k - 1, -1, -1):
                value = z[i]
                for j in range(i + 1, k):
                    value -= R[i, j] * work[j]
                work[i] = value / R[i, i]
                mean[columns[i]] += work[i]
            for s in range(len(level)):
                draws[recorded, s] = level[s] > 0
            recorded, squares = recorded + 1, squares + left
            continue

        # Score each option, draw one, and come round once more to enter it.
        options = 0 if partner == ENTER else 1 if partner == ALONE else 2
        inside, top, projected = 0.0, -np.inf, -1
        for step in range(1, levels):
            inside += counts[step]
        for option in range(options + 1):
            s = partner if option == 1 and options == 2 else t
            if option == options and options > 0:
                weights[0] = 0.0 if options == 1 else -np.inf
                factors[0] = max(counts[0] + 1, (inside + 1) / most_odds)
                top, mass = max(top, weights[0]), 0.0
                for i in range(options * levels):
                    weights[i] = math.exp(weights[i] - top) * factors[i]
                    mass += weights[i]
                drawn, rest = 0, uniforms[move] * mass - weights[0]
                while rest >= 0 and drawn < options * levels - 1:
                    drawn += 1
                    rest -= weights[drawn]
                if uniforms[move] < 0:
                    drawn = 1
                    for i in range(2, options * levels):
                        drawn = i if weights[i] > weights[drawn] else drawn
                    drawn = 0 if 2 * weights[0] > mass else drawn
                if options == 1:
                    for i in range(levels):
                        chances[t, i] += weights[i] / mass
                s = t if drawn < levels else partner
                level[s] = drawn % levels
                counts[level[s]] += 1
                if level[s] == 0:
                    break
            first, m = starts[s], starts[s + 1] - starts[s]
            if s != projected:
                _project(gram, cross, R, z, columns, k, first, m, U, M)
                projected = s

            entering = option == options
            for step in range(level[s] if entering else 1, level[s] + 1 if entering else levels):
                # The Cholesky factor of the term's own block, with the response as a last column.
                ridge, volume, log_volume, gain = inflation[s] / widths[step], 1.0, 0.0, 0.0
                for a in range(m):
                    for b in range(a, m + 1):
                        L[a, b] = M[a, b]
                for a in range(m):
                    pivot = max(L[a, a], 1e-14 * gram[first + a, first + a]) + ridge
                    volume *= pivot / ridge
                    if volume > 1e30:  # logarithms are slow, and a single column rarely needs one
                        volume, log_volume = 1.0, log_volume + math.log(volume)
                    root = math.sqrt(pivot)
                    L[a, a] = root
                    for b in range(a + 1, m + 1):
                        L[a, b] /= root
                    for c in range(a + 1, m):
                        for b in range(c, m + 1):
                            L[c, b] -= L[a, c] * L[a, b]
                    gain += L[a, m] * L[a, m]
                if not entering:
                    share = min(gain, left - 1e-13 * total) / left
                    prior = (inside + 1) * (counts[step] + concentration)
                    prior /= inside + concentration * (levels - 1)
                    value = -rows / 2 * math.log(1 - share) / inflation[s] - log_volume / 2
                    weights[option * levels], factors[option * levels] = -np.inf, 0.0
                    weights[option * levels + step] = value + log_prior[s]
                    factors[option * levels + step] = prior / math.sqrt(volume)
                    top = max(top, weights[option * levels + step])
            if entering:
                for a in range(m):
                    for i in range(k):
                        R[i, k + a] = U[a, i]
                    for b in range(a, m):
                        R[k + a, k + b] = L[a, b]
                    z[k + a], columns[k + a] = L[a, m], first + a
                k += m
    return squares


@kernel
def _project(
    gram: Array, cross: Array, R: Array, z: Array, columns: Array, k: int, first: int, m: int,
    U: Array, M: Array,
) -> None:  # fmt: skip
    """`M` gets what the model leaves of a term's Gram block, and then of its cross products."""
    for a in range(m):
        u = U[a]
        for i in range(k):
            u[i] = gram[first + a, columns[i]]
        rest = cross[first + a]
        for i in range(k):
            value, row, later = u[i] / R[i, i], R[i, i + 1 : k], u[i + 1 : k]
            u[i] = value
            rest -= value * z[i]
            for j in range(len(later)):
                later[j] -= value * row[j]
        M[a, m] = rest
        for b in range(a + 1):
            rest = gram[first + a, first + b]
            for i in range(k):
                rest -= u[i] * U[b, i]
            M[b, a] = rest


@kernel
def _remove(R: Array, z: Array, columns: Array, k: int, first: int, end: int) -> int:
    """Delete a term's columns, restore the triangle by Givens rotations, and give the new size."""
    at, m = 0, end - first
    while columns[at] != first:
        at += 1
    for i in range(k):
        start = max(at, i - m)
        kept, moved = R[i, start : k - m], R[i, start + m : k]
        for j in range(len(kept)):
            kept[j] = moved[j]
    for j in range(at, k - m):
        columns[j] = columns[j + m]
        for i in range(j + m, j, -1):
            upper, lower = R[i - 1, j : k - m], R[i, j : k - m]
            length = math.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
            if length == 0:
                continue
            cos, sin = upper[0] / length, lower[0] / length
            for c in range(len(upper)):
                upper[c], lower[c] = (
                    cos * upper[c] + sin * lower[c],
                    cos * lower[c] - sin * upper[c],
                )
            z[i - 1], z[i] = cos * z[i - 1] + sin * z[i], cos * z[i] - sin * z[i - 1]
    return k - m
