"""What AWLASSO's judge sees of each row: learned on some of the rows, and applied to all."""

from dataclasses import dataclass

import numpy as np

from ..core.sample import Sample
from ..core.skew import Straightener
from ..outliers.far_rows import FarRows
from ..outliers.noise import SHAPE_ROWS
from ..outliers.self_paced import Schedule
from ..outliers.subsets import by_relevance
from ..solvers.path import Stage
from ..solvers.standardize import StandardizedSample
from .awlasso_rows import Judge, Judgement, RowData
from .held_out import Basis

LEAST_SPAN = 20.0  # errors spread over at least this many scales
RESIDUAL_SPANS = 2.0  # and over at most this many times the range of the residuals
WATCHED_COLUMNS = 20  # on wide data, beside the chosen ones
DENSE = 0.1  # the share of the start's residual variance in other columns, from which many are kept
_IDLE_COLUMNS, _SHRUNK_COLUMNS, _BLOCK_CELLS = 150, 1_000, 1 << 19


@dataclass(frozen=True)
class Recipe:
    """Turns rows of the sample into what the judge sees."""

    data: StandardizedSample
    basis: Basis
    far_rows: FarRows
    span: float
    log_weight: np.ndarray
    precision: np.ndarray
    response: Straightener | None = None

    def __call__(self, rows: np.ndarray) -> RowData:
        part = self.data.sample.take(rows)
        return self.of(rows, part, self.far_rows(part.X))

    def of(self, rows: np.ndarray, part: Sample, far: tuple[np.ndarray, np.ndarray]) -> RowData:
        """Given those `rows` as a `part` of the sample, and which of them are far and remote."""
        y, log_slope = part.y, np.zeros(len(rows))
        if self.response:
            y, log_slope = (
                self.response(y[:, None])[:, 0],
                self.response.log_slope(y[:, None])[:, 0],
            )
        # Errors are flat over the span, and thin out beyond it without ever being ruled out.
        log_error = -np.log(np.maximum(self.span, 2 * np.abs(part.y)))
        A = self.basis(part.X, rotate=len(rows) == len(self.log_weight))
        weights = part.counts, self.log_weight[rows], self.precision[rows]
        return RowData(A, y, log_slope, log_error, *weights, *far)


def prepare_judge(
    data: StandardizedSample,
    rows: np.ndarray,
    part: Sample,
    factor: np.ndarray,
    starts: list[list[Stage]],
    kept: np.ndarray,
    schedule: Schedule,
    precision: np.ndarray,
) -> tuple[Recipe, Judge]:
    sample, X, w = data.sample, part.X, part.counts
    free = np.any([factor == 0, *(stages[-1].coef != 0 for stages in starts)], axis=0)
    chosen, others = np.flatnonzero(free), np.flatnonzero(~free)
    # Among more columns than rows, most rows are far out in some column that plays no part.
    wide = 2 * len(factor) > w.sum()
    relevant = by_relevance(part)
    watched = np.union1d(chosen, relevant[: WATCHED_COLUMNS if wide else None])
    far_rows = FarRows.of(X, w, kept, watched)
    central = w * ~(far := far_rows(X))[0]
    start = starts[0][-1]
    resid = data.resid(start.intercept, start.coef)
    if min(len(sample.y), len(others)) > 2 * _IDLE_COLUMNS:
        most = _IDLE_COLUMNS if _dense_share(X, resid[rows], w * kept) < DENSE else _SHRUNK_COLUMNS
        if min(len(sample.y), len(others)) > most:
            others = relevant[~free[relevant]][:most]
    curved = far_rows.far.columns[: None if w.sum() >= SHAPE_ROWS else 0]
    curved = np.intersect1d(curved, chosen) if wide else curved
    basis = Basis(int(sample.intercept), chosen, others, Straightener.of(X, central, curved))

    span = error_span(sample.y, resid, part.y[kept], w.sum(), start.scale)
    log_weight = np.log(sample.w) * (sample.weight_type in ("precision", "relative"))
    recipe = Recipe(
        data, basis.scaled_on(X, central), far_rows, span,
        log_weight - log_weight.mean(), precision,
    )  # fmt: skip
    power, limit = float(sample.weight_type == "precision"), schedule.fixed_limit
    return recipe, Judge(recipe.of(rows, part, far), basis.free, data.resolution, power, limit)


def _dense_share(X: np.ndarray, resid: np.ndarray, w: np.ndarray) -> float:
    """The columns' squared correlations with the residuals, summed, beyond what chance gives."""
    u = w / w.sum()
    resid = resid - u @ resid
    variances = np.einsum("ij,ij,i->j", X, X, u) - (u @ X) ** 2
    live = variances > 1e-9
    squares = ((u * resid) @ X)[live] ** 2 / variances[live] / (u @ resid**2 + 1e-300)
    return float(np.sum(squares - 1 / w.sum()))


def error_span(
    y: np.ndarray, resid: np.ndarray, kept_y: np.ndarray, rows: float, scale: float
) -> float:
    """The width over which errors are spread. Too wide, and a heavy tail explains them better."""
    low, high = kept_y.min(), kept_y.max()
    # A missing-value code would dilute all other errors.
    plausible = np.abs(y - (low + high) / 2) <= 30 * (high - low)
    span = np.ptp(y[plausible])
    if rows >= SHAPE_ROWS:  # among fewer, no tail is learned
        span = min(span, RESIDUAL_SPANS * np.ptp(resid[plausible]))
    return max(span, LEAST_SPAN * scale)


def judge_all_rows(
    recipe: Recipe, rows: np.ndarray, best: Judgement, far: np.ndarray
) -> np.ndarray:
    """Every row's residual, score, limit and farness: as found for `rows`, and so for the rest."""
    n, p = recipe.data.sample.X.shape
    found, rest, rule = np.empty((4, n)), np.delete(np.arange(n), rows), best.rule
    found[:, rows] = best.resid, best.score, best.limit, far
    height = max(_BLOCK_CELLS // max(p, 1), 256)
    for start in range(0, len(rest), height):
        block = recipe(rest[start : start + height])
        resid, leverage = rule.ridge.held_out(block.A, block.y, 0.0)
        judged = rule.judge(block, resid, rule.residuals(block, resid, leverage))
        found[:, rest[start : start + height]] = resid, *judged, block.far
    return found
