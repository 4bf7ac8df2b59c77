"""The path solver for several classes, and its path by the evidence."""

from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.scales import OUTLIER_CUTOFF
from ..evidence.classes import ClassPosterior
from ..evidence.ridge_fit import RidgeProblem
from ..families import family_of
from ..families.deviance import deviance_of
from ..outliers.classes import learn_each_class
from ..outliers.quantile_residuals import quantile_residuals
from ..outliers.self_paced import Schedule
from ..solvers.classes import ClassLikelihood
from ..solvers.path import FinalFit, PathPoint, columns_in_use
from ..solvers.standardize import StandardizedSample
from .evidence_path import EvidencePath
from .family_solvers import DevianceSolver, sensitivity_of


class WeightedClasses(DevianceSolver):
    """Under given row weights. Slopes are (classes, columns), and intercepts (classes,)."""

    likelihood: ClassLikelihood
    per_decade = ClassLikelihood.per_decade

    def __init__(self, data: StandardizedSample, v: np.ndarray):
        self.data, self.family, self.v = data, family_of(data.sample), v
        self.likelihood = ClassLikelihood(data.sample, v, None if data.standardize else data.unit)

    def resid(self, point: PathPoint) -> np.ndarray:
        """(rows, classes)."""
        chances = self.family.predict(self.data.sample.predictor(point.intercept, point.coef))
        return np.asarray((self.data.sample.y[:, None] == np.arange(chances.shape[1])) - chances)

    def conclude(self, point: PathPoint) -> FinalFit:
        sample = self.data.sample
        eta = sample.predictor(point.intercept, point.coef)
        found = replace(deviance_of(sample, eta, self.v > 0, point.df), separated=point.eased)
        outliers = np.abs(quantile_residuals(sample, eta)) > OUTLIER_CUTOFF
        return FinalFit(point, self.v, outliers, 1.0, OUTLIER_CUTOFF, deviance=found)

    def separates(self, point: PathPoint) -> bool:
        """Whether the columns of `point` would have no finite slopes without their penalty."""
        columns = np.flatnonzero(columns_in_use(point.coef))
        few = point.coef.size and len(columns) * len(point.coef) < min(point.rows, 1_000)
        return bool(few and self.likelihood.loss.unpenalised(columns).separated)


class RobustClasses(WeightedClasses):
    """Under the weights of an outlier model for each class against the rest."""

    def __init__(
        self, data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
    ):
        self.each, self.weights = learn_each_class(data, factor, schedule, progress)
        super().__init__(data, self.weights.v)

    def conclude(self, point: PathPoint) -> FinalFit:
        settled = [learned.settled for learned in self.each]
        point = replace(point, converged=point.converged and all(s.converged for s in settled))
        return replace(
            super().conclude(point), outliers=self.weights.outliers, cutoff=np.inf, noise=[],
            sensitivity=float(np.mean([sensitivity_of(own) for own in settled])),
            scores=self.weights.score, class_models=[own.model for own in self.each],
        )  # fmt: skip


class ClassPath(EvidencePath):
    def __init__(self, weighed: ClassPosterior, forced: np.ndarray, solver: WeightedClasses):
        super().__init__(weighed, forced.repeat(len(weighed.loss.contrasts)))
        self.posterior, self.likelihood, self.at = weighed, solver.likelihood, weighed.at

    def _step(
        self, lam: float, inside: np.ndarray, free: RidgeProblem, theta: np.ndarray, df: float
    ) -> PathPoint:
        weighed = self.posterior
        columns = weighed.of_columns.columns(self.chosen[inside])
        self.at = weighed.loss.held(self.at, columns, free.ridge[:: len(weighed.loss.contrasts)])
        return self.likelihood.point(lam, self.at, weighed.slopes(self.at.theta), df)
