"""Each column on its own: a scale on which its bulk is normal, and where its tails end."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

COMMON_VALUE = 0.3  # the share of a column from which one value is a case of its own, as 0 can be
SKEW_ERRORS = 2.0  # the standard errors of skew that are put down to chance
TAILS = (1e3, 6.0, 3.0)  # degrees of freedom
ERROR_ODDS = 3.0  # how much likelier than the tail an error must be
_MOST_SKEW, _SCORES = 1.5, np.array([0.8225, 1.28, 1.645])
_SHARES = ndtr(np.r_[-_SCORES[::-1], 0, _SCORES])
_BIN, _BINS = 0.125, 64  # of log(1 + size)


@dataclass(frozen=True)
class Marginals:
    """``log1p(skew u) / skew`` of the scaled value u, and straight on along the short side."""

    middle: np.ndarray
    width: np.ndarray  # negative where the long side is the lower
    skew: np.ndarray
    common: np.ndarray  # NaN where no value is common
    varied: np.ndarray  # whether there are over two values

    @classmethod
    def of(cls, X: np.ndarray) -> "Marginals":
        ordered = np.sort(X.T, axis=1)
        counts = (~np.isnan(ordered)).sum(axis=1)
        places = np.maximum(counts - 1, 0)[:, None] * _SHARES
        found = np.take_along_axis(ordered, places.round().astype(int), axis=1)
        common, distinct = np.full(len(counts), np.nan), (np.diff(ordered) > 0).sum(axis=1) + 1
        for j in np.flatnonzero(distinct < 1 + (1 - COMMON_VALUE) * counts):
            found[j], common[j], counts[j] = _tied_quantiles(ordered[j, : counts[j]])
        middle = np.nan_to_num(found[:, 3])
        below, above = np.nan_to_num([middle - found.T[2::-1], found.T[4:] - middle])
        side = np.where(above[1] < below[1], -1, 1)
        short, long = np.where(side > 0, [below, above], [above, below])
        reach = np.where(long[1] > 0, long[1], 1)
        short = short / reach + 1e-3
        long = long / reach + 1e-3
        chance = SKEW_ERRORS / (counts + 1) ** 0.5
        inner = np.maximum(np.log(long[1] / short[1]) ** 2 - (2.1 * chance) ** 2, 0) ** 0.5
        # Two clumps are lopsided too, but have no long tail.
        outer = np.log((long[2] - long[0] + 1e-3) / long[0]) + 2.6 * chance
        skew = np.minimum(inner / _SCORES[1], outer / _SCORES[0]) * (distinct > 2)
        skew = np.clip(skew, 1e-6, _MOST_SKEW)
        width = side * reach * skew / np.expm1(_SCORES[1] * skew)
        return cls(middle, width, skew, common, distinct > 2)

    def scores(self, X: np.ndarray) -> np.ndarray:
        Z, bent = np.clip((X - self.middle) / self.width, -1e50, 1e50), self.skew > 1e-3
        skew, u = self.skew[bent], Z[:, bent]
        inner = np.maximum(u, np.expm1(-skew) / skew)
        Z[:, bent] = np.log1p(skew * inner) / skew + (u - inner) * np.exp(skew)
        return Z

    def values(self, scores: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The inverse of `scores`, for cells in the given columns."""
        skew, inner = self.skew[columns], np.maximum(scores, -1)
        u = np.expm1(np.minimum(skew * inner, 100)) / skew + (scores - inner) * np.exp(-skew)
        return self.middle[columns] + self.width[columns] * u


def _tied_quantiles(values: np.ndarray) -> tuple[np.ndarray, float, int]:
    """Quantiles that pass smoothly through ties, without any common value; it; the rows left."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 2:
        return np.interp(_SHARES, [0, 1], np.resize(np.r_[distinct, 0], 2)), np.nan, len(values)
    mode, common = counts.argmax(), np.nan
    if counts[mode] > COMMON_VALUE * len(values):
        common = distinct[mode]
        counts[mode] = max(np.median(counts), 0.15 * (len(values) - counts[mode]))
    shares = (counts.cumsum() - counts / 2) / counts.sum()
    return np.interp(_SHARES, shares, distinct), common, int(counts.sum())


def limits(scores: np.ndarray, least_unit: float) -> np.ndarray:
    """For each column, the size from which an error is likelier than its tail.

    The scores, NaN aside, are taken as a mixture of a t and of errors that lie anywhere.
    """
    (n, p), sizes, present = scores.shape, np.abs(scores), ~np.isnan(scores)
    typical = np.sort(sizes.T, axis=1)[np.arange(p), (0.7 * present.sum(axis=0)).astype(int)]
    unit = np.fmax(typical / ndtri(0.85), least_unit)
    sizes /= unit
    # Single precision is ample to pick a bin, and its logarithm is several times faster.
    logs = np.log(1 + np.fmin(sizes, 1e30, out=sizes).astype(np.float32))
    bins = np.minimum(logs / _BIN, _BINS - 1).astype(int)
    bins += _BINS * np.arange(p)
    histogram = np.bincount(bins[present], minlength=p * _BINS).reshape(p, _BINS)
    log_mass, price, ends = _mixtures(n)
    return unit * ends[(histogram @ log_mass - price).argmax(axis=1)]


@cache
def _mixtures(n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a grid of mixtures: the log mass in each bin, BIC's price, and the limit."""
    edges, fine = np.expm1(_BIN * np.arange(_BINS + 1)), np.geomspace(2.5, 100, 200)
    edges[-1], found = np.inf, []
    for df, stretch, share in product(TAILS, 1.08 ** np.arange(-6, 4), [0, 0.01, 0.03, 0.1, 0.2]):
        share = max(share, min(1 / n, 0.01))
        tail, error = (1 - share) * 2 * stdtr(df, -edges / stretch), share * 10 / (10 + edges)
        likelier = (
            np.diff(share * 10 / (10 + fine) - ERROR_ODDS * 2 * stdtr(df, -fine / stretch)) < 0
        )
        # However long the tail, no column of this length should have a cell beyond `rare`.
        rare = -stretch * stdtrit(df, 0.02 / max(n, 200))
        limit = min(fine[likelier.argmax()] if likelier.any() else np.inf, rare)
        found.append([*np.log(-np.diff(tail + error)), np.log(n) / 2 * (df < TAILS[0]), limit])
    table = np.array(found).T
    return table[:-2], table[-2], table[-1]
