"""Which rows are errors: a held-out fit and a model of its noise, each refitted on the other."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, log

import numpy as np
from scipy.special import expit, ndtri

from .._numba.mixture import odds_among
from ..core.scales import mad, quantile
from ..outliers.noise import Noise, Residuals
from .held_out import Ridge, fit_ridge

LEAST_LIMIT = 2.5  # no score below this is an error, however common errors are
ERROR_SIZES = 0.3  # the least spread of the errors' log sizes
# Remote rows are one foreign group if most score above the first. The second is then their limit.
FOREIGN_SCORE, FOREIGN_LIMIT = 2.5, 2.0
UNEXPLAINED = 0.8  # a foreign row's residual, as a share of its distance from the median response
HUBER_STEPS, HUBER_BEND, HUBER_LIMIT = 4, 0.7, 2.5
_SHARES = np.linspace(0.01, 0.99, 25)
_SCORES = ndtri(_SHARES)
# Each row's score, the log density of its noise at the centre, and the logarithm of its residual.
Scored = tuple[np.ndarray, np.ndarray, np.ndarray]


@dataclass(frozen=True)
class RowData:
    A: np.ndarray
    y: np.ndarray  # on the scale on which it is fitted
    log_slope: np.ndarray  # of that scale against the response's own
    log_error: np.ndarray  # the log density of an error, on the response's own scale
    counts: np.ndarray
    log_weight: np.ndarray
    precision: np.ndarray  # what filled cells leave of it
    far: np.ndarray
    remote: np.ndarray


@dataclass(frozen=True)
class Errors:
    """What is known of the errors, beyond how common they are."""

    size: float = -np.inf  # the middle of their residuals' logarithms
    spread: float = 1.0  # of those
    far_odds: float = 0.0  # the log odds of one among far rows
    foreign: bool = False  # the remote rows are a group of them


@dataclass(frozen=True)
class Rule:
    """All that it takes to judge a row, whether or not it had a part in the fit."""

    ridge: Ridge
    noise: Noise
    knots: np.ndarray  # quantiles of the fitted values
    leverage: float  # that of a typical row, whose error the noise includes
    guarded: bool  # far rows had no part in the fit
    least_odds: float  # the log odds of a lone error
    limit: float | None  # the user's, for every row
    errors: Errors = Errors()

    def residuals(self, data: RowData, resid: np.ndarray, leverage: np.ndarray) -> Residuals:
        precision = np.exp(self.noise.weight_power * data.log_weight)
        doubt = np.sqrt((1 / data.precision + leverage * precision) / (1 + self.leverage))
        log_error = data.log_error - data.log_slope + np.log(doubt)
        # A row's own pull on the intercept would pass for a curve when the slopes explain little.
        fitted = data.y - resid * (1 - np.minimum(leverage, exp(self.least_odds)))
        position = np.interp(fitted, self.knots, _SCORES)
        return Residuals.of(resid / doubt, position, data.log_weight, log_error, data.counts)

    def strict_scores(self, data: RowData, resid: np.ndarray, rows: Residuals) -> np.ndarray:
        """The remote rows' scores, with no allowance for fanning and little for extrapolation."""
        halved, own = resid[data.remote] / 2, rows.take(data.remote)
        own.resid[:] = np.where(np.abs(halved) > np.abs(own.resid), halved, own.resid)
        own.position[:] = 0
        return self.noise.scores(own)[0]

    def judge(
        self, data: RowData, resid: np.ndarray, rows: Residuals, scored: Scored | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and the score from which it is more likely an error than noise."""
        (score, peak, size), errors = scored or self.scored(rows), self.errors
        # Errors that are all gross say little about a row that is only mildly off.
        shortfall = np.maximum(errors.size - size, 0) / errors.spread
        common = self.noise.error_odds
        odds = np.log(np.exp(common - shortfall**2 / 2) + exp(self.least_odds))
        odds[data.far] = max(errors.far_odds, common)
        limit = np.sqrt(np.maximum(2 * (peak - rows.log_error - odds), LEAST_LIMIT**2))
        if self.limit:
            limit[:] = self.limit
        if errors.foreign:
            score[data.remote] = self.strict_scores(data, resid, rows)
            limit[data.remote] = self.limit or FOREIGN_LIMIT
        return score, limit

    def scored(self, rows: Residuals) -> Scored:
        return *self.noise.scores(rows), np.log(np.maximum(np.abs(rows.resid), self.noise.unit))


@dataclass(frozen=True)
class Judgement:
    rule: Rule
    resid: np.ndarray
    score: np.ndarray
    limit: np.ndarray
    loglik: np.ndarray  # of each row under the mixture, on the response's own scale

    @cached_property
    def kept(self) -> np.ndarray:
        return self.score < self.limit


@dataclass(frozen=True)
class Judge:
    data: RowData
    free: int  # the number of leading columns without a penalty
    resolution: float
    power: float  # the variance is first taken to go as the sample weight to the minus this
    limit: float | None

    @cached_property
    def _middle(self) -> float:
        return float(quantile(self.data.y, self.data.counts))

    def fit(self, trust: np.ndarray, power: float) -> tuple[Ridge, np.ndarray, np.ndarray]:
        """The fit to the trusted rows, and each row's held-out residual and leverage."""
        data, own = self.data, trust * self.data.precision * np.exp(power * self.data.log_weight)
        rows = float(trust @ data.counts)
        ridge = fit_ridge(data.A, self.free, data.y, own * data.counts, rows)
        return ridge, *ridge.held_out(data.A, data.y, own * np.minimum(data.counts, 1))

    def by_huber(self, allowed: np.ndarray) -> np.ndarray:
        """The `allowed` rows that are near a Huber fit to them, which drops no branch or level."""
        among = self.data.counts * allowed
        variance = np.exp(-self.power * self.data.log_weight) / self.data.precision

        def sizes(resid: np.ndarray) -> np.ndarray:
            return np.abs(resid) / max(mad(resid, among), self.resolution)

        size = sizes(self.data.y - self._middle)
        for _ in range(HUBER_STEPS):
            # Beyond ten scales the weight falls faster, so that a gross value has no pull left.
            trust = allowed / np.maximum(size / HUBER_BEND, 1) / np.maximum(size / 10, 1)
            _, resid, leverage = self.fit(trust, self.power)
            size = sizes(resid / np.sqrt(variance + leverage))
        return allowed & (size < HUBER_LIMIT)

    def settle(self, start: np.ndarray, guarded: bool) -> Judgement:
        """From the rows `start`, refit the slopes and the noise until the rows' standing holds.

        If `guarded`, far rows are judged by the others alone, so they cannot vouch for each other.
        """
        data, w, trust = self.data, self.data.counts, start.astype(float)
        allowed, central, rule = ~(data.far & guarded), ~data.far, None
        errors, lone = Errors(), -log(w.sum())
        for turn in range(40):
            used = trust * allowed
            used = used if used.max() > 0.5 else allowed * 1.0
            power = rule.noise.bounded_power if rule else self.power
            ridge, resid, leverage = self.fit(used, power)
            inside = used > 0.5
            scale = max(mad(resid * np.sqrt(data.precision), own := w * inside), self.resolution)
            knots, typical = _knots(data.A @ ridge.coef, own, scale), float(quantile(leverage, own))
            if rule is None:
                share = min(max((1 - trust) @ (w * central) / (w @ central), 0.01), 0.5)
                noise = Noise.normal(scale, self.resolution, share, power, own.sum() - self.free)
            rule = Rule(ridge, noise, knots, typical, guarded, lone, self.limit, errors)
            rows = rule.residuals(data, resid, leverage)
            noise = noise.fitted_to(rows.take(central | inside))
            rule = Rule(ridge, noise, knots, typical, guarded, lone, self.limit, errors)
            scored = score, peak, _ = rule.scored(rows)
            evidence = peak - score**2 / 2 - rows.log_error
            errors = self._learn_errors(rule, resid, rows, evidence, scored[2])
            rule = replace(rule, errors=errors)
            score, limit = rule.judge(data, resid, rows, scored)
            # The steps shrink, so rows that would take turns at being rejected come to rest.
            change = (expit((limit**2 - score**2) / 2) - trust) / max(turn - 3, 1)
            trust = trust + change
            if np.abs(change).max() < 0.15:
                break
        assert rule
        common = noise.error_odds
        loglik = np.logaddexp(evidence, common) - np.logaddexp(0, common) + data.log_error
        return Judgement(rule, resid, score, limit, loglik)

    def _learn_errors(
        self, rule: Rule, resid: np.ndarray, rows: Residuals, evidence: np.ndarray, size: np.ndarray
    ) -> Errors:
        """`evidence` is each row's log likelihood ratio of noise to error."""
        data, w, far, common = self.data, self.data.counts, self.data.far, rule.noise.error_odds
        far_odds = rule.errors.far_odds
        if len(own := w[far]):
            far_odds = odds_among(evidence[far], own, far_odds, common)

        errors = w * (~far * expit(common - evidence) + 1e-12)
        middle = float(quantile(size, errors))
        spread = max(mad(size - middle, errors), ERROR_SIZES)

        foreign = rule.guarded and len(own := w[data.remote]) > 0
        if foreign:
            # Large genuine rows miss by much too, but the fit still explains most of their size.
            unexplained = np.abs(resid) > UNEXPLAINED * np.abs(data.y - self._middle)
            off = unexplained[data.remote] & (rule.strict_scores(data, resid, rows) > FOREIGN_SCORE)
            foreign = bool(own @ off > own.sum() / 2)
        return Errors(middle, spread, far_odds, foreign)


def _knots(fitted: np.ndarray, w: np.ndarray, scale: float) -> np.ndarray:
    order = fitted.argsort()
    below = w[order].cumsum()
    # Fitted values that hardly differ are in no real order, so the knots keep a least distance.
    return fitted[order[below.searchsorted((_SHARES + 1e-9) * below[-1])]] + 0.2 * scale * _SCORES
