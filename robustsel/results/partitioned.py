"""The result of a linear fit to a Dask frame. It holds sums and a sample, and not the rows."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..design.averages import Contrasts, contrasts_of
from ..design.checker import Checker, Ranges
from ..design.combinations import AliasedLevels
from ..design.design import Overview, Rows
from ..exceptions import InputError
from ..families import family_of
from ..formula.columns import Label
from ..inference.flags import flags_follow
from ..inference.refits import warn_unconverged
from ..inference.unpenalised import Method, Unpenalised, plain_solver
from ..linear.fit import LinearFit
from ..outliers.judges import ByResidual
from ..partitions.drawing import DrawnDesign
from ..partitions.scan import Scan, Solution, least_squares
from ..report.summary import Table
from .base import Result
from .checking import learn_checker
from .estimation import Estimator, StandInEstimator
from .family import FamilyResult
from .linear import LinearResult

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

    def _refits(self, columns: np.ndarray) -> list[Unpenalised]:
        return [self.method.refit(stand_in, columns) for stand_in in self._unpenalised]

    @cached_property
    def _unpenalised(self) -> list[Sample]:
        """The stand-ins at the fit without a penalty: of the kept rows, then of all rows."""
        sample, found = self.rows.sample, [self.settled]
        if not family_of(sample).least_squares:
            found = [self.scan.settle(self.settled.coef, lambda _, own: least_squares(own))]
        if self.settled.moments.flagged and self.scan.weigher.judge:
            start = self.method.refit(sample, np.arange(sample.X.shape[1])).scores.coef
            start = np.r_[[0] * (not sample.intercept), start]
            scan = self.scan.on_all_rows(sample.X)
            found.append(scan.settle(start, lambda _, own: least_squares(own)))
        warn_unconverged([found[0].converged])
        return [own.stand_in for own in found]

    def _flags_follow(self, fit: Unpenalised, contrasts: np.ndarray) -> np.ndarray:
        sample = self.rows.sample
        means = family_of(sample).mean(sample.predictor(self.fit.intercept, self.fit.coef))
        drawn = replace(fit, weights=self.fit.weights, resid=sample.y - means)
        return flags_follow(sample, drawn, contrasts)


class PartitionedResult(LinearResult):
    """What needs single rows, such as the notes and the intervals, comes from the sample."""

    def __init__(
        self,
        model: Any,
        design: DrawnDesign,
        options: Any,
        fit: LinearFit,
        overview: Overview,
        drawn: LinearFit,
        scan: Scan,
        settled: Solution,
    ):
        super().__init__(model, design.spec, options, fit, overview, None)
        self._at_random, self._scan, self._settled = design.at_random, scan, settled
        drawn = replace(drawn, intercept=fit.intercept, coef=fit.coef, rival=0)
        self._drawn: LinearResult = self._plain._of(model, design, options, drawn)

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What looks wrong with the data or the fit, and what to try. Empty if nothing does."""
        drawn = self._drawn
        lead = f"In a sample of {drawn.nobs:,} rows: " if drawn.nobs < self.nobs else ""
        found = drawn._findings(drawn._rows.sample)
        return (*self._overview.notes, *(lead + note for note in found))

    def inference(self, level: float = 0.95, *, splits: int = 50) -> Any:
        raise InputError(_NEEDS_ROWS)

    def stability(self, threshold: float = 0.75, *, pairs: int = 50) -> Any:
        raise InputError(_NEEDS_ROWS)

    @property
    def _plain(self) -> Any:
        return LinearResult if self._family.least_squares else FamilyResult

    @property
    def _rows(self) -> Rows:
        raise InputError(_NEEDS_ROWS)

    @cached_property
    def _estimator(self) -> Estimator:
        drawn = self._drawn
        parts = self._model, self._spec, drawn._rows, self._options, drawn._fit, self.df_resid
        return PartitionedEstimator(*parts, self._at_random, self._scan, self._settled)

    @cached_property
    def _ranges(self) -> Ranges | None:
        return self._drawn._ranges

    @cached_property
    def _aliased(self) -> list[AliasedLevels]:
        return self._drawn._aliased

    @cached_property
    def _checker(self) -> Checker | None:
        judge = self._scan.weigher.judge or ByResidual(rejects=False)
        assert self._ranges
        return learn_checker(self._drawn._report, judge, self._ranges)

    def _calibrated(self) -> Any:
        return self._drawn._calibrated()

    def _margin(self, new: Any, level: float, unseen: str) -> np.ndarray:
        raise InputError("After a fit to a Dask frame, use interval='prediction'.")

    def _for_workers(self, intervals: bool, checks: bool) -> Result[Any]:
        calibration = self._calibrated() if intervals else None
        parts = self._model, self._spec, self._options, self._fit, self._overview, None
        light: LinearResult = self._plain(*parts, calibration, self._aliased)
        light._saved_checker, light._ranges = self._checker if checks else None, self._ranges
        return light

    def _describe(self, most: int | None) -> tuple[dict[str, Any], list[Table], list[str]]:
        facts, tables, _ = super()._describe(most)
        return facts, tables, ["For a term's interval, call effect(); for rows, check(data)."]


class PartitionedFamilyResult(PartitionedResult, FamilyResult):
    """The same with a link."""
