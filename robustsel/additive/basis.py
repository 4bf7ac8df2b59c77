"""The features of a term, and of a pair of terms. Beyond the data, none of them runs away."""

from dataclasses import dataclass

import numpy as np

SMOOTH, ROUGH, PAIRED = 8, 24, 7  # the cosines of a smooth curve, a rough one and a pair
RANK_SHARE = 0.55  # of a value's place in [0, 1]; the rest is its share of the range
_KNOTS = 48


@dataclass(frozen=True)
class Axis:
    """One term. Its features are its columns, and for a single number some cosines after them."""

    term: int
    columns: np.ndarray  # of the design
    low: np.ndarray  # (columns,), half a range beyond the data
    high: np.ndarray
    centre: np.ndarray
    unit: np.ndarray
    knots: np.ndarray  # rising values of a number that can curve, or else empty
    places: np.ndarray  # theirs in [0, 1]
    cosines: int

    @classmethod
    def of(cls, term: int, columns: np.ndarray, X: np.ndarray, w: np.ndarray) -> "Axis":
        """From the rows of the design `X` that are trusted, with their weights."""
        Z, none = X[:, columns], np.empty(0)
        low, high, centre = Z.min(axis=0), Z.max(axis=0), np.average(Z, 0, w)
        unit, reach = np.where(high > low, high - low, 1.0), (high - low) / 2
        line = term, columns, low - reach, high + reach, centre, unit
        if len(columns) > 1:
            return cls(*line, none, none, 0)
        # Rounding noise must not part equal values.
        values, which = np.unique(((Z[:, 0] - low) / unit).round(9), return_inverse=True)
        if len(values) < 3:
            return cls(*line, none, none, 0)
        mass = np.bincount(which, w)
        ranks = mass.cumsum() - mass / 2
        ranks = (ranks - ranks[0]) / (ranks[-1] - ranks[0])
        places = RANK_SHARE * ranks + (1 - RANK_SHARE) * values
        kept = np.unique(places.searchsorted(np.linspace(0, 1, _KNOTS) - 1e-9))
        kept = np.union1d(kept, np.maximum(kept - 1, 0)) if len(values) < 4 * _KNOTS else kept
        return cls(*line, low + unit * values[kept], places[kept], min(ROUGH, len(values) - 1))

    @property
    def extent(self) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the data."""
        reach = (self.high - self.low) / 4
        return self.low + reach, self.high - reach

    @property
    def width(self) -> int:
        return len(self.columns) + self.cosines

    @property
    def broad(self) -> int:
        """The number of its first features that make a smooth curve."""
        return len(self.columns) + min(self.cosines, SMOOTH)

    @property
    def paired(self) -> int:
        """The number of its features that enter a pair: cosines, if it has any."""
        return min(self.cosines, PAIRED) or len(self.columns)

    def in_pair(self, features: np.ndarray) -> np.ndarray:
        return features[:, bool(self.cosines) :][:, : self.paired]

    def features(self, X: np.ndarray, count: int | None = None) -> np.ndarray:
        """(rows, width), or the first `count` of those."""
        m, count = len(self.columns), count or self.width
        found = np.empty((len(X), count), order="F")
        found[:, :m] = (X[:, self.columns].clip(self.low, self.high) - self.centre) / self.unit
        if count > m:
            place = np.interp(X[:, self.columns[0]], self.knots, self.places)
            before, found[:, 1] = np.ones(len(X)), np.cos(np.pi * place)
            for k in range(2, count):  # Chebyshev's recurrence, far faster than more cosines
                found[:, k] = 2 * found[:, 1] * found[:, k - 1] - before
                before = found[:, k - 1]
        return found


def features_of(axes: list[Axis], X: np.ndarray) -> np.ndarray:
    """Those of one term; or for a pair, the products of the two terms', and then their own."""
    if len(axes) == 1:
        return axes[0].features(X)
    return pair_features(axes, [axis.features(X, axis.broad) for axis in axes])


def pair_features(axes: list[Axis], own: list[np.ndarray]) -> np.ndarray:
    (a, b), (A, B) = axes, own
    products = (a.in_pair(A).T[:, None] * b.in_pair(B).T[None]).reshape(-1, len(A))
    return np.vstack([products, A.T[: a.broad], B.T[: b.broad]]).T
