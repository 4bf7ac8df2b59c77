"""Solvers for the default schedule of AWLASSO, which fit under the outlier model's weights."""

from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..evidence.weigh import in_time
from ..families import family_of
from ..families.gaussian import Gaussian
from ..outliers.drift import Drift
from ..outliers.learn import Learned, learn_outliers
from ..outliers.residual_noise import ResidualNoise
from ..outliers.self_paced import Schedule
from ..outliers.storage import Storage
from ..outliers.view import SmallEffects
from ..solvers.least_squares import LeastSquares
from ..solvers.losses import SquaredLoss
from ..solvers.path import FinalFit, PathPoint
from ..solvers.serial import Whitened
from ..solvers.standardize import StandardizedSample, standardize_sample
from ..solvers.weighted import WeightedLoss
from ..storage.absorbed import AbsorbedStorage
from ..storage.sparse import storage_of
from ..storage.within import ROUGH, Absorber
from .class_solvers import RobustClasses
from .family_solvers import RobustFamily


def robust_solver(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> "RobustSquares | RobustFamily | RobustClasses":
    """Learn the row weights, and return a solver that uses them at every lambda.

    They are not learned again along the path, because at a large lambda an underfitted model would
    make sound rows look like errors.
    """
    if family_of(data.sample).by_class:
        return RobustClasses(data, factor, schedule, progress)
    storage = storage_of(data, factor)
    learned = learn_outliers(storage, schedule, progress)
    if not family_of(data.sample).least_squares:
        return RobustFamily(data, learned)
    solver = RobustSquares(data, learned)
    if not (white := in_time(solver.weighted_loss, factor)):
        return solver
    line = SmallEffects.of_slopes(white.point.coef)
    return RobustSquares(data, _with_drift(learned, storage, line, white, schedule, progress))


def absorbed_weights(
    absorber: Absorber, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> Learned:
    storage = AbsorbedStorage(absorber, factor)
    learned = learn_outliers(storage, schedule, progress)
    if absorber.sample.time is None or not absorber.family.least_squares:
        return learned
    fit = absorber.within(learned.weights.v, ROUGH)
    loss = PlainSquares(standardize_sample(fit.sample, True, False)).weighted_loss
    if not (white := in_time(replace(loss, v=~learned.weights.outliers * 1.0), factor)):
        return learned
    levels = [np.array([own, 0 * own]) for own in absorber.levels.by_factor(fit.effects)]
    line = replace(SmallEffects.of_slopes(fit.coef), levels=levels)
    return _with_drift(learned, storage, line, white, schedule, progress)


def _with_drift(
    learned: Learned,
    storage: Storage,
    line: SmallEffects,
    white: Whitened,
    schedule: Schedule,
    progress: Progress,
) -> Learned:
    """Judge the rows again, against their neighbours, if the residuals of the `line` drift."""
    data = storage.data
    drift = Drift.find(data.sample, line, white.memory, ~learned.weights.outliers)
    if drift is None or learned.model.tied:
        return learned
    learned = learn_outliers(storage.beside(drift.of(data.sample)), schedule, progress)
    line = drift.line.behind(data)
    drift = replace(drift, line=replace(line, constant=line.constant + data.offset))
    return replace(learned, model=replace(learned.model, drift=drift))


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
        settled = learned.settled
        sensitivity = self.noise.sensitivity(settled.scores, settled.block.counts * settled.allowed)
        self.weighted_loss = WeightedLoss(data, Gaussian(), v, 1.0, sensitivity, learned.distinct)

    def conclude(self, point: PathPoint) -> FinalFit:
        spare = max(point.rows - point.df - self.data.sample.intercept, 1)
        scale = (point.variance * max(point.rows / spare, 1)) ** 0.5
        if point.variance <= self.least_variance * (1 + 1e-6):
            scale = self.data.resolution
        sensitivity = self.weighted_loss.sensitivity
        return self.learned.final_fit(point, self.v, scale, self.learned.cutoff, sensitivity)


class WeightedSquares(LeastSquares):
    """Under row weights that are given."""

    def __init__(self, data: StandardizedSample, v: np.ndarray):
        super().__init__(data, v)
        self.v, self.weighted_loss = v, WeightedLoss(data, Gaussian(), v)

    def conclude(self, point: PathPoint) -> FinalFit:
        return self.by_residual(point, self.v)


class PlainSquares(WeightedSquares):
    """Trusts every row."""

    def __init__(self, data: StandardizedSample):
        super().__init__(data, np.ones(len(data.sample.y)))
