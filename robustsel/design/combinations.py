"""Which combinations of levels the training rows settle.

A row's prediction is the same in every coding only if its factors' columns lie in the span of the
training rows'. That fails for an empty cell of an interaction, and for factors that are nested.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from .spec import DesignSpec, Product

_ROUNDING = 1e-7
_SATURATED = 0.9  # with so many columns for each row, it is the penalty that settles every row


@dataclass(frozen=True)
class AliasedLevels:
    """Factors whose columns depend on each other in the training rows."""

    factors: list[int]
    columns: np.ndarray  # (k,), of the design
    mean: np.ndarray  # (k,), in the training rows
    free: np.ndarray  # (k, directions), orthonormal: those in which the training rows do not vary

    def unsettled(self, X: np.ndarray) -> np.ndarray:
        """(rows,), for rows of the design."""
        return (np.abs((X[:, self.columns] - self.mean) @ self.free) > 100 * _ROUNDING).any(axis=1)


def find_aliased_levels(
    spec: DesignSpec, X: np.ndarray, selected: np.ndarray
) -> list[AliasedLevels]:
    """Among the terms of the `selected` columns of the training design `X`, and their margins."""
    used = [set(product.factors) for product in spec.only(selected).products]
    blocks = [
        product
        for product in spec.products
        if all(contrast is not None for contrast in product.contrasts)
        and any(own.issuperset(product.factors) for own in used)
    ]
    if len({k for block in blocks for k in block.factors}) < 2:
        return []
    columns = np.concatenate([_columns(block) for block in blocks])
    block_of = np.repeat(np.arange(len(blocks)), [len(_columns(block)) for block in blocks])
    part = X[:, columns]
    mean = part.mean(axis=0)
    part -= mean
    sizes, directions = np.linalg.eigh(part.T @ part)
    free = directions[:, sizes < max(1e-12 * sizes[-1], _ROUNDING)]
    if not free.size or len(columns) - free.shape[1] > _SATURATED * len(X):
        return []

    # An interaction's columns mean nothing without its margins', so they stay together.
    tied = free @ free.T
    first, second = np.nonzero(np.abs(tied) > _ROUNDING)
    linked = np.array([[not set(a.factors).isdisjoint(b.factors) for a in blocks] for b in blocks])
    linked[block_of[first], block_of[second]] = True
    group_of, aliased = connected_components(linked)[1][block_of], []
    for group in np.unique(group_of[first]):
        own = np.flatnonzero(group_of == group)
        sizes, directions = np.linalg.eigh(tied[np.ix_(own, own)])
        factors = sorted({k for b in np.unique(block_of[own]) for k in blocks[b].factors})
        aliased.append(AliasedLevels(factors, columns[own], mean[own], directions[:, sizes > 0.5]))
    return aliased


def _columns(block: Product) -> np.ndarray:
    widths = [contrast.shape[1] for contrast in block.contrasts if contrast is not None]
    return block.start + np.arange(np.prod(widths))
