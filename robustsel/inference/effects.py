"""One term's effect, by double selection (Belloni, Chernozhukov and Hansen 2014)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.parallel import SERIAL
from ..core.sample import Sample
from ..evidence.weigh import in_time
from ..exceptions import InputError
from ..families import family_of
from ..linear.awlasso import robust_solver
from ..linear.family_solvers import WeightedFamily
from ..outliers.self_paced import SCALED
from ..solvers.criteria import first_lowest
from ..solvers.least_squares import LeastSquares
from ..solvers.path import best_by_bic, default_path
from ..solvers.penalties import Penalty
from ..solvers.quadratic import GRAM_COLUMNS
from ..solvers.standardize import StandardizedSample, standardize_sample
from .splitting import whole_terms
from .unpenalised import plain_solver

ROWS_TO_KEEP_ALL = 10  # for each column: with so many, leaving controls out would gain nothing
ROWS_FOR_ONE_TABLE = 3  # the same, where every term is wanted and each would need a search
FIXED_EFFECTS = 6  # a term with this many columns is always a control
NEXT_COLUMNS = 5  # on the path of the term, since weak confounders fall short of BIC


def has_rows_for_all(sample: Sample, rows_each: float) -> bool:
    rows, p = sample.counts.sum() * family_of(sample).informative_share(sample), sample.X.shape[1]
    return bool(rows >= rows_each * p and not (sample.is_sparse and p > GRAM_COLUMNS / 10))


def double_selection(
    sample: Sample, wanted: np.ndarray, forced: np.ndarray, robust: bool
) -> np.ndarray:
    """The `wanted` columns, the `forced` ones, and the controls that they need."""
    rows, always = sample.counts.sum(), np.union1d(wanted, np.flatnonzero(forced))
    if rows < len(always) + 5:
        raise InputError(f"{rows:,.0f} rows are too few for the effects of {len(always)} columns.")
    if has_rows_for_all(sample, ROWS_TO_KEEP_ALL):
        return np.arange(len(forced))
    data, factor = standardize_sample(sample, standardize=True, robust=True), 1.0 - forced
    factor[wanted] = 0
    solver = (
        robust_solver(data, factor, SCALED, SERIAL.track) if robust else plain_solver(data, factor)
    )
    selection = DoubleSelection.of(solver, factor)
    return selection.columns(wanted, selection.ranks_for(selection.data.sample.y, wanted, 0))


@dataclass(frozen=True)
class DoubleSelection:
    """The part of the search for controls that all terms share."""

    data: StandardizedSample  # as a least squares problem
    v: np.ndarray
    factor: np.ndarray  # (columns,), 0 for those that are forced in
    ranks: np.ndarray  # (columns,), by when each joins the response's path
    room: float  # for columns

    @classmethod
    def of(cls, solver: Any, factor: np.ndarray) -> "DoubleSelection":
        """Under the row weights of the `solver`."""
        sample = solver.data.sample
        data, v = _as_least_squares(solver, factor)
        room = 0.7 * family_of(sample).informative_share(sample) * v @ data.sample.counts
        return cls(data, v, factor, _ranks(data, v, factor, 0), room)

    def columns(self, wanted: np.ndarray, *more_ranks: np.ndarray) -> np.ndarray:
        """The `wanted` columns, with the forced ones and their controls."""
        sample, always = self.data.sample, np.union1d(wanted, np.flatnonzero(self.factor == 0))
        large = np.bincount(sample.term_of)[sample.term_of] >= FIXED_EFFECTS
        own = sample.columns(wanted).dense().X.T
        found = [
            self.ranks_for(x, wanted, NEXT_COLUMNS * (not large[j])) for j, x in zip(wanted, own)
        ]
        rank = np.min([self.ranks, *more_ranks, *found], axis=0)
        rank[large] = -1
        ranked = np.argsort(rank, kind="stable")[: np.isfinite(rank).sum()]
        columns = whole_terms(sample, np.r_[always, ranked], max(self.room, len(always)))
        return np.union1d(columns, always)

    def ranks_for(self, y: np.ndarray, without: np.ndarray, more: int) -> np.ndarray:
        """(columns,), by when each joins the path of `y`, `without` some columns."""
        others, found = (
            np.delete(np.arange(len(self.factor)), without),
            np.full(len(self.factor), np.inf),
        )
        part = self.data.columns(others)
        resolution = 1e-7 * np.abs(y).mean() + 1e-100
        part = replace(part, sample=replace(part.sample, y=y), resolution=resolution)
        found[others] = _ranks(part, self.v, self.factor[others], more)
        return found


def _as_least_squares(solver: Any, factor: np.ndarray) -> tuple[StandardizedSample, np.ndarray]:
    """The data and its row weights. A family gives the problem of one more IRLS step."""
    data = solver.data
    if white := in_time(solver.weighted_loss, factor):
        return white.loss.data, white.loss.v
    if not isinstance(solver, WeightedFamily):
        return data, solver.v
    sample = data.sample
    point, family = best_by_bic(solver, Penalty("mcp", factor)), solver.likelihood.family
    eta = sample.predictor(point.intercept, point.coef)
    information, step = family.working(sample.y, eta, solver.v > 0)
    v = solver.v * information
    working = replace(sample, y=eta - sample.predictor(0, None) + step.clip(-1e6, 1e6))
    v *= sample.w @ solver.v / (sample.w @ v)
    return replace(data, sample=working, resolution=1e-7), v


def _ranks(data: StandardizedSample, v: np.ndarray, factor: np.ndarray, more: int) -> np.ndarray:
    """When each column joins the path, for those that BIC picks and the next few; else infinity."""
    penalty = Penalty("mcp", factor)
    points, scores = zip(*default_path(LeastSquares(data, v, rough=True), penalty, brief=True))
    best = first_lowest(np.array(scores))
    inside = np.array([point.coef != 0 for point in points]).reshape(len(points), -1)
    entry = np.where(inside.any(axis=0), inside.argmax(axis=0), np.inf)
    later = np.flatnonzero(inside[best:].any(axis=0) & ~inside[best])
    first = inside[best:, later].argmax(axis=0)
    size = [abs(points[best + k].coef[j]) for k, j in zip(first, later)]
    chosen = np.r_[
        np.flatnonzero(inside[best]), later[np.lexsort((np.negative(size), first))[:more]]
    ]
    return np.where(np.isin(np.arange(len(factor)), chosen), entry, np.inf)
