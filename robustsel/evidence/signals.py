"""What is kept of a contest: each term's probability, and which terms stand in for which."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Evidence:
    probability: np.ndarray  # (terms,), in the design's numbering
    rank: np.ndarray  # (terms,), from 0 for the one that explains the most
    linked: np.ndarray  # (m,), the likeliest first: terms in doubt that have a possible stand-in
    draws: np.ndarray  # (draws, m), whether each of those is in the model
    pairs: np.ndarray  # (pairs, 2), positions in `linked` of the terms that correlate enough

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
        for first in range(len(self.linked)):
            members, covered, allowed = [first], self.draws[:, first], near[first] & free
            if (
                not free[first]
                or self.draws[:, np.r_[first, np.flatnonzero(allowed)]].any(axis=1).mean() < level
            ):
                continue
            while allowed.any() and (len(members) == 1 or covered.mean() < level):
                gains = self.draws[~covered].sum(axis=0) * allowed
                if not gains.any():
                    break
                members.append(best := int(gains.argmax()))
                covered, allowed = covered | self.draws[:, best], allowed & near[best]
            if len(members) > 1 and covered.mean() >= level:
                free[members] = False
                groups.append(self.linked[members])
        signals = np.zeros(len(self.probability), int)
        for number, terms in enumerate(sorted(groups, key=lambda terms: self.rank[terms].min()), 1):
            signals[terms] = number
        return signals
