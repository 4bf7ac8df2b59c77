"""Shows the outlier model the number behind a spline, a power or another derived term.

Mistakes are made in the number, and a derived column is no measurement. Most values of a spline's
column may be near zero, so that ordinary rows would seem far out in it. The pilot is fitted to all
columns, but only the numbers are searched for far rows and wrong cells. In the same way, a
measurement that does not apply to some level is shown with an ordinary value there.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import qr

from ..core.scales import quantile, spread
from ..solvers.standardize import StandardizedSample
from .nested import nested_columns
from .products import computed_columns


@dataclass(frozen=True)
class Bends:
    """A number that is no column replaces one of its term's, which then spans the same curves."""

    leaders: np.ndarray  # (columns,), that of the number behind each, or -1. A number is its own
    replaced: np.ndarray  # (numbers,), the columns that they take
    slopes: np.ndarray  # (columns, numbers), that give those numbers, robustly scaled
    constants: np.ndarray  # (numbers,)

    @classmethod
    def of(cls, data: StandardizedSample) -> tuple["Bends | None", StandardizedSample]:
        """Also returns `data` with the centre and divisor of each number, for the recoded rows."""
        sample, term_of = data.sample, data.sample.term_of
        is_plain = sample.is_plain
        computed = computed_columns(data, np.flatnonzero(is_plain))
        is_plain[list(computed)] = False
        nested = nested_columns(data, np.flatnonzero(is_plain))
        if not (sample.derived or computed or nested):
            return None, data
        leaders, replaced, lines = np.arange(width := len(term_of)), list[int](), list[np.ndarray]()
        for term, (leader, own_lines) in sample.derived.items():
            own = np.flatnonzero(term_of == term)
            if len(own_lines):
                # The columns with the largest parts in the numbers are the easiest to recover.
                parts = own_lines[:, 1:] * data.divisor[own] * sample.X[:, own].std(axis=0)
                taken = own[qr(parts, mode="r", pivoting=True)[1][: len(own_lines)]]
                leaders[own], leaders[taken] = taken[0], taken
                replaced += taken.tolist()
                lines += [np.bincount(np.r_[width, own], line) for line in own_lines]
            elif leader is None:
                leaders[own] = -1
            elif leader in term_of:
                leaders[own] = leaders[term_of.searchsorted(leader)]
        for column, source in computed.items():
            leaders[leaders == column] = leaders[source]
        for column, line in nested.items():
            # The same line, for the columns in their own units.
            factors = line[:-1] / data.divisor * data.divisor[column]
            shift = data.centre[column] + data.divisor[column] * line[-1] - factors @ data.centre
            replaced.append(column)
            lines.append(np.append(factors, shift))
        places, table = np.array(replaced, int), np.reshape(lines, (-1, width + 1))
        shifts, factors = table[:, -1], table[:, :-1]
        slopes = (factors * data.divisor).T
        middle = quantile(numbers := sample.X @ slopes, sample.w) * sample.intercept
        scale = spread(numbers - middle, sample.w, reach=0.99)
        centre, divisor = data.centre.copy(), data.divisor.copy()
        centre[places], divisor[places] = shifts + factors @ data.centre + middle, scale
        bends = cls(leaders, places, slopes / scale, -middle / scale)
        return bends, replace(data, centre=centre, divisor=divisor)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """Return a copy of `X` with the numbers in their places."""
        X = X.copy("F")
        X[:, self.replaced] = X @ self.slopes + self.constants
        return X

    def undone(self, coefs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Convert (fits, columns) `coefs` back. Returns each intercept's rise, and the slopes."""
        own, coefs = coefs[:, self.replaced], coefs.copy()
        coefs[:, self.replaced] = 0
        return own @ self.constants, coefs + own @ self.slopes.T


def numbers_behind(columns: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """The columns that are searched in place of these `columns`."""
    found = np.unique(leaders[columns])
    return np.asarray(found[found >= 0])


def follow(changed: np.ndarray, column: int, X: np.ndarray, leaders: np.ndarray) -> None:
    """Update what is derived from a `changed` column, in place, from the nearest rows of `X`."""
    if len(own := np.setdiff1d(np.flatnonzero(leaders == column), column)):
        nearest = np.abs(X[:, [column]] - changed[:, column]).argmin(axis=0)
        changed[:, own] = X[np.ix_(nearest, own)]
