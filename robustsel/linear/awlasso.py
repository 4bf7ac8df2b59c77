"""AWLASSO's default schedule: any penalty's path, under the outlier model's row weights."""

from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.scales import mad, quantile
from ..core.serial import Timeline
from ..evidence.weigh import in_time
from ..families import family_of
from ..families.gaussian import Gaussian
from ..outliers.learn import Learned, learn_outliers
from ..outliers.residual_noise import ResidualNoise
from ..outliers.self_paced import Schedule
from ..solvers.least_squares import LeastSquares
from ..solvers.losses import SquaredLoss
from ..solvers.path import FinalFit, PathPoint
from ..solvers.standardize import StandardizedSample
from ..solvers.weighted import WeightedLoss
from ..storage.absorbed import AbsorbedStorage
from ..storage.sparse import storage_of
from ..storage.within import Absorber
from .family_solvers import RobustFamily

_DRIFTING = 0.7  # the correlation of neighbours' noise from which they judge each other
_GROSS = 6.0  # in scales of the residuals, beyond which even a run of flagged rows is no swing


def robust_solver(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> "RobustSquares | RobustFamily":
    """The weights are learned once: at a large lambda, a fit known to be wrong would judge."""
    learned = learn_outliers(storage_of(data, factor), schedule, progress)
    if not family_of(data.sample).least_squares:
        return RobustFamily(data, learned)
    solver = RobustSquares(data, learned)
    if (drift := _drift(solver, factor)) is None:
        return solver
    # Against the line alone, a long swing would pass for errors, and hide the true ones.
    steady = replace(data, sample=replace(data.sample, y=data.sample.y - drift))
    solver = RobustSquares(data, learn_outliers(storage_of(steady, factor), schedule, progress))
    solver.cutoff = np.inf
    return solver


def absorbed_weights(
    absorber: Absorber, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> Learned:
    return learn_outliers(AbsorbedStorage(absorber, factor), schedule, progress)


def _drift(solver: "RobustSquares", factor: np.ndarray) -> np.ndarray | None:
    """(rows,), each one's residual as its neighbours in time have it, if that says much."""
    white = in_time(solver.weighted_loss, factor)
    if white is None or white.memory.correlation < _DRIFTING or solver.learned.model.tied:
        return None
    sample, resid = solver.data.sample, solver.data.resid(0, white.point.coef)
    resid -= quantile(resid, sample.counts)
    line = Timeline.of(sample, np.ones(len(resid), bool))
    if np.mean(line.gaps == 0) > 0.1:
        return None
    sound = (solver.v > 0) | (np.abs(resid) < _GROSS * mad(resid, sample.counts))
    return white.memory.correlation * line.neighbours(resid, sound)


class RobustSquares(LeastSquares):
    loss = SquaredLoss(cap=4)

    def __init__(self, data: StandardizedSample, learned: Learned):
        assert isinstance(learned.settled.noise, ResidualNoise)
        self.learned, self.noise, w, share = learned, learned.settled.noise, data.sample.w, 1.0
        if data.sample.weight_type == "relative":
            # Uneven weights are worth fewer rows, unless they are the inverse variances.
            variance = w**-self.noise.shape.bounded_power
            share = float(w @ variance / (w**2 @ variance))
        self.v = learned.weights.v * learned.weights.precision
        v = self.v * (share * (w @ learned.weights.v) / (w @ self.v))
        super().__init__(data, v)
        settled, rows = learned.settled, np.flatnonzero(learned.settled.allowed)
        block, held = settled.block.take(rows), settled.held.take(rows)
        self.cutoff = learned.cutoff
        sensitivity = self.noise.sensitivity(block, held)
        self.weighted_loss = WeightedLoss(data, Gaussian(), v, 1.0, sensitivity, learned.distinct)

    def conclude(self, point: PathPoint) -> FinalFit:
        spare = max(point.rows - point.df - self.data.sample.intercept, 1)
        scale = (point.variance * max(point.rows / spare, 1)) ** 0.5
        if point.variance <= self.least_variance * (1 + 1e-6):
            scale = self.data.resolution
        sensitivity = self.weighted_loss.sensitivity
        return self.learned.final_fit(point, self.v, scale, self.cutoff, sensitivity)


class PlainSquares(LeastSquares):
    """Trusts every row."""

    @property
    def weighted_loss(self) -> WeightedLoss:
        return WeightedLoss(self.data, Gaussian(), np.ones(len(self.u)))
