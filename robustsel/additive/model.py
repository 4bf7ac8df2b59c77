"""A fitted additive model: a part for each term and each pair, on the link's scale."""

from dataclasses import dataclass

import numpy as np

from ..core.matrix import row_slices
from ..evidence.signals import Evidence
from ..families.deviance import Deviance
from .basis import Axis, features_of


@dataclass(frozen=True)
class Part:
    shape: str  # "line", "curve", "factor" or "pair"
    axes: list[Axis]
    mean: np.ndarray  # (features,), on the kept rows, so that the part averages 0 there
    coef: np.ndarray
    root: np.ndarray  # (features, few); times its transpose, the covariance of `coef`
    edf: float
    size: float  # its sd on the kept rows

    def values(self, X: np.ndarray) -> np.ndarray:
        found = np.empty(len(X))
        for rows in row_slices(len(X), len(self.coef)):
            if self.shape == "line":  # its cosines, if it has any, are unused
                width = len(self.axes[0].columns)
                found[rows] = self.axes[0].features(X[rows], width) @ self.coef[:width]
            else:
                found[rows] = features_of(self.axes, X[rows]) @ self.coef
        return found - self.mean @ self.coef

    def errors(self, X: np.ndarray) -> np.ndarray:
        """The sds of `values`, given the model's terms."""
        return np.linalg.norm((features_of(self.axes, X) - self.mean) @ self.root, axis=1)


@dataclass(frozen=True)
class AdditiveFit:
    intercept: float
    parts: list[Part]  # the largest first
    scale: float
    cutoff: float
    r_squared: float
    converged: bool
    weights: np.ndarray
    outliers: np.ndarray
    scores: np.ndarray | None
    noise: list[str]
    deviance: Deviance | None
    straight: bool  # the rows were too few for curves, so this is the linear default's fit
    evidence: Evidence | None = None

    @property
    def selected(self) -> np.ndarray:
        columns = [axis.columns for part in self.parts for axis in part.axes]
        return np.unique(np.concatenate([np.empty(0, int), *columns]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return sum((part.values(X) for part in self.parts), np.full(len(X), self.intercept))
