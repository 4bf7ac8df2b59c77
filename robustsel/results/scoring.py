"""How a fit is set against its rows: by squared residuals, or by a family's likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..core.sample import Sample
from ..core.scales import r_squared
from ..design.design import Rows
from ..design.spec import DesignSpec
from ..exceptions import InputError
from ..families import Family
from ..families.deviance import deviance_of
from ..families.law import Law
from ..inference.prediction import (
    Calibration,
    calibrate,
    calibrate_family,
    calibrate_weighted,
    family_interval,
)
from ..outliers.quantile_residuals import fit_law, outcomes, quantile_residuals
from .family_notes import on_family_fit
from .notes import on_linear_fit

HeldOut = tuple[np.ndarray, np.ndarray, np.ndarray]  # rows, their predictions, and their weights
Ends = tuple[np.ndarray, np.ndarray]


def scoring_of(family: Family, spec: DesignSpec, fit: Any) -> "Scoring":
    return (SquaredError if family.least_squares else ByLikelihood)(family, spec, fit)


@dataclass(frozen=True)
class Scoring(ABC):
    """In its methods, `eta` is the linear predictor of the `sample`, with that sample's offset."""

    axis_names: ClassVar[tuple[str, str]]  # of the predictions and the residuals in a plot

    family: Family
    spec: DesignSpec
    fit: Any

    @abstractmethod
    def std_resid(self, sample: Sample, eta: np.ndarray, seed: int) -> np.ndarray: ...

    @abstractmethod
    def explained(self, sample: Sample, eta: np.ndarray) -> float:
        """The share of the variation in all rows."""

    @abstractmethod
    def misfit(self, sample: Sample, eta: np.ndarray) -> float:
        """Minus twice the log likelihood of the rows that the fit keeps."""

    @abstractmethod
    def calibration(self, rows: Rows, held_out: HeldOut, even: bool) -> Calibration:
        """For prediction intervals, which have one width if they are to be `even`."""

    @abstractmethod
    def interval(self, found: Calibration, eta: np.ndarray, level: float, weights: Any) -> Ends: ...

    @abstractmethod
    def on_form(self, sample: Sample, eta: np.ndarray) -> Iterator[str]:
        """Notes on signs that a linear model has the wrong form."""

    @abstractmethod
    def headlines(self, explained: str) -> dict[str, Any]: ...

    @abstractmethod
    def quality(self) -> dict[str, Any]: ...

    def law(self, sample: Sample, eta: np.ndarray) -> Law | None:
        """That of new rows' quantile residuals, if they have such."""
        return None

    def check_interval(self, which: str) -> None:
        """Refuse a prediction interval that would mean nothing."""
        return None


class SquaredError(Scoring):
    axis_names = "Fitted value", "Standardised residual"

    def std_resid(self, sample: Sample, eta: np.ndarray, seed: int) -> np.ndarray:
        return (sample.y - eta) / self.fit.scale

    def explained(self, sample: Sample, eta: np.ndarray) -> float:
        return r_squared(sample.y, sample.y - eta, sample.w, sample.intercept)

    def misfit(self, sample: Sample, eta: np.ndarray) -> float:
        kept = self.fit.weights > 0
        counts, w, resid = sample.counts[kept], sample.w[kept], (sample.y - eta)[kept]
        n = counts.sum()
        with np.errstate(divide="ignore"):
            return n * (np.log(2 * np.pi * (w @ resid**2) / n) + 1) - np.log(w / counts).sum()

    def calibration(self, rows: Rows, held_out: HeldOut, even: bool) -> Calibration:
        sample, (held, predicted, w) = rows.sample, held_out
        resid = sample.y[held] - predicted
        means = None if even else predicted + (0 if rows.offset is None else rows.offset[held])
        if self.spec.keys:
            return calibrate_weighted(sample, held, resid, means, w)
        return calibrate(resid, means, w)

    def interval(self, found: Calibration, eta: np.ndarray, level: float, weights: Any) -> Ends:
        below, above = found.offsets(eta, level, weights)
        return eta + below, eta + above

    def on_form(self, sample: Sample, eta: np.ndarray) -> Iterator[str]:
        return on_linear_fit(self.spec, sample, self.fit)

    def headlines(self, explained: str) -> dict[str, Any]:
        return {"R-squared": explained}

    def quality(self) -> dict[str, Any]:
        return {"Scale": float(self.fit.scale)}


class ByLikelihood(Scoring):
    axis_names = "Linear predictor", "Quantile residual"

    def std_resid(self, sample: Sample, eta: np.ndarray, seed: int) -> np.ndarray:
        return quantile_residuals(sample, eta, seed)

    def explained(self, sample: Sample, eta: np.ndarray) -> float:
        return deviance_of(sample, eta, np.ones(len(eta), bool), 0).explained

    def misfit(self, sample: Sample, eta: np.ndarray) -> float:
        misfit = self.family.misfit(sample, eta, self.fit.deviance.dispersion)
        return float(misfit[self.fit.weights > 0].sum())

    def calibration(self, rows: Rows, held_out: HeldOut, even: bool) -> Calibration:
        return calibrate_family(rows.sample, self.fit.weights > 0, *held_out)

    def interval(self, found: Calibration, eta: np.ndarray, level: float, weights: Any) -> Ends:
        return family_interval(self.family, found, eta, level, weights)

    def on_form(self, sample: Sample, eta: np.ndarray) -> Iterator[str]:
        return on_family_fit(self.spec, sample, self.fit, eta)

    def headlines(self, explained: str) -> dict[str, Any]:
        kind = f"{self.family.name}, {self.family.link_name} link"
        return {"Family": kind, **self.family.headlines(self.spec.classes), "Explained": explained}

    def quality(self) -> dict[str, Any]:
        found = self.fit.deviance
        facts = {
            "Deviance": f"{found.value:.6g} on the kept rows ({found.null:.6g} without slopes)"
        }
        if not self.family.of_levels:
            facts["Dispersion"] = self.family.dispersion_in_words(found.dispersion)
            facts["Dispersion"] += "; the slopes allow for that" if found.alpha else ""
        return facts

    def law(self, sample: Sample, eta: np.ndarray) -> Law:
        return fit_law(sample.family, outcomes(sample, eta))

    def check_interval(self, which: str) -> None:
        if which == "linear":
            raise InputError("A prediction interval is for the response, so it needs which='mean'.")
        if self.spec.classes:
            raise InputError(
                "A class has no prediction interval: predict() gives its probability. With lam=0, "
                "interval='confidence' gives an interval for that."
            )
