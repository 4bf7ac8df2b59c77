"""Row weights for the kernel methods: the outlier model, with a kernel as its pilot."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import mad
from ..families.law import Outcomes
from ..outliers.judges import ByModel, Judge, Verdicts
from ..outliers.learn import learn_outliers
from ..outliers.model import OutlierModel
from ..outliers.parts import Block, Pilot
from ..outliers.residual_noise import ResidualNoise, error_span
from ..outliers.self_paced import SCALED
from ..outliers.settle import Settled, settle
from ..outliers.subsets import spread_rows
from ..solvers.standardize import standardize_sample
from .evidence import Process, learn, teaching_rows
from .matern import Matern
from .problem import Coordinates, SVRProblem, make_problem

_RESOLUTION = 0.01  # of the response's spread: a fit of exact data still misses its corners
RARE_ERRORS = 0.04  # below this share, rejected rows may vouch for each other
VOUCHED = 0.75  # the share of a row's residual that the other rejected rows may leave
REGIME = 0.6  # the chance of being rejected, given x alone, beyond which that means no error
SUSPECT_LEVERAGE = 1.0  # the most leverage that can excuse a row that the line rejects
LOOSE_TIE = 0.25
_ROWS, _STEPS = 1_000, 8


@dataclass(frozen=True)
class KnownKernel:
    """The kernel behind the weights, from which another search for one can start."""

    process: Process
    coordinates: Coordinates

    def start(self, other: Coordinates) -> Process:
        """In the `other` coordinates, whose columns are among these."""
        at = np.searchsorted(self.coordinates.columns, other.columns)
        x = other.divisor / self.coordinates.divisor[at]
        y = self.coordinates.y_scale / other.y_scale
        own = self.process.kernel.only(at)
        kernel = Matern(own.weights * x, own.height * y**2, own.slopes * x * y)
        return Process(kernel, self.process.noise * y**2, self.process.level * y**2)


@dataclass(frozen=True)
class KernelWeights:
    v: np.ndarray
    scores: np.ndarray  # each row's log odds of being an error
    noise: list[str]
    cutoff: float
    converged: bool
    judge: Judge
    kernel: KnownKernel | None = None


@dataclass(frozen=True)
class KernelPilot(Pilot):
    """A Gaussian process. A block's features are its inputs, then the most leverage that counts."""

    process: Process
    inputs: np.ndarray  # (rows, columns), of the rows that it is fitted to
    matrix: np.ndarray  # (rows, rows)
    dual: np.ndarray = field(default_factory=lambda: np.zeros(0))
    inverse: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    precision: np.ndarray = field(default_factory=lambda: np.zeros(0))
    y: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def stepped(self, block: Block, y: np.ndarray, trust: np.ndarray, weights: np.ndarray) -> Self:
        precision = np.maximum(trust * weights * block.counts / block.counts.mean(), 1e-9)
        y = np.where(precision > 1e-6, y, 0)
        inverse = replace(self.process, level=0.0).inverse(self.matrix, precision)[0]
        return replace(self, dual=inverse @ y, inverse=inverse, precision=precision, y=y)

    def held_out(self, block: Block, y: np.ndarray, own: np.ndarray | float) -> Outcomes:
        """With an `own` weight for each row, the block is the one that was fitted."""
        process, Z, most = self.process, block.sample.X[:, :-1], block.sample.X[:, -1]
        if np.ndim(own):
            variance = 1 / self.inverse.diagonal()
            eta = self.y - self.dual * variance
            leverage = variance / process.noise - 1 / self.precision
        else:
            cross = process.kernel.matrix(Z, self.inputs) + process.level
            eta, leverage = cross @ self.dual, np.zeros(len(y))
            # Only a large residual needs its own leverage, which costs far more.
            large = np.flatnonzero(np.abs(y - eta) > 2 * process.noise**0.5)
            known = np.einsum("ij,ij->i", cross[large] @ self.inverse, cross[large])
            prior = process.kernel.diagonal(Z[large]) + process.level
            leverage[large] = (prior - known) / process.noise
        return Outcomes(y, eta, np.clip(leverage, 0, most), np.ones(len(y)), block.counts)


@dataclass(frozen=True)
class ByKernel:
    """Judges new rows as `kernel_weights` did the training rows."""

    line: ByModel
    model: OutlierModel
    coordinates: Coordinates
    suspect_leverage: float

    def __call__(self, sample: Sample, known: np.ndarray, std_resid: np.ndarray) -> Verdicts:
        scaled, own = self.line.scaled(sample), self.coordinates
        line = self.line.model.weigh(scaled, known)
        most = np.where(line.outliers, self.suspect_leverage, np.inf)
        X = np.column_stack([own.inputs(sample.X), most, line.precision])
        y = (sample.y - own.offset) / own.y_scale
        found = self.model.weigh(replace(sample, X=X, y=y, doubt=None, codes={}), known)
        codes = _far_and_isolated(self.line.model, scaled)[1] & line.outliers
        score = np.where(codes, line.score, found.score)
        return Verdicts(found.v * ~codes, score >= 0, score)


