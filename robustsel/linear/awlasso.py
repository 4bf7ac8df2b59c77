"""AWLASSO's scaled schedule: row weights learned from a high-breakdown start, free of units."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..core.parallel import Progress
from ..robust.scales import m_scale, quantile
from ..robust.self_paced import Schedule, normal_variance, self_paced
from ..robust.standardize import StandardizedSample
from ..robust.starts import outlyingness, screen, subsample
from .least_squares import LeastSquares
from .path import FinalFit, PathPoint, PathSolver, Stage, best_by_bic, bic
from .penalties import Penalty
from .trimmed import TrimmedFit, search_trimmed_fits

MAX_UPDATES = 200
_MAX_SELECTIONS = 8
# The scale comes from rows well inside the last threshold, or near outliers would creep in.
_SCALE_K, _SCALE_GAMMA = 1 / 2.75, 10.0


@dataclass(frozen=True)
class Learned:
    """Where the alternation between slopes and weights came to rest."""

    point: PathPoint
    v: np.ndarray
    stages: tuple[Stage, ...]
    solver: LeastSquares | None = None  # on all columns, under v


def learn_weights(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, seed: int, progress: Progress
) -> Learned:
    """Steps 1 to 4 of vignettes/methods.md. `UnderWeights` is step 5."""
    rng, pilot = np.random.default_rng(seed), Penalty("mcp", (factor > 0).astype(float))
    # The weights must not depend on the columns' units, whatever is penalised in the end.
    data = replace(data, standardize=True)
    part = subsample(data, rng)
    measures = outlyingness(part.sample)
    columns = screen(part.sample, measures, factor == 0)
    part, narrow = part.columns(columns), pilot.columns(columns)

    found: dict[bytes, Learned] = {}
    for start in progress(_search(part, narrow, measures, rng), "starts"):  # 1. Search
        v = _first_weights(part, start, schedule)
        first = best_by_bic(LeastSquares(part, v), narrow)  # 2. Select
        # Skip duplicate starts: the same columns and outliers give the same final fit.
        far = np.abs(part.resid(first.intercept, first.coef)) > 5 * np.sqrt(first.variance)
        if (key := np.packbits(np.r_[first.coef != 0, far]).tobytes()) not in found:
            found[key] = _settle(part, narrow, schedule, v, first)  # 3. Raise the threshold
    best = min(found.values(), key=lambda c: _merit(part, pilot, c))  # 4. Compare

    coef = np.zeros(len(factor))
    coef[columns] = best.point.coef
    resid = data.resid(best.point.intercept, coef)
    v = _weights(resid / best.stages[-1].scale, schedule.k_end, schedule)
    return _with_rare_levels(data, pilot, schedule, _settle(data, pilot, schedule, v))


class UnderWeights(PathSolver):
    """Serves any penalty under learned weights.

    Relearning them at a large lambda would judge the rows by a fit that is known to be wrong.
    """

    def __init__(self, data: StandardizedSample, learned: Learned):
        self.data, self.learned = data, learned
        self.weighted = (data.standardize and learned.solver) or LeastSquares(data, learned.v)

    @property
    def unit(self) -> np.ndarray:
        return self.weighted.unit

    def lambda_max(self, penalty: Penalty) -> float:
        return self.weighted.lambda_max(penalty)

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        return self.weighted.fit_path(penalty, lams)

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        learned, last = self.learned, self.learned.stages[-1]
        point = self.weighted.solve(penalty, point.lam, point.coef)
        point = replace(point, converged=point.converged and learned.point.converged)
        scale = last.scale * (point.variance / learned.point.variance) ** 0.5
        return FinalFit(point, learned.v, learned.v == 0, scale, 1 / last.k, learned.stages)


def _search(
    data: StandardizedSample, pilot: Penalty, measures: list[np.ndarray], rng: np.random.Generator
) -> Iterator[TrimmedFit]:
    """Trimmed fits to half the rows, which resist most, and to 75%, which learn more."""
    total, p = data.sample.w.sum(), len(data.divisor)
    half = min(np.ceil(total + _allowance(p, total) + 1) / 2, total)
    for keep in sorted({half, max(0.75 * total, half)}):
        yield from search_trimmed_fits(data, pilot.factor, measures, float(keep), rng, keep > half)


def _allowance(parameters: float, rows: float) -> float:
    """How many rows to discount as fitted for free. Each one lowers the breakdown point."""
    return min(parameters, rows / 4, max(rows / 10, 7))


def _first_weights(data: StandardizedSample, start: TrimmedFit, schedule: Schedule) -> np.ndarray:
    w, df = data.sample.w, int(np.count_nonzero(start.coef))
    scale = max(m_scale(start.resid, w, _allowance(df, w.sum()) + 1), data.resolution)
    return _weights(start.resid / scale, schedule.k0, schedule)


def _weights(standardised: np.ndarray, k: float, schedule: Schedule) -> np.ndarray:
    # However low a schedule starts, the best-fitting row stays in.
    k = min(k, 0.5 / max(np.abs(standardised).min(), 1e-150))
    return self_paced(standardised, k, schedule.gamma)


def _settle(
    data: StandardizedSample,
    pilot: Penalty,
    schedule: Schedule,
    v: np.ndarray,
    first: PathPoint | None = None,
) -> Learned:
    """Choose columns under the weights and raise the threshold on them, until the two agree."""
    chosen, supports = first or best_by_bic(LeastSquares(data, v), pilot), []
    for _ in range(_MAX_SELECTIONS):
        supports.append(np.flatnonzero(chosen.coef).tolist())
        learned = _raise_threshold(data, pilot, schedule, chosen, v)
        v, solver = learned.v, LeastSquares(data, learned.v)
        chosen = best_by_bic(solver, pilot)
        if np.flatnonzero(chosen.coef).tolist() in supports:
            break
    return replace(learned, solver=solver)


def _raise_threshold(
    data: StandardizedSample, pilot: Penalty, schedule: Schedule, point: PathPoint, v: np.ndarray
) -> Learned:
    """Alternate weights and slopes on the columns in `point`, as k falls and then at k_end.

    MCP leaves the chosen slopes all but unshrunk, so they are refitted without it: at the
    chosen lambda, a small change of weights could tip one of them to zero.
    """
    p, support = len(point.coef), np.flatnonzero(point.coef)
    narrow, penalty = data.columns(support), pilot.columns(support)
    point = LeastSquares(narrow, v).solve(penalty, 0.0, point.coef[support])
    scale, stages, ks = point.variance**0.5, dict[float, Stage](), schedule.above_end()
    for turn, k in enumerate(ks + [schedule.k_end] * MAX_UPDATES, -len(ks)):
        resid, before = narrow.resid(point.intercept, point.coef), scale
        # Scale and weights can chase each other in a cycle; under a fixed scale they cannot.
        if turn < MAX_UPDATES // 4:
            scale = _rescale(data, resid, scale, point.df)
        v, last = _weights(resid / scale, k, schedule), v
        settled = bool(k in stages and max(np.abs(v - last).max(), abs(scale / before - 1)) < 1e-4)
        coef = np.zeros(p)
        coef[support] = point.coef
        stages[k] = Stage(k, schedule.gamma, scale, point.intercept, coef)
        if settled:
            break
        point = LeastSquares(narrow, v).solve(penalty, 0.0, point.coef)
    return Learned(replace(point, coef=coef, converged=settled), v, tuple(stages.values()))


def _rescale(data: StandardizedSample, resid: np.ndarray, scale: float, df: float) -> float:
    kept = data.sample.w * self_paced(resid / scale, _SCALE_K, _SCALE_GAMMA)
    variance = (kept * resid) @ resid / max(kept.sum() - df - data.sample.intercept, 1)
    return max(float(variance / normal_variance(_SCALE_K, _SCALE_GAMMA)) ** 0.5, data.resolution)


def _merit(data: StandardizedSample, pilot: Penalty, learned: Learned) -> float:
    """Candidates keep different rows, so compare them mainly by a scale of all rows.

    Near 50% outliers that scale is noisy, and the kept rows' own scale steadies it. A small
    price on the first rejections stops a lucky tight half of a small sample from winning.
    """
    point, w = learned.point, data.sample.w
    overall = max(m_scale(data.resid(point.intercept, point.coef), w), data.resolution)
    scale = overall ** (2 / 3) * learned.stages[-1].scale ** (1 / 3)
    rejected = float(w @ (learned.v == 0))
    return bic(scale**2, w.sum(), point.df, pilot.choices) + 4 * min(rejected, 8)


def _with_rare_levels(
    data: StandardizedSample, pilot: Penalty, schedule: Schedule, learned: Learned
) -> Learned:
    """Try again with any level whose rows were rejected together, but agree with each other.

    A trimmed start drops a rare level with a large effect, and its dummy is then constant.
    """
    point, w = learned.point, data.sample.w
    resid, v = data.resid(point.intercept, point.coef), learned.v.copy()
    for rows in _rejected_levels(data, learned.v == 0):
        own = (resid[rows] - quantile(resid[rows], w[rows])) / learned.stages[-1].scale
        agreeing = self_paced(own, schedule.k0, schedule.gamma)
        if w[rows] @ agreeing >= max(w[rows].sum() / 2, 2.5):
            v[rows] = agreeing
    if np.array_equal(v, learned.v):
        return learned
    return min(learned, _settle(data, pilot, schedule, v), key=lambda c: _merit(data, pilot, c))


def _rejected_levels(data: StandardizedSample, rejected: np.ndarray) -> Iterator[np.ndarray]:
    """The rows of each level, of a factor or a two-valued column, that is mostly rejected."""
    X, w = data.sample.X, data.sample.w
    if not rejected.any():
        return
    probe = np.sort(X[:: max(len(X) // 50, 1)], axis=0)
    discrete = np.count_nonzero(np.diff(probe, axis=0), axis=0) <= 2
    for term in np.unique(data.sample.groups[discrete]):
        columns = np.flatnonzero(data.sample.groups == term)
        if discrete[columns].all():
            # Irrational multipliers give each combination of values its own code.
            level = np.unique(
                X[:, columns] @ np.log(np.arange(len(columns)) + np.pi), return_inverse=True
            )[1]
            lost = np.bincount(level, w * rejected)
            for k in np.flatnonzero((2 * lost > np.bincount(level, w)) & (lost > 2)):
                yield np.flatnonzero(level == k)
