"""The result of a linear fit with absorbed factors."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..exceptions import InputError
from ..inference.refits import Refit
from ..inference.unpenalised import Method, Unpenalised, plain_solver
from ..linear.absorbed import Absorber
from ..outliers.judges import Judge
from .estimation import StandInEstimator
from .family import FamilyResult
from .linear import LinearResult


@dataclass(frozen=True)
class WithinEstimator(StandInEstimator):
    """On what the levels leave of the columns, under the fit's own row weights."""

    @cached_property
    def absorber(self) -> Absorber:
        return Absorber(self.rows.sample)

    @cached_property
    def sample(self) -> Sample:
        return self.absorber.within(self.fit.weights).sample

    @cached_property
    def method(self) -> Method:
        sample, kept = self.rows.sample, self.fit.weights > 0
        # The levels have taken some of the noise out of the residuals.
        lost = self.absorber.used_levels(kept, sample.groups) / (sample.counts @ kept)
        return Method(plain_solver, None, self.options.box, max(1 - lost, 1e-3) ** 0.5)

    def _refits(self, columns: np.ndarray) -> list[Unpenalised]:
        fits = [replace(self.method.refit(self.sample, columns), weights=self.fit.weights)]
        if self.fit.weights.min() < 1:
            fits.append(self.method.refit(self._on_all_rows, columns))
        return fits

    @cached_property
    def _on_all_rows(self) -> Sample:
        return self.absorber.within(np.ones(len(self.fit.weights))).sample


class AbsorbedResult(LinearResult):
    """A linear result whose predictions include the levels of the factors after ``|``."""

    @property
    def df_resid(self) -> float:
        """The number of rows that the fit keeps, less its selected columns and its levels."""
        return super().df_resid - sum(len(f.levels or ()) - 1 for f in self._spec.absorbed)

    @cached_property
    def _estimator(self) -> WithinEstimator:
        parts = self._model, self._spec, self._rows, self._options, self._fit, self.df_resid
        return WithinEstimator(*parts)

    @property
    def _refit(self) -> Refit:
        return partial(self._model._refit_stand_in, self._options, self._fit)

    @cached_property
    def _held_out(self) -> tuple[np.ndarray, Any, np.ndarray]:
        """Each row is left out of its levels, unless it is alone. The slopes rest on far more."""
        sample, family = self._rows.sample, self._family
        eta = self._fitted + sample.predictor(0, None)
        information = family.information(eta)
        u = sample.w * self._fit.weights * information
        shares = u * self._estimator.absorber.leverage(u)
        rows = np.flatnonzero(shares < 5)
        step = family.derivatives(sample.y, eta)[1] / information
        return rows, (self._fitted - shares * step)[rows], sample.w[rows]

    def _judge(self) -> Judge:
        """A new row had no part in its levels, so the noise is learned from held-out rows."""
        rows, predicted, _ = self._held_out
        sample, shift = self._rows.sample.take(rows), predicted - self._fitted[rows]
        if self._family.least_squares:
            sample = replace(sample, y=sample.y - shift)
        else:
            sample = replace(sample, offset=sample.predictor(0, None) + shift)
        judge: Judge = self._model._judge(sample, self._options)
        return judge

    def _margin(self, new: Any, level: float, unseen: str) -> np.ndarray:
        raise InputError("With absorbed factors, use interval='prediction'.")

    def _headlines(self) -> dict[str, Any]:
        levels = [f"{f.label} ({len(f.levels or ()):,} levels)" for f in self._spec.absorbed]
        return {"Absorbed": ", ".join(levels), **super()._headlines()}

    def _explained(self) -> str:
        return f"{super()._explained()}, within the levels"


class AbsorbedFamilyResult(AbsorbedResult, FamilyResult):
    """The same with a link."""