def kernel_weights(sample: Sample, seed: int, progress: Progress) -> KernelWeights:
    """The linear default's rows teach a kernel, which then takes back those that curves explain."""
    data = standardize_sample(replace(sample, intercept=True), standardize=True, robust=True)
    linear = learn_outliers(data, np.ones(sample.X.shape[1]), SCALED, progress)
    line, kept, by_line = linear.weights, ~linear.weights.outliers, ByModel.of(linear.model, data)
    if linear.model.tied or len(sample.y) < 10:
        traits = linear.model.noise.traits()
        return KernelWeights(line.v, line.score, traits, np.inf, linear.settled.converged, by_line)

    # No curve may explain a code, so the line's word on isolated cells is final.
    far, isolated = _far_and_isolated(linear.model, data.sample)
    codes, problem = isolated & ~kept, make_problem(sample, True, "rbf", 0)
    if np.mean(~kept & ~codes) > RARE_ERRORS:
        kept |= _other_regime(problem, ~far, kept, seed)
    # Where errors are common, a row comes back only if the kernel predicts it: that the kernel
    # knows nothing there is not enough.
    suspect = np.inf if np.mean(~kept & ~codes) <= RARE_ERRORS else SUSPECT_LEVERAGE
    most = np.where(kept, np.inf, suspect)
    part = problem.take(np.flatnonzero(kept))
    process = learn(part, teaching_rows(part, np.random.default_rng(seed)), LOOSE_TIE, steps=_STEPS)

    def features(rows: Sample) -> Block:
        """The last input is each row's precision."""
        inputs = replace(rows, X=rows.X[:, :-1])
        return Block(inputs, linear.features.log_weights(rows), rows.X[:, -1])

    X = np.column_stack([problem.Z, most, line.precision])
    inputs = replace(sample, X=X, y=problem.y, doubt=None, blank=None, codes={})
    others = np.flatnonzero(~codes)
    rows = others[spread_rows(data.sample.take(others), _ROWS)]
    block, Z, trust = features(inputs.take(rows)), problem.Z[rows], kept[rows] * 1.0
    pilot = KernelPilot(process, Z, process.kernel.matrix(Z, Z) + process.level)
    span = error_span(block.sample.y, _residuals(pilot, block, trust), kept[rows], block.counts)
    noise = ResidualNoise.blank(
        SCALED, max(span, 20 * _RESOLUTION), _RESOLUTION, sample.weight_type
    )
    best = settle(block, pilot, noise, trust, np.ones(len(rows), bool))

    model = OutlierModel(None, features, best.pilot, best.noise)
    found = model.weigh_all(
        inputs, rows, model.weigh_given(block.sample, block, best.held), progress
    )
    vouched = rows[_vouched(best)]
    found.v[vouched], found.score[vouched] = 1.0, -1.0
    found.v[codes], found.score[codes] = 0.0, line.score[codes]
    assert isinstance(best.noise, ResidualNoise)
    cutoff, kernel = best.noise.cutoff(block, best.held), KnownKernel(process, problem.coordinates)
    judge, traits = ByKernel(by_line, model, problem.coordinates, suspect), best.noise.traits()
    return KernelWeights(found.v, found.score, traits, cutoff, best.converged, judge, kernel)


def _far_and_isolated(model: OutlierModel, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    assert model.leverage
    X, rules = model.recoded(sample).X, model.leverage.wrong_cells
    return rules.far_rows(X), np.asarray(rules.isolation.cells(X).any(axis=1))


def _residuals(pilot: KernelPilot, block: Block, trust: np.ndarray) -> np.ndarray:
    y = block.sample.y
    return y - pilot.stepped(block, y, trust, block.precision).held_out(block, y, trust).eta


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


def _vouched(best: Settled[KernelPilot]) -> np.ndarray:
    """Rejected rows that predict each other: a corner of x, unless errors are common."""
    rejected, size = best.scores.inlier_log_odds <= 0, np.abs(best.held.y - best.held.eta)
    if not 0 < np.average(rejected, weights=best.block.counts) < RARE_ERRORS:
        return np.zeros(len(size), bool)
    # A missing-value code must not lift the fit to its neighbours.
    trust = size < 30 * mad(size, best.block.counts)
    among_all = np.abs(_residuals(best.pilot, best.block, trust * 1.0))
    return rejected & trust & (among_all < VOUCHED * size)
