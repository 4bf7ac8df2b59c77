"""Exact quantile regression on many rows, by Portnoy and Koenker's (1997) preprocessing.

A fit to a subsample shows which rows lie safely above or below the answer, and each of those two
sets is merged into one row. Merging can only lower the loss, and leaves it as it is while the rows
keep their sides. So an optimum at which they all do is the whole problem's.
"""

from dataclasses import replace

import numpy as np

from .._numba.bands import merge_sides, misplaced, place
from .simplex import CheckProblem, Simplex

TALL_ROWS = 10_000
BAND = 2.0  # the standard errors of the subsample's fit that the unmerged rows span, each way


def simplex_for(problem: CheckProblem) -> "Simplex | TallSimplex":
    q, n = problem.A.shape
    probed = round(q**0.5 * n ** (2 / 3))
    return (
        TallSimplex(problem, probed) if n >= TALL_ROWS and 0 < 4 * probed < n else Simplex(problem)
    )


class TallSimplex:
    """As `Simplex`. It keeps its band of unmerged rows for as long as the fit stays within it."""

    def __init__(self, problem: CheckProblem, probed: int):
        self.problem, (q, n) = problem, problem.A.shape
        self.probed = np.sort(np.random.default_rng(0).choice(n, probed, replace=False))
        part = self._take(self.probed)
        scaled = np.array([part.low, part.high]) * (problem.high.sum() / part.high.sum())
        self.probe = Simplex(replace(part, low=scaled[0], high=scaled[1]), problem)
        # How far each row's fit can move, when the coefficients move by 1 in units of `rms`.
        self.rms = np.sqrt(np.einsum("ji,ji->j", problem.A, problem.A) / n) + 1e-100
        self.reach = np.sqrt(np.einsum("ji,ji,j->i", problem.A, problem.A, self.rms**-2)) + 1e-100
        tail = problem.high[0] / (problem.high[0] - problem.low[0])
        self.share = 2 * BAND * (tail * (1 - tail) * q / probed) ** 0.5
        self.side, self.resid = np.empty(n, np.int8), np.empty(n)
        self.anchor, self.offset, self.width = np.zeros(q), np.zeros(q), -1.0

    @property
    def gradient(self) -> np.ndarray:
        return self.band.gradient

    def solve(self, cost: np.ndarray) -> tuple[np.ndarray, bool]:
        rough, share = self.probe.solve(cost)[0], self.share
        guess = rough + self.offset
        if np.linalg.norm((guess - self.anchor) * self.rms) > self.width:
            self._place(guess, share)
        while True:
            coef, converged = self.band.solve(cost)
            fitted = np.matmul(coef, self.problem.A, out=self.resid)
            wrong = misplaced(self.problem.y, fitted, self.band.tiny, self.side)
            if not wrong:
                self.offset = coef - rough
                return coef, converged
            if 10 * wrong < len(self.rows) and self.band.rows.max(initial=0) < len(self.rows):
                self._merge(self.band.columns, self.rows[self.band.rows])
            else:
                self._place(guess, share := 2 * share)

    def _place(self, guess: np.ndarray, share: float) -> None:
        """Leave unmerged that `share` of the rows which is nearest to the fit `guess`."""
        probe, self.anchor = self.probe.problem, guess
        gaps = np.abs(probe.y - guess @ probe.A) / self.reach[self.probed]
        self.width = float(np.quantile(gaps, share)) if share < 0.5 else np.inf
        fitted = np.matmul(guess, self.problem.A, out=self.resid)
        place(self.problem.y, fitted, self.reach, self.width, self.side)
        self._merge(self.probe.columns, self.probed[self.probe.rows])

    def _merge(self, columns: np.ndarray, through: np.ndarray) -> None:
        """Make the smaller problem, and start it at the vertex of those columns and rows."""
        problem, self.side[through] = self.problem, 0
        self.rows, sums = np.flatnonzero(self.side == 0), np.zeros((len(problem.A) + 2, 2))
        merge_sides(problem.A, problem.y, problem.high, self.side, sums)
        sums = sums[:, sums[-1] > 0]
        part, (y, high) = self._take(self.rows), sums[-2:]
        ends = sums[:-2] / high, y / high, high * (problem.low[0] / problem.high[0]), high
        merged = CheckProblem(*map(np.hstack, zip((part.A, part.y, part.low, part.high), ends)))
        self.band = Simplex(merged, problem, (columns, self.rows.searchsorted(through)))

    def _take(self, rows: np.ndarray) -> CheckProblem:
        whole = self.problem
        return CheckProblem(whole.A.take(rows, 1), whole.y[rows], whole.low[rows], whole.high[rows])
