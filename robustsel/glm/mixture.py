"""Responses as a mixture of noise and errors, fitted by EM about given predictions."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from ..core.scales import mad, quantile
from ..families.law import Law, Outcomes

LEAST_SCORE = 2.75  # no normal score below this is an error, however common errors are
ALIKE_ROWS = 8.0  # from so many errors on one side, their typical size is learned
GAP = 1.0  # the most rows between them and the noise, for each at their middle
FLIP_PRIOR = 10.0  # the fall of the log prior with the share of errors, where they are blurred
_NUDGE = 1e-3


@dataclass(frozen=True)
class Mixture:
    law: Law
    least_odds: float  # the log odds of a lone error
    odds: float = -2.0
    lone: bool = False  # the odds stay at their least
    # Errors with one cause are alike. For those too high and those too low, if they are many: the
    # middle and the spread of their log ratios to the mean, and their share of all errors.
    alike: tuple[tuple[float, float, float], ...] = ()

    @classmethod
    def guess(cls, law: type[Law], rows: Outcomes, trust: np.ndarray) -> "Mixture":
        return cls(law.guess(rows, trust * rows.counts), -np.log(rows.counts.sum() + 1))

    @classmethod
    def of(cls, law: type[Law], rows: Outcomes) -> "Mixture":
        """Fitted to rows of which none is known to be wrong."""
        mixture = cls.guess(law, rows, np.ones(len(rows.y)))
        for _ in range(8):
            mixture = mixture.refitted(rows, expit(mixture.judge(rows)[0]))
        return mixture

    @property
    def price(self) -> float:
        """What the errors' own parameters cost in log likelihood, by BIC."""
        prior = FLIP_PRIOR * self.law.is_binary * expit(self.odds)
        return 0.0 if self.lone else prior - self.least_odds * (1 + len(self.alike)) / 2

    def with_lone_errors(self) -> "Mixture":
        return replace(self, odds=self.least_odds, lone=True, alike=())

    def judge(self, rows: Outcomes) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log odds of being sound, and its log likelihood."""
        law, error = self.law.for_judging(np.exp(-self.least_odds)), self._log_error(rows)
        sound = law.log_density(rows) - error - self.odds
        loglik = error + np.logaddexp(0, sound) - np.logaddexp(0, -self.odds)
        if not law.is_binary and len(doubtful := np.flatnonzero(sound < 5)):
            scores = law.scores(rows.take(doubtful))
            sound[doubtful] = np.maximum(sound[doubtful], LEAST_SCORE**2 - scores**2)
        return sound, loglik

    def refitted(self, rows: Outcomes, trust: np.ndarray) -> "Mixture":
        """One step for the law under `trust`, then for the errors."""
        found = replace(self, law=_improved(self.law, rows, trust * rows.counts))
        if self.lone:
            return found
        found = replace(found, alike=_alike(found.law, rows, (1 - trust) * (trust < 0.5)))
        evidence, odds = found.law.log_density(rows) - found._log_error(rows), self.odds
        for _ in range(4):
            gaps, prior = expit(odds - evidence) - expit(odds), expit(odds)
            slope = rows.counts @ gaps - FLIP_PRIOR * self.law.is_binary * prior * (1 - prior)
            step = slope / (rows.counts @ gaps**2 + prior * (1 - prior))
            odds = min(max(odds + min(max(step, -1), 1), self.least_odds), 0.0)
        return replace(found, odds=float(odds))

    def _log_error(self, rows: Outcomes) -> np.ndarray:
        found = self.law.log_error(rows)
        if not self.alike or (ratios := self.law.log_ratios(rows)) is None:
            return found
        found = found + np.log1p(-sum(share for *_, share in self.alike))
        for middle, spread, share in self.alike:
            peak = ratios[1] + np.log(share / spread / np.sqrt(2 * np.pi))
            found = np.logaddexp(found, peak - ((ratios[0] - middle) / spread) ** 2 / 2)
        return found


def _alike(law: Law, rows: Outcomes, errors: np.ndarray) -> tuple[tuple[float, float, float], ...]:
    if (ratios := law.log_ratios(rows)) is None:
        return ()
    found, w = [], errors * rows.counts
    # Zeros are all alike, but the law has its own share for them.
    for side in (ratios[0] > 0, (ratios[0] < 0) & (rows.y > 0)):
        if (total := w @ side) >= ALIKE_ROWS:
            middle = float(quantile(ratios[0], w * side))
            spread = max(mad(ratios[0] - middle, w * side), 0.3)
            # A genuine tail thins out all the way, so it has more rows just inside that middle.
            places = (ratios[0] - middle) * np.sign(middle) / spread
            inner, own = (rows.counts @ (np.abs(places - at) < 0.5) for at in (-1.5, 0))
            if inner < GAP * own:
                found.append((middle, spread, float(0.9 * total / w.sum())))
    return tuple(found)


def _improved(law: Law, rows: Outcomes, w: np.ndarray) -> Law:
    """A scoring step on numerical derivatives (Berndt, Hall, Hall and Hausman 1974)."""
    if not law.free:
        return law
    rows, w, units = rows.take(w > 1e-3), w[w > 1e-3], np.eye(law.free, len(law.theta))

    def moved(step: np.ndarray) -> np.ndarray:
        return replace(law, theta=law.theta + step).log_density(rows)

    now = law.log_density(rows)
    slopes = np.array([(moved(_NUDGE * unit) - now) / _NUDGE for unit in units]).clip(-1e3, 1e3)
    step = np.linalg.solve((slopes * w) @ slopes.T + np.eye(law.free) / 2, slopes @ w) @ units
    step /= max(np.abs(step).max() / 2, 1)
    for share in (1, 0.3):
        if w @ (moved(share * step) - now) > 0:
            return replace(law, theta=law.theta + share * step)
    return law
