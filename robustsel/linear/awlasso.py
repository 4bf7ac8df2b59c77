"""AWLASSO's default schedule. `learn_weights` follows the steps in vignettes/methods.md."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..cells.imputation import with_whole_levels
from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import commonest, mad, quantile
from ..core.skew import Straightener
from ..outliers.levels import lost_levels
from ..outliers.noise import SHAPE_ROWS, Noise
from ..outliers.self_paced import Schedule, self_paced, sensitivity
from ..outliers.subsets import spread_rows, subsample
from ..solvers.design_effects import row_worth
from ..solvers.least_squares import LeastSquares
from ..solvers.path import FinalFit, PathPoint, PathSolver, Stage
from ..solvers.penalties import Penalty
from ..solvers.standardize import StandardizedSample
from .awlasso_recipe import Recipe, judge_all_rows, prepare_judge
from .awlasso_rows import Judge, Judgement, RowData, Rule
from .awlasso_start import best_starts, weights_at

REJECTION_PRICE = 0.7  # in log likelihood, for each rejected row that is not gross
GROSS_SCORE = 2.0  # as a multiple of the row's limit
HEAD_START = 1.5  # in log likelihood, for the fit from the most robust start
CLOSE_CALL = 3.0  # in log likelihood
FOREIGN_HARM = 1.02  # the rise in the central rows' error that a foreign group may cause
TIED_SHARE = 0.4  # of the responses on one value, from which those rows are set aside
STILL_OFF = 5.0  # root mean squares from the straight fit, beyond which a far row stays out
_JUDGED_ROWS = 4_000


@dataclass(frozen=True)
class Learned:
    v: np.ndarray
    stages: list[Stage]
    noise: Noise
    cutoff: float
    rival: int  # the rows that a nearly as likely answer would judge differently
    precision: np.ndarray  # below 1 for a row with a filled or repaired cell that matters
    sensitivity: float
    far: np.ndarray  # the rows that lie far out in x


def learn_weights(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> Learned:
    """Steps 1 to 4. `UnderWeights` is step 5."""
    sample = data.sample
    value, share = commonest(sample.y, sample.counts)
    if share > TIED_SHARE and (1 - share) * sample.counts.sum() >= 10:
        # A fit through the tied rows would be exact, and would call all the others errors.
        others, (v, precision) = np.flatnonzero(sample.y != value), np.ones((2, len(sample.y)))
        learned = _learn(replace(data, sample=sample.take(others)), factor, schedule, progress)
        v[others], far = learned.v, np.isin(np.arange(len(v)), others[learned.far])
        return replace(learned, v=v, cutoff=np.inf, precision=precision, far=far)
    return _learn(data, factor, schedule, progress)


def _learn(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> Learned:
    # The weights must not depend on the columns' units, whatever is penalised in the end.
    doubted = with_whole_levels(data.sample, data.divisor)
    sample = replace(doubted, doubt=None, blank=None, worth=row_worth(data))
    data = replace(data, sample=sample, standardize=True)
    rows = spread_rows(data.sample, _JUDGED_ROWS)
    part = replace(data, sample=data.sample.take(rows))

    # 1. Search, and 2. raise the threshold: sparse fits that resist any outliers.
    starts = best_starts(subsample(part), factor, schedule, progress)
    first_rows = [weights_at(part, stages[-1]) > 0 for stages in starts]

    # 3. Learn the noise, from each of those fits and from one that leaves no central row out.
    precision = _precision(doubted, data, starts[0][-1])
    recipe, judge = prepare_judge(
        data, rows, part.sample, factor, starts, first_rows[0], schedule, precision
    )
    first_rows.append(judge.by_huber(~judge.data.far))
    distinct = {(kept & ~judge.data.far).tobytes(): kept for kept in first_rows}.values()
    candidates = [judge.settle(kept, guarded=True) for kept in progress(distinct, "noise")]

    # 4. Compare them on the central rows. Then give a long tail and far rows a second hearing.
    best, rival = _likeliest(judge.data, candidates)
    if found := _on_a_log_scale(recipe, rows, judge, best):
        recipe, judge, best = found
    best = _with_far_rows(recipe, judge, best)

    resid, score, limit, far = judge_all_rows(recipe, rows, best, judge.data.far)
    noise, v = best.rule.noise, row_weights(score, limit, best.rule, schedule)
    v[lost_levels(doubted, resid / noise.scale, v > 0)] = 1
    plain = not (noise.traits or recipe.response)
    cutoff = float(quantile(best.limit, np.ones(len(rows)), 0.25)) if plain else np.inf
    noise = replace(noise, traits=noise.traits + ("on a log scale",) * bool(recipe.response))
    slope = sensitivity(
        lambda by: row_weights(noise.stretched(best.score, by), best.limit, best.rule, schedule),
        judge.data.counts,
    )
    rivals = round(rival * len(v) / len(rows))
    return Learned(v, starts[0], noise, cutoff, rivals, precision, slope, far > 0)


def _precision(doubted: Sample, data: StandardizedSample, start: Stage) -> np.ndarray:
    """The start's scale includes the doubt about filled cells, so that is taken out of it."""
    slopes, scale = start.coef / data.divisor, start.scale
    if doubted.doubt is not None:
        resid, w = data.resid(start.intercept, start.coef), doubted.counts * weights_at(data, start)
        for _ in range(3):
            variance = np.average(doubted.precision(slopes, scale) * resid**2, weights=w)
            scale = max(variance**0.5, start.scale / 30)
    return doubted.precision(slopes, scale)


