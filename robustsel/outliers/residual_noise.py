"""The noise mixture for least squares: residuals of a learned shape, plus diffuse errors."""

from dataclasses import dataclass, field, replace
from math import exp, log, log1p
from typing import Self

import numpy as np
from scipy.special import expit, ndtri

from ..core.scales import mad, quantile, weighted_mean
from ..core.skew import Straightener
from ..families.law import Outcomes
from .alike import Bump
from .few_values import NO_ERROR
from .parts import Block, Misses, Noise, RowScores
from .residual_shape import Residuals, Shape
from .self_paced import Schedule, self_paced, sensitivity
from .settings import SETTINGS

_SHARES = np.linspace(0.01, 0.99, 25)
_SCORES = ndtri(_SHARES)
_NO_RAMP = 1e6  # a gamma at which the weights are 0 or 1


@dataclass(frozen=True)
class ResidualScores(RowScores):
    score: np.ndarray  # under normal noise, the held-out residual in scales
    limit: np.ndarray  # the score from which a row is more likely an error than noise


@dataclass(frozen=True)
class ResidualNoise(Noise):
    schedule: Schedule
    span: float  # the width over which errors are spread
    resolution: float  # residuals below this are rounding error
    shape: Shape
    straightener: Straightener | None = None  # of a response that is judged on a log scale
    knots: np.ndarray = field(default_factory=lambda: _SCORES)  # quantiles of the predictions
    leverage: float = 0.0  # of a typical row, whose error the shape includes
    least_odds: float = 0.0  # the log odds of a lone error; 0 while the noise is blank
    error_size: tuple[float, float] = (-np.inf, 1.0)  # the middle and spread of their logarithms

    @classmethod
    def blank(cls, schedule: Schedule, span: float, resolution: float, weight_type: str) -> Self:
        power = float(weight_type == "precision")
        return cls(schedule, span, resolution, Shape.normal(1, resolution, 0.01, power, 1))

    def misses(self, block: Block, held: Outcomes) -> Misses | None:
        if self.schedule.fixed_limit:
            return None
        sd = self._sd(block, held) * np.exp(-self.shape.weight_power * block.log_weight / 2)
        centre, below, above = self.shape.shape(self._position(held))
        width = np.maximum(np.sqrt(below * above), self.resolution)
        return Misses(
            held.y,
            held.y - held.eta,
            sd,
            centre * sd,
            width * sd,
            self.span,
            bool(self.straightener),
        )

    def restarted(self, least_scale: float) -> Self:
        return replace(self, resolution=max(self.resolution, least_scale), least_odds=0.0)

    def without_errors(self) -> Self:
        """Give every row its full weight, as a row that was rejected and taken back has too."""
        if self.schedule.fixed_ramp:
            return self
        return replace(self, schedule=replace(self.schedule, gamma=_NO_RAMP))

    def response(self, y: np.ndarray) -> np.ndarray:
        return self.straightener(y[:, None])[:, 0] if self.straightener else y

    def refitted(self, block: Block, held: Outcomes, trust: np.ndarray, among: np.ndarray) -> Self:
        if not self.least_odds:
            return self._guessed(block, held, trust, among).refitted(block, held, trust, among)
        kept = block.counts * (trust > trust.max() / 2)
        knots = _knots(self._in_sample(held), kept, self.shape.scale)
        noise = replace(self, knots=knots, leverage=float(quantile(held.variance, kept)))
        rows = noise._residuals(block, held, to_fit=True).take(among)
        shape = self.shape.fitted_to(rows, SETTINGS.traits, SETTINGS.least_gain)

        score, peak = shape.scores(rows)
        evidence = peak - score**2 / 2 - rows.log_error
        errors = rows.counts * (expit(shape.error_odds - evidence) + 1e-12)
        size = np.log(np.maximum(np.abs(held.y - held.eta)[among], shape.unit))
        middle = float(quantile(size, errors))
        spread = max(mad(size - middle, errors), SETTINGS.error_sizes)
        return replace(noise, shape=shape, error_size=(middle, spread))

    def judge(self, block: Block, held: Outcomes) -> ResidualScores:
        rows, common = self._residuals(block, held), self.shape.error_odds
        (score, peak), known = self.shape.scores(rows), self.known(block, held)
        peak -= rows.log_error + known
        # Errors that are all gross say little about a row that is only mildly off.
        size = np.log(np.maximum(np.abs(held.y - held.eta), self.shape.unit))
        shortfall = np.maximum(self.error_size[0] - size, 0) / self.error_size[1]
        odds = np.log(np.exp(common - shortfall**2 / 2) + exp(self.least_odds))
        limit = np.sqrt(np.maximum(2 * (peak - odds), SETTINGS.least_score**2))
        limit = np.where(known >= NO_ERROR, np.minimum(limit, 0.9 * score), limit)
        if self.schedule.fixed_limit:
            limit[:] = self.schedule.fixed_limit
        sound = peak - score**2 / 2  # numpy's logaddexp would take five times as long
        loglik = np.maximum(sound, common) + np.log(1 + np.exp(-np.abs(sound - common)))
        loglik -= log1p(exp(common))
        loglik += self._log_error(block) + known
        return ResidualScores((limit**2 - score**2) / 2, loglik, score, limit)

    def log_density(self, block: Block, held: Outcomes) -> np.ndarray:
        rows = self._residuals(block, held)
        score, peak = self.shape.scores(rows)
        return peak - score**2 / 2 - rows.log_error + self._log_error(block)

    def normal_scores(self, block: Block, held: Outcomes, contrary: np.ndarray) -> np.ndarray:
        # The doubt about a prediction that lies far out would excuse any response.
        rows = self._residuals(block, replace(held, variance=0 * held.variance + self.leverage))
        rows.position[contrary] = 0
        return self.shape.scores(rows)[0]

    def pilot_weights(self, block: Block, held: Outcomes | None) -> np.ndarray:
        return np.exp(self.shape.bounded_power * block.log_weight) / block.variance

    def row_weights(self, held: Outcomes, scores: RowScores) -> np.ndarray:
        assert isinstance(scores, ResidualScores)
        return self._weights(scores.score, scores.limit)

    def sensitivity(self, scores: RowScores, counts: np.ndarray) -> float:
        assert isinstance(scores, ResidualScores)
        return sensitivity(
            lambda by: self._weights(self.shape.stretched(scores.score, by), scores.limit), counts
        )

    def cutoff(self, scores: RowScores, counts: np.ndarray) -> float:
        """The residual, in scales, beyond which rows are rejected. Infinite if it varies by row."""
        if self.traits() or self.verdicts is not None or len(self.few_values.values):
            return np.inf
        assert isinstance(scores, ResidualScores)
        return float(quantile(scores.limit[counts > 0], counts[counts > 0], 0.25))

    def merit(self, block: Block, held: Outcomes, scores: RowScores, among: np.ndarray) -> float:
        assert isinstance(scores, ResidualScores)
        w, resid = block.counts * among, held.y - held.eta
        merit = w @ scores.loglik - self.shape.parameters / 2 * log(w.sum())
        merit -= SETTINGS.log_scale_price * bool(self.straightener)
        gross = w * (scores.score > 2 * scores.limit)
        # Errors that share one cause are alike, and far more likely than a flat density allows.
        if bump := Bump.of(resid, gross, self.shape.scale):
            flat = self._log_error(block) - self._log_slope(block)
            merit += max(gross @ np.maximum(bump.log_density(resid) - flat, -2), 0)
        return float(merit)

    def rival(self, block: Block, trust: np.ndarray) -> Noise | None:
        """Return this noise on a log scale, if the rows are too few to show a skewed shape."""
        w, y = block.counts, block.sample.y
        few_rejected = w @ (trust < 0.5) < max(SETTINGS.common_errors * w.sum(), 3)
        if few_rejected or w.sum() >= SETTINGS.shape_rows or len(self.few_values.values):
            return None
        straightener = Straightener.of(y[:, None], w, np.arange(1))
        if not (len(straightener.columns) and block.sample.intercept):
            return None
        return replace(
            self, straightener=straightener, resolution=1e-7, least_odds=0.0, verdicts=None
        )

    @property
    def is_exact(self) -> bool:
        return self.shape.scale < 1.5 * self.resolution

    def outdoes(self, scores: RowScores, other: RowScores, counts: np.ndarray) -> bool:
        """A log scale also hides true errors, so it must explain most of the rejected rows."""
        rejected, before = (counts @ (s.inlier_log_odds < 0) for s in (scores, other))
        return bool(2 * rejected < before)

    def traits(self) -> list[str]:
        if self.straightener:
            return [*self.shape.traits, "on a log scale"]
        return list(self.shape.traits)

    def _guessed(self, block: Block, held: Outcomes, trust: np.ndarray, among: np.ndarray) -> Self:
        w, kept = block.counts * among, block.counts * (trust > trust.max() / 2)
        scale = mad((held.y - held.eta) / np.sqrt(block.variance), kept)
        errors = min(max(1 - trust @ w / w.sum(), 0.01), 0.5)
        df = kept.sum() - kept @ (held.variance / (1 + held.variance))
        shape = Shape.normal(scale, self.resolution, errors, self.shape.bounded_power, df)
        return replace(self, shape=shape, least_odds=-log(max(w.sum(), 2)))

    def _weights(self, score: np.ndarray, limit: np.ndarray) -> np.ndarray:
        v = self_paced(score, 1 / limit, self.schedule.gamma)
        if self.schedule.fixed_ramp or not self.traits():
            return v
        if self.shape.symmetric and not self.straightener:
            return v * np.minimum(1.5 * self.shape.tail_weights(score), 1)
        # The long side of a skewed response carries its mean, so any discount would bias the fit.
        return (v > 0) * 1.0

    def _in_sample(self, held: Outcomes) -> np.ndarray:
        """The predictions with each row's effect on the intercept put back.

        When the slopes explain little, that effect would otherwise look like a trend in the
        residuals.
        """
        return held.eta + (held.y - held.eta) * np.minimum(held.variance, exp(self.least_odds))

    def _residuals(self, block: Block, held: Outcomes, to_fit: bool = False) -> Residuals:
        """Each residual over its sd, which grows with extrapolation and with filled cells."""
        sd = self._sd(block, held)
        log_error = self._log_error(block) - self._log_slope(block) + np.log(sd)
        position = self._position(held) if to_fit or not self.shape.symmetric else 0 * sd
        resid = (held.y - held.eta) / sd
        if to_fit:
            sizes = np.abs(resid)
            span = narrow_span(self.shape.unit, float(quantile(sizes, block.counts, 0.99)))
            log_error = np.maximum(log_error, -np.log(np.maximum(span, 2 * sizes)))
            log_error += self.known(block, held)
        return Residuals.of(resid, position, block.log_weight, log_error, block.counts)

    def _position(self, held: Outcomes) -> np.ndarray:
        return np.interp(self._in_sample(held), self.knots, _SCORES)

    def _sd(self, block: Block, held: Outcomes) -> np.ndarray:
        extrapolation = held.variance * np.exp(self.shape.weight_power * block.log_weight)
        return np.sqrt((block.variance + extrapolation) / (1 + self.leverage))

    def _log_error(self, block: Block) -> np.ndarray:
        """The log density of errors. It is flat over the span, and falls slowly beyond it."""
        return -np.log(np.maximum(self.span, 2 * np.abs(block.sample.y)))

    def _log_slope(self, block: Block) -> np.ndarray | float:
        if self.straightener:
            return self.straightener.log_slope(block.sample.y[:, None])[:, 0]
        return 0.0


def error_span(y: np.ndarray, resid: np.ndarray, kept: np.ndarray, w: np.ndarray) -> float:
    """The width over which errors are spread. If too wide, a heavy tail would explain them."""
    low, high = y[kept].min(), y[kept].max()
    # A missing-value code would dilute all other errors.
    plausible = np.abs(y - (low + high) / 2) <= 30 * (high - low)
    span = y[plausible].max() - y[plausible].min()
    scale = np.sqrt(weighted_mean(resid[kept] ** 2, w[kept]))
    return float(max(span, SETTINGS.least_span * scale))


def narrow_span(scale: float, largest_miss: float) -> float:
    """The width over which errors are spread, if they reach no further than the residuals do.

    The responses' own range grows with the signal. With only that, a long tail would explain the
    errors of any precise table.
    """
    return max(SETTINGS.narrow_span * scale, 3 * largest_miss)


def _knots(fitted: np.ndarray, w: np.ndarray, scale: float) -> np.ndarray:
    order = fitted.argsort()
    below = w[order].cumsum()
    # Fitted values that hardly differ are in no real order, so the knots keep a least distance.
    return fitted[order[below.searchsorted((_SHARES + 1e-9) * below[-1])]] + 0.2 * scale * _SCORES
