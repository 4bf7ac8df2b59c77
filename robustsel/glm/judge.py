"""Which rows are errors: a held-out fit and a mixture about it, each refitted on the other."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..core.sample import Sample
from ..families.law import Law
from .mixture import Mixture
from .pilot import Pilot

REJECTION_PRICE = 0.7  # in log likelihood, for each rejected row that a heavy tail might explain
REMOTE_DOUBT = 4.0  # the variance of eta from which even a little trust would bend the fit
_NARROW = -2.0  # the log odds of being sound, above which that is so
_GROSS = -8.0  # the log odds of being sound, below which a row has no part in the fit at all


@dataclass(frozen=True)
class Judgement:
    pilot: Pilot
    mixture: Mixture
    sound: np.ndarray  # each row's log odds
    merit: float
    tail_weights: np.ndarray

    @property
    def trust(self) -> np.ndarray:
        return np.where(
            self.sound < min(_GROSS, np.median(self.sound)), 0, expit(self.sound) + 1e-99
        )


def from_start(
    part: Sample, pilot: Pilot, law: type[Law], start: np.ndarray, allowed: np.ndarray
) -> Judgement:
    """`settle` from a fit to the rows `start`."""
    pilot = pilot.started(part, start)
    mixture = Mixture.guess(law, pilot.held_out(part, start), start)
    return settle(part, pilot, mixture, start, allowed)


def settle(
    part: Sample, pilot: Pilot, mixture: Mixture, trust: np.ndarray, allowed: np.ndarray
) -> Judgement:
    """Refit the slopes and the noise on the `allowed` rows, until the rows' standing holds."""
    trust, at = trust * allowed, np.flatnonzero(allowed)
    rows = pilot.held_out(part, trust)
    for turn in range(40):
        v = trust * mixture.law.tail_weights(rows)
        pilot = pilot.with_dispersion(part, v, extra=turn in (0, 2, 6)).stepped(part, v)
        rows = pilot.held_out(part, v)
        for _ in range(1 if turn else 3):
            mixture = mixture.refitted(rows.take(at), trust[at])
        sound, loglik = mixture.judge(rows)
        sound[(sound < 0) & (rows.variance > REMOTE_DOUBT)] = -np.inf
        # The steps shrink, so rows that would take turns at being rejected come to rest.
        change = (expit(sound) * allowed - trust) / max(turn - 9, 1)
        trust = np.where(sound < min(_GROSS, np.median(sound[at])), 0, trust + change)
        # With hardly a row left there is nothing to refit, and the merit will say so.
        if turn > 1 and np.abs(change).max() < 0.03 or trust.sum() < 1:
            break
    loglik -= REJECTION_PRICE * ((sound < 0) & (sound > _NARROW) & (not mixture.law.is_binary))
    merit = float(part.counts[at] @ loglik[at] - mixture.price)
    return Judgement(pilot, mixture, sound, merit, mixture.law.tail_weights(rows))
