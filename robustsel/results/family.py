"""The result of a fit to classes, counts or amounts."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..exceptions import InputError
from ..families.deviance import Deviance, deviance_of
from ..inference.prediction import calibrate_family, family_interval
from ..outliers.quantile_residuals import quantile_residuals
from .base import Result
from .family_notes import on_family_fit
from .linear import LinearResult


class WithFamily(Result[Any]):
    """What a link and a family's noise change in any result."""

    _axis_names = "Linear predictor", "Quantile residual"

    @property
    def _deviance(self) -> Deviance:
        deviance: Deviance = self._fit.deviance
        return deviance

    @property
    def _link_scale(self) -> str:
        return f"{self._family.link_name}({self._spec.response})"

    @property
    def _offset(self) -> np.ndarray | float:
        return 0.0 if (offset := self._rows.sample.offset) is None else offset

    @cached_property
    def _resid(self) -> np.ndarray:
        return self._rows.sample.y - self._family.mean(self._fitted + self._offset)

    @cached_property
    def _std_resid(self) -> np.ndarray:
        eta = self._fitted + self._offset
        return quantile_residuals(self._rows.sample, eta, self._options.seed)

    def _interval(self, eta: np.ndarray, level: float, new: Any) -> tuple[np.ndarray, np.ndarray]:
        if self._spec.classes:
            raise InputError(
                "A class has no prediction interval: predict() gives its probability. With lam=0, "
                "interval='confidence' gives an interval for that."
            )
        if (calibration := self._calibrated()) is None:
            raise InputError("This model was saved without its prediction intervals. Fit it again.")
        return family_interval(self._family, calibration, eta, level, self._weights_of(new))

    def _calibrated(self) -> Any:
        if self._calibration is None and self._kept_rows and not self._spec.classes:
            kept = self._fit.weights > 0
            self._calibration = calibrate_family(self._rows.sample, kept, *self._held_out)
        return self._calibration

    def _overall_r_squared(self) -> float | None:
        if self._kept_rows is None:
            return self._overview.r_squared
        every = np.ones(self.nobs, bool)
        return deviance_of(self._rows.sample, self._fitted + self._offset, every, 0).explained

    def _headlines(self) -> dict[str, Any]:
        family, classes = self._family, self._spec.classes
        kind = f"{family.name}, {family.link_name} link"
        if classes:
            kind += f"; success is {classes[1]!r}, against {classes[0]!r}"
        return {"Family": kind, "Explained": self._explained()}

    def _quality(self) -> dict[str, Any]:
        found, dispersion = (
            self._deviance,
            self._family.dispersion_in_words(self._deviance.dispersion),
        )
        if found.alpha:
            dispersion += "; the slopes allow for that"
        return {
            "Deviance": f"{found.value:.6g} on the kept rows ({found.null:.6g} without slopes)",
            "Dispersion": dispersion,
        }


class FamilyResult(WithFamily, LinearResult):
    """A linear result with a link. `params` are on its scale, and predictions are means."""

    def _kept_and_misfit(self) -> tuple[float, float]:
        sample, kept, eta = self._rows.sample, self._fit.weights > 0, self._fitted + self._offset
        misfit = self._family.misfit(sample, eta, self._deviance.dispersion)
        return float(sample.counts[kept].sum()), float(misfit[kept].sum())

    def _on_form(self, sample: Sample) -> Iterator[str]:
        return on_family_fit(self._spec, sample, self._fit, self._fitted + self._offset)
