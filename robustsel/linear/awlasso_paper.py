"""AWLASSO as published: raw residuals, a random half to start, and the loss over 2n."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..core.scales import tau_scale
from ..exceptions import InputError
from ..outliers.self_paced import Schedule, self_paced, sensitivity
from ..solvers.least_squares import LeastSquares
from ..solvers.path import FinalFit, PathPoint, PathSolver, Stage
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample


class PaperSchedule(PathSolver):
    """Runs the whole schedule afresh at each lambda, from the same random half."""

    per_decade = 8

    def __init__(self, data: StandardizedSample, schedule: Schedule, seed: int):
        self.data, self.schedule = data, schedule
        n = len(data.sample.y)
        self.half = (np.random.default_rng(seed).permutation(n) < (n + 1) // 2).astype(float)

    def lambda_max(self, penalty: Penalty) -> float:
        free = np.flatnonzero(penalty.factor == 0)
        null = PaperSchedule(self.data.columns(free), self.schedule, 0)
        null.half = self.half
        v = null._run(penalty.columns(free), 0.0)[1]
        if not v.any():
            return 0.0
        solver = LeastSquares(self.data, v, self.unit)
        return solver.lambda_max(penalty) * solver.rows / float(self.data.sample.w.sum())

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        return (self._run(penalty, lam)[0] for lam in lams)

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        point, v, stages = self._run(penalty, point.lam)
        if not v.any():
            raise InputError(
                "schedule='paper' gave every row a weight of 0: it works on raw residuals, and all "
                "are above 1 / k_end. Rescale the response, or lower k_end."
            )
        resid, last = self.data.resid(point.intercept, point.coef), stages[-1]
        slope = sensitivity(
            lambda by: self_paced(by * resid, last.k, last.gamma), self.data.sample.w
        )
        return replace(self.by_residual(point, v), stages=stages, sensitivity=slope)

    def _run(self, penalty: Penalty, lam: float) -> tuple[PathPoint, np.ndarray, tuple[Stage, ...]]:
        data, w, gamma = self.data, self.data.sample.w, self.schedule.gamma
        total, v, coef, stages = float(w.sum()), self.half, np.zeros(len(self.unit)), []
        for k in self.schedule.above_end():
            # While every weight is zero there is nothing to fit, and the threshold just rises.
            if v.any():
                solver = LeastSquares(data, v, self.unit)
                point = solver.solve(penalty, lam * total / solver.rows, coef)
                coef, resid = point.coef, data.resid(point.intercept, point.coef)
            v = self_paced(resid, k, gamma)
            stages.append(Stage(k, gamma, 1.0, point.intercept, coef))
        scale = max(tau_scale(resid, w, point.df + 1), data.resolution)
        noise = min(scale, gamma) / np.sqrt(total) / np.max(self.unit * penalty.factor, initial=1)
        point = replace(
            point, lam=lam, variance=scale**2, rows=total, flat=bool(lam < 0.02 * noise)
        )
        return point, v, tuple(stages)
