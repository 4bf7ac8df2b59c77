"""What is kept of a contest: each term's probability, and which terms stand in for which."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np


class EvidenceSource(Protocol):
    """Evidence, or a contest whose last draws wait until someone asks for them."""

    @property
    def drawn(self) -> "Evidence": ...


@dataclass(frozen=True)
class Evidence:
    probability: np.ndarray  # (terms,), in the design's numbering
    rank: np.ndarray  # (terms,), from 0 for the one that explains the most
    linked: np.ndarray  # (m,), the likeliest first: terms in doubt that have a possible stand-in
    draws: np.ndarray  # (draws, m), whether each of those is in the model
    pairs: np.ndarray  # (pairs, 2), positions in `linked` of the terms that correlate enough
    sceptical: np.ndarray | None = None  # the probabilities under the sceptical prior

    @property
    def drawn(self) -> "Evidence":
        return self

    @property
    def stated(self) -> np.ndarray:
        """(terms,), the probabilities that users are told."""
        return self.probability if self.sceptical is None else self.sceptical

    def signals(self, level: float) -> np.ndarray:
        """(terms,), each term's signal from 1, or 0. One of a signal's terms matters at `level`.

        A signal starts from the likeliest term left, and takes in terms that correlate with all of
        its members, each time the one that is in the most draws that have none of them yet.
        """
        sure = np.flatnonzero(self.probability >= level)
        groups = [np.array([t]) for t in sure]
        near = np.zeros((len(self.linked),) * 2, bool)
        near[self.pairs[:, 0], self.pairs[:, 1]] = near[self.pairs[:, 1], self.pairs[:, 0]] = True
        free = self.probability[self.linked] < level
        weights = self._draw_weights()

        def holds(covered: np.ndarray) -> bool:
            return min(covered.mean(), weights @ covered) >= level

        for first in range(len(self.linked)):
            members, covered, allowed = [first], self.draws[:, first], near[first] & free
            if not free[first] or not holds(covered | self.draws[:, allowed].any(axis=1)):
                continue
            while allowed.any() and (len(members) == 1 or not holds(covered)):
                gains = (weights[~covered] @ self.draws[~covered]).round(12) * allowed
                if not gains.any():
                    break
                members.append(best := int(gains.argmax()))
                covered, allowed = covered | self.draws[:, best], allowed & near[best]
            if len(members) > 1 and holds(covered):
                free[members] = False
                groups.append(self.linked[members])
        signals = np.zeros(len(self.probability), int)
        for number, terms in enumerate(sorted(groups, key=lambda terms: self.rank[terms].min()), 1):
            signals[terms] = number
        return signals

    def _draw_weights(self) -> np.ndarray:
        """(draws,), less for the larger models: those hold one of any few terms by chance."""
        others = self.probability.sum() - self.probability[self.linked].sum()
        weights = 1 / np.sqrt(np.maximum(self.draws.sum(axis=1) + others, 1))
        return weights / weights.sum()
