"""Which rows are errors: a held-out fit and a model of its noise, each refitted on the other."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, ndtri

from ..robust.noise import Noise, Residuals
from ..robust.scales import mad, quantile
from .held_out import Ridge, fit_ridge

LEAST_LIMIT = 2.5  # no score below this is an error, however common errors are
ERROR_SIZES = 0.3  # the least spread of the errors' log sizes
# Remote rows are one foreign group if most score above the first. The second is then their limit.
FOREIGN_SCORE, FOREIGN_LIMIT = 2.5, 2.0
UNEXPLAINED = 0.8  # a foreign row's residual, as a share of its distance from the median response
HUBER_STEPS, HUBER_BEND, HUBER_LIMIT = 4, 0.7, 2.5
_SHARES = np.linspace(0.01, 0.99, 25)
_SCORES = ndtri(_SHARES)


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
class Rule:
    """All that it takes to judge a row, whether or not it had a part in the fit."""

    ridge: Ridge
    noise: Noise
    knots: np.ndarray  # quantiles of the fitted values
    leverage: float  # that of a typical row, whose error the noise includes
    guarded: bool  # far rows had no part in the fit
    least_odds: float  # the log odds of a lone error
    limit: float | None  # the user's, for every row
    far_odds: float = 0.0
    error_size: tuple[float, float] = (-np.inf, 1.0)  # the middle and spread of its logarithm
    foreign: bool = False

    def residuals(self, data: RowData, resid: np.ndarray, leverage: np.ndarray) -> Residuals:
        precision = np.exp(self.noise.weight_power * data.log_weight)
        doubt = np.sqrt((1 / data.precision + leverage * precision) / (1 + self.leverage))
        log_error = data.log_error - data.log_slope + np.log(doubt)
        # A row's own pull on the intercept would pass for a curve when the slopes explain little.
        fitted = data.y - resid * (1 - np.minimum(leverage, np.exp(self.least_odds)))
        position = np.interp(fitted, self.knots, _SCORES)
        return Residuals(resid / doubt, position, data.log_weight, log_error, data.counts)

    def strict_scores(self, data: RowData, resid: np.ndarray, rows: Residuals) -> np.ndarray:
        """The remote rows' scores, with no allowance for fanning and little for extrapolation."""
        halved, own = resid[data.remote] / 2, rows.take(data.remote)
        resid = np.where(np.abs(halved) > np.abs(own.resid), halved, own.resid)
        return self.noise.scores(replace(own, resid=resid, position=np.zeros(len(resid))))[0]

    def judge(
        self, data: RowData, resid: np.ndarray, rows: Residuals
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and the score from which it is more likely an error than noise."""
        score, peak = self.noise.scores(rows)
        # Errors that are all gross say little about a row that is only mildly off.
        size = np.log(np.maximum(np.abs(rows.resid), self.noise.unit))
        shortfall = np.maximum(self.error_size[0] - size, 0) / self.error_size[1]
        common = self.noise.error_odds
        odds = np.logaddexp(common - shortfall**2 / 2, self.least_odds)
        odds[data.far] = max(self.far_odds, common)
        limit = np.sqrt(np.maximum(2 * (peak - rows.log_error - odds), LEAST_LIMIT**2))
        if self.limit:
            limit[:] = self.limit
        if self.foreign:
            score[data.remote] = self.strict_scores(data, resid, rows)
            limit[data.remote] = self.limit or FOREIGN_LIMIT
        return score, limit


@dataclass(frozen=True)
class Judgement:
    rule: Rule
    resid: np.ndarray
    score: np.ndarray
    limit: np.ndarray
    loglik: np.ndarray  # of each row under the mixture, on the response's own scale

    @property
    def kept(self) -> np.ndarray:
        return self.score < self.limit


@dataclass(frozen=True)
class Judge:
    data: RowData
    free: int  # the number of leading columns without a penalty
    resolution: float
    power: float  # the variance is first taken to go as the sample weight to the minus this
    limit: float | None

    def fit(self, trust: np.ndarray, power: float) -> tuple[Ridge, np.ndarray, np.ndarray]:
        """The fit to the trusted rows, and each row's held-out residual and leverage."""
        data, own = self.data, trust * self.data.precision * np.exp(power * self.data.log_weight)
        ridge = fit_ridge(data.A, self.free, data.y, own * data.counts, trust @ data.counts)
        return ridge, *ridge.held_out(data.A, data.y, own * np.minimum(data.counts, 1))

    def by_huber(self, allowed: np.ndarray) -> np.ndarray:
        """The `allowed` rows that are near a Huber fit to them, which drops no branch or level."""
        w = self.data.counts
        variance = np.exp(-self.power * self.data.log_weight) / self.data.precision

        def sizes(resid: np.ndarray) -> np.ndarray:
            return np.abs(resid) / max(mad(resid[allowed], w[allowed]), self.resolution)

        size = sizes(self.data.y - quantile(self.data.y, w))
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
        allowed, rule = ~(data.far & guarded), None
        for turn in range(40):
            used = trust * allowed if (trust * allowed).max() > 0.5 else allowed * 1.0
            power = np.clip(rule.noise.weight_power, 0, 1) if rule else self.power
            ridge, resid, leverage = self.fit(used, power)
            inside = used > 0.5
            scale = max(mad((resid * data.precision**0.5)[inside], w[inside]), self.resolution)
            knots = _knots((data.A @ ridge.coef)[inside], w[inside], scale)
            if rule is None:
                errors = np.average(1 - trust[~data.far], weights=w[~data.far])
                noise = Noise.normal(
                    scale,
                    self.resolution,
                    np.clip(errors, 0.01, 0.5),
                    power,
                    w @ inside - self.free,
                )
                rule = Rule(ridge, noise, knots, 0.0, guarded, -np.log(w.sum()), self.limit)
            typical = float(quantile(leverage[inside], w[inside]))
            rule = replace(rule, ridge=ridge, knots=knots, leverage=typical)
            rows = rule.residuals(data, resid, leverage)
            rule = replace(rule, noise=rule.noise.fitted_to(rows.take(~data.far | inside)))
            rule, loglik = self._learn_errors(rule, resid, rows)
            score, limit = rule.judge(data, resid, rows)
            # The steps shrink, so rows that would take turns at being rejected come to rest.
            change = (expit((limit**2 - score**2) / 2) - trust) / max(turn - 3, 1)
            trust = trust + change
            if np.abs(change).max() < 0.15:
                break
        assert rule
        return Judgement(rule, resid, score, limit, loglik)

    def _learn_errors(
        self, rule: Rule, resid: np.ndarray, rows: Residuals
    ) -> tuple[Rule, np.ndarray]:
        """Find how large errors are, how common among far rows, and if remote rows are foreign."""
        data, w, far, common = self.data, self.data.counts, self.data.far, rule.noise.error_odds
        score, peak = rule.noise.scores(rows)
        evidence, far_odds = peak - score**2 / 2 - rows.log_error, rule.far_odds
        for _ in range(10 * far.any()):
            errors = w[far] @ expit(far_odds - evidence[far]) + 2 * expit(common)
            far_odds = float(np.log(errors / (w[far].sum() + 2 - errors)))

        errors = w * (~far * expit(common - evidence) + 1e-12)
        size = np.log(np.maximum(np.abs(rows.resid), rule.noise.unit))
        middle = float(quantile(size, errors))
        error_size = middle, max(mad(size - middle, errors), ERROR_SIZES)

        foreign = rule.guarded and data.remote.any()
        if foreign:
            # Large genuine rows miss by much too, but the fit still explains most of their size.
            unexplained = np.abs(resid) > UNEXPLAINED * np.abs(data.y - quantile(data.y, w))
            off = unexplained[data.remote] & (rule.strict_scores(data, resid, rows) > FOREIGN_SCORE)
            foreign = np.average(off, weights=w[data.remote]) > 0.5
        loglik = np.logaddexp(evidence, common) - np.logaddexp(0, common) + data.log_error
        return replace(
            rule, far_odds=far_odds, error_size=error_size, foreign=bool(foreign)
        ), loglik


def _knots(fitted: np.ndarray, w: np.ndarray, scale: float) -> np.ndarray:
    order = np.argsort(fitted)
    share = np.cumsum(w[order]) / w.sum()
    # Fitted values that hardly differ are in no real order, so the knots keep a least distance.
    return fitted[order[np.searchsorted(share, _SHARES + 1e-9)]] + 0.2 * scale * _SCORES
