"""One term's effect, by double selection (Belloni, Chernozhukov and Hansen 2014)."""

from dataclasses import replace

import numpy as np

from ..core.parallel import SERIAL
from ..core.sample import Sample
from ..evidence.weigh import in_time
from ..exceptions import InputError
from ..families import family_of
from ..linear.awlasso import robust_solver
from ..linear.family_solvers import PlainFamily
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
FIXED_EFFECTS = 6  # a term with this many columns is always a control
NEXT_COLUMNS = 5  # on the path of the term, since weak confounders fall short of BIC


def double_selection(
    sample: Sample, wanted: np.ndarray, forced: np.ndarray, robust: bool
) -> np.ndarray:
    """The `wanted` columns, the `forced` ones, and the controls that they need."""
    rows, p = sample.counts.sum(), sample.X.shape[1]
    always = np.union1d(wanted, np.flatnonzero(forced))
    if rows < len(always) + 5:
        raise InputError(f"{rows:,.0f} rows are too few for the effects of {len(always)} columns.")
    worth = family_of(sample).informative_share(sample)
    if rows * worth >= ROWS_TO_KEEP_ALL * p and not (sample.is_sparse and p > GRAM_COLUMNS / 10):
        return np.arange(p)
    data = standardize_sample(sample, standardize=True, robust=True)
    factor = np.ones(p)
    factor[always] = 0
    data, v = _as_least_squares(data, factor, robust)
    others = np.delete(np.arange(p), wanted)

    def controls(y: np.ndarray, more: int) -> np.ndarray:
        part = data.columns(others)
        part = replace(
            part, sample=replace(part.sample, y=y), resolution=1e-7 * np.abs(y).mean() + 1e-100
        )
        return _ranks(part, v, factor[others], more)

    rank = _ranks(data, v, factor, 0)
    large = np.bincount(sample.term_of)[sample.term_of] >= FIXED_EFFECTS
    found = [
        controls(
            data.sample.columns(np.array([j])).dense().X[:, 0], 0 if large[j] else NEXT_COLUMNS
        )
        for j in wanted
    ]
    found.append(controls(data.sample.y, 0))
    rank[others] = np.min([rank[others], *found], axis=0)
    rank[large] = -1
    ranked = np.argsort(rank, kind="stable")[: np.isfinite(rank).sum()]
    columns = whole_terms(
        sample, np.r_[always, ranked], max(0.7 * worth * v @ data.sample.counts, len(always))
    )
    return np.union1d(columns, always)


def _as_least_squares(
    data: StandardizedSample, factor: np.ndarray, robust: bool
) -> tuple[StandardizedSample, np.ndarray]:
    """The data and its row weights. A family gives the problem of one more IRLS step."""
    solver = (
        robust_solver(data, factor, SCALED, SERIAL.track) if robust else plain_solver(data, factor)
    )
    if white := in_time(solver.weighted_loss, factor):
        return white.loss.data, white.loss.v
    if not isinstance(solver, PlainFamily):
        return data, getattr(solver, "v", solver.weighted_loss.v)
    sample = data.sample
    point, family = best_by_bic(solver, Penalty("mcp", factor)), solver.likelihood.family
    eta = sample.predictor(point.intercept, point.coef)
    information = family.information(eta)
    v = solver.v * information
    step = family.derivatives(sample.y, eta)[1] / information * (v > 0)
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
