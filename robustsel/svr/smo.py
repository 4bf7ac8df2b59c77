"""Epsilon-SVR: SMO on a working set that shrinks as variables settle at their bounds."""

from dataclasses import dataclass

import numpy as np

from .._numba.smo import optimise, survey
from .kernel_matrix import Source

MAX_ITERATIONS = 10_000_000
_WORKING_SET, _MAX_WORKING_SET = 512, 4_096


@dataclass(frozen=True)
class Dual:
    """A solution. Rows with a bound of zero take no part, but are predicted all the same."""

    beta: np.ndarray
    gradient: np.ndarray
    bias: float
    converged: bool

    @property
    def resid(self) -> np.ndarray:
        return -self.gradient - self.bias


def solve_dual(
    source: Source,
    y: np.ndarray,
    bounds: np.ndarray,
    epsilon: float,
    tol: float,
    start: Dual | None = None,
    growth: float = 1.0,
) -> Dual:
    """Solve to LIBSVM's stopping rule, from zero or from `start` with its bounds times `growth`."""
    n = len(y)
    if start is None:
        beta, gradient = np.zeros(n), -y
    else:
        beta = np.clip(start.beta * growth, -bounds, bounds)
        gradient = (start.gradient + y) * growth - y
    rise, fall, left = np.empty(n), np.empty(n), max(MAX_ITERATIONS, MAX_ITERATIONS // 100_000 * n)
    while True:
        gap, bias, free = survey(bounds, epsilon, beta, gradient, rise, fall)
        if gap <= tol or left <= 0:
            return Dual(beta, gradient, bias, gap <= tol)
        rows = _working_set(rise, fall, beta, bounds, free)
        # The budget brings the solver back here often enough to shrink, and to notice Ctrl-C.
        budget = min(left, 10 * len(rows), 100_000_000 // len(rows)) + 1_000 * (left > 1_000)
        moved = beta[rows]
        done = optimise(
            source.square(rows),
            bounds[rows],
            epsilon,
            max(0.9 * tol, gap / 20),
            budget,
            moved,
            gradient[rows],
        )
        left -= max(done, 100)
        changed = moved != beta[rows]
        source.add(rows[changed], (moved - beta[rows])[changed], gradient)
        beta[rows] = moved


def _working_set(
    rise: np.ndarray, fall: np.ndarray, beta: np.ndarray, bounds: np.ndarray, free: int
) -> np.ndarray:
    """The variables that some pair could improve: at most the free ones and the keenest others."""
    wanted = (rise < 0) | (fall < 0)
    if free <= _MAX_WORKING_SET and np.count_nonzero(wanted) <= free + _WORKING_SET:
        return np.flatnonzero(wanted)
    keen = np.zeros(len(rise), bool)
    if free <= _MAX_WORKING_SET:
        keen, half = (beta != 0) & (np.abs(beta) < bounds), max(_WORKING_SET, free // 4) // 2
    else:
        half = _MAX_WORKING_SET // 2
    for distance in (rise, fall):
        keen[np.argpartition(distance, half)[:half]] = True
    return np.flatnonzero(keen & wanted)
