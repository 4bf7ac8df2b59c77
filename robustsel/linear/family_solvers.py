"""A family's path solver: the plain one, and the one under learned weights."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..core.scales import OUTLIER_CUTOFF
from ..families import Family, family_of, loss_of
from ..families.deviance import Deviance, deviance_of
from ..outliers.features import FeatureMap
from ..outliers.glm_pilot import GLMPilot
from ..outliers.learn import Learned
from ..outliers.learning_rows import LearningRows, Recoding
from ..outliers.quantile_residuals import quantile_residuals
from ..outliers.settle import Settled
from ..outliers.starts import as_least_squares, pilot_columns
from ..solvers.classes import ClassLikelihood
from ..solvers.likelihood import Likelihood
from ..solvers.path import FinalFit, PathPoint, PathSolver
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample
from ..solvers.weighted import WeightedLoss
from ..storage.sparse import storage_of


class DevianceSolver(PathSolver):
    """Traces the path of a `likelihood`, and scores its fits by the family's deviance."""

    family: Family
    likelihood: Likelihood | ClassLikelihood

    @abstractmethod
    def conclude(self, point: PathPoint) -> FinalFit:
        """The final fit at `point`, with its flags and its deviance."""

    @property
    def unit(self) -> np.ndarray:
        return self.likelihood.unit

    def lambda_max(self, penalty: Penalty) -> float:
        return self.likelihood.lambda_max(penalty)

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        return self.likelihood.fit_path(penalty, lams)

    def losses(self, y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
        return self.family.deviance(y, predicted)

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        return self.conclude(self.likelihood.polished(penalty, point))

    def explained(self, final: FinalFit) -> float:
        assert final.deviance
        return final.deviance.explained


class WeightedFamily(DevianceSolver):
    """Under row weights and an overdispersion `alpha` that are given."""

    likelihood: Likelihood

    def __init__(self, data: StandardizedSample, v: np.ndarray, alpha: float, dispersion: float):
        self.data, self.family, self.v, self.alpha = data, family_of(data.sample), v, alpha
        self.likelihood = Likelihood(data, loss_of(data.sample, v, alpha), v, dispersion)

    @property
    def weighted_loss(self) -> WeightedLoss:
        return WeightedLoss(self.data, self.likelihood.family, self.v, self.likelihood.dispersion)

    def resid(self, point: PathPoint) -> np.ndarray:
        sample = self.data.sample
        return self.family.derivatives(sample.y, sample.predictor(point.intercept, point.coef))[1]

    def conclude(self, point: PathPoint) -> FinalFit:
        sample = self.data.sample
        scores = quantile_residuals(sample, sample.predictor(point.intercept, point.coef))
        found, outliers = self._deviance(point, self.v > 0), np.abs(scores) > OUTLIER_CUTOFF
        scale = found.dispersion**0.5
        return FinalFit(point, self.v, outliers, scale, OUTLIER_CUTOFF, deviance=found)

    def _deviance(self, point: PathPoint, kept: np.ndarray, ceiling: float = np.inf) -> Deviance:
        sample = self.data.sample
        eta = sample.predictor(point.intercept, point.coef)
        found = deviance_of(
            sample, np.minimum(eta, sample.predictor(ceiling, None)), kept, point.df
        )
        return replace(found, alpha=self.alpha, separated=point.eased)


class PlainFamily(WeightedFamily):
    """Trusts every row."""

    def __init__(self, data: StandardizedSample, factor: np.ndarray):
        dispersion = _plain_pilot(data, factor).dispersion
        super().__init__(data, np.ones(len(data.sample.y)), 0.0, dispersion)


class RobustFamily(WeightedFamily):
    """Serves any penalty under learned weights and overdispersion."""

    def __init__(self, data: StandardizedSample, learned: Learned):
        self.learned, settled = learned, learned.settled
        block = learned.features.without_curves(settled.block)
        v = learned.taught.v
        self.pilot, self.sensitivity = settled.pilot.optimum(block, v), sensitivity_of(settled)
        dispersion = self.pilot.dispersion * block.sample.worth
        if len(learned.features.others):
            # The weights followed every column, which then looks surer than it is.
            dispersion /= self.sensitivity
        super().__init__(data, learned.weights.v, self.pilot.alpha, dispersion)

    def conclude(self, point: PathPoint) -> FinalFit:
        sample, kept = self.data.sample, ~self.learned.weights.outliers
        eta = sample.predictor(point.intercept, point.coef)
        ceiling = self.family.ceiling(sample, eta, kept)
        if sample.intercept:
            eta = np.minimum(eta, sample.predictor(ceiling, None))
            shift = self.likelihood.family.shortfall(sample, self.v, eta)
            point, ceiling = replace(point, intercept=point.intercept + shift), ceiling + shift
        found = self._deviance(point, kept, ceiling)
        final = self.learned.final_fit(
            point, self.v, found.dispersion**0.5, np.inf, self.sensitivity
        )
        return replace(final, deviance=found, ceiling=ceiling)


def _plain_pilot(data: StandardizedSample, factor: np.ndarray) -> GLMPilot:
    """A fit that trusts every row, for the dispersion by which a plain lasso's path is scored."""
    none = np.empty(0, int)
    storage = storage_of(data, factor, robust=False)
    dense = storage.block(storage.first_fit(lambda part: np.ones(len(part.data.sample.y))))
    data, factor = dense.data, dense.factor
    part = LearningRows.of(data, Recoding({}, data.divisor), none).sample
    part, ones = replace(part, doubt=None, worth=1.0), np.ones(len(part.y))
    chosen, others = pilot_columns(as_least_squares(replace(data, sample=part)), factor, [ones])
    block = FeatureMap.of(part, part.counts, (chosen, others, none), np.zeros(len(factor)))(part)
    pilot = GLMPilot(family_of(part), part.leading + len(chosen))
    return replace(pilot.stepped(block, part.y, ones, ones), alpha=0.0).optimum(block, ones)


def sensitivity_of(settled: Settled[GLMPilot]) -> float:
    """The share of the information left by doubt about the errors (Louis 1982), and by caps."""
    rows = np.flatnonzero(settled.trust)
    block, pilot, trust = settled.block.take(rows), settled.pilot, settled.trust[rows]
    part, capped = block.sample, settled.noise.pilot_weights(block, settled.held.take(rows)) < 1
    family, eta = pilot.likelihood(part), part.predictor(0, pilot.coef)
    score, information = family.derivatives(part.y, eta)[1], family.information(part.y, eta)
    lost = (trust * (1 - trust) * part.w**2 / part.counts) @ score**2 / pilot.dispersion
    lost += (trust * part.w * capped) @ information
    return float(np.clip(1 - lost / ((trust * part.w) @ information + 1e-300), 0.3, 1))
