"""A finished linear fit, in the data's units."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.matrix import linear_part
from ..evidence.signals import EvidenceSource
from ..families.deviance import Deviance
from ..outliers.model import OutlierModel
from ..solvers.path import columns_in_use


@dataclass(frozen=True)
class Path:
    """One row for each lambda, for the columns that ever enter."""

    lams: np.ndarray
    columns: np.ndarray
    intercepts: np.ndarray
    slopes: np.ndarray
    unit: np.ndarray  # turns a slope into the coefficient that is penalised
    bic: np.ndarray
    cv: np.ndarray | None = None
    cv_se: np.ndarray | None = None
    aicc: np.ndarray | None = None  # where it chose lambda
    excess: np.ndarray | None = None  # the squared distance from the mean over all models


@dataclass(frozen=True)
class Stages:
    """The weight rule and the fit as the threshold rose, for the columns that these fits use."""

    k: np.ndarray
    gamma: float
    scales: np.ndarray
    columns: np.ndarray
    intercepts: np.ndarray
    slopes: np.ndarray


@dataclass(frozen=True)
class LinearFit:
    intercept: Any  # a number, or one for each class
    coef: np.ndarray  # (columns,), or (classes, columns)
    lam: float
    scale: float
    cutoff: float  # in scales; infinite where no one number divides outliers from the rest
    r_squared: float
    converged: bool
    exact: bool  # the scale is at the level of rounding error
    path: Path
    stages: Stages | None
    weights: np.ndarray
    outliers: np.ndarray
    penalty: str | None = None  # its kind, where the data chose that
    noise: list[str] | None = None  # the traits of a learned noise model
    rival: int = 0  # the rows that a nearly as good answer would judge differently
    # The mean slope of weight times residual, over the mean weight. Weights that fall as residuals
    # grow make a fit vary more than fixed ones would, by one over this.
    sensitivity: float = 1.0
    deviance: Deviance | None = None
    scores: np.ndarray | None = None  # each row's log odds of being an error, by the outlier model
    evidence: EvidenceSource | None = None  # where it chose the terms
    memory: float | None = None  # the noise's correlation in time, if the slopes allow for that
    outlier_model: OutlierModel | None = None
    class_models: Sequence[OutlierModel] = ()  # in its place: of each class against the rest
    ceiling: float = np.inf  # of the predictions; see `Family.ceiling`

    @property
    def selected(self) -> np.ndarray:
        return np.flatnonzero(columns_in_use(self.coef))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Compute the linear predictor without any offset, on the link's scale."""
        return np.minimum(self.intercept + linear_part(X, self.coef), self.ceiling)
