"""Each term as a block of columns whose slopes are alike a priori, however the term was coded."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._numba.descent import FLAT
from ..core.sample import Sample


@dataclass(frozen=True)
class Terms:
    """The slopes are ``T theta``, with a block of T for each term and independent thetas.

    A term of m columns has a Gram block of trace ``sqrt(m)``. So a prior variance is the squared
    t-ratio that it expects of one column, and is as easy to detect in a term of any size.
    """

    starts: np.ndarray  # (terms + 1,), each term's first column
    scale: np.ndarray  # (columns,), T for terms of one column; 0 if that is constant
    blocks: dict[int, np.ndarray]  # T for the others

    @classmethod
    def of(cls, sample: Sample, u: np.ndarray, mean: np.ndarray) -> "Terms":
        """Scale each term's columns under the row weights `u`, about the columns' `mean`."""
        edges = np.concatenate([[-1], sample.term_of, [-2]])
        starts = np.flatnonzero(edges[1:] != edges[:-1]) if len(mean) else np.zeros(1, int)
        squares = sample.matrix.gram_diagonal(u, mean)
        squares[squares <= FLAT * u.sum() * mean**2] = 0
        scale, blocks = 1 / np.sqrt(np.where(squares > 0, squares, np.inf)), {}
        for t in np.flatnonzero(np.diff(starts) > 1):
            own = slice(starts[t], starts[t + 1])
            if not squares[own].any():
                continue
            gram = sample.matrix.columns(own).gram(u, mean[own])
            codes = sample.codes.get(int(sample.term_of[own.start]))
            # A factor's levels are alike. Other terms have no natural axes, so take their data's.
            block = _inverse_root(gram if codes is None else _level_squares(sample, own, codes))
            blocks[int(t)] = block * (len(gram) ** 0.5 / np.sum(block * (gram @ block))) ** 0.5
            scale[own] = 1
        return cls(starts, scale, blocks)

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    def columns(self, terms: np.ndarray) -> np.ndarray:
        if len(self.sizes) == len(self.scale):
            return terms
        sizes = self.sizes[terms]
        return np.arange(sizes.sum()) + np.repeat(
            self.starts[terms] - sizes.cumsum() + sizes, sizes
        )

    def take(self, terms: np.ndarray) -> "Terms":
        if len(self.sizes) == len(self.scale):
            return Terms(np.arange(len(terms) + 1), self.scale[terms], {})
        blocks = {k: self.blocks[t] for k, t in enumerate(terms.tolist()) if t in self.blocks}
        starts = np.zeros(len(terms) + 1, int)
        starts[1:] = self.sizes[terms].cumsum()
        return Terms(starts, self.scale[self.columns(terms)], blocks)

    def slopes(self, theta: np.ndarray) -> np.ndarray:
        """Convert thetas to slopes, as ``T theta``."""
        slopes = theta * self.scale
        for t, block in self.blocks.items():
            own = slice(self.starts[t], self.starts[t + 1])
            slopes[own] = block @ theta[own]
        return slopes

    def times(self, values: np.ndarray) -> np.ndarray:
        """``values T``, where the last axis of `values` is the columns."""
        found = values * self.scale
        for t, block in self.blocks.items():
            own = slice(self.starts[t], self.starts[t + 1])
            found[..., own] = values[..., own] @ block
        return found

    def sums(self, values: np.ndarray, axis: int = 0) -> np.ndarray:
        """Sum the values over each term's columns."""
        if len(self.starts) == len(self.scale) + 1:
            return values
        return np.add.reduceat(values, self.starts[:-1], axis)


def _level_squares(sample: Sample, columns: slice, codes: np.ndarray) -> np.ndarray:
    """The quadratic form in a factor's slopes that sums the squares of its levels' effects."""
    levels, rows = np.unique(codes, return_index=True)
    values = sample.matrix.columns(columns).rows(rows[levels >= 0])
    if sample.intercept and len(values):
        values = values - values.mean(axis=0)
    return values.T @ values


def _inverse_root(square: np.ndarray) -> np.ndarray:
    """Directions that `square` does not see are taken as its firmest."""
    sd = np.sqrt(square.diagonal())
    sd[sd <= 1e-12 * sd.max()] = sd.max() or 1
    values, vectors = np.linalg.eigh(square / np.outer(sd, sd))
    values[values <= 1e-13 * values[-1]] = values[-1] or 1
    return vectors / np.sqrt(values) / sd[:, None]
