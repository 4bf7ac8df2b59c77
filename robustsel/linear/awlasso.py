"""AWLASSO's default schedule: any penalty's path, under the outlier model's row weights."""

import numpy as np

from ..core.parallel import Progress
from ..families import FAMILIES
from ..outliers.learn import Learned, learn_outliers
from ..outliers.residual_noise import ResidualNoise
from ..outliers.self_paced import Schedule
from ..solvers.least_squares import LeastSquares
from ..solvers.path import FinalFit, PathPoint, PathSolver
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample
from .family_solvers import RobustFamily


def robust_solver(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> "RobustSquares | RobustFamily":
    """The weights are learned once. At a large lambda, a fit that is known to be wrong would judge."""
    learned = learn_outliers(data, factor, schedule, progress)
    if FAMILIES[data.sample.family].least_squares:
        return RobustSquares(data, learned)
    return RobustFamily(data, learned)


class RobustSquares(LeastSquares):
    def __init__(self, data: StandardizedSample, learned: Learned):
        assert isinstance(learned.settled.noise, ResidualNoise)
        self.learned, self.noise, w, share = learned, learned.settled.noise, data.sample.w, 1.0
        if data.sample.weight_type == "relative":
            # Uneven weights are worth fewer rows, unless they are the inverse variances.
            variance = w**-self.noise.shape.bounded_power
            share = float(w @ variance / (w**2 @ variance))
        self.v = learned.weights.v * learned.weights.precision
        super().__init__(data, self.v * (share * (w @ learned.weights.v) / (w @ self.v)))

    loss = PathSolver.loss

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        point, settled = self.solve(penalty, point.lam, point.coef), self.learned.settled
        spare = max(point.rows - point.df - self.data.sample.intercept, 1)
        scale = (point.variance * max(point.rows / spare, 1)) ** 0.5
        if point.variance <= self.least_variance:
            scale = self.data.resolution
        block, held = (
            settled.block.take(rows := np.flatnonzero(settled.allowed)),
            settled.held.take(rows),
        )
        cutoff = np.inf if self.learned.model.tied else self.noise.cutoff(block, held)
        return self.learned.final_fit(
            point, self.v, scale, cutoff, self.noise.sensitivity(block, held)
        )
