"""Row weights for the kernel methods: AWLASSO's noise model, on a kernel's held-out residuals."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import commonest
from ..linear.awlasso import TIED_SHARE, learn_weights, row_weights
from ..linear.awlasso_recipe import error_span
from ..linear.awlasso_rows import Judge, Judgement, RowData
from ..linear.held_out import Ridge
from ..outliers.self_paced import SCALED
from ..outliers.subsets import spread_rows
from ..solvers.standardize import standardize_sample
from .evidence import Process, learn, teaching_rows
from .kernel_matrix import blocks
from .matern import Matern
from .problem import Coordinates, SVRProblem, make_problem

_RESOLUTION = 0.01  # of the response's spread: a fit of exact data still misses its corners
RARE_ERRORS = 0.04  # below this share, rejected rows may vouch for each other
VOUCHED = 0.75  # the share of a row's residual that the other rejected rows may leave
REGIME = 0.6  # the chance of being rejected, given x alone, beyond which that means no error
SUSPECT_LEVERAGE = (
    1.0  # the most doubt, in noise variances, that can excuse a row that the line rejects
)
LOOSE_TIE = 0.25
_ROWS, _STEPS = 1_000, 8


@dataclass(frozen=True)
class Pilot:
    """The kernel behind the weights, from which another search for one can start."""

    process: Process
    coordinates: Coordinates

    def start(self, other: Coordinates) -> Process:
        """In the `other` coordinates, whose columns are among these."""
        at = np.searchsorted(self.coordinates.columns, other.columns)
        x, y = (
            other.divisor / self.coordinates.divisor[at],
            self.coordinates.y_scale / other.y_scale,
        )
        own = self.process.kernel.only(at)
        kernel = Matern(own.weights * x, own.height * y**2, own.slopes * x * y)
        return Process(kernel, self.process.noise * y**2, self.process.level * y**2)


@dataclass(frozen=True)
class RowWeights:
    v: np.ndarray
    noise: list[str]
    cutoff: float
    pilot: Pilot | None = None


@dataclass(frozen=True)
class KernelJudge(Judge):
    """`data.A` is the kernel matrix, and a `Ridge` holds dual coefficients and an inverse."""

    process: Process
    most_leverage: np.ndarray  # that is held in each row's favour

    def fit(self, trust: np.ndarray, power: float) -> tuple[Ridge, np.ndarray, np.ndarray]:
        data, noise = self.data, self.process.noise
        own = trust * data.precision * np.exp(power * data.log_weight) * data.counts
        own = np.maximum(own / data.counts.mean(), 1e-9)
        y = np.where(own > 1e-6, data.y, 0)
        inverse = replace(self.process, level=0.0).inverse(data.A, own)[0]
        dual, variance = inverse @ y, 1 / inverse.diagonal()
        leverage = np.clip(variance / noise - 1 / own, 0, self.most_leverage)
        return Ridge(dual, inverse, 0.0), dual * variance + (data.y - y), leverage


def kernel_weights(sample: Sample, seed: int, progress: Progress) -> RowWeights:
    """The linear default's rows teach a kernel, which then takes back those that curves explain."""
    data = standardize_sample(replace(sample, intercept=True), standardize=True, robust=True)
    linear = learn_weights(data, np.ones(sample.X.shape[1]), SCALED, progress)
    if commonest(sample.y, sample.counts)[1] > TIED_SHARE or len(sample.y) < 10:
        return RowWeights(linear.v, list(linear.noise.traits), linear.cutoff)
    problem, kept = make_problem(sample, True, "rbf", 0), linear.v > 0
    if np.mean(~kept) > RARE_ERRORS:
        kept |= _other_regime(problem, ~linear.far, kept, seed)
    # Where errors are common, a row comes back only if the kernel predicts it: that the kernel
    # knows nothing there is not enough.
    most = np.where(kept | (np.mean(~kept) <= RARE_ERRORS), np.inf, SUSPECT_LEVERAGE)
    part = problem.take(np.flatnonzero(kept))
    pilot = learn(part, teaching_rows(part, np.random.default_rng(seed)), LOOSE_TIE, steps=_STEPS)

    rows, kernel = spread_rows(data.sample, _ROWS), pilot.kernel
    Z, scale = problem.Z[rows], max(pilot.noise**0.5, _RESOLUTION)
    every = _row_data(sample, problem, linear.precision)
    own = _take(every, rows, kernel.matrix(Z, Z) + pilot.level)
    power = float(sample.weight_type == "precision")
    judge = KernelJudge(own, 1, _RESOLUTION, power, None, pilot, most[rows])
    resid = judge.fit(kept[rows] * 1.0, judge.power)[1]
    span = error_span(own.y, resid, own.y[kept[rows]], own.counts.sum(), scale)
    every = replace(every, log_error=-np.log(np.maximum(span, 2 * np.abs(problem.y))))
    judge = replace(judge, data=_take(every, rows, own.A))
    best = judge.settle(kept[rows], guarded=False)

    found, rule = np.empty((2, len(kept))), best.rule
    found[:, rows], rest = (best.score, best.limit), np.delete(np.arange(len(kept)), rows)
    for block in progress(blocks(len(rest), len(rows) // 16), "rows"):
        at = rest[block]
        new = _take(every, at, kernel.matrix(problem.Z[at], Z) + pilot.level)
        resid, leverage = new.y - new.A @ rule.ridge.coef, np.full(len(at), rule.leverage)
        # Only a large residual needs its own leverage, which costs far more.
        large = np.flatnonzero(np.abs(resid) > 2 * rule.noise.scale)
        known = np.einsum("ij,ij->i", new.A[large] @ rule.ridge.root, new.A[large])
        prior = kernel.diagonal(problem.Z[at[large]]) + pilot.level
        leverage[large] = np.clip((prior - known) / pilot.noise, 0, most[at[large]])
        found[:, at] = rule.judge(new, resid, rule.residuals(new, resid, leverage))
    cutoff = np.inf if rule.noise.traits else float(np.quantile(best.limit, 0.25))
    v = row_weights(found[0], found[1], rule, SCALED)
    v[rows[_vouched(judge, best, v[rows] > 0)]] = 1
    return RowWeights(v, list(rule.noise.traits), cutoff, Pilot(pilot, problem.coordinates))


def _other_regime(
    problem: SVRProblem, central: np.ndarray, kept: np.ndarray, seed: int
) -> np.ndarray:
    """The `central` rows that x marks out for a line to reject: beyond a step, and no errors."""
    labelled = replace(problem, y=(~kept - np.mean(~kept)) * 1.0).take(np.flatnonzero(central))
    if not 0 < np.count_nonzero(central & ~kept) < len(labelled.y):
        return np.zeros(len(kept), bool)
    rows = teaching_rows(labelled, np.random.default_rng(seed))
    process, part = learn(labelled, rows, LOOSE_TIE, steps=_STEPS), labelled.take(rows)
    inverse = process.inverse(process.kernel.matrix(part.Z, part.Z), np.ones(len(rows)))[0]
    dual, found = inverse @ part.y, np.zeros(len(kept), bool)
    chance = process.kernel.times(labelled.Z, part.Z, dual) + process.level * dual.sum()
    chance[rows] = part.y - dual / inverse.diagonal()
    found[central] = chance + np.mean(~kept) > REGIME
    return found


def _vouched(judge: KernelJudge, best: Judgement, kept: np.ndarray) -> np.ndarray:
    """Rejected rows that predict each other: a corner of x, unless errors are common."""
    if not 0 < np.average(~kept, weights=judge.data.counts) < RARE_ERRORS:
        return np.zeros(len(kept), bool)
    # A missing-value code must not lift the fit to its neighbours.
    trust = np.abs(best.resid) < 30 * best.rule.noise.scale
    return (
        ~kept
        & trust
        & (np.abs(judge.fit(trust * 1.0, judge.power)[1]) < VOUCHED * np.abs(best.resid))
    )


def _row_data(sample: Sample, problem: SVRProblem, precision: np.ndarray) -> RowData:
    log_weight = np.log(sample.w) * (sample.weight_type in ("precision", "relative"))
    zeros, none = np.zeros(len(sample.y)), np.zeros(len(sample.y), bool)
    weights = sample.counts, log_weight - log_weight.mean(), precision
    return RowData(zeros, problem.y, zeros, zeros, *weights, none, none)


def _take(data: RowData, rows: np.ndarray, A: np.ndarray) -> RowData:
    return replace(RowData(*(values[rows] for values in vars(data).values())), A=A)
