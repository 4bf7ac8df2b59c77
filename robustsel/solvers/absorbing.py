"""The effects of factors with many levels, by weighted least squares and without any dummy."""

from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .._numba.levels import add_effects, level_sums

_MOST_STEPS = 5_000


class Levels:
    """Effects are numbered through all the factors. A level with no weight has the effect 0."""

    def __init__(self, codes: np.ndarray):
        """`codes` is (rows, factors)."""
        counts = codes.max(axis=0) + 1
        self.starts, self.size = np.cumsum(counts) - counts, int(counts.sum())
        self.places = np.ascontiguousarray(codes + self.starts, np.int64)

    @cached_property
    def _in_order(self) -> np.ndarray:
        """The rows by their level of the largest factor, in which a sweep misses no cache."""
        return self.places[:, np.diff(self.starts, append=self.size).argmax()].argsort()

    def sums(self, values: np.ndarray) -> np.ndarray:
        """(levels,), over each level's rows."""
        return np.sum([np.bincount(own, values, self.size) for own in self.places.T], axis=0)

    def of_rows(self, values: np.ndarray) -> np.ndarray:
        """(factors, rows), from a value for each level."""
        return np.array([values[own] for own in self.places.T])

    def remove(
        self, u: np.ndarray, values: np.ndarray, start: np.ndarray | None, tol: float
    ) -> tuple[np.ndarray, bool]:
        """Take the levels out of the (rows, columns) `values`, by conjugate gradients.

        Gives the (levels, columns) effects under the row weights `u`, and whether they converged.
        `tol` is the share of a column's sum of squares that the levels may still explain.
        """
        totals, nothing = self.sums(u), np.empty((0, values.shape[1]))
        scale = 1 / np.where(totals > 0, totals, np.inf)[:, None]

        def summed(places: np.ndarray, u: np.ndarray, *addends: np.ndarray) -> np.ndarray:
            sums = np.zeros((self.size, values.shape[1]))
            level_sums(places, u, *addends, sums)
            return sums

        order = self._in_order if values.shape[1] > 1 else slice(None)
        ordered = self.places[order], u[order]

        enough = tol * np.einsum("i,ij,ij->j", u, values, values)
        effects = np.zeros((self.size, values.shape[1])) if start is None else start * (scale > 0)
        left = summed(self.places, u, values, -effects)
        direction = scale * left
        size = np.einsum("ij,ij->j", left, direction)
        for _ in range(_MOST_STEPS):
            if (done := size <= enough).all():
                break
            moved = summed(*ordered, nothing, direction)
            step = ~done * size / np.maximum(np.einsum("ij,ij->j", direction, moved), 1e-300)
            effects += step * direction
            left -= step * moved
            pull = scale * left
            before, size = size, np.einsum("ij,ij->j", left, pull)
            direction = pull + size / np.maximum(before, 1e-300) * direction
        add_effects(self.places, -effects, values)
        return effects, bool(done.all())

    def blocks(self, live: np.ndarray) -> dict[tuple[int, int], tuple[np.ndarray, np.ndarray]]:
        """For each pair of factors, a number for each level of each: its connected block.

        The `live` rows connect two levels. A level without such a row has -1.
        """
        found, places = {}, self.places[live]
        unused = np.bincount(places.ravel(), minlength=self.size) == 0
        for a, b in combinations(range(places.shape[1]), 2):
            links = coo_array((np.ones(len(places), bool), places.T[[a, b]]), (self.size,) * 2)
            parts = self.by_factor(np.where(unused, -1, connected_components(links, False)[1]))
            found[a, b] = parts[a], parts[b]
        return found

    def redundant(self, live: np.ndarray) -> np.ndarray:
        """(factors,), how many of each one's levels the larger factors already determine.

        That is exact for two factors, and for nested ones. Otherwise it can be too few.
        """
        sizes = np.diff(self.starts, append=self.size)
        found = np.ones(len(sizes), int)
        for (a, b), (parts, _) in self.blocks(live).items():
            smaller = a if sizes[a] < sizes[b] else b
            found[smaller] = max(found[smaller], len(np.unique(parts[parts >= 0])))
        return found

    def by_factor(self, effects: np.ndarray) -> list[np.ndarray]:
        return np.split(effects, self.starts[1:])
