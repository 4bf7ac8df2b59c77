"""How well a family's fit does, by its plain likelihood."""

from dataclasses import dataclass

import numpy as np

from ..core.sample import Sample
from . import loss_of


@dataclass(frozen=True)
class Deviance:
    """How well a family's fit does, on the rows that it keeps."""

    value: float
    null: float  # without slopes
    dispersion: float  # Pearson's
    alpha: float = 0.0  # the overdispersion under which the slopes were fitted
    separated: bool = False

    @property
    def explained(self) -> float:
        return 1 - self.value / self.null if self.null > 1e-12 else np.nan


def deviance_of(sample: Sample, eta: np.ndarray, kept: np.ndarray, df: float) -> Deviance:
    """On the `kept` rows, by the family's plain likelihood."""
    sample, eta = sample.columns(slice(0)).take(np.flatnonzero(kept)), eta[kept]
    family = loss_of(sample, np.ones(len(eta)))
    w, y = sample.w * (sample.weight_unit if sample.weight_type == "precision" else 1), sample.y
    null = sample.predictor(family.null_intercept(sample, w) * sample.intercept, None)
    pearson = w @ (family.derivatives(y, eta)[1] ** 2 / family.information(y, eta))
    spare = max(sample.counts.sum() - df - sample.intercept, 1)
    value, without_slopes = (float(w @ family.deviance(y, at)) for at in (eta, null))
    dispersion = 1.0 if family.of_levels else max(float(pearson / spare), 1e-28)
    return Deviance(value, without_slopes, dispersion)
