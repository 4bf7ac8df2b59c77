"""The search for good trimmed fits from many starts, shared by AWLASSO and sparse LTS."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from heapq import nsmallest
from operator import attrgetter

import numpy as np

from .._numba.descent import descend, residuals, trim
from ..core.sample import Sample
from .penalties import Penalty
from .standardize import StandardizedSample

# Penalties, as multiples of the one that would keep noise columns out. A penalty shrinks the slopes
# until bad leverage rows fit, but wide data needs one.
LIGHT, HEAVY = 0.03, 0.5
_ROUGH_MOVE = 0.02  # twice the share of the kept rows that may still change when a search ends
objective = attrgetter("objective")


@dataclass
class TrimmedFit:
    """A trimmed fit: its slopes, the share of each row in it, and all residuals."""

    coef: np.ndarray
    u: np.ndarray
    resid: np.ndarray
    objective: float = np.inf

    def copy(self) -> "TrimmedFit":
        return TrimmedFit(self.coef.copy(), self.u.copy(), self.resid.copy(), self.objective)


@dataclass(frozen=True)
class TrimmedObjective:
    """The lasso on the `keep` units of row weight that fit best.

    With `relative`, the loss is the root mean square, so that `lam` is free of the data's units.
    """

    data: StandardizedSample
    keep: float
    penalty: Penalty
    unit: np.ndarray
    lam: float
    relative: bool = False

    def improve(
        self, fit: TrimmedFit, steps: int, tol: float = 1e-4, sweeps: int = 25
    ) -> TrimmedFit:
        """Alternate a penalised fit to the kept rows with keeping those that fit best, in place.

        If the loss is `relative`, the steps end once few rows change.
        """
        sample, (l1, l2) = self.data.sample, self.penalty.levels(self.lam)
        A, (n, p), shape = np.ascontiguousarray(sample.X.T), sample.X.shape, self.penalty.shape
        state, order, level = np.empty(n), np.arange(n), np.empty(1)
        curvature, found = np.empty(p), np.empty((1, p + 2))
        rows = A, sample.y, fit.coef, fit.u, sample.intercept, fit.resid, state
        problem = (
            A, False, fit.u, sample.intercept, np.empty(p), curvature, self.unit,
            self.penalty.factor, self.penalty.box, np.empty(p, np.int64), np.empty(p, np.int64),
            state, np.zeros(p), fit.coef, np.arange(p), level, l2,
        )  # fmt: skip
        loss = residuals(*rows)
        for _ in range(steps):
            curvature.fill(-1)
            level[0] = screen = l1 * loss**0.5 if self.relative else l1
            converged = descend(*problem, screen, shape, tol, sweeps, loss, 0.0, found)
            residuals(*rows)
            moved = trim(fit.resid, sample.w, self.keep, order, fit.u)
            loss = residuals(*rows)  # about the mean of the rows that are now kept
            if (moved < _ROUGH_MOVE) if self.relative else (converged and moved < 1e-9):
                break
        cost = self.penalty.value(np.abs(fit.coef) * self.unit, self.lam)
        fit.objective = (loss**0.5 if self.relative else loss / 2) + cost
        return fit

    def fresh(self, u: np.ndarray) -> TrimmedFit:
        return TrimmedFit(np.zeros(len(self.unit)), u, np.empty(len(u)))

    def from_central_rows(self, measures: list[np.ndarray]) -> list[TrimmedFit]:
        """For each measure, start a fit from the rows in which it is nearest to zero."""
        starts = (nearest(measure, self.data.sample.w, self.keep) for measure in measures)
        return [self.improve(self.fresh(u), 20) for u in starts]

    def from_all_rows(self) -> TrimmedFit:
        return self.improve(self.fresh(self.data.sample.w / self.data.sample.w.sum()), 20)

    def from_random(
        self, rng: np.random.Generator, starts: int, finalists: int
    ) -> list[TrimmedFit]:
        """The fits that the most promising of many small subsets lead to."""
        tried = (
            self.improve(self.fresh(u), 3, 1e-2, 6)
            for u in random_starts(self.data.sample, rng, starts)
        )
        return [self.improve(fit, 20) for fit in nsmallest(finalists, tried, key=objective)]

    def perturb(self, best: TrimmedFit, rng: np.random.Generator, tries: int) -> TrimmedFit:
        """Refit without a random share of the kept rows, and keep whatever ends lower."""
        for share in np.resize([0.1, 0.25, 0.5], tries):
            u = best.u * (rng.random(len(best.u)) > share)
            if u.any():
                other = self.improve(replace(best.copy(), u=u / u.sum()), 10)
                best = other if other.objective < best.objective else best
        return best


def distinct(fits: list[TrimmedFit], apart: float) -> list[TrimmedFit]:
    """Sort the fits, and drop those that differ from a better one in under `apart` of the rows."""
    kept: list[TrimmedFit] = []
    for fit in sorted(fits, key=objective):
        if all(np.abs(fit.u - other.u).sum() > 2 * apart for other in kept):
            kept.append(fit)
    return kept


def search_trimmed_fits(
    data: StandardizedSample,
    factor: np.ndarray,
    measures: list[np.ndarray],
    keep: float,
    exhaustive: bool,
) -> list[TrimmedFit]:
    """Return the few trimmed fits that are worth following, whatever lambda and the units are."""
    y, p = data.sample.y, len(factor)
    noise = float(np.sqrt(2 * np.log(p + 1) / keep))
    lasso = Penalty("lasso", (factor > 0).astype(float))
    light = TrimmedObjective(data, keep, lasso, np.ones(p), LIGHT * noise, relative=True)
    heavy = replace(light, lam=HEAVY * noise)
    if p < keep / 4:
        # A light fit can straddle two groups of nearly equal size, which a heavy one cannot.
        found = light.from_central_rows(measures) + [light.from_all_rows()]
        return distinct(found, 0.15)[:2] + heavy.from_central_rows([y])
    found = heavy.from_central_rows([y, *measures]) + [heavy.from_all_rows()]
    # Light fits come close to interpolating here, so their order says little.
    loose = distinct(light.from_central_rows([y, *measures]), 0.08)
    return distinct(found, 0.15)[:2] + (loose if exhaustive else loose[:3])


def nearest(distance: np.ndarray, w: np.ndarray, keep: float) -> np.ndarray:
    """Each row's share when the `keep` units of weight nearest to zero are kept."""
    u = np.zeros(len(w))
    trim(distance, w, keep, np.arange(len(w)), u)
    return u


def random_starts(sample: Sample, rng: np.random.Generator, count: int) -> Iterator[np.ndarray]:
    """A few rows each: fewer are more often clean, and more say more about the slopes."""
    n, p = sample.X.shape
    rows = rng.choice(n, (count, 8), p=sample.w / sample.w.sum())
    for start, size in enumerate(np.minimum(3 + np.arange(count) % 6, p + 1)):
        u = np.zeros(n)
        u[rows[start, :size]] = 1
        yield u / u.sum()
