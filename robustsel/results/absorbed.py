"""The training rows of a linear fit with absorbed factors."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ..core.sample import Sample
from ..design.design import Rows
from ..inference.prediction import Calibration
from ..inference.refits import Refit
from ..inference.unpenalised import Method, Unpenalised, plain_solver
from ..storage.within import Absorber
from .classes import WithClasses
from .estimation import StandInEstimator
from .scoring import HeldOut
from .state import ResultState
from .training import InMemory


@dataclass(frozen=True)
class WithinEstimator(StandInEstimator):
    """On what the levels leave of the columns, under the fit's own row weights."""

    @cached_property
    def absorber(self) -> Absorber:
        return Absorber(self.rows.sample)

    @cached_property
    def _within(self) -> tuple[Sample, np.ndarray]:
        """Rows that some columns fit without fail are left out, so those have no estimate."""
        v = self.fit.weights
        found = self.absorber.within(v)
        if found.separated is not None:
            found = self.absorber.within(v := v * ~found.separated)
        return found.sample, v

    @cached_property
    def sample(self) -> Sample:
        return self._within[0]

    @cached_property
    def method(self) -> Method:
        counts, live = self.rows.sample.counts, self.absorber.informative(self._within[1])
        sensitivity = max(1 - self.absorber.noise_taken(live), 1e-3) ** 0.5
        spent = counts @ ~live + self.absorber.used_levels(live)
        return Method(plain_solver, None, self.options.box, sensitivity, float(spent))

    def _refits(self, columns: np.ndarray, method: Method) -> list[Unpenalised]:
        fits = [replace(method.refit(self.sample, columns), weights=self.fit.weights)]
        if self.fit.weights.min() < 1:
            fits.append(method.refit(self._on_all_rows, columns))
        return fits

    @cached_property
    def unshrunk(self) -> np.ndarray | None:
        """The levels have taken the intercept's place."""
        found, varying = super().unshrunk, self.sample.varying[self.fit.selected]
        return None if found is None else np.r_[np.nan, np.where(varying, found[1:], np.nan)]

    @cached_property
    def _on_all_rows(self) -> Sample:
        return self.absorber.within(np.ones(len(self.fit.weights))).sample


class WithAbsorbedLevels(InMemory):
    @cached_property
    def estimator(self) -> WithinEstimator:
        state = self.state
        return WithinEstimator(state.model, state.spec, self.rows, state.options, state.fit)

    @cached_property
    def explained(self) -> float:
        return self.estimator.absorber.explained(np.ones(len(self.rows.index)), self.eta)

    @property
    def refit(self) -> Refit:
        return partial(self.state.model._refit_stand_in, self.state.options, self.state.fit)

    @cached_property
    def held_out(self) -> HeldOut:
        """Each row is left out of its levels, unless it is alone. The slopes rest on far more."""
        sample, family, eta = self.rows.sample, self.state.family, self.eta
        information, step = family.working(sample.y, eta)
        u = sample.w * self.state.fit.weights * information
        shares = u * self.estimator.absorber.leverage(u)
        rows = np.flatnonzero(shares < 5)
        return rows, (self.fitted - shares * step)[rows], sample.w[rows]


def in_memory(state: ResultState, rows: Rows, calibration: Calibration | None = None) -> InMemory:
    kind = WithClasses if state.family.by_class else InMemory
    return (WithAbsorbedLevels if state.spec.absorbed else kind)(state, rows, calibration)
