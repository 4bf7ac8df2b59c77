"""A column, or the columns of a term, as the independence tests see it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

_HEAVY_KURTOSIS = 8


@dataclass(frozen=True)
class Variable:
    """Standardised coordinates; a factor has one for each level. A constant has none."""

    points: np.ndarray
    levels: np.ndarray | None = None  # a factor's level in each row

    @property
    def dimensions(self) -> int:
        return self.points.shape[1] if self.levels is None else min(self.points.shape[1], 1)

    def repeated(self, counts: np.ndarray) -> "Variable":
        levels = None if self.levels is None else self.levels.repeat(counts)
        return Variable(self.points.repeat(counts, axis=0), levels)


def numeric(values: np.ndarray, w: np.ndarray, tame: bool = True) -> Variable:
    """With `tame`, heavy-tailed columns become normal scores, or the bulk would be one point."""
    columns = []
    for column in values.T:
        if np.ptp(column) > 1e-15 * np.abs(column).max():
            z = _standardised(column, w)
            if tame and np.average((z * z) ** 2, weights=w) - 3 > _HEAVY_KURTOSIS:
                z = _standardised(ndtri(mid_ranks(column, w)), w)
            columns.append(z)
    return Variable(np.array(columns).reshape(len(columns), len(w)).T)


def factor(codes: np.ndarray) -> Variable:
    """Any two levels lie two standard deviations apart."""
    levels = np.unique(codes, return_inverse=True)[1].ravel()
    count = levels.max() + 1
    return Variable(np.sqrt(2) * (levels[:, None] == np.arange(count if count > 1 else 0)), levels)


def of_term(block: np.ndarray, w: np.ndarray) -> Variable:
    """k design columns with at most k + 1 distinct rows are a factor, whatever its contrasts."""
    k = block.shape[1]
    if len(np.unique(block[: 10 * k + 50], axis=0)) <= k + 1:
        rows, codes = np.unique(block, axis=0, return_inverse=True)
        if len(rows) <= k + 1:
            return factor(codes)
    return numeric(block, w)


def together(variables: list[Variable], n: int) -> tuple[np.ndarray, int]:
    """The coordinates of several variables side by side, and how many dimensions they make."""
    return np.hstack([np.empty((n, 0)), *(v.points for v in variables)]), sum(
        v.dimensions for v in variables
    )


def mid_ranks(column: np.ndarray, w: np.ndarray) -> np.ndarray:
    """The share of weight below each value, plus half of that tied with it."""
    which = np.unique(column, return_inverse=True)[1]
    mass = np.bincount(which, w)
    return ((np.cumsum(mass) - mass / 2) / w.sum())[which]


def _standardised(column: np.ndarray, w: np.ndarray) -> np.ndarray:
    centred = column - w @ column / w.sum()
    centred = np.ldexp(centred, -np.frexp(np.abs(centred).max())[1])  # or tiny units would vanish
    return centred / np.sqrt(w @ centred**2 / max(w.sum() - 1, w.sum() / 2))
