"""Each method's way of judging rows, for rows in the data's units that it never saw."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ..core.sample import Sample
from ..core.scales import OUTLIER_CUTOFF
from ..solvers.standardize import StandardizedSample
from .model import OutlierModel


@dataclass(frozen=True)
class Verdicts:
    """Every array has the shape (rows,)."""

    weights: np.ndarray
    flagged: np.ndarray
    scores: np.ndarray | None = None  # the log odds of an error


class Judge(Protocol):
    def __call__(self, sample: Sample, known: np.ndarray, std_resid: np.ndarray) -> Verdicts:
        """Only the `known` responses have a say. The others hold a stand-in."""


@dataclass(frozen=True)
class ByResidual:
    """For the methods without an outlier model."""

    rejects: bool  # a flagged row has no weight

    def __call__(self, sample: Sample, known: np.ndarray, std_resid: np.ndarray) -> Verdicts:
        flagged = known & (np.abs(std_resid) > OUTLIER_CUTOFF)
        return Verdicts(1.0 - flagged * self.rejects, flagged)


@dataclass(frozen=True)
class ByModel:
    model: OutlierModel
    centre: np.ndarray  # (columns,), of the scale on which it was learned
    divisor: np.ndarray
    offset: float

    @classmethod
    def of(cls, model: OutlierModel, data: StandardizedSample) -> "ByModel":
        return cls(model, data.centre, data.divisor, data.offset)

    def scaled(self, sample: Sample) -> Sample:
        X = np.subtract(sample.X, self.centre, order="F")
        X *= 1 / self.divisor
        return replace(sample, X=X.clip(-1e50, 1e50, out=X), y=sample.y - self.offset)

    def errors_in_x(self, sample: Sample, known: np.ndarray) -> np.ndarray:
        """(rows,), the log odds of each."""
        assert self.model.leverage
        sample = self.model.recoded(self.scaled(sample))
        return self.model.leverage.log_odds(sample, known & ~self.model.is_tied(sample.y))

    def __call__(self, sample: Sample, known: np.ndarray, std_resid: np.ndarray) -> Verdicts:
        found = self.model.weigh(self.scaled(sample), known)
        return Verdicts(found.v * found.precision, found.outliers, found.score)
