"""The training rows of a fit to a Dask frame, of which a result holds sums and a sample."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.sample import Sample
from ..design.averages import Contrasts, contrasts_of
from ..exceptions import InputError
from ..families import family_of
from ..formula.columns import Label
from ..inference.estimates import Estimates
from ..inference.flags import flags_follow
from ..inference.refits import warn_unconverged
from ..inference.unpenalised import Method, Unpenalised, plain_solver
from ..partitions.scan import Scan, Solution, least_squares
from .estimation import Estimator, StandInEstimator
from .state import ResultState
from .training import InMemory, Training

_NEEDS_ROWS = (
    "This needs the rows in memory, and those of a Dask frame stay in their partitions. "
    "predict(data) and check(data) give lazy answers for each row; effect() and evidence() work."
)


@dataclass(frozen=True)
class PartitionedEstimator(StandInEstimator):
    """Its `rows` and its `fit` are the drawn sample's, with the slopes of all rows."""

    at_random: np.ndarray
    scan: Scan
    settled: Solution

    @cached_property
    def sample(self) -> Sample:
        return self.settled.stand_in

    @cached_property
    def method(self) -> Method:
        return Method(plain_solver, None, self.options.box)

    def _contrasts(self, term: Label, rebased: bool) -> Contrasts:
        return contrasts_of(self.spec, self.rows, term, self._like_all_rows, rebased)

    @cached_property
    def _like_all_rows(self) -> np.ndarray:
        """Weights under which the drawn rows have the column means of all the kept ones."""
        sample, moments = self.rows.sample, self.settled.moments
        w = sample.w * (self.fit.weights > 0) * self.at_random
        w, mean = w / w.sum(), moments.plain[1] / moments.plain[0]
        Z = sample.X - w @ sample.X
        sd = np.sqrt(w @ Z**2) + 1e-300
        gap, Z = (self.scan.weigher.centre + mean - w @ sample.X) / sd, Z / sd
        tilt = np.linalg.lstsq((Z.T * w) @ Z, np.where(sd > 1e-150, gap, 0), 1e-9)[0]
        return np.asarray(w * np.maximum(1 + np.where(w[:, None] > 0, Z, 0) @ tilt, 0))

    def _refits(self, columns: np.ndarray, method: Method) -> list[Unpenalised]:
        return [method.refit(stand_in, columns) for stand_in in self._unpenalised]

    @cached_property
    def _unpenalised(self) -> list[Sample]:
        """The stand-ins at the fit without a penalty: of the kept rows, then of all rows."""
        sample, found = self.rows.sample, [self.settled]
        if not family_of(sample).least_squares:
            found = [self.scan.settle(self.settled.coef, lambda _, own: least_squares(own))]
        if self.settled.moments.flagged and self.scan.weigher.model:
            start = self.method.refit(sample, np.arange(sample.X.shape[1])).scores.coef
            start = np.r_[[0] * (not sample.intercept), start]
            eta = sample.predictor(start[0], start[1:])
            baseline = family_of(sample).learn(sample, eta, np.ones(len(eta)))
            scan = self.scan.on_all_rows(sample.X).at(baseline)
            found.append(scan.settle(start, lambda _, own: least_squares(own)))
        warn_unconverged([found[0].converged])
        return [own.stand_in for own in found]

    def _flags_follow(
        self, fit: Unpenalised, contrasts: np.ndarray, lines: np.ndarray
    ) -> np.ndarray:
        sample = self.rows.sample
        means = family_of(sample).mean(sample.predictor(self.fit.intercept, self.fit.coef))
        drawn = replace(fit, weights=self.fit.weights, resid=sample.y - means)
        far = self._off_band(sample, drawn.weights == 0)
        return flags_follow(sample, drawn, contrasts, lines, self.fit.selected, far)


class InPartitions(Training):
    """What needs single rows, such as the notes and the intervals, comes from the `drawn` ones."""

    advice = "For a table with intervals, call effect(); for rows, check(data)."

    def __init__(self, state: ResultState, drawn: InMemory, estimator: Estimator):
        super().__init__(state)
        self.drawn, self._estimator = drawn, estimator

    @property
    def whole(self) -> InMemory:
        raise InputError(_NEEDS_ROWS)

    ranges = property(lambda self: self.drawn.ranges)
    aliased = property(lambda self: self.drawn.aliased)
    checker = property(lambda self: self.drawn.checker)
    calibration = property(lambda self: self.drawn.calibration)
    estimator = property(lambda self: self._estimator)

    @property
    def fixed(self) -> Estimates:
        raise InputError("After a fit to a Dask frame, use interval='prediction'.")

    def findings(self) -> list[str]:
        drawn = self.drawn.state.overview.used
        lead = f"In a sample of {drawn:,} rows: " if drawn < self.state.overview.used else ""
        return [lead + note for note in self.drawn.on_fit()]
