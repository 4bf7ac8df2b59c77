"""The search for good trimmed fits from many starts, shared by AWLASSO and sparse LTS."""

from dataclasses import dataclass, replace
from heapq import nsmallest

import numpy as np

from ..kernels.descent import concentrate
from .penalty import Penalty
from .scaled import Scaled
from .starts import nearest, random_starts

_STARTS = 30


@dataclass
class Basin:
    """A trimmed fit: its slopes, the share of each row in it, and all residuals."""

    coef: np.ndarray
    u: np.ndarray
    resid: np.ndarray
    objective: float = np.inf

    def copy(self) -> "Basin":
        return Basin(self.coef.copy(), self.u.copy(), self.resid.copy(), self.objective)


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
        loss = concentrate(
            np.ascontiguousarray(sample.X.T), sample.y, sample.w, self.keep, sample.intercept,
            self.unit, factor, l1, l2, self.relative, self.penalty.shape, steps, tol, sweeps,
            basin.coef, basin.u, basin.resid, False,
        )  # fmt: skip
        cost = self.penalty.value(np.abs(basin.coef) * self.unit, self.lam)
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

    def shake(self, best: Basin, rng: np.random.Generator, tries: int) -> Basin:
        """Refit without a random share of the kept rows, and keep whatever ends lower."""
        for share in np.resize([0.1, 0.25, 0.5], tries):
            u = best.u * (rng.random(len(best.u)) > share)
            if u.any():
                other = self.improve(replace(best.copy(), u=u / u.sum()), 10)
                best = other if other.objective < best.objective else best
        return best


def distinct(basins: list[Basin], apart: float) -> list[Basin]:
    """Best first, without those that differ from a better one in under `apart` of their rows."""
    kept: list[Basin] = []
    for basin in sorted(basins, key=lambda b: b.objective):
        if all(np.abs(basin.u - other.u).sum() > 2 * apart for other in kept):
            kept.append(basin)
    return kept


def explore(
    data: Scaled,
    factor: np.ndarray,
    views: list[np.ndarray],
    keep: float,
    rng: np.random.Generator,
    exhaustive: bool,
) -> list[Basin]:
    """The few basins worth following, whatever lambda and the columns' units turn out to be."""
    y, p = data.sample.y, len(factor)
    noise = float(np.sqrt(2 * np.log(p + 1) / keep))
    lasso = Penalty("lasso", (factor > 0).astype(float))
    # A penalty shrinks the slopes until bad leverage rows fit, but wide data needs one.
    light = Trimmed(data, keep, lasso, np.ones(p), 0.03 * noise, relative=True)
    heavy = replace(light, lam=0.5 * noise)
    if p < keep / 4:
        found = light.from_views([y, *views]) + light.from_random(rng, _STARTS, 4)
        return distinct(found, 0.15)[:2] + distinct(heavy.from_views([y, *views[:1]]), 0.15)[:1]
    found = heavy.from_views([y, *views]) + heavy.from_random(rng, _STARTS, 4)
    # Light fits come close to interpolating here, so their order says little.
    loose = distinct(light.from_views([y, *views]), 0.08)
    return distinct(found, 0.15)[:2] + (loose if exhaustive else loose[:3])
