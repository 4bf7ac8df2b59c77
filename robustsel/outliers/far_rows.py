"""Finds the rows that have high leverage, towards which a fit can bend at little cost."""

from dataclasses import dataclass, replace
from math import log

import numpy as np
from scipy.special import chdtri

from ..core.matrix import DenseMatrix, eigen, take_columns
from ..core.scales import quantile
from ..core.skew import Straightener
from .few_values import FewValues
from .settings import SETTINGS

_MOST_FAR = 0.45
_USUAL_SDS = 3.5


def numeric_columns(X: np.ndarray) -> np.ndarray:
    """The columns with more than two values: a rare level is not far out."""
    inner = (X.min(axis=0, initial=np.inf) < X) & (X.max(axis=0, initial=-np.inf) > X)
    return np.flatnonzero(inner.any(axis=0))


@dataclass(frozen=True)
class Box:
    """A range for each of some columns."""

    columns: np.ndarray
    centre: np.ndarray
    reach: np.ndarray

    @classmethod
    def around(cls, X: np.ndarray, columns: np.ndarray, w: np.ndarray, sds: float) -> "Box":
        Z, total = take_columns(X, columns), float(w.sum())
        centre = w @ Z / total
        # Among many normal columns, some cell of most rows would pass a fixed limit.
        sds *= max(1, (2 * log(40 * len(columns) + 1)) ** 0.5 / _USUAL_SDS)
        sds *= 1 + SETTINGS.few_rows / total  # a few rows tell little of how far others may lie
        return cls(columns, centre, sds * np.sqrt(DenseMatrix(Z).gram_diagonal(w / total, centre)))

    def at_least(self, reach: np.ndarray) -> "Box":
        return Box(self.columns, self.centre, np.maximum(self.reach, reach))

    def gaps(self, X: np.ndarray) -> np.ndarray:
        """(columns, rows), each cell's distance from the centre. It is 1 on the edge of the box."""
        Z = X.T[self.columns]
        Z -= self.centre[:, None]
        Z *= 1 / self._limit[:, None]
        return np.abs(Z, out=Z)

    def outside(self, X: np.ndarray) -> np.ndarray:
        """(rows, columns), whether each cell's gap exceeds 1. This is quicker than the gaps."""
        Z, limit = take_columns(X, self.columns), self._limit
        return np.asarray((self.centre - limit > Z) | (self.centre + limit < Z))

    @property
    def _limit(self) -> np.ndarray:
        return np.where(self.reach > 1e-6, self.reach, np.inf)

    def distance(self, X: np.ndarray) -> np.ndarray:
        """(rows,), the gap of each row's furthest cell."""
        return self.gaps(X).max(axis=0, initial=0)

    def holding_most(self, X: np.ndarray, w: np.ndarray) -> tuple["Box", np.ndarray]:
        """Widen the box until it holds most rows. Returns it, and a mask of the rows inside."""
        if w @ (far := self.outside(X).any(axis=1)) < 0.99 * _MOST_FAR * w.sum():
            return self, np.asarray(~far)
        factor = edge(distance := self.distance(X), w)
        return Box(self.columns, self.centre, self.reach * factor), distance <= factor


@dataclass(frozen=True)
class Ellipsoid:
    """Finds rows that are in range for every column, but go against their correlations."""

    columns: np.ndarray
    centre: np.ndarray
    whitening: np.ndarray

    @classmethod
    def around(cls, X: np.ndarray, columns: np.ndarray, w: np.ndarray) -> "Ellipsoid":
        columns = columns[: None if 1 < len(columns) < min(w.sum() / 8, 100) else 0]
        Z, u = X[:, columns], w / w.sum()
        Z = Z - (centre := u @ Z)
        sd = np.sqrt(u @ Z**2) + 1e-9
        values, vectors = eigen((Z.T * u) @ Z / sd / sd[:, None])
        found = cls(columns, centre, vectors / np.sqrt(np.abs(values) + 0.01) / sd[:, None])
        usual = float(quantile(found.distance(X), w, 0.975))
        reach = max(SETTINGS.beyond_kept * usual, chdtri(max(len(columns), 1), 0.001) ** 0.5)
        return replace(found, whitening=found.whitening / reach)

    def distance(self, X: np.ndarray) -> np.ndarray:
        Z = (X[:, self.columns] - self.centre) @ self.whitening
        return np.sqrt(np.einsum("ij,ij->i", Z, Z))


def edge(distance: np.ndarray, w: np.ndarray) -> float:
    """The distance beyond which rows are far: 1, or more if that would leave too few."""
    return max(1.0, float(quantile(distance, w, 1 - _MOST_FAR)) * (1 + 1e-6))


