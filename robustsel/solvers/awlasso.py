"""AWLASSO's scaled schedule: weights learned from a high-breakdown start, free of units."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from .least_squares import LeastSquares
from .path import PathSolver, Stage, Step, Track, Verdict, best_by_bic, bic
from .penalty import Penalty
from .scaled import Scaled
from .scales import m_scale, quantile
from .search import Basin, Trimmed, distinct, subsample
from .self_paced import Schedule, normal_variance, self_paced

MAX_UPDATES = 200
_MAX_SELECTIONS = 8
_STARTS = 30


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
        part = subsample(whole, rng)
        seen: set[bytes] = set()
        found = (
            self._learn(part, self._first_weights(part, b.resid, np.count_nonzero(b.coef)), seen)
            for b in track(self._basins(part, rng), "starts")
        )
        learned = min(filter(None, found), key=lambda c: self._merit(part, c))
        if part is not whole:
            step = learned.step
            v = self._first_weights(whole, data.resid(step.intercept, step.coef), step.df)
            learned = self._learn(whole, v, set()) or learned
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
        resid = self.data.resid(step.intercept, step.coef)
        scale = self._scale(self.data, resid, learned.v, k, step.df)
        return Verdict(step, learned.v, learned.v == 0, scale, 1 / k, learned.stages)

    def _basins(self, data: Scaled, rng: np.random.Generator) -> Iterator[Basin]:
        """Lightly penalised trimmed fits: half the rows resist most, but 75% learn more."""
        total, p = data.sample.w.sum(), len(data.divisor)
        half = min(np.ceil(total + min(p, total / 4) + 1) / 2, total)
        for keep in sorted({half, max(0.75 * total, half)}):
            lam = 0.5 * np.sqrt(2 * np.log(p + 1) / keep)
            trimmed = Trimmed(data, float(keep), self.pilot, np.ones(p), float(lam), relative=True)
            yield from distinct(trimmed.search(rng, _STARTS, 4), 0.15)[:2]

    def _merit(self, data: Scaled, learned: _Learned) -> float:
        """Basins differ in which rows they keep, so compare them by a scale of all rows."""
        step, w = learned.step, data.sample.w
        scale = max(m_scale(data.resid(step.intercept, step.coef), w), data.resolution)
        return bic(scale**2, w.sum(), step.df, len(step.coef))

    def _first_weights(self, data: Scaled, resid: np.ndarray, df: float) -> np.ndarray:
        w = data.sample.w
        scale = max(m_scale(resid, w, min(df, w.sum() / 4) + 1), data.resolution)
        return self._weights(resid / scale, self.schedule.k0)

    def _weights(self, standardised: np.ndarray, k: float) -> np.ndarray:
        # However low a schedule starts, the best-fitting row stays in.
        k = min(k, 0.5 / max(np.abs(standardised).min(), 1e-150))
        return self_paced(standardised, k, self.schedule.gamma)

    def _scale(self, data: Scaled, resid: np.ndarray, v: np.ndarray, k: float, df: float) -> float:
        kept = data.sample.w * v
        variance = (kept * resid) @ resid / max(kept.sum() - df - data.sample.intercept, 1)
        return max(
            float(np.sqrt(variance / normal_variance(k, self.schedule.gamma))), data.resolution
        )

    def _learn(self, data: Scaled, v: np.ndarray, seen: set[bytes]) -> _Learned | None:
        """Choose columns under the weights and raise the threshold on them, until the two agree.

        Gives None if the first choice is in `seen`, since it would end as an earlier one did.
        """
        learned, supports = None, []
        for _ in self.track(range(_MAX_SELECTIONS), "weights"):
            solver = LeastSquares(data, v)
            chosen = best_by_bic(solver, self.pilot)
            support = np.flatnonzero(chosen.coef).tolist()
            if learned and support in supports:
                return replace(learned, solver=solver)
            far = np.abs(data.resid(chosen.intercept, chosen.coef)) > 5 * np.sqrt(chosen.variance)
            key = np.packbits(np.r_[chosen.coef != 0, far]).tobytes()
            if not learned and key in seen:
                return None
            seen.add(key)
            supports.append(support)
            learned = self._anneal(
                data, chosen, v, self.schedule.k_end if learned else self.schedule.k0
            )
            v = learned.v
        return learned

    def _anneal(self, data: Scaled, step: Step, v: np.ndarray, before: float) -> _Learned:
        """Alternate weights and slopes on the columns in `step`, as k falls and then at k_end.

        `v` are the weights that gave `step`, and `before` is their k.
        """
        schedule, p, support = self.schedule, len(step.coef), np.flatnonzero(step.coef)
        narrow, penalty = data.columns(support), self.pilot.columns(support)
        step, stages = replace(step, coef=step.coef[support]), {}
        for k in [*schedule.above_end(), *[schedule.k_end] * MAX_UPDATES]:
            resid = narrow.resid(step.intercept, step.coef)
            scale = self._scale(data, resid, v, before, step.df)
            v, last = self._weights(resid / scale, k), v
            coef = np.zeros(p)
            coef[support] = step.coef
            stages[k] = Stage(k, schedule.gamma, scale, step.intercept, coef)
            settled = bool(k == before == schedule.k_end and np.abs(v - last).max() < 1e-4)
            if settled:
                break
            step, before = LeastSquares(narrow, v).solve(penalty, step.lam, step.coef), k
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
        other = None if np.array_equal(v, learned.v) else self._learn(data, v, set())
        return min(filter(None, [learned, other]), key=lambda c: self._merit(data, c))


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
