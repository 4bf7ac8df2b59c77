"""The result of a fit to classes, counts or amounts."""

from functools import cached_property
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..exceptions import InputError
from ..families.deviance import Deviance, deviance_of
from ..inference.prediction import calibrate_family, family_interval
from ..outliers.quantile_residuals import quantile_residuals
from ..report.summary import Table
from .family_notes import on_family_fit
from .linear import LinearResult
from .notes import on_outliers


class FamilyResult(LinearResult):
    """A linear result with a link. `params` are on its scale, and predictions are means."""

    _axis_names = "Linear predictor", "Quantile residual"

    @property
    def _deviance(self) -> Deviance:
        assert self._fit.deviance
        return self._fit.deviance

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

    def _interval(self, eta: np.ndarray, level: float) -> tuple[np.ndarray, np.ndarray]:
        if self._family.bounded:
            raise InputError(
                "A class has no prediction interval: predict() gives its probability. With lam=0, "
                "interval='confidence' gives an interval for that."
            )
        if (calibration := self._calibrated()) is None:
            raise InputError(
                f"A prediction interval needs whole counts, and {self._spec.response!r} has none. "
                "For amounts above 0, use family='gamma'."
            )
        return family_interval(self._spec.family, calibration, eta, level)

    def _calibrated(self) -> Any:
        family, rows = self._family, self._kept_rows
        usable = (
            rows and not family.bounded and (not family.counted or family.is_whole(rows.sample))
        )
        if self._calibration is None and usable:
            self._calibration = calibrate_family(self._rows.sample, *self._held_out)
        return self._calibration

    def _overall_r_squared(self) -> float | None:
        if self._kept_rows is None:
            return self._overview.r_squared
        every = np.ones(self.nobs, bool)
        return deviance_of(self._rows.sample, self._fitted + self._offset, every, 0).explained

    def _kept_and_misfit(self) -> tuple[float, float]:
        sample, kept, eta = self._rows.sample, self._fit.weights > 0, self._fitted + self._offset
        misfit = self._family.misfit(sample, eta, self._deviance.dispersion)
        return float(sample.counts[kept].sum()), float(misfit[kept].sum())

    def _own_findings(self, sample: Sample) -> list[str]:
        eta = self._fitted + self._offset
        return [
            *on_outliers(self._spec, sample, self._fit.outliers),
            *on_family_fit(self._spec, sample, self._fit, eta),
        ]

    def _quality(self) -> dict[str, Any]:
        found = self._deviance
        return {
            "Deviance": f"{found.value:.6g} on the kept rows ({found.null:.6g} without slopes)",
            "Explained": self._explained(),
            "Dispersion": found.dispersion,
        }

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        facts, tables, notes = super()._describe(most)
        family, spec = self._family, self._spec
        kind = f"{family.name}, {family.link_name} link"
        if spec.classes:
            kind += f"; success is {spec.classes[1]!r}, against {spec.classes[0]!r}"
        if self._deviance.alpha:
            kind += f"; slopes allow for an overdispersion of {self._deviance.alpha:.2g}"
        return {"Family": kind, **facts}, tables, notes

    def _beside_slopes(self, slopes: np.ndarray) -> dict[str, Any]:
        with np.errstate(over="ignore"):
            return {self._family.ratio: np.exp(slopes)}
