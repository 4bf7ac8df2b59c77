"""A family's path solver: the plain one, and the one under learned weights."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.scales import OUTLIER_CUTOFF
from ..families import FAMILIES
from ..families.deviance import deviance_of
from ..solvers.likelihood import Likelihood
from ..solvers.path import FinalFit, PathPoint, PathSolver
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample
from .residuals import quantile_residuals
from .weights import learn_weights, plain_pilot

NOISY_TOTAL = 0.15  # a total with a larger relative error is only partly matched


class PlainFamily(PathSolver):
    """Trusts every row."""

    def __init__(self, data: StandardizedSample, factor: np.ndarray):
        self.data, self.family = data, FAMILIES[data.sample.family]
        self.v, self.pilot = np.ones(len(data.sample.y)), plain_pilot(data, factor, self.family)
        self.likelihood = Likelihood(data, self.family, self.v, self.pilot.dispersion)

    @property
    def unit(self) -> np.ndarray:
        return self.likelihood.unit

    def t_ratios(self, point: PathPoint) -> np.ndarray:
        return self.likelihood.t_ratios(point)

    def lambda_max(self, penalty: Penalty) -> float:
        return self.likelihood.lambda_max(penalty)

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        return self.likelihood.fit_path(penalty, lams)

    def resid(self, point: PathPoint) -> np.ndarray:
        sample = self.data.sample
        return self.family.derivatives(sample.y, sample.predictor(point.intercept, point.coef))[1]

    def losses(self, y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
        return self.family.deviance(y, predicted)

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        point, sample = self.likelihood.solve(penalty, point), self.data.sample
        scores = quantile_residuals(sample, sample.predictor(point.intercept, point.coef))
        return replace(
            self._final(point, np.abs(scores) > OUTLIER_CUTOFF, self.v > 0), cutoff=OUTLIER_CUTOFF
        )

    def explained(self, final: FinalFit) -> float:
        assert final.deviance
        return final.deviance.explained

    def _final(self, point: PathPoint, outliers: np.ndarray, kept: np.ndarray) -> FinalFit:
        sample = self.data.sample
        eta = sample.predictor(point.intercept, point.coef)
        found = deviance_of(sample, eta, kept, point.df)
        found = replace(found, alpha=self.pilot.alpha, separated=point.eased)
        return FinalFit(point, self.v, outliers, found.dispersion**0.5, np.inf, deviance=found)


class RobustFamily(PlainFamily):
    """Serves any penalty under learned weights and overdispersion."""

    def __init__(self, data: StandardizedSample, factor: np.ndarray, progress: Progress):
        self.data, self.family = data, FAMILIES[data.sample.family]
        self.learned = learn_weights(data, factor, progress)
        self.v, self.pilot = self.learned.v, self.learned.pilot
        family = self.pilot.likelihood(data.sample)
        self.likelihood = Likelihood(data, family, self.v, self.pilot.dispersion)

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        point, learned = self.likelihood.solve(penalty, point), self.learned
        if self.data.sample.intercept and not self.family.bounded:
            point = replace(point, intercept=point.intercept + self._shortfall(point))
        final = self._final(point, learned.outliers, ~learned.outliers)
        return replace(final, noise=learned.traits, sensitivity=learned.sensitivity)

    def _shortfall(self, point: PathPoint) -> float:
        """What the intercept lacks for the kept rows' total. Only Poisson's likelihood gives 0."""
        sample, w = self.data.sample, self.data.sample.w * (self.v > 0)
        eta = sample.predictor(point.intercept, point.coef)
        if not (total := w @ sample.y):
            return 0.0
        # The likelihood's own intercept is steadier than a total that a few rows hold.
        shift = self.likelihood.family.null_intercept(replace(sample, offset=eta), w)
        mean = self.family.mean(eta + shift)
        error = np.linalg.norm(w * (sample.y - mean) / total / sample.counts**0.5)
        return shift + float(np.log(total / (w @ mean)) / max(error / NOISY_TOTAL, 1) ** 2)
