"""A fit with absorbed factors, whose levels are taken out of every column under the row weights."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.matrix import DenseMatrix, row_slices
from ..core.sample import Sample
from ..families import family_of
from ..solvers.absorbing import Levels
from ..solvers.design_effects import is_nested
from ..solvers.quadratic import damped_solve

ROUGH, EXACT = 1e-5, 1e-15  # of a column's sum of squares, that the levels may still explain
_ABSORBED = 1e-9  # of that, below which the levels leave nothing of it
_NO_EVENTS = -25.0  # the effect of a level whose counts are all zero
_MOST_STEPS = 50


@dataclass(frozen=True)
class Within:
    """The fit of all columns, and the least squares problem that is left of it."""

    sample: Sample  # Gaussian and without an intercept. Its weights add up to its spare rows
    coef: np.ndarray
    eta: np.ndarray  # (rows,), with the levels and any offset
    u: np.ndarray  # (rows,), the weights under which the levels were taken out
    effects: np.ndarray  # (levels,), up to a constant
    converged: bool


class Absorber:
    def __init__(self, sample: Sample):
        assert sample.absorbed is not None
        self.sample, self.family = sample, family_of(sample)
        self.levels, self.offset = Levels(sample.absorbed), sample.predictor(0, None)

    def within(self, v: np.ndarray, tol: float = EXACT) -> Within:
        """Under the row weights `v`. A family takes steps of IRLS."""
        sample, effects, converged = self.sample, None, False
        v, eta = v * ~self._without_events(v), self._first_eta(v)
        for _ in range(_MOST_STEPS):
            u, response = self._working(eta, v)
            left, effects, solved = self._less_levels(u, response, effects, tol)
            gram = DenseMatrix(left).gram(u, np.zeros(left.shape[1]))
            coef = damped_solve(gram[:-1, :-1], gram[:-1, -1])
            before, eta = eta, self.offset + response - (left[:, -1] - left[:, :-1] @ coef)
            if converged := self._settled(u, eta - before, tol):
                break
        counts = sample.counts * v
        spare = max(counts.sum() - self.used_levels(v), 1e-3 * counts.sum())
        w = np.maximum(u, 1e-12 * u.max()) * (spare / u.sum())
        own = Sample(left[:, :-1], left[:, -1], w, sample.term_of, False, "precision")
        own = replace(own, repeats=sample.counts, groups=sample.groups, time=sample.time)
        assert effects is not None
        levels = effects[:, -1] - effects[:, :-1] @ coef
        return Within(own, coef, eta, u, levels, converged and solved)

    def effects(
        self, v: np.ndarray, coef: np.ndarray, eta: np.ndarray
    ) -> tuple[float, list[np.ndarray]]:
        """The intercept and each factor's effects, which average 0, beside the slopes `coef`.

        A family starts from the linear predictor `eta`.
        """
        sample, levels, effects = self.sample, self.levels, None
        line, own = sample.X @ coef, v * ~self._without_events(v)
        for _ in range(_MOST_STEPS):
            u, response = self._working(eta, own)
            middle = np.average(response - line, weights=u)
            left = (response - line - middle)[:, None]
            effects = levels.remove(u, left, effects, EXACT)[0]
            before, eta = eta, self.offset + response - left[:, 0]
            if self._settled(u, eta - before, EXACT):
                break
        assert effects is not None
        found, totals = map(levels.by_factor, (effects[:, 0], levels.sums(sample.w * own)))
        means = [float(np.average(part, weights=w)) for part, w in zip(found, totals)]
        found = [np.where(w > 0, part - mean, 0) for part, w, mean in zip(found, totals, means)]
        for part, zeros in zip(found, levels.by_factor(self._levels_without_events(v))):
            part[zeros] = _NO_EVENTS
        return float(middle + sum(means)), found

    def used_levels(self, v: np.ndarray, beside: np.ndarray | None = None) -> float:
        """Their degrees of freedom. A factor that is nested in the groups `beside` costs none."""
        totals, count = self.levels.by_factor(self.levels.sums(v * 1.0)), 1
        for codes, total in zip(self.levels.places.T, totals):
            if beside is None or not is_nested(codes, beside):
                count += int(np.count_nonzero(total)) - 1
        return float(count)

    def leverage(self, u: np.ndarray, prior: float = 0.0) -> np.ndarray:
        """(rows,), the variance of each one's levels as the other rows settle them."""
        others = self.levels.of_rows(self.levels.sums(u)) - u
        return np.asarray((1 / np.maximum(others + prior, 1e-9 * u.mean())).sum(axis=0))

    def _less_levels(
        self, u: np.ndarray, response: np.ndarray, start: np.ndarray | None, tol: float
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """(rows, columns + 1), the design and then the `response`; and as `Levels.remove`."""
        X = self.sample.X
        values, mean = np.empty((len(u), X.shape[1] + 1)), u @ X / u.sum()
        blocks = list(row_slices(len(u), 256))  # turning an array over is far quicker in blocks
        for rows in blocks:
            values[rows, :-1] = X[rows] - mean
        values[:, -1] = response - u @ response / u.sum()
        before = np.einsum("i,ij,ij->j", u, values, values)
        effects, converged = self.levels.remove(u, values, start, tol)
        kept = np.einsum("i,ij,ij->j", u, values, values) >= max(_ABSORBED, 10 * tol) * before
        kept[-1], left = True, np.empty(values.shape, order="F")
        for rows in blocks:
            left[rows] = values[rows] * kept
        return left, effects, converged

    def _working(self, eta: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """IRLS's weights, and its response less any offset."""
        sample, family = self.sample, self.family
        if family.least_squares:
            return sample.w * v, sample.y
        eta = eta.clip(-50, 50)
        step = family.derivatives(sample.y, eta)[1] / family.information(eta)
        return sample.w * v * family.information(eta), eta - self.offset + step.clip(-1e6, 1e6)

    def _settled(self, u: np.ndarray, move: np.ndarray, tol: float) -> bool:
        return self.family.least_squares or bool(u @ move**2 < max(tol, 1e-13) * u.sum())

    def _first_eta(self, v: np.ndarray) -> np.ndarray:
        y = self.sample.y
        if self.family.least_squares:
            return y
        return self.family.link((y + np.average(y, weights=v + 1e-300)) / 2)

    def _levels_without_events(self, v: np.ndarray) -> np.ndarray:
        others = self.levels.sums(v * ~self.family.at_lowest_mean(self.sample.y))
        return np.asarray((others == 0) & (self.levels.sums(v * 1.0) > 0))

    def _without_events(self, v: np.ndarray) -> np.ndarray:
        """(rows,), those of a level whose mean is 0. They say nothing of the slopes."""
        return np.asarray(self.levels.of_rows(self._levels_without_events(v)).any(axis=0))
