"""A fit with absorbed factors, whose levels are taken out of every column under the row weights."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.matrix import DenseMatrix, row_slices
from ..core.sample import Sample
from ..families import family_of
from ..solvers.absorbing import Levels
from ..solvers.likelihood import PSEUDO_ROWS
from ..solvers.quadratic import damped_solve

ROUGH, EXACT = 1e-5, 1e-15  # of a column's sum of squares, that the levels may still explain
_ROUNDING = 1e-24  # of its raw sum of squares, below which the levels leave nothing of it
_REFINEMENTS = 10
_LEAST_CURVATURE = 0.1  # of a separated row, as a share of the mean row's
_NO_EVENTS = -25.0  # the effect of a level whose counts are all zero
_MOST_STEPS = 50


@dataclass(frozen=True)
class Within:
    """The fit of all columns, and the least squares problem that is left of it."""

    sample: Sample  # Gaussian and without an intercept. Its weights add up to its spare rows
    coef: np.ndarray
    eta: np.ndarray  # (rows,), with the levels and any offset
    u: np.ndarray  # (rows,), the weights under which the levels were taken out
    converged: bool
    parts: np.ndarray  # (levels, columns + 1), their effects on each column and on the response
    separated: np.ndarray | None = None  # (rows,), if some columns fit some rows without fail

    @property
    def effects(self) -> np.ndarray:
        """(levels,), up to a constant."""
        return self.parts[:, -1] - self.parts[:, :-1] @ self.coef


class Absorber:
    def __init__(self, sample: Sample):
        assert sample.absorbed is not None
        self.sample, self.family = sample, family_of(sample)
        self.levels, self.offset = Levels(sample.absorbed), sample.predictor(0, None)
        self._counted: tuple[np.ndarray, float] | None = None  # see `used_levels`

    def within(self, v: np.ndarray, tol: float = EXACT) -> Within:
        """Under the row weights `v`. A family takes steps of IRLS."""
        sample, v = self.sample, v * ~self._without_events(v)
        found, move = self._steps(v, tol)
        # Where a column has only counts of zero, each step lowers their logarithms by about 1.
        separated = (v > 0) & self.family.at_lowest_mean(sample.y) & (move < -0.5)
        if tol > EXACT or not separated.any():
            return found
        # A pseudo-row keeps the slopes finite. Those rows then have next to no curvature, however
        # much the column explains, so they get some back.
        mean = np.average(sample.y, weights=sample.w * v)
        y = np.where(separated, PSEUDO_ROWS * mean / (sample.counts @ v), sample.y)
        found = Absorber(replace(sample, y=y))._steps(v, tol)[0]
        u, response = self._working(found.eta, v)
        u[separated] = (sample.w * v)[separated] * _LEAST_CURVATURE * mean
        response[separated] = (found.eta - self.offset)[separated]
        return replace(self._step(v, u, response, found.parts, tol), separated=separated)

    def _steps(self, v: np.ndarray, tol: float) -> tuple[Within, np.ndarray]:
        """The fit, and the last move of its linear predictor."""
        eta, start = self._first_eta(v), None
        for _ in range(_MOST_STEPS):
            found = self._step(v, *self._working(eta, v), start, tol)
            move, eta, start = found.eta - eta, found.eta, found.parts
            if self._settled(found.u, move, tol):
                return found, move
        return replace(found, converged=False), move

    def _step(
        self,
        v: np.ndarray,
        u: np.ndarray,
        response: np.ndarray,
        start: np.ndarray | None,
        tol: float,
    ) -> Within:
        """Least squares on the `response` under the weights `u`."""
        sample = self.sample
        left, parts, solved = self._less_levels(u, response, start, tol)
        gram = DenseMatrix(left).gram(u, np.zeros(left.shape[1]))
        coef = damped_solve(gram[:-1, :-1], gram[:-1, -1])
        eta = self.offset + response - (left[:, -1] - left[:, :-1] @ coef)
        rows = float(sample.counts @ v)
        spare = max(rows - self.used_levels(v), 1e-3 * rows)
        w = np.maximum(u, 1e-12 * u.max()) * (spare / u.sum())
        own = Sample(
            left[:, :-1], left[:, -1], w, sample.term_of, False, "precision", repeats=sample.counts,
            groups=sample.groups, crossed=sample.crossed, time=sample.time,
        )  # fmt: skip
        return Within(own, coef, eta, u, solved, parts)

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

    def used_levels(self, v: np.ndarray) -> float:
        """Their degrees of freedom, with the intercept's."""
        live = v > 0
        if self._counted is None or not np.array_equal(self._counted[0], live):
            used = map(np.count_nonzero, self.levels.by_factor(self.levels.sums(live * 1.0)))
            self._counted = live, float(1 + sum(used) - self.levels.redundant(live).sum())
        return self._counted[1]

    def informative(self, v: np.ndarray) -> np.ndarray:
        """(rows,), those with a say in the slopes: not alone in a level, nor in one of zeros."""
        live = (v > 0) & ~self._without_events(v)
        for _ in range(_MOST_STEPS):  # each one that goes can leave another alone
            sizes = self.levels.of_rows(self.levels.sums(self.sample.counts * live))
            if not (alone := live & (sizes <= 1).any(axis=0)).any():
                break
            live &= ~alone
        return live

    def noise_taken(self, live: np.ndarray) -> float:
        """The share of the `live` rows' noise that the levels take out of the slopes' scores.

        A level takes one row's worth. If it lies within a cluster it takes none, since that
        cluster's scores are summed anyway, and in between it takes a part.
        """
        sample, counts = self.sample, self.sample.counts[live]
        taken = self.used_levels(live)
        if sample.clusterings and live.any():
            each = np.array(
                [
                    _spanning(codes[live], [c[live] for c in sample.clusterings])
                    for codes in self.levels.places.T
                ]
            )
            taken = 1 + (taken - 1) * each[:, 0].sum() / each[:, 1].sum()
        return float(taken / max(counts.sum(), 1))

    def explained(self, v: np.ndarray, eta: np.ndarray) -> float:
        """By the linear predictor `eta`: the share of the deviance that the levels alone leave."""
        sample, w = self.sample, self.sample.w * v
        intercept, effects = self.effects(v, np.zeros(sample.X.shape[1]), self._first_eta(v))
        alone = self.offset + intercept + self.levels.of_rows(np.concatenate(effects)).sum(axis=0)
        own, null = (
            float(w @ self.family.deviance(sample.y, np.where(v > 0, at, 0))) for at in (eta, alone)
        )
        return 1 - own / null if null > 1e-26 * (w @ sample.y**2) else np.nan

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
        # A column that the levels nearly explain is left with their error, so they go out again.
        rounding = _ROUNDING * (before + np.r_[mean**2, 0] * u.sum())
        for _ in range(_REFINEMENTS):
            after = np.einsum("i,ij,ij->j", u, values, values)
            if not len(again := np.flatnonzero((rounding < after) & (after < tol**0.5 * before))):
                break
            part = np.ascontiguousarray(values[:, again])
            effects[:, again] += self.levels.remove(u, part, None, tol)[0]
            values[:, again], before = part, after
        kept = after > rounding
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
        information, step = family.working(sample.y, eta)
        return sample.w * v * information, eta - self.offset + step.clip(-1e6, 1e6)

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


def _spanning(levels: np.ndarray, clusterings: list[np.ndarray]) -> tuple[float, int]:
    """How many of the `levels` span clusters, and how many there are.

    A level counts by the share of its pairs of rows that have no cluster in common.
    """
    codes = np.unique(levels, return_inverse=True)[1]
    sizes, together = np.bincount(codes), []
    for clusters in clusterings:
        cells, rows = np.unique(codes * (clusters.max() + 1) + clusters, return_counts=True)
        together.append(np.bincount(cells // (clusters.max() + 1), rows * (rows - 1)))
    pairs = np.maximum(sizes * (sizes - 1), 1)
    return float(np.sum(1 - np.max(together, axis=0) / pairs)), len(sizes)
