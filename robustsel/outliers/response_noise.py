"""The noise for classes, counts and amounts: a family's law beside errors, fitted by EM."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit

from ..families import family_of
from ..families.law import ERROR_SPAN, Law, Outcomes
from .alike import Bump
from .few_values import NO_ERROR, FewValues
from .parts import Block, Misses, Noise, RowScores
from .settings import SETTINGS

_NUDGE = 1e-3
_LEAST_SPREAD = 0.3  # of the log ratios of errors that are alike


@dataclass(frozen=True)
class Mixture(Noise):
    least_turns, rival_first = 2, True

    law: Law
    least_odds: float = 0.0  # the log odds of a lone error; 0 while the noise is blank
    odds: float = -2.0
    lone: bool = False  # the odds stay at their least
    # The log ratios to the mean of errors that are too high or too low.
    alike: Sequence[Bump] = ()

    @classmethod
    def of(cls, law: type[Law], rows: Outcomes) -> "Mixture":
        """Fitted to rows of which none is known to be wrong."""
        mixture = cls._guess(law, rows, np.ones(len(rows.y)))
        for _ in range(8):
            mixture = mixture._stepped(rows, expit(mixture.scores(rows).inlier_log_odds))
        return mixture

    @classmethod
    def _guess(cls, law: type[Law], rows: Outcomes, trust: np.ndarray) -> Self:
        return cls(law.guess(rows, trust * rows.counts), -np.log(rows.counts.sum() + 1))

    def refitted(self, block: Block, held: Outcomes, trust: np.ndarray, among: np.ndarray) -> Self:
        known, held, trust = self.known(block, held)[among], held.take(among), trust[among]
        if self.least_odds:
            return self._stepped(held, trust, known)
        guess = self._guess(type(self.law), held, trust)
        mixture = replace(guess, few_values=self.few_values, verdicts=self.verdicts)
        if self.lone:
            mixture = replace(mixture, lone=True, odds=mixture.least_odds)
        for _ in range(3):
            mixture = mixture._stepped(held, trust, known)
        return mixture

    def misses(self, block: Block, held: Outcomes) -> Misses | None:
        if self.law.is_soft:
            return None
        observed = family_of(block.sample).to_link_scale(held.y, held.exposure)
        values, spread = observed - held.eta, self.law.link_variance(held)
        sd = np.sqrt(1 + held.variance / spread)
        return Misses(observed, values, sd, 0 * sd, sd * np.sqrt(spread), ERROR_SPAN, True)

    def known(self, block: Block, held: Outcomes) -> np.ndarray:
        """Only amounts can lie off their scale. Counts, classes and times allow for ties."""
        if (self.law.whole or self.law.is_soft) and len(self.few_values.values):
            return replace(self, few_values=FewValues()).known(block, held)
        return super().known(block, held)

    def restarted(self, least_scale: float) -> Self:
        return replace(self, least_odds=0.0)

    def extended(self, miss: float, factor: float) -> float:
        return miss + np.log(factor)

    def judge(self, block: Block, held: Outcomes) -> RowScores:
        return self.scores(held, self.known(block, held))

    def scores(self, rows: Outcomes, known: np.ndarray | float = 0.0) -> RowScores:
        law, error = self.law.for_judging(np.exp(-self.least_odds)), self._log_error(rows) + known
        odds = law.log_density(rows) - error - self.odds
        loglik = error + np.logaddexp(0, odds) - np.logaddexp(0, -self.odds)
        if not law.is_soft and len(doubtful := np.flatnonzero((odds < 5) & (known < NO_ERROR))):
            scores = law.scores(rows.take(doubtful))
            odds[doubtful] = np.maximum(odds[doubtful], SETTINGS.least_score**2 - scores**2)
        return RowScores(odds, loglik)

    def log_density(self, block: Block, held: Outcomes) -> np.ndarray:
        return self.law.log_density(held)

    def normal_scores(self, block: Block, held: Outcomes, contrary: np.ndarray) -> np.ndarray:
        return np.abs(self.law.scores(held))

    def pilot_weights(self, block: Block, held: Outcomes | None) -> np.ndarray:
        return np.ones(len(block.counts)) if held is None else self.law.tail_weights(held)

    def row_weights(self, held: Outcomes, scores: RowScores) -> np.ndarray:
        odds = scores.inlier_log_odds
        if self._has_flips:
            return np.minimum(expit(odds) / expit(np.log(2) - self.odds), 1)
        return (odds > 0) * self.law.tail_weights(held)

    def merit(self, block: Block, held: Outcomes, scores: RowScores, among: np.ndarray) -> float:
        loglik = float(block.counts[among] @ scores.loglik[among])
        if self.lone:
            return loglik
        price = -self.least_odds * (1 + len(self.alike)) / 2
        return loglik - price - self._flip_prior * expit(self.odds)

    def rival(self, block: Block, trust: np.ndarray) -> Noise:
        """One in which errors are one in n: they are common only if that earns its price."""
        return replace(self, odds=self.least_odds, lone=True, alike=())

    def traits(self) -> list[str]:
        if self._has_flips:
            return [self.law.errors_in_words(expit(self.odds))]
        return self.law.traits()

    @property
    def _has_flips(self) -> bool:
        return self.law.is_soft and not self.lone

    @property
    def _flip_prior(self) -> float:
        return SETTINGS.flip_prior if self.law.is_soft else 0.0

    def _stepped(self, rows: Outcomes, trust: np.ndarray, known: np.ndarray | float = 0.0) -> Self:
        """One step for the law under `trust`, then for the errors."""
        found = replace(self, law=_improved(self.law, rows, trust * rows.counts))
        if self.lone:
            return found
        found = replace(found, alike=_alike(found.law, rows, np.where(trust < 0.5, 1 - trust, 0)))
        evidence, odds = found.law.log_density(rows) - found._log_error(rows) - known, self.odds
        for _ in range(4):
            gaps, prior = expit(odds - evidence) - expit(odds), expit(odds)
            slope = rows.counts @ gaps - self._flip_prior * prior * (1 - prior)
            step = slope / (rows.counts @ gaps**2 + prior * (1 - prior))
            odds = min(max(odds + min(max(step, -1), 1), self.least_odds), 0.0)
        return replace(found, odds=float(odds))

    def _log_error(self, rows: Outcomes) -> np.ndarray:
        found = self.law.log_error(rows)
        if not self.alike or (ratios := self.law.log_ratios(rows)) is None:
            return found
        found = found + np.log1p(-sum(bump.share for bump in self.alike))
        for bump in self.alike:
            found = np.logaddexp(
                found, bump.log_density(ratios[0]) + ratios[1] + np.log(bump.share)
            )
        return found


def _alike(law: Law, rows: Outcomes, errors: np.ndarray) -> Sequence[Bump]:
    if (ratios := law.log_ratios(rows)) is None:
        return ()
    found, misses, w = [], ratios[0], errors * rows.counts
    # Zeros are all alike, but the law has its own share for them.
    for side in (misses > 0, (misses < 0) & (rows.y > 0)):
        if bump := Bump.of(misses, w * side, _LEAST_SPREAD):
            found.append(replace(bump, share=float(0.9 * (w @ side) / w.sum())))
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
