"""Each column on its own: a scale on which its bulk is normal, and how its values are written."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr

COMMON_VALUE = 0.3  # the share of a column from which one value is a case of its own, as 0 can be
SKEW_ERRORS = 2.0  # the standard errors of skew that are put down to chance
_MOST_SKEW, _SCORES = 1.5, np.array([0.8225, 1.28, 1.645])
_ALL = slice(None)


@dataclass(frozen=True)
class Marginals:
    """``log1p(skew u) / skew`` of the scaled value u, and straight on along the short side."""

    middle: np.ndarray
    width: np.ndarray  # negative where the long side is the lower
    skew: np.ndarray
    common: np.ndarray  # NaN where no value is common
    varied: np.ndarray  # whether there are over two values
    logged: np.ndarray | None = None  # the columns of which the logarithm is taken first

    @classmethod
    def of(cls, X: np.ndarray, reach: float = 1.0, logged: np.ndarray | None = None) -> "Marginals":
        """Fit the scales to the inner nine tenths of each column, or less if `reach` is below 1."""
        scores = reach * _SCORES
        shares = ndtr(np.r_[-scores[::-1], 0, scores])
        ordered = np.sort(X.T, axis=1)
        counts = (~np.isnan(ordered)).sum(axis=1)
        places = np.maximum(counts - 1, 0)[:, None] * shares
        found = np.take_along_axis(ordered, places.round().astype(int), axis=1)
        common, distinct = np.full(len(counts), np.nan), (np.diff(ordered) > 0).sum(axis=1) + 1
        for j in np.flatnonzero(distinct < 1 + (1 - COMMON_VALUE) * counts):
            found[j], common[j], counts[j] = _tied_quantiles(ordered[j, : counts[j]], shares)
        if logged is not None:
            logged = logged & (distinct > 2) & _suits_logarithm(found)
            found[logged] = np.log(found[logged])
        middle = np.nan_to_num(found[:, 3])
        below, above = np.nan_to_num([middle - found.T[2::-1], found.T[4:] - middle])
        side = np.where(above[1] < below[1], -1, 1)
        short, long = np.where(side > 0, [below, above], [above, below])
        unit = np.where(long[1] > 0, long[1], 1)
        short, long = short / unit + 1e-3, long / unit + 1e-3
        chance = SKEW_ERRORS / (counts + 1) ** 0.5
        inner = np.maximum(np.log(long[1] / short[1]) ** 2 - (2.1 * chance) ** 2, 0) ** 0.5
        # Two clumps are lopsided too, but have no long tail.
        outer = np.log((long[2] - long[0] + 1e-3) / long[0]) + 2.6 * chance
        skew = np.minimum(inner / scores[1], outer / scores[0]) * (distinct > 2)
        skew = np.clip(skew, 1e-6, _MOST_SKEW)
        width = side * unit * skew / np.expm1(scores[1] * skew)
        return cls(middle, width, skew, common, distinct > 2, logged)

    def scores(self, X: np.ndarray, columns: Any = _ALL) -> np.ndarray:
        """Transform whole rows, or cells of the given `columns`, which broadcast against `X`."""
        u, skew = self._scaled(X, columns), self.skew[columns]
        if not (skew > 1e-3).any():
            return u
        inner = np.maximum(u, np.expm1(-skew) / skew)
        return np.asarray(np.log1p(skew * inner) / skew + (u - inner) * np.exp(skew))

    def log_slope(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The logarithm of the `scores`' derivative."""
        u, skew = self._scaled(values, columns), self.skew[columns]
        found = -np.log1p(np.maximum(skew * u, np.expm1(-skew))) - np.log(
            np.abs(self.width[columns])
        )
        if self.logged is None:
            return np.asarray(found)
        return np.asarray(found - self.logged[columns] * self._logarithm(values, columns))

    def values(self, scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The inverse of `scores`."""
        skew, inner = self.skew[columns], np.maximum(scores, -1)
        u = np.expm1(np.minimum(skew * inner, 100)) / skew + (scores - inner) * np.exp(-skew)
        found = self.middle[columns] + self.width[columns] * u
        if self.logged is None:
            return np.asarray(found)
        return np.where(self.logged[columns], np.exp(np.minimum(found, 700)), found)

    def lacks_logarithm(self, values: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Whether each value is not positive, in a column that is on a log scale."""
        return np.asarray((values <= 0) & (self.logged is not None and self.logged[columns]))

    def _logarithm(self, X: np.ndarray, columns: Any) -> np.ndarray:
        """Take logarithms. A value that is not positive counts as a very small positive one."""
        least = np.exp(np.clip(self.middle - 12, -700, 700))[columns]
        return np.asarray(np.log(np.where(X <= 0, least, X)))

    def _scaled(self, X: np.ndarray, columns: Any) -> np.ndarray:
        if self.logged is not None and self.logged.any():
            X = np.where(self.logged[columns], self._logarithm(X, columns), X)
        return np.asarray(np.clip((X - self.middle[columns]) / self.width[columns], -1e50, 1e50))


def _suits_logarithm(quantiles: np.ndarray) -> np.ndarray:
    """(columns,), whether each is positive, and more nearly symmetric on a log scale.

    `quantiles` has seven for each column.
    """
    low, middle, high = np.where(quantiles[:, 0] > 0, quantiles.T[[1, 3, 5]], [[1], [2], [3]])
    plain = np.log((high - middle + 1e-9 * middle) / (middle - low + 1e-9 * middle))
    logged = np.log((np.log(high / middle) + 1e-9) / (np.log(middle / low) + 1e-9))
    return np.asarray(np.abs(logged) < np.abs(plain) - 0.05)


def _tied_quantiles(values: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, float, int]:
    """Interpolate quantiles through ties, with any very common value thinned out.

    Also returns that value, and the number of rows that then count.
    """
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        return np.interp(wanted, [0, 1], np.resize(np.r_[distinct, 0], 2)), np.nan, len(values)
    mode, common = counts.argmax(), np.nan
    if counts[mode] > COMMON_VALUE * len(values):
        common = distinct[mode]
        counts[mode] = max(np.median(counts), 0.15 * (len(values) - counts[mode]))
    shares = (counts.cumsum() - counts / 2) / counts.sum()
    return np.interp(wanted, shares, distinct), common, int(counts.sum())
