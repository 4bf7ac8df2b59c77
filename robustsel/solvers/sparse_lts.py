"""Sparse least trimmed squares: the penalised fit to the rows that fit best."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtr, chdtri

from .least_squares import LeastSquares
from .path import PathSolver, Step, Track, Verdict
from .penalty import Penalty
from .scaled import Scaled
from .scales import tau_scale
from .search import Basin, Trimmed, explore
from .starts import leverage_views, nearest, screen, subsample

MAX_CONCENTRATIONS = 200
_REWEIGHT_CUTOFF = 2.5
_GROSS = 1e4  # in robust scales


class TrimmedLasso(PathSolver):
    """Searches once and carries those basins along the path, then again at the chosen lambda."""

    per_decade = 12

    def __init__(
        self, data: Scaled, factor: np.ndarray, trim: float, reweight: bool, seed: int, track: Track
    ):
        self.data, self.trim, self.reweight, self.seed = data, trim, reweight, seed
        rng = np.random.default_rng(seed)
        self.part = subsample(data, rng)
        views = leverage_views(self.part.sample)
        self.screened = screen(self.part.sample, views, factor == 0)
        self.narrow, keep = self.part.columns(self.screened), self._keep(self.part)
        found = explore(self.narrow, factor[self.screened], views, keep, rng, exhaustive=False)
        self.best: dict[float, Basin] = {}
        self.seeds = [basin.u for basin in track(found, "starts")]
        self.seeds.append(nearest(self.part.sample.y, self.part.sample.w, keep))

    def _keep(self, data: Scaled) -> float:
        total = float(data.sample.w.sum())
        return min(float(np.ceil((1 - self.trim) * total - 1e-9)), total)

    def largest(self, penalty: Penalty) -> float:
        # A slope can always move the fit to other rows, so this is the largest among the basins.
        # One of them may hold a gross value, which must not carry the whole grid away.
        sample = self.part.sample
        size = _GROSS * tau_scale(sample.y, sample.w, 0) or np.inf
        bounded = replace(sample, X=sample.X.clip(-_GROSS, _GROSS), y=sample.y.clip(-size, size))
        part = replace(self.part, sample=bounded)
        return max(LeastSquares(part, u / sample.w, self.unit).largest(penalty) for u in self.seeds)

    def _trimmed(self, penalty: Penalty, lam: float) -> Trimmed:
        narrow = self.narrow
        return Trimmed(narrow, self._keep(narrow), penalty.columns(self.screened), narrow.unit, lam)

    def walk(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[Step]:
        coefs = [np.zeros(len(self.screened)) for _ in self.seeds]
        carried: list[Basin] = []
        for lam in lams:
            trimmed = self._trimmed(penalty, lam)
            # Basins merge at a large lambda, so each restarts from its own rows.
            pool = [replace(trimmed.fresh(u.copy()), coef=b) for u, b in zip(self.seeds, coefs)]
            best = min((trimmed.improve(basin, 10) for basin in pool + carried), key=_objective)
            self.best[lam], carried = best.copy(), [best.copy()]
            yield self._fit(penalty, lam, best, 1e-4 if len(self.data.sample.y) > 2_000 else 0)[0]

    def finish(self, penalty: Penalty, step: Step) -> Verdict:
        trimmed, rng = self._trimmed(penalty, step.lam), np.random.default_rng(self.seed)
        pool = [self.best[step.lam], *trimmed.from_random(rng, 300, 10)]
        best = trimmed.shake(min(pool, key=_objective), rng, 150)
        step, v, scale = self._fit(penalty, step.lam, best, 0)
        return self.by_residual(
            step, v, scale * (step.rows / max(step.rows - step.df - 1, 1)) ** 0.5
        )

    def _fit(
        self, penalty: Penalty, lam: float, basin: Basin, tol: float
    ) -> tuple[Step, np.ndarray, float]:
        """Concentrate `basin` on all rows and columns, then reweight. Gives weights and a scale."""
        data, w, keep = self.data, self.data.sample.w, self._keep(self.data)
        coef = np.zeros(len(self.unit))
        coef[self.screened] = basin.coef
        resid, before = (
            data.resid(basin.u @ self.part.resid(0, coef) * data.sample.intercept, coef),
            np.inf,
        )
        for _ in range(MAX_CONCENTRATIONS):
            v = np.minimum(nearest(resid, w, keep) * keep / w, 1).round(12)
            step = LeastSquares(data, v, self.unit).solve(penalty, lam, coef)
            coef, resid = step.coef, data.resid(step.intercept, step.coef)
            value = step.variance / 2 + penalty.value(np.abs(coef) * self.unit, lam)
            best_rows = nearest(resid, w, keep) * resid @ resid
            if settled := best_rows >= step.variance * (1 - 1e-9) or value >= before * (1 - tol):
                break
            before = value
        scale = _trimmed_scale(step.variance, keep / w.sum())
        if self.reweight:
            v = (np.abs(resid) <= _REWEIGHT_CUTOFF * scale).astype(float)
            step = LeastSquares(data, v, self.unit).solve(penalty, lam, coef)
            resid = data.resid(step.intercept, step.coef)
            scale = _trimmed_scale(step.variance, chdtr(1, _REWEIGHT_CUTOFF**2))
        variance = max(tau_scale(resid, w, step.df + 1), data.resolution) ** 2
        noise = (variance / w.sum()) ** 0.5 / np.max(self.unit * penalty.factor, initial=1e-300)
        l1, l2 = penalty.levels(lam)
        step = replace(
            step,
            variance=variance,
            rows=float(w.sum()),
            converged=bool(step.converged and settled),
            flat=bool(l1 <= 0.05 * noise and l2 * np.max(self.unit, initial=0) ** 2 <= 1e-3),
        )
        return step, v, scale


def _objective(basin: Basin) -> float:
    return basin.objective


def _trimmed_scale(variance: float, share: float) -> float:
    """The sd of a normal whose central `share` has this variance."""
    return float(np.sqrt(variance * share / chdtr(3, chdtri(1, 1 - share))))
