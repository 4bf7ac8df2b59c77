"""An exact solver for quantile regression with an L1 penalty, which warm-starts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numba.simplex import pivot
from ..core.scales import spread

MAX_ROUNDS = 2_000


@dataclass(frozen=True)
class CheckProblem:
    """``sum(max(low r, high r))`` with ``r = y - b @ A``; `A` holds any intercept column too."""

    A: np.ndarray
    y: np.ndarray
    low: np.ndarray
    high: np.ndarray

    @cached_property
    def y_size(self) -> float:
        return float(spread(self.y[:, None], self.high - self.low)[0]) or 1.0

    @cached_property
    def sizes(self) -> np.ndarray:
        """The typical size of each column."""
        half = (self.high - self.low) / 2
        return np.array([np.abs(column) @ half or 1.0 for column in self.A])


class Simplex:
    """Stays at its last vertex, from which the optimum for nearby costs is a few pivots away."""

    def __init__(
        self,
        problem: CheckProblem,
        whole: CheckProblem | None = None,
        start: tuple[np.ndarray, np.ndarray] | None = None,
    ):
        """`problem` may stand for a larger `whole`. `start` is a vertex: its columns and rows."""
        self.problem, whole = problem, whole or problem
        self.tiny, self.size = 1e-9 * whole.y_size, whole.sizes
        # Ties make vertices degenerate, where pivots can cycle. A nudge breaks every tie, and the
        # optimal basis is then solved with the true response.
        nudge = np.random.default_rng(0).uniform(-1, 1, len(problem.y))
        self.nudged = problem.y + nudge * (self.tiny + 1e-12 * np.abs(problem.y))
        self.columns, self.rows = start or (np.empty(0, np.int64), np.empty(0, np.int64))
        self.gradient = np.zeros(len(problem.A))
        self._factorise()

    def _factorise(self) -> None:
        """Recompute the vertex from its rows and columns, which sheds rounding error."""
        problem = self.problem
        self.block = problem.A[:, self.rows].T
        self.inverse = np.linalg.inv(self.block[:, self.columns])
        self.coef = self.inverse @ self.nudged[self.rows]
        self.resid = self.nudged - self._spread_out(self.coef) @ problem.A
        self.dual = np.where(self.resid > 0, problem.high, problem.low)
        self.dual[self.rows] = self.resid[self.rows] = 0
        self.pull = problem.A @ self.dual

    def _spread_out(self, coef: np.ndarray) -> np.ndarray:
        full = np.zeros(len(self.size))
        full[self.columns] = coef
        return full

    def solve(self, cost: np.ndarray) -> tuple[np.ndarray, bool]:
        """The coefficients that minimise the loss plus ``cost @ |b|``, and whether they do."""
        converged = any(self._pivot(cost) == 0 for _ in range(MAX_ROUNDS))
        coef = self.inverse @ self.problem.y[self.rows]
        coef[np.abs(coef) * self.size[self.columns] < 1e-3 * self.tiny] = 0
        return self._spread_out(coef), converged

    def _pivot(self, cost: np.ndarray) -> int:
        problem, k = self.problem, len(self.rows)
        q, n = problem.A.shape
        budget = int(np.clip(4e8 // ((n + q) * (k + 10)), 5, 400))
        room = min(k + budget, n + 1, q + 1)
        columns, rows = np.resize(self.columns, room), np.resize(self.rows, room)
        inverse = np.empty((room, room))
        block = np.empty((room, q))
        coef = np.resize(self.coef, room)
        inverse[:k, :k], block[:k] = self.inverse, self.block
        k, pivots = pivot(
            problem.A, problem.low, problem.high, cost, self.size, k, columns, rows, inverse, block,
            coef, np.where(coef < 0, -1.0, 1.0), self.resid, self.dual, self.pull, self.gradient,
            budget,
        )  # fmt: skip
        if pivots:
            self.columns, self.rows = columns[:k], rows[:k]
            self._factorise()
        return pivots
