"""The EM loop of the outlier model, which alternates the pilot fit and the noise mixture."""

from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Generic, TypeVar

import numpy as np
from scipy.special import expit

from ..core.scales import commonest
from ..families.law import Outcomes
from .parts import Block, Noise, Pilot, RowScores
from .settings import SETTINGS

P = TypeVar("P", bound=Pilot)
NO_TRUST = -8.0  # the inlier log odds below which a row has no part in the fit at all


@dataclass(frozen=True)
class Settled(Generic[P]):
    """The state at which the loop ended."""

    block: Block
    pilot: P
    noise: Noise
    allowed: np.ndarray  # (rows,), those that may have a part in the fit
    held: Outcomes
    scores: RowScores
    converged: bool

    @cached_property
    def trust(self) -> np.ndarray:
        """(rows,), the posterior probability that each allowed row is not an error."""
        return _trust(self.scores, self.allowed)

    @cached_property
    def merit(self) -> float:
        """The penalised log likelihood, by which different starts are compared.

        It is minus infinity if nearly all rows that differ from the commonest response are
        rejected, since a constant always fits exactly.
        """
        y, w = self.block.sample.y, self.block.counts * self.allowed
        w = w * (y != commonest(y, w)[0])
        if w @ self.trust < SETTINGS.least_kept * w.sum():
            return -np.inf
        return self.noise.merit(self.block, self.held, self.scores, self.allowed)


def settle(
    block: Block, pilot: P, noise: Noise, trust: np.ndarray, allowed: np.ndarray
) -> Settled[P]:
    """Refit the pilot and the noise on the `allowed` rows until their `trust` stops changing.

    The other rows are scored but never fitted, so a group of them cannot pull the fit towards
    itself. The pilot and the noise may be passed unfitted.
    """
    y, counts, held = noise.response(block.sample.y), block.counts, None
    trust = trust * allowed
    if trust.max() < 0.5:
        trust = allowed * 1.0
    for turn in count():
        weights = noise.pilot_weights(block, held)
        pilot = pilot.stepped(block, y, trust, weights)
        held = pilot.held_out(block, y, trust * weights)
        noise = noise.refitted(block, held, trust, allowed)
        scores = noise.judge(block, held)
        target = _trust(scores, allowed)
        # The steps shrink, so rows that would take turns at being rejected come to rest.
        step = (target - trust) / max(turn + 1 - SETTINGS.damped_from, 1)
        at_rest = turn >= noise.least_turns and np.abs(step).max() < SETTINGS.tolerance
        if at_rest or target.max() < 0.5:
            break
        trust = np.where(target > 0, trust + step, 0)
    assert held is not None
    undecided = counts @ (np.abs(target - trust) > SETTINGS.undecided)
    converged = undecided <= max(SETTINGS.unsettled_share * counts.sum(), 3 * counts.max())
    return Settled(block, pilot, noise, allowed, held, scores, bool(converged))


def joined(
    fit: Settled, rows: np.ndarray, pilot: P, noise: Noise, allowed: np.ndarray
) -> Settled[P]:
    """Settle again from the trust that `fit` has, but with full trust in these `rows`."""
    return settle(fit.block, pilot, noise, np.where(rows, 1, fit.trust), allowed)


def harm(before: Settled, after: Settled, rows: np.ndarray) -> float:
    """The log likelihood that these `rows` lose from one fit to the next."""
    return float((before.block.counts * rows) @ (before.scores.loglik - after.scores.loglik))


def _trust(scores: RowScores, allowed: np.ndarray) -> np.ndarray:
    odds = scores.inlier_log_odds
    return np.where(allowed & (odds > NO_TRUST), expit(odds), 0)
