"""Finds a group of far rows whose extreme responses reverse the trend of the central rows.

A fit to many correlated columns can predict anything far from its rows, and can bend to such a
group at little cost. So this rule needs no fit. It asks what the columns in which the group is far
say by themselves, since a genuine group nearly always continues that trend.
"""

from dataclasses import dataclass

import numpy as np

from ..core.matrix import take_columns
from ..core.sample import Sample
from ..core.scales import quantile, weighted_mean, weighted_sd
from .levels import mostly_within
from .settings import SETTINGS
from .way_out import VALLEY, far_direction, is_apart


@dataclass(frozen=True)
class Reversal:
    """Rows that lie towards the group in x, with a response on its side of the middle."""

    direction: np.ndarray  # (columns,), along which the group begins 1 beyond the `origin`
    origin: float  # the central rows' mean along it
    middle: float  # their mean response
    side: float  # 1 if the group's responses are high, and -1 if they are low

    @classmethod
    def find(
        cls, sample: Sample, columns: np.ndarray, kept: np.ndarray, far: np.ndarray
    ) -> "Reversal | None":
        """Look among the `far` rows, in these numeric `columns`. The `kept` rows set the trend."""
        w, y, u = sample.counts, _response(sample), sample.counts * kept
        if not u.any():
            return None
        middle = weighted_mean(y, u)
        moved = (y - middle) / (weighted_sd(y, u) + 1e-12)
        for side in (-1.0, 1.0):
            group = w * (far & (side * moved > 1))
            is_extreme = group @ (side * moved >= SETTINGS.reversal_move) > group.sum() / 2
            if not is_extreme or group.sum() < SETTINGS.reversal_rows:
                continue
            # Where a whole level is far out, it has an effect of its own.
            group *= mostly_within(sample, ~far)
            if group.sum() < SETTINGS.reversal_rows:
                continue
            direction = np.zeros(sample.X.shape[1])
            direction[columns] = far_direction(take_columns(sample.X, columns), u, group)
            along = sample.X @ direction
            origin = weighted_mean(along, u)
            # Sound rows with such responses may lie far out in some other direction.
            group *= along - origin >= VALLEY * (quantile(along, group) - origin)
            if not group.any() or (start := float(quantile(along, group, 0.25)) - origin) <= 0:
                continue
            way = (along - origin) / start
            if is_apart(way, w) and -side * _trend(way, moved, u) > SETTINGS.reversed_trend:
                return cls(direction / start, origin / start, middle, side)
        return None

    def log_odds(self, sample: Sample) -> np.ndarray:
        """(rows,), the log odds of an error. They rise through the valley before the group."""
        way = sample.X @ self.direction - self.origin
        share = np.minimum((way - VALLEY) / (1 - VALLEY), 1)
        belongs = (share > 0) & (self.side * (_response(sample) - self.middle) > 0)
        return np.where(belongs, share * SETTINGS.code_odds[1], -np.inf)


def _response(sample: Sample) -> np.ndarray:
    return sample.y if sample.effect is None else sample.y - sample.effect


def _trend(x: np.ndarray, z: np.ndarray, u: np.ndarray) -> float:
    """The t-ratio of a bounded correlation between the centred `x` and the standardised `z`."""
    a, b = np.tanh(x / (2 * weighted_sd(x, u) + 1e-300)), np.tanh(z / 2)
    a, b = a - weighted_mean(a, u), b - weighted_mean(b, u)
    return float(u @ (a * b) * (u.sum() / ((u @ a**2) * (u @ b**2) + 1e-300)) ** 0.5)
