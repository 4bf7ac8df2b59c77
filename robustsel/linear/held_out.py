"""A ridge fit that predicts each row without that row, so kept and rejected rows compare fairly."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dsyevd

from ..core.skew import Straightener

_RIDGES = 10.0 ** np.arange(-13, 3.1, 0.25)  # as multiples of the columns' mean sum of squares
_FIRM_RIDGES = _RIDGES[_RIDGES >= 1e-3]
_WILD = 100.0  # standard deviations, at which a shrunk column's cells are clipped


@dataclass(frozen=True)
class Basis:
    """The fit's columns: the intercept and `chosen` ones are free, and all the others shrunk."""

    lead: int
    chosen: np.ndarray
    others: np.ndarray
    curves: Straightener
    centre: np.ndarray | float = 0.0
    sd: np.ndarray | float = 1.0

    @property
    def free(self) -> int:
        return self.lead + len(self.chosen)

    def scaled_on(self, X: np.ndarray, w: np.ndarray) -> "Basis":
        Z, u = np.column_stack([X[:, self.others], self.curves(X)]), w / w.sum()
        centre = u @ Z * self.lead
        sd = np.sqrt(u @ (Z - centre) ** 2)
        return replace(self, centre=centre, sd=np.where(sd > 1e-9, sd, np.inf))

    def __call__(self, X: np.ndarray, rotate: bool = False) -> np.ndarray:
        """With `rotate`, many shrunk columns become as few as the rows, to the same effect."""
        Z = (np.column_stack([X[:, self.others], self.curves(X)]) - self.centre) / self.sd
        np.clip(Z, -_WILD, _WILD, out=Z)
        if rotate and Z.shape[1] > len(Z):
            values, vectors = np.linalg.eigh(Z @ Z.T)
            Z = vectors * np.sqrt(np.maximum(values, 0))
        return np.column_stack([np.ones((len(X), self.lead)), X[:, self.chosen], Z])


@dataclass(frozen=True)
class Ridge:
    coef: np.ndarray
    root: np.ndarray  # times its transpose, the inverse of the penalised Gram matrix
    evidence: float  # the log likelihood that the shrunk columns add

    def held_out(
        self, A: np.ndarray, y: np.ndarray, own: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's residual once its `own` weight is taken out of the fit, and its leverage.

        That is the variance of its prediction, over the variance of the noise.
        """
        whitened = A @ self.root
        leverage = np.einsum("ij,ij->i", whitened, whitened)
        rest = np.maximum(1 - own * leverage, 1e-9)
        return (y - A @ self.coef) / rest, leverage / rest


def fit_ridge(A: np.ndarray, free: int, y: np.ndarray, u: np.ndarray, rows: float) -> Ridge:
    """Fit y to `A` under the weights `u`, which stand for so many `rows`.

    The first `free` columns have no penalty. The others share the ridge with the most evidence,
    which removes them when they are noise and keeps them when many matter.
    """
    weighted = A * np.sqrt(u)[:, None]
    gram, target = weighted.T @ weighted, u * y
    cross, squares = target @ A, gram.diagonal()
    root, size = np.zeros(gram.shape), np.sqrt(squares[:free, None])
    size[size < 1e-100] = np.inf  # a column with no weight behind it drops out
    values, vectors = _eigen(gram[:free, :free] / size / size.T)
    values[values <= 1e-13] = np.inf
    root[:free, :free] = lead = vectors / (np.sqrt(values) * size)
    evidence, shrunk = 0.0, len(gram) - free
    if shrunk:
        link = lead.T @ gram[:free, free:]
        values, vectors = _eigen(gram[free:, free:] - link.T @ link)
        root[free:, free:], root[:free, free:] = vectors, -lead @ link @ vectors
        values, parts, total = np.maximum(values, 0), cross @ root, float(target @ y)
        left = max(total - float(parts[:free] @ parts[:free]), 1e-14 * total, 1e-300)
        # A fit that can pass through every row needs some ridge, or nothing is left to hold out.
        ridges = _FIRM_RIDGES if len(gram) > rows - 5 else _RIDGES
        ridges = ridges * (squares[free:].sum() / shrunk or 1)
        sums = values[:, None] + ridges
        unexplained = np.maximum(1 - (parts[free:] ** 2 / left) @ (1 / sums), 1e-12)
        costs = np.log(sums / ridges).sum(axis=0) + max(rows - free, 1) * np.log(unexplained)
        best = costs.argmin()
        evidence = float(-costs[best] / 2)
        root[:, free:] /= np.sqrt(sums[:, best])
    return Ridge(root @ (cross @ root), root, evidence)


def _eigen(square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As numpy's eigh, whose checks take longer than a small matrix does."""
    return dsyevd(square, lower=True)[:2]
