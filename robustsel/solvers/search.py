"""The search for good trimmed fits from many starts, shared by AWLASSO and sparse LTS."""

from dataclasses import dataclass
from heapq import nsmallest

import numpy as np

from ..kernels.descent import L1, concentrate
from .penalty import Penalty
from .scaled import Scaled
from .starts import nearest, random_starts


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

    def improve(self, basin: Basin, steps: int, tol: float = 1e-4, sweeps: int = 25) -> Basin:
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

    def fresh(self, u: np.ndarray) -> Basin:
        return Basin(np.zeros(len(self.unit)), u, np.empty(len(u)))

    def from_views(self, views: list[np.ndarray]) -> list[Basin]:
        """The fit that the rows nearest to zero in each view lead to."""
        starts = (nearest(view, self.data.sample.w, self.keep) for view in views)
        return [self.improve(self.fresh(u), 20) for u in starts]

    def from_random(self, rng: np.random.Generator, starts: int, finalists: int) -> list[Basin]:
        """The fits that all rows, and the most promising of many small subsets, lead to."""
        w = self.data.sample.w
        tried = (
            self.improve(self.fresh(u), 3, 1e-2, 6)
            for u in random_starts(self.data.sample, rng, starts)
        )
        pool = [*nsmallest(finalists, tried, key=lambda b: b.objective), self.fresh(w / w.sum())]
        return [self.improve(basin, 20) for basin in pool]


def distinct(basins: list[Basin], apart: float) -> list[Basin]:
    """Best first, without those that differ from a better one in under `apart` of their rows."""
    kept: list[Basin] = []
    for basin in sorted(basins, key=lambda b: b.objective):
        if all(np.abs(basin.u - other.u).sum() > 2 * apart for other in kept):
            kept.append(basin)
    return kept
