"""AWLASSO's scaled schedule: weights learned from a high-breakdown start, free of units."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .least_squares import LeastSquares
from .path import PathSolver, Stage, Step, Track, Verdict, best_by_bic, bic
from .penalty import Penalty
from .scaled import Scaled
from .scales import m_scale, quantile
from .search import Basin, explore
from .self_paced import Schedule, normal_variance, self_paced
from .starts import leverage_views, screen, subsample

MAX_UPDATES = 200
_MAX_SELECTIONS = 8
# The scale comes from rows well inside the last threshold, or near outliers would creep in.
_SCALE_K, _SCALE_GAMMA = 1 / 2.75, 10.0


@dataclass(frozen=True)
class _Learned:
    """Where the alternation between slopes and weights came to rest."""

    step: Step
    v: np.ndarray
    stages: tuple[Stage, ...]
    solver: LeastSquares | None = None  # on all columns, under v


class AdaptiveWeights(PathSolver):
    """Learns the row weights along with a BIC-tuned MCP fit, then serves any penalty under them.

    Relearning them at a large lambda would judge the rows by a fit that is known to be wrong.
    """

    def __init__(
        self, data: Scaled, factor: np.ndarray, schedule: Schedule, seed: int, track: Track
    ):
        self.data, self.schedule, self.track = data, schedule, track
        self.pilot = Penalty("mcp", (factor > 0).astype(float))
        rng = np.random.default_rng(seed)
        # The weights must not depend on the columns' units, whatever is penalised in the end.
        whole = replace(data, standardize=True)
        learned = self._best_start(whole, rng)
        self.learned = self._with_rare_levels(whole, learned)
        reusable = self.learned.solver if data.standardize else None
        self.weighted = reusable or LeastSquares(data, self.learned.v)

    @property
    def unit(self) -> np.ndarray:
        return self.weighted.unit

    def largest(self, penalty: Penalty) -> float:
        return self.weighted.largest(penalty)

    def walk(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[Step]:
        return self.weighted.walk(penalty, lams)

    def finish(self, penalty: Penalty, step: Step) -> Verdict:
        learned, k = self.learned, self.schedule.k_end
        step = self.weighted.solve(penalty, step.lam, step.coef)
        step = replace(step, converged=step.converged and learned.step.converged)
        scale = learned.stages[-1].scale * (step.variance / learned.step.variance) ** 0.5
        return Verdict(step, learned.v, learned.v == 0, scale, 1 / k, learned.stages)

    def _best_start(self, whole: Scaled, rng: np.random.Generator) -> _Learned:
        """Follow each basin on a share of the rows and columns, and the best one on all."""
        part = subsample(whole, rng)
        views = leverage_views(part.sample)
        columns = screen(part.sample, views, self.pilot.factor == 0)
        part, pilot = part.columns(columns), self.pilot.columns(columns)
        found: dict[bytes, _Learned] = {}
        for basin in self.track(_basins(part, pilot, views, rng), "starts"):
            v = self._first_weights(part, basin.resid, basin.coef)
            first = best_by_bic(LeastSquares(part, v), pilot)
            # Basins that choose the same columns and reject the same rows would end alike.
            far = np.abs(part.resid(first.intercept, first.coef)) > 5 * np.sqrt(first.variance)
            key = np.packbits(np.r_[first.coef != 0, far]).tobytes()
            if key not in found:
                found[key] = self._learn(part, pilot, v, first)
        best = min(found.values(), key=lambda c: self._merit(part, c))
        coef = np.zeros(len(whole.divisor))
        coef[columns] = best.step.coef
        resid = whole.resid(best.step.intercept, coef)
        v = self._weights(resid / best.stages[-1].scale, self.schedule.k_end)
        return self._learn(whole, self.pilot, v)

    def _merit(self, data: Scaled, learned: _Learned) -> float:
        """Basins keep different rows, so compare them mainly by a scale of all rows.

        Near 50% outliers that scale is noisy, and the kept rows' own scale steadies it. A small
        price on the first rejections stops a lucky tight half of a small sample from winning.
        """
        step, w = learned.step, data.sample.w
        overall = max(m_scale(data.resid(step.intercept, step.coef), w), data.resolution)
        scale = overall ** (2 / 3) * learned.stages[-1].scale ** (1 / 3)
        rejected = float(w @ (learned.v == 0))
        return bic(scale**2, w.sum(), step.df, self.pilot.choices) + 4 * min(rejected, 8)

    def _first_weights(self, data: Scaled, resid: np.ndarray, coef: np.ndarray) -> np.ndarray:
        w, df = data.sample.w, int(np.count_nonzero(coef))
        scale = max(m_scale(resid, w, _allowance(df, w.sum()) + 1), data.resolution)
        return self._weights(resid / scale, self.schedule.k0)

    def _weights(self, standardised: np.ndarray, k: float) -> np.ndarray:
        # However low a schedule starts, the best-fitting row stays in.
        k = min(k, 0.5 / max(np.abs(standardised).min(), 1e-150))
        return self_paced(standardised, k, self.schedule.gamma)

    def _rescale(self, data: Scaled, resid: np.ndarray, scale: float, df: float) -> float:
        kept = data.sample.w * self_paced(resid / scale, _SCALE_K, _SCALE_GAMMA)
        variance = (kept * resid) @ resid / max(kept.sum() - df - data.sample.intercept, 1)
        return max(
            float(variance / normal_variance(_SCALE_K, _SCALE_GAMMA)) ** 0.5, data.resolution
        )

    def _learn(
        self, data: Scaled, pilot: Penalty, v: np.ndarray, first: Step | None = None
    ) -> _Learned:
        """Choose columns under the weights and raise the threshold on them, until the two agree."""
        chosen, supports = first or best_by_bic(LeastSquares(data, v), pilot), []
        for _ in self.track(range(_MAX_SELECTIONS), "weights"):
            supports.append(np.flatnonzero(chosen.coef).tolist())
            learned = self._anneal(data, pilot, chosen, v)
            v, solver = learned.v, LeastSquares(data, learned.v)
            chosen = best_by_bic(solver, pilot)
            if np.flatnonzero(chosen.coef).tolist() in supports:
                break
        return replace(learned, solver=solver)

    def _anneal(self, data: Scaled, pilot: Penalty, step: Step, v: np.ndarray) -> _Learned:
        """Alternate weights and slopes on the columns in `step`, as k falls and then at k_end.

        MCP leaves the chosen slopes all but unshrunk, so they are refitted without it: at the
        chosen lambda, a small change of weights could tip one of them to zero.
        """
        schedule, p, support = self.schedule, len(step.coef), np.flatnonzero(step.coef)
        narrow, penalty = data.columns(support), pilot.columns(support)
        step = LeastSquares(narrow, v).solve(penalty, 0.0, step.coef[support])
        scale, stages = step.variance**0.5, dict[float, Stage]()
        ks = schedule.above_end()
        for turn, k in enumerate(ks + [schedule.k_end] * MAX_UPDATES, -len(ks)):
            resid = narrow.resid(step.intercept, step.coef)
            before = scale
            # Scale and weights can chase each other in a cycle; under a fixed scale they cannot.
            if turn < MAX_UPDATES // 4:
                scale = self._rescale(data, resid, scale, step.df)
            v, last = self._weights(resid / scale, k), v
            moved = max(np.abs(v - last).max(), abs(scale / before - 1))
            settled = bool(k in stages and moved < 1e-4)
            coef = np.zeros(p)
            coef[support] = step.coef
            stages[k] = Stage(k, schedule.gamma, scale, step.intercept, coef)
            if settled:
                break
            step = LeastSquares(narrow, v).solve(penalty, 0.0, step.coef)
        return _Learned(replace(step, coef=coef, converged=settled), v, tuple(stages.values()))

    def _with_rare_levels(self, data: Scaled, learned: _Learned) -> _Learned:
        """Try again with any level whose rows were rejected together, but agree with each other.

        A trimmed start drops a rare level with a large effect, and its dummy is then constant.
        """
        step, w = learned.step, data.sample.w
        resid, v = data.resid(step.intercept, step.coef), learned.v.copy()
        for rows in _rejected_levels(data, learned.v == 0):
            own = (resid[rows] - quantile(resid[rows], w[rows])) / learned.stages[-1].scale
            agreeing = self_paced(own, self.schedule.k0, self.schedule.gamma)
            if w[rows] @ agreeing >= max(w[rows].sum() / 2, 2.5):
                v[rows] = agreeing
        if np.array_equal(v, learned.v):
            return learned
        return min(learned, self._learn(data, self.pilot, v), key=lambda c: self._merit(data, c))


def _allowance(parameters: float, rows: float) -> float:
    """How many rows to discount as fitted for free. Each one lowers the breakdown point."""
    return min(parameters, rows / 4, max(rows / 10, 7))


def _basins(
    data: Scaled, pilot: Penalty, views: list[np.ndarray], rng: np.random.Generator
) -> Iterator[Basin]:
    """Trimmed fits to half the rows, which resist most, and to 75%, which learn more."""
    total, p = data.sample.w.sum(), len(data.divisor)
    half = min(np.ceil(total + _allowance(p, total) + 1) / 2, total)
    for keep in sorted({half, max(0.75 * total, half)}):
        yield from explore(data, pilot.factor, views, float(keep), rng, exhaustive=keep > half)


def _rejected_levels(data: Scaled, rejected: np.ndarray) -> Iterator[np.ndarray]:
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
