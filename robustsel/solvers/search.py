"""The search for good trimmed fits from many starts, shared by AWLASSO and sparse LTS."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..kernels.descent import L1, concentrate, trim
from .penalty import Penalty
from .scaled import Scaled


@dataclass
class Basin:
    """A trimmed fit: its slopes, the share of each row in it, and all residuals."""

    coef: np.ndarray
    u: np.ndarray
    resid: np.ndarray
    objective: float = np.inf
    settled: bool = False


@dataclass(frozen=True)
class Trimmed:
    """The lasso on the `keep` units of row weight that fit best.

    With `relative`, the loss is the root mean square, so that `lam` is free of the data's units.
    """

    data: Scaled
    keep: float
    penalty: Penalty
    unit: np.ndarray
    lam: float
    relative: bool = False

    def improve(self, basin: Basin, steps: int, tol: float = 1e-4, sweeps: int = 12) -> Basin:
        """Take concentration steps, in place."""
        sample, factor = self.data.sample, self.penalty.factor
        l1, l2 = self.penalty.levels(self.lam)
        loss, basin.settled = concentrate(
            np.ascontiguousarray(sample.X.T), sample.y, sample.w, self.keep, sample.intercept,
            self.unit, factor, l1, l2, self.relative, L1, steps, tol, sweeps,
            basin.coef, basin.u, basin.resid, False,
        )  # fmt: skip
        size = np.abs(basin.coef) * self.unit
        cost = factor @ (size * (l1 + l2 / 2 * size) if l2 else l1 * size)
        basin.objective = (loss**0.5 if self.relative else loss / 2) + cost
        return basin

    def nearest(self, distance: np.ndarray) -> np.ndarray:
        """The shares of the rows that are kept when those nearest to zero are."""
        u = np.empty(len(distance))
        trim(distance, self.data.sample.w, self.keep, np.arange(len(u)), u)
        return u

    def fresh(self, u: np.ndarray) -> Basin:
        return Basin(np.zeros(len(self.unit)), u, np.empty(len(u)))

    def search(self, rng: np.random.Generator, starts: int, finalists: int) -> list[Basin]:
        """The distinct fits that the most promising starts lead to, best first."""
        pool: list[Basin] = []
        for u in self._random_starts(rng, starts):
            pool.append(self.improve(self.fresh(u), 3, 1e-2, 6))
            if len(pool) > 4 * finalists:
                pool = sorted(pool, key=lambda b: b.objective)[:finalists]
        pool = sorted(pool, key=lambda b: b.objective)[:finalists]
        pool += [self.fresh(u) for u in self._plain_starts()]
        return distinct([self.improve(basin, 20) for basin in pool], 1e-9)

    def _plain_starts(self) -> Iterator[np.ndarray]:
        """All rows, then the rows that look least extreme in y, in x, and in both."""
        sample = self.data.sample
        yield sample.w / sample.w.sum()
        yield self.nearest(sample.y)
        if sample.X.size:
            radius = np.einsum("ij,ij->i", sample.X, sample.X)
            yield self.nearest(radius)
            yield self.nearest(np.maximum(sample.X.max(axis=1), -sample.X.min(axis=1)))
            yield self.nearest(_ranks(radius) + _ranks(np.abs(sample.y)))

    def _random_starts(self, rng: np.random.Generator, count: int) -> Iterator[np.ndarray]:
        """A few rows each: fewer are more often clean, and more say more about the slopes."""
        w, p = self.data.sample.w, len(self.unit)
        rows = rng.choice(len(w), (count, 8), p=w / w.sum())
        for start, size in enumerate(np.minimum(3 + np.arange(count) % 6, p + 1)):
            u = np.zeros(len(w))
            u[rows[start, :size]] = 1
            yield u / u.sum()


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.argsort(np.argsort(values)).astype(float)


def distinct(basins: list[Basin], apart: float) -> list[Basin]:
    """Best first, without those that differ from a better one in under `apart` of their rows."""
    kept: list[Basin] = []
    for basin in sorted(basins, key=lambda b: b.objective):
        if all(np.abs(basin.u - other.u).sum() > 2 * apart for other in kept):
            kept.append(basin)
    return kept


def subsample(data: Scaled, rng: np.random.Generator) -> Scaled:
    """Enough rows of tall data to tell the basins apart."""
    n, p = data.sample.X.shape
    size = min(max(600, 3 * p), 2_000)
    return data if n <= size else data.take(np.sort(rng.choice(n, size, replace=False)))
