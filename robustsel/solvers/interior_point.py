"""Quantile regression with a ridge term, whose optimum is no vertex: Mehrotra's method."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from .simplex import CheckProblem

MAX_ITERATIONS = 100


def solve_with_ridge(
    problem: CheckProblem, cost: np.ndarray, ridge: np.ndarray
) -> tuple[np.ndarray, int, bool]:
    """Minimise the loss plus ``cost @ |b| + ridge @ b^2 / 2``.

    Gives the coefficients, the number of rows that they pass through, and whether they converged.
    Each L1 term is one more row, whose response is zero.
    """
    A, (q, n), y_size = problem.A, problem.A.shape, problem.y_size
    ridge, held = ridge * y_size, np.flatnonzero(cost > 0)
    target = np.r_[problem.y / y_size, np.zeros(len(held))]
    low, high = np.r_[problem.low, -cost[held]], np.r_[problem.high, cost[held]]

    def fitted(b: np.ndarray) -> np.ndarray:
        return np.r_[b @ A, b[held]]

    def pulled(dual: np.ndarray) -> np.ndarray:
        return A @ dual[:n] + np.bincount(held, dual[n:], q)

    # Row 0 is about positive residuals and the upper bound of the dual; row 1 about the others.
    sides = np.array([[1.0], [-1.0]])
    b, slack = np.zeros(q), np.array([high, -low])
    parts = np.maximum(sides * target, 0) + 1 / (len(target) * (high - low))
    converged = False
    for _ in range(MAX_ITERATIONS):
        gap = float((parts * slack).sum())
        imbalance = pulled(high - slack[0]) - ridge * b
        if gap < 1e-11:
            converged = bool(np.abs(imbalance).max() < 1e-6)
            break
        scaling = 1 / (parts / slack).sum(axis=0)
        solve = _newton_system(A, scaling[:n], ridge + np.bincount(held, scaling[n:], q))
        goal, resid = np.zeros_like(parts), target - fitted(b)
        for corrector in (False, True):
            wanted = resid - (sides * goal / slack).sum(axis=0)
            move, dual_move = solve(
                wanted[:n], imbalance + np.bincount(held, (scaling * wanted)[n:], q)
            )
            slack_move = -sides * np.r_[dual_move, scaling[n:] * (wanted[n:] - move[held])]
            parts_move = (goal - parts * slack_move) / slack - parts
            length = 1 / max(
                1, (-slack_move / slack).max() / 0.99, (-parts_move / parts).max() / 0.99
            )
            if not corrector:
                left = ((parts + length * parts_move) * (slack + length * slack_move)).sum()
                goal = (left / gap) ** 3 * gap / parts.size - length * parts_move * slack_move
        b = b + length * move
        slack = slack + length * slack_move
        parts = parts + length * parts_move
    at_zero = parts.sum(axis=0) < 1e-3 * slack.min(axis=0) / (high - low)
    b[held[at_zero[n:]]] = 0
    return b * y_size, int(at_zero[:n].sum()), converged


def _newton_system(
    A: np.ndarray, scaling: np.ndarray, diagonal: np.ndarray
) -> Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Solves ``x @ A + d / scaling = rows`` and ``diagonal * x - A @ d = columns`` for x and d.

    Whichever of the two is longer is eliminated.
    """
    q, n = A.shape
    free = diagonal == 0
    if q <= n:
        root = A * np.sqrt(scaling)
        matrix = root @ root.T + np.diag(diagonal)
        matrix += np.diag(1e-14 * matrix.diagonal() + 1e-100)
    else:
        inverse = 1 / np.where(free, np.inf, diagonal)
        inner = (A.T * inverse) @ A + np.diag(1 / scaling)
        inner += np.diag(1e-14 * inner.diagonal())
        matrix = np.block([[inner, A[free].T], [A[free], -1e-14 * np.eye(free.sum())]])
    factors = lu_factor(matrix)

    def solve(rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if q <= n:
            x = lu_solve(factors, A @ (scaling * rows) + columns)
            return x, scaling * (rows - x @ A)
        found = lu_solve(factors, np.r_[rows - (columns * inverse) @ A, -columns[free]])
        x = (columns + A @ found[:n]) * inverse
        x[free] = found[n:]
        return x, found[:n]

    return solve