def _merit(data: RowData, candidate: Judgement) -> float:
    """A BIC on the central rows alone: a fit can always bend to far rows that agree."""
    w = data.counts * ~data.far
    gross = ~data.far & (candidate.score > GROSS_SCORE * candidate.limit)
    loglik = w @ (candidate.loglik - REJECTION_PRICE * ~(candidate.kept | gross))
    if w @ gross >= 10:
        # Errors that share one cause are alike, and far more likely than a flat density allows.
        resid, own = candidate.resid[gross], w[gross]
        gaps = resid - quantile(resid, own)
        sd = max(mad(gaps, own), candidate.rule.noise.scale)
        density = -(np.minimum(np.abs(gaps / sd), 10) ** 2) / 2 - np.log(sd * np.sqrt(2 * np.pi))
        loglik += max(own @ np.maximum(density + (data.log_slope - data.log_error)[gross], -2), 0)
    return float(loglik - candidate.rule.noise.parameters / 2 * np.log(w.sum()))


def _likeliest(data: RowData, candidates: list[Judgement]) -> tuple[Judgement, float]:
    """The best candidate, and how many rows one that is nearly as good judges differently."""
    merits = np.array([_merit(data, candidate) for candidate in candidates])
    merits[0] += HEAD_START
    best = candidates[merits.argmax()]
    close = [c for c, merit in zip(candidates, merits) if merit > merits.max() - CLOSE_CALL]
    return best, max(float(np.sum(best.kept != c.kept)) for c in close)


def _on_a_log_scale(
    recipe: Recipe, rows: np.ndarray, judge: Judge, best: Judgement
) -> tuple[Recipe, Judge, Judgement] | None:
    """Judge a skewed response by its logarithm, if that explains most of the rejected rows."""
    y, w = judge.data.y, judge.data.counts
    if (
        best.kept.all()
        or not (best.rule.noise.traits and recipe.basis.lead)
        or w.sum() < SHAPE_ROWS
    ):
        return None
    response = Straightener.of(y[:, None], w * best.kept, np.arange(1))
    if not len(response.columns):
        return None
    recipe = replace(recipe, response=response)
    judge = replace(judge, data=recipe(rows), resolution=1e-7)
    other = judge.settle(best.kept, guarded=True)
    wins = 2 * w @ ~other.kept < w @ ~best.kept and _merit(judge.data, other) > _merit(
        judge.data, best
    )
    return (recipe, judge, other) if wins else None


