"""Sparse least trimmed squares: the penalised fit to the rows that fit best."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtr, chdtri

from ..core.parallel import Progress
from ..core.scales import GROSS, m_scale, tau_scale
from ..outliers.levels import less_level_medians, many_levels
from ..outliers.subsets import outlyingness, screen, subsample
from ..solvers.least_squares import LeastSquares
from ..solvers.path import FinalFit, PathPoint, PathSolver
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample
from ..solvers.trimmed import TrimmedFit, TrimmedObjective, nearest, objective, search_trimmed_fits

MAX_CONCENTRATIONS = 200
_REWEIGHT_CUTOFF = 2.5


class TrimmedLasso(PathSolver):
    """Carries the fits of one search along the path, and searches again at the chosen lambda."""

    per_decade = 12

    def __init__(
        self,
        data: StandardizedSample,
        factor: np.ndarray,
        trim: float,
        reweight: bool,
        seed: int,
        progress: Progress,
    ):
        self.data, self.trim, self.reweight, self.seed = data, trim, reweight, seed
        self.part = subsample(data)
        measures = outlyingness(self.part.sample)
        self.screened = screen(self.part.sample, measures, factor == 0)
        self.narrow, keep = self.part.columns(self.screened), self._keep(self.part)
        found = search_trimmed_fits(
            self.narrow, factor[self.screened], measures, keep, exhaustive=False
        )
        self.independence = LeastSquares(data).independence
        self.levels = many_levels(data.sample)
        self.best: dict[float, TrimmedFit] = {}
        self.seeds = [start.u for start in progress(found, "starts")]
        self.seeds.append(nearest(self.part.sample.y, self.part.sample.w, keep))

    def _keep(self, data: StandardizedSample) -> float:
        total = float(data.sample.w.sum())
        return min(float(np.ceil((1 - self.trim) * total - 1e-9)), total)

    def lambda_max(self, penalty: Penalty) -> float:
        # A slope can always move the fit to other rows, so this is the largest among the starts.
        # One of them may hold a gross value, which must not carry the whole grid away.
        sample = self.part.sample
        size = GROSS * tau_scale(sample.y, sample.w, 0) or np.inf
        bounded = replace(sample, X=sample.X.clip(-GROSS, GROSS), y=sample.y.clip(-size, size))
        part = replace(self.part, sample=bounded)
        return max(
            LeastSquares(part, u / sample.w, self.unit).lambda_max(penalty) for u in self.seeds
        )

    def _trimmed(self, penalty: Penalty, lam: float) -> TrimmedObjective:
        narrow = self.narrow
        return TrimmedObjective(
            narrow, self._keep(narrow), penalty.columns(self.screened), narrow.unit, lam
        )

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        coefs = [np.zeros(len(self.screened)) for _ in self.seeds]
        carried: list[TrimmedFit] = []
        for lam in lams:
            trimmed = self._trimmed(penalty, lam)
            # At a large lambda all starts give one fit, so each goes back to its own rows.
            pool = [replace(trimmed.fresh(u.copy()), coef=b) for u, b in zip(self.seeds, coefs)]
            best = min((trimmed.improve(start, 10) for start in pool + carried), key=objective)
            self.best[lam], carried = best.copy(), [best.copy()]
            yield self._fit(penalty, lam, best, 1e-4 if len(self.data.sample.y) > 2_000 else 0)[0]

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        trimmed, rng = self._trimmed(penalty, point.lam), np.random.default_rng(self.seed)
        pool = [self.best[point.lam], trimmed.from_all_rows(), *trimmed.from_random(rng, 300, 10)]
        best = trimmed.perturb(min(pool, key=objective), rng, 150)
        point, v, scale = self._fit(penalty, point.lam, best, 0)
        scale *= (point.rows / max(point.rows - point.df - 1, 1)) ** 0.5
        share = chdtr(1, _REWEIGHT_CUTOFF**2) if self.reweight else 1 - self.trim
        return replace(
            self.by_residual(point, v, scale), sensitivity=_trimmed_scale(1, share) ** -2
        )

    def _fit(
        self, penalty: Penalty, lam: float, start: TrimmedFit, tol: float
    ) -> tuple[PathPoint, np.ndarray, float]:
        """Concentrate `start` on all rows and columns, then reweight. Gives weights and a scale."""
        data, w, keep = self.data, self.data.sample.w, self._keep(self.data)
        coef = np.zeros(len(self.unit))
        coef[self.screened] = start.coef
        resid = data.resid(start.u @ self.part.resid(0, coef) * data.sample.intercept, coef)
        before = np.inf
        for _ in range(MAX_CONCENTRATIONS):
            v = np.minimum(nearest(resid, w, keep) * keep / w, 1).round(12)
            point = LeastSquares(data, v, self.unit).solve(penalty, lam, coef)
            coef, resid = point.coef, data.resid(point.intercept, point.coef)
            value = point.variance / 2 + penalty.value(np.abs(coef) * self.unit, lam)
            best_rows = nearest(resid, w, keep) * resid @ resid
            if settled := best_rows >= point.variance * (1 - 1e-9) or value >= before * (1 - tol):
                break
            before = value
        scale = _trimmed_scale(point.variance, keep / w.sum())
        if self.reweight:
            if self.levels:
                # Trimming drops whole levels and overfits the rest, so judge each row in its own.
                resid, fitted = less_level_medians(resid, self.levels, w)
                scale = max(m_scale(resid, w, fitted), data.resolution)
            v = (np.abs(resid) <= _REWEIGHT_CUTOFF * scale).astype(float)
            point = LeastSquares(data, v, self.unit).solve(penalty, lam, coef)
            resid = data.resid(point.intercept, point.coef)
            scale = _trimmed_scale(point.variance, chdtr(1, _REWEIGHT_CUTOFF**2))
        variance = max(tau_scale(resid, w, point.df + 1), data.resolution) ** 2
        noise = (variance / w.sum()) ** 0.5 / np.max(self.unit * penalty.factor, initial=1e-300)
        l1, l2 = np.divide(penalty.levels(lam), [self.independence, self.independence**2])
        point = replace(
            point,
            variance=variance,
            rows=float(w.sum()),
            converged=bool(point.converged and settled),
            flat=bool(l1 <= 0.05 * noise and l2 * np.max(self.unit, initial=0) ** 2 <= 1e-3),
        )
        return point, v, scale


def _trimmed_scale(variance: float, share: float) -> float:
    """The sd of a normal whose central `share` has this variance."""
    return float(np.sqrt(variance * share / chdtr(3, chdtri(1, 1 - share))))
