"""Row weights for the kernel methods: the outlier model, with a kernel as its pilot."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import mad
from ..families.law import Outcomes
from ..outliers.curved import with_curves
from ..outliers.learn import Learned, learn_outliers
from ..outliers.parts import Block, Noise, Pilot
from ..outliers.residual_noise import ResidualNoise, error_span
from ..outliers.self_paced import SCALED
from ..outliers.settings import SETTINGS
from ..outliers.storage import Storage
from ..solvers.standardize import standardize_sample
from .evidence import Process, learn, teaching_rows
from .matern import Matern
from .problem import Coordinates, SVRProblem, make_problem

_RESOLUTION = 0.01  # of the response's spread: a fit of exact data still misses its corners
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
class KernelFeatures:
    """The kernel's inputs."""

    coordinates: Coordinates
    log_weight: float  # the mean logarithm of the sample weights
    noise_slopes: np.ndarray  # (columns,), the linear fit's slopes over its scale

    def block(self, given: Sample, recoded: Sample) -> Block:
        Z, sample = self.coordinates.inputs(given.X), replace(given, y=recoded.y)
        return Block.of(sample, Z, self.log_weight, self.noise_slopes)


@dataclass(frozen=True)
class KernelPilot(Pilot):
    """A Gaussian process. Its variances are in units of the noise's."""

    process: Process
    inputs: np.ndarray  # (rows, columns), of the rows that it is fitted to
    most_leverage: float = np.inf  # that can excuse a row; some saved models have a limit
    precision: np.ndarray = field(default_factory=lambda: np.zeros(0))
    y: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @cached_property
    def matrix(self) -> np.ndarray:
        return self.process.kernel.matrix(self.inputs, self.inputs) + self.process.level

    @cached_property
    def inverse(self) -> np.ndarray:
        return replace(self.process, level=0.0).inverse(self.matrix, self.precision)[0]

    @cached_property
    def coef(self) -> np.ndarray:  # type: ignore[override]
        return self.inverse @ self.y

    def stepped(self, block: Block, y: np.ndarray, trust: np.ndarray, weights: np.ndarray) -> Self:
        precision = np.maximum(trust * weights * block.counts / block.counts.mean(), 1e-9)
        pilot = replace(self, precision=precision, y=np.where(precision > 1e-6, y, 0))
        vars(pilot)["matrix"] = self.matrix
        return pilot

    def held_out(self, block: Block, y: np.ndarray, own: np.ndarray | float) -> Outcomes:
        """With an `own` weight for each row, the block is the one that was fitted."""
        process, Z, variance = self.process, block.sample.X, 1 / self.inverse.diagonal()
        if np.ndim(own):
            eta = self.y - self.coef * variance
            leverage = variance / process.noise - 1 / self.precision
        else:
            cross = process.kernel.matrix(Z, self.inputs) + process.level
            eta, leverage = cross @ self.coef, np.zeros(len(y))
            # Only a large residual needs its own leverage, which costs far more.
            usual = mad(self.coef * variance, self.precision)
            large = np.flatnonzero(np.abs(y - eta) > 2 * usual)
            known = np.einsum("ij,ij->i", cross[large] @ self.inverse, cross[large])
            prior = process.kernel.diagonal(Z[large]) + process.level
            leverage[large] = (prior - known) / process.noise
        leverage = leverage.clip(0, self.most_leverage)
        return Outcomes(y, eta, leverage, np.ones(len(y)), block.counts)


def kernel_weights(
    sample: Sample, seed: int, progress: Progress
) -> tuple[Learned, KnownKernel | None]:
    """The linear default's rows teach a kernel, which then takes back those that curves explain."""
    sample = replace(sample, intercept=True)
    data = standardize_sample(sample, standardize=True, robust=True)
    line = learn_outliers(Storage(data, np.ones(sample.X.shape[1])), SCALED, progress)
    if line.model.tied or len(sample.y) < 10:
        return line, None

    kept, problem = ~line.weights.outliers, make_problem(sample, True, "rbf", 0)
    far = line.model.leverage.wrong_cells.far_rows(line.model.recoded(sample).X)
    if np.mean(~kept) > SETTINGS.rare_errors:
        kept |= _other_regime(problem, ~far, kept, seed)
    part = problem.take(np.flatnonzero(kept))
    process = learn(part, teaching_rows(part, np.random.default_rng(seed)), LOOSE_TIE, steps=_STEPS)

    def parts(block: Block, trust: np.ndarray) -> tuple[Pilot, Noise]:
        assert isinstance(line.blank, ResidualNoise)
        pilot = KernelPilot(process, block.sample.X)
        least = max(_RESOLUTION * scale, line.blank.resolution)
        span = error_span(block.sample.y, _residuals(pilot, block, trust), trust > 0, block.counts)
        blank = ResidualNoise.blank(SCALED, max(span, 20 * least), least, sample.weight_type)
        return pilot, replace(blank, few_values=line.blank.few_values)

    coordinates, scale = problem.coordinates, problem.coordinates.y_scale
    slopes = line.noise_slopes(sample.X.shape[1])
    features = KernelFeatures(coordinates, line.features.log_weight, slopes)
    learned = with_curves(line, sample, features, parts, kept * 1.0, _ROWS, progress)
    return learned, KnownKernel(process, coordinates)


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
    found[central] = chance + np.mean(~kept) > SETTINGS.kernel_regime
    # A kernel can fit a few local errors too, but then it marks out the sound rows among them.
    is_pure = np.sum(found & ~kept) >= SETTINGS.kernel_share * found.sum()
    return found & (is_pure or np.mean(~kept) > SETTINGS.crowd[0])
