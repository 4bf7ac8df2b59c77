"""Finds a few far rows that would tilt a line, although their responses are ordinary.

They are too few to make a cluster, and the pilot's curves can bend to them. The final fit cannot,
so a straight line judges them.
"""

from dataclasses import dataclass, replace
from math import log

import numpy as np

from ..core.scales import weighted_mean, weighted_sd
from .features import FeatureMap
from .parts import Block
from .ridge import RidgePilot, fit_ridge
from .settings import SETTINGS
from .settle import Settled

_REACHES = 1.5 ** np.arange(4)  # as multiples of the least
_CONTRARY = 6.0  # times the move that a response may make on the predicted side


@dataclass(frozen=True)
class Levers:
    """Rows whose prediction lies far from the middle, while their response stays there."""

    coef: np.ndarray  # of the line, on the pilot's leading features
    predicted: float  # the central rows' mean prediction
    observed: float  # their mean response
    reach: float  # how far from that mean a lever's prediction lies
    move: float  # how far its response may follow
    odds: float = 0.0  # the log odds that a lever is an error

    @classmethod
    def find(cls, fit: Settled, features: FeatureMap, central: np.ndarray) -> "Levers | None":
        """Return the rule, if the levers that `fit` allows would cost the other rows much."""
        block = features.without_curves(fit.block)
        A, y, w = block.sample.X, block.sample.y, block.counts
        kept = w * (fit.trust > 0.5)
        if not isinstance(fit.pilot, RidgePilot) or kept @ central < 2 * A.shape[1] + 5:
            return None
        free, weights = fit.pilot.free, fit.noise.pilot_weights(block, None)

        def line(rows: np.ndarray) -> np.ndarray:
            return fit_ridge(A, free, y, rows * weights, rows.sum()).coef

        fitted = A @ (coef := line(inner := kept * central))
        middles = weighted_mean(fitted, inner), weighted_mean(y, inner)
        move = SETTINGS.lever_move * weighted_sd(y, inner)
        reach = max(
            SETTINGS.lever_reach * weighted_sd(fitted, inner),
            move + SETTINGS.least_score * weighted_sd(y - fitted, inner),
        )
        # Sound rows near the edge of the levers would dilute their cost.
        for rule in (cls(coef, *middles, float(reach * times), move) for times in _REACHES):
            if not (levers := w * (rule.holds(block) & fit.allowed)).any():
                break
            if levers.sum() > SETTINGS.batch_rows:
                continue  # so many are a group, which the rules for clusters have judged
            others = kept * (levers == 0)
            before, after = (
                (others * weights) @ (y - A @ line(rows)) ** 2 + 1e-300
                for rows in (others, others + levers)
            )
            harm = (others.sum() - free) / 2 * log(after / before) / levers.sum()
            if harm > SETTINGS.lever_harm:
                return replace(rule, odds=min(harm - SETTINGS.lever_harm, SETTINGS.code_odds[1]))
        return None

    def holds(self, block: Block) -> np.ndarray:
        """(rows,), whether each is a lever."""
        expected = block.sample.X[:, : len(self.coef)] @ self.coef - self.predicted
        moved = (block.sample.y - self.observed) * np.sign(expected)
        # A response far out on the other side is for the noise to judge.
        is_ordinary = (-_CONTRARY * self.move < moved) & (moved < self.move)
        return np.asarray((np.abs(expected) > self.reach) & is_ordinary)

    def log_odds(self, block: Block) -> np.ndarray:
        return np.where(self.holds(block), self.odds, -np.inf)
