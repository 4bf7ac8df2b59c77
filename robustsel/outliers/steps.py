"""Tells a step in the response from a cluster of errors. Both miss by one amount, in one place.

A step begins at a threshold: sound rows crowd up to it, and none lies beyond it. A cluster is a
hump of extra rows, which either lies among the sound ones or is detached from them.
"""

from dataclasses import dataclass
from math import log

import numpy as np

from ..core.scales import clipped_scores, quantile, weighted_mean, weighted_sd
from .far_rows import numeric_columns
from .ridge import fit_ridge
from .settings import SETTINGS

_THRESHOLDS = 2  # as in a range of one column, or a corner of two
_STRAYS = 0.04  # the share of a group that may lie outside its levels, or short of a threshold


@dataclass(frozen=True)
class AlikeRows:
    """Rejected rows that miss by about the same amount, and the kept rows at their levels."""

    X: np.ndarray  # (rows, features)
    group: np.ndarray  # (rows,), the weights of the former
    kept: np.ndarray  # (rows,), those of the latter

    @classmethod
    def of(
        cls, X: np.ndarray, misses: np.ndarray, rejected: np.ndarray, kept: np.ndarray
    ) -> "AlikeRows | None":
        """Return None unless most `rejected` rows are alike. The last two arguments are weights."""
        shares = misses / (quantile(misses, rejected) or 1)
        if quantile(np.abs(shares - 1), rejected, 0.75) > SETTINGS.alike_misses:
            return None
        group = rejected * (np.abs(shares - 1) < 0.5)
        dummies = np.delete(X, numeric_columns(X), axis=1)
        same = dummies == quantile(dummies, group)
        at_their_levels = same[:, group @ same > (1 - _STRAYS) * group.sum()].all(axis=1)
        return cls(X, group, kept * (at_their_levels & (shares < 0.5)))

    def step_evidence(self) -> float | None:
        """The log Bayes factor that thresholds in x pick out the group, or None if none do."""
        count, total, sides = self.group.sum(), self.kept.sum(), np.hstack([self.X, -self.X])
        beyond = sides - quantile(sides, self.group, _STRAYS)
        # Of two thresholds that exclude as many rows, the one with nearer rows wins.
        excluded = (beyond < 0) * (1 + 1e-6 * np.tanh(beyond))
        inside, thresholds, is_crowded = self.kept, 0, True
        while inside.sum() > SETTINGS.step_overlap * count:
            if thresholds == _THRESHOLDS:
                return None
            distance = beyond[:, np.argmax(inside @ excluded)]
            is_crowded = _crowd_up_to_zero(distance, self.group, inside)
            inside, thresholds = inside * (distance >= 0), thresholds + 1
        # Each threshold is one of many: in any column, on either side, and at any value.
        price = thresholds * log(sides.shape[1] * total**0.5 + 1)
        gain = count * log((total + count) / (inside.sum() + count))
        return max(gain - price, 0) if is_crowded else None

    def is_cluster(self) -> bool:
        """Whether the group is shifted in x, other than by being the far end of the kept rows."""
        group, kept, w = self.group, self.kept, self.group + self.kept
        Z = clipped_scores(self.X[:, numeric_columns(self.X)], w)
        A = np.column_stack([np.ones(len(w)), Z])
        along = A @ fit_ridge(A, 1, (group > 0) * 1.0, w, w.sum()).coef
        along = (along - weighted_mean(along, kept)) / (weighted_sd(along, kept) + 1e-9)
        overlaps = (
            kept @ (along >= quantile(along, group)) > SETTINGS.step_overlap * group.sum() / 2
        )
        shifted, detached = SETTINGS.cluster_shifts
        return bool(quantile(along, group, 0.25) > (shifted if overlaps else detached))


def _crowd_up_to_zero(x: np.ndarray, group: np.ndarray, kept: np.ndarray) -> bool:
    """Whether the `kept` rows lie about as densely just below 0 as the `group` does above it."""
    nearest = -x[(x < 0) & (kept > 0)].max(initial=-np.inf)  # x may take only a few values
    width = max(float(quantile(x, group, 0.33)), nearest)
    return bool(kept @ ((-width <= x) & (x < 0)) >= SETTINGS.step_crowd * (group @ (x <= width)))