def _spread_beside_a_heap(Z: np.ndarray, middle: np.ndarray, w: np.ndarray) -> np.ndarray:
    """(columns,), the median distance of the other values, where most rows are at the `middle`.

    It is 0 elsewhere. A box around the bulk of such a column would shrink to that one value.
    """
    differs, found = middle != Z, np.zeros(len(middle))
    for j in np.flatnonzero(w @ differs < SETTINGS.beside_middle * w.sum()):
        found[j] = quantile(np.abs(Z[differs[:, j], j] - middle[j]), w[differs[:, j]])
    return found


def _holding_doses(box: Box, X: np.ndarray, S: np.ndarray, w: np.ndarray) -> Box:
    """Widen the box to cover each column that has only a few values, such as doses.

    `S` is `X` with its skewed columns transformed.
    """
    Z, reach = take_columns(S, box.columns), box.reach.copy()
    furthest = np.maximum(Z.max(axis=0) - box.centre, box.centre - Z.min(axis=0))
    for k in np.flatnonzero((furthest > reach) & (reach > 1e-6)):
        x = X[:, box.columns[k]]
        if len(set(x[:100].tolist())) <= SETTINGS.few_values and FewValues.of(x, w).holds(x).all():
            reach[k] = 1.01 * furthest[k]
    return replace(box, reach=reach)


def _holding_heaps(box: Box, X: np.ndarray, w: np.ndarray) -> Box:
    """Widen the box to any value that many rows share, since a fit must learn such a level."""
    gaps, reach = np.abs(X[:, box.columns] - box.centre), box.reach.copy()
    least = max(SETTINGS.level_share * w.sum(), SETTINGS.batch_rows)
    for k in np.flatnonzero((w @ (gaps > reach) >= least) & (reach > 1e-6)):
        values, which = np.unique(gaps[:, k], return_inverse=True)
        reach[k] = max(reach[k], 1.01 * values[np.bincount(which, w) >= least].max(initial=0))
    return replace(box, reach=reach)


@dataclass(frozen=True)
class FarRows:
    """Two grades of leverage.

    A row is far if it lies outside the bulk of a column, or against the columns' correlations. It
    is remote if it stays far after skewed columns have been transformed towards symmetry.
    """

    far: Box
    remote: Box
    jointly: Ellipsoid
    straightener: Straightener

    @classmethod
    def of(cls, X: np.ndarray, w: np.ndarray, kept: np.ndarray, among: np.ndarray) -> "FarRows":
        numeric = among[numeric_columns(take_columns(X, among))]
        straightener = Straightener.of(X, w * kept, numeric, throughout=True)
        S = straightener.within(X)
        # Work outwards from the middle, so that remote rows cannot hide behind each other.
        centre = quantile(Z := take_columns(S, numeric), w)
        least = SETTINGS.remote * _spread_beside_a_heap(Z, centre, w)
        remote = Box(numeric, centre, 2.6 * quantile(np.abs(Z - centre), w, 0.75)).at_least(least)
        inside = remote.holding_most(S, w)[1]
        for _ in range(10):
            core = w * (kept & inside if (kept & inside).any() else inside)
            before = inside
            remote = Box.around(S, numeric, core, SETTINGS.remote).at_least(least)
            remote, inside = remote.holding_most(S, w)
            if (inside == before).all():
                break
        far = Box.around(X, numeric, core, SETTINGS.far)
        if least.any():
            Z = take_columns(X, numeric)
            far = far.at_least(SETTINGS.far * _spread_beside_a_heap(Z, quantile(Z, w), w))
        far, remote = far.holding_most(X, w)[0], _holding_doses(remote, X, S, w)
        # An ellipsoid would shrink to a heap too.
        return cls(far, remote, Ellipsoid.around(S, numeric[least == 0], core), straightener)

    def with_levels(self, X: np.ndarray, w: np.ndarray) -> "FarRows":
        """Return a copy in which no value that many rows share is far, unless it is remote."""
        return replace(self, far=_holding_heaps(self.far, X, w))

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """(rows,), whether each is far."""
        S = self.straightener.within(X)
        is_outside = (self.remote.outside(S) | self.far.outside(X)).any(axis=1)
        return is_outside | (self.jointly.distance(S) > 1)

    def remote_rows(self, X: np.ndarray) -> np.ndarray:
        return np.asarray(self.remote.outside(self.straightener.within(X)).any(axis=1))

    def remote_cells(self, X: np.ndarray) -> np.ndarray:
        """(rows, columns), whether each cell is remote."""
        found = np.zeros(X.shape, bool, "F")
        found.T[self.remote.columns] = self.remote.outside(self.straightener.within(X)).T
        return found