def _with_far_rows(recipe: Recipe, judge: Judge, best: Judgement) -> Judgement:
    """Let far rows into the fit, unless most are off it and they harm the central ones."""
    far = judge.data.far
    if best.kept.all() or not far.any():
        return best
    start = np.where(far, judge.by_huber(np.ones(len(far), bool)), best.kept)
    full, power = judge.settle(start, guarded=False), best.rule.noise.bounded_power
    # Curves, or a ridge on very many columns, can absorb rows that the final fit cannot.
    width = judge.free + len(recipe.basis.others)
    A = judge.data.A[:, : width if 2 * width < len(far) else judge.free]
    straight, w = replace(judge, data=replace(judge.data, A=A)), judge.data.counts
    _, resid, leverage = straight.fit(full.kept * 1.0, power)
    size, own = resid**2 / (1 + leverage), w * best.kept
    off = far & full.kept & ~best.kept & (size * own.sum() > STILL_OFF**2 * (own @ size))
    full = replace(full, score=np.where(off, np.maximum(full.score, full.limit), full.score))

    if not best.rule.errors.foreign and np.mean(best.kept[far]) >= 0.5:
        return full
    shared = w * (~far & best.kept & full.kept)
    if off.any():
        resid = straight.fit(full.kept * 1.0, power)[1]
    errors = shared @ resid**2, shared @ straight.fit(best.kept * 1.0, power)[1] ** 2
    return full if errors[0] < FOREIGN_HARM**2 * errors[1] else best


def row_weights(score: np.ndarray, limit: np.ndarray, rule: Rule, schedule: Schedule) -> np.ndarray:
    limit = np.maximum(limit, 2 * score.min())  # however low the user's is, the best row stays
    v = self_paced(score, 1 / limit, schedule.gamma)
    if schedule.fixed_ramp or not rule.noise.traits:
        return v
    if rule.noise.symmetric:
        return v * np.minimum(1.5 * rule.noise.tail_weights(score), 1)
    # The long side of a skewed response carries its mean, so any discount would bias the fit.
    return (v > 0) * 1.0


class UnderWeights(PathSolver):
    """Serves any penalty under learned weights.

    Relearning them at a large lambda would judge the rows by a fit that is known to be wrong.
    """

    def __init__(self, data: StandardizedSample, learned: Learned):
        self.data, self.learned, w, share = data, learned, data.sample.w, 1.0
        if data.sample.weight_type == "relative":
            # Uneven weights are worth fewer rows, unless they are the inverse variances.
            variance = w**-learned.noise.bounded_power
            share = float(w @ variance / (w**2 @ variance))
        self.weights = learned.v * learned.precision
        self.weighted = LeastSquares(
            data, self.weights * (share * (w @ learned.v) / (w @ self.weights))
        )

    @property
    def unit(self) -> np.ndarray:
        return self.weighted.unit

    def t_ratios(self, point: PathPoint) -> np.ndarray:
        return self.weighted.t_ratios(point)

    def lambda_max(self, penalty: Penalty) -> float:
        return self.weighted.lambda_max(penalty)

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        return self.weighted.fit_path(penalty, lams)

    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        learned, point = self.learned, self.weighted.solve(penalty, point.lam, point.coef)
        spare = max(point.rows - point.df - self.data.sample.intercept, 1)
        scale = (point.variance * max(point.rows / spare, 1)) ** 0.5
        scale = self.data.resolution if point.variance <= self.weighted.least_variance else scale
        return FinalFit(
            point, self.weights, learned.v == 0, scale, learned.cutoff, tuple(learned.stages),
            list(learned.noise.traits), learned.rival, learned.sensitivity,
        )  # fmt: skip
