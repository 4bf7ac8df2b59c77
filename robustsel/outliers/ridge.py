"""The pilot for least squares: a ridge fit, whose held-out residuals have a closed form."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.linalg.lapack import dsyevd

from ..families.law import Outcomes
from .parts import Block, Pilot

_RIDGES = 10.0 ** np.arange(-13, 3.1, 0.25)  # as multiples of the columns' mean sum of squares
_FIRM_RIDGES = _RIDGES[_RIDGES >= 1e-3]


@dataclass(frozen=True)
class Ridge:
    coef: np.ndarray
    root: np.ndarray  # times its transpose, the inverse of the penalised Gram matrix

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


@dataclass(frozen=True)
class RidgePilot(Pilot):
    """Its predictions' variances are in units of the noise's."""

    free: int
    coef: np.ndarray = field(default_factory=lambda: np.zeros(0))
    root: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))

    def stepped(self, block: Block, y: np.ndarray, trust: np.ndarray, weights: np.ndarray) -> Self:
        u, rows = trust * weights * block.counts, float(trust @ block.counts)
        ridge = fit_ridge(block.sample.X, self.free, y, u, rows)
        return type(self)(self.free, ridge.coef, ridge.root)

    def held_out(self, block: Block, y: np.ndarray, own: np.ndarray | float) -> Outcomes:
        # All copies of a row are held out: that they agree says nothing of the noise.
        ridge = Ridge(self.coef, self.root)
        resid, leverage = ridge.held_out(block.sample.X, y, own * block.counts)
        return Outcomes(y, y - resid, leverage, np.ones(len(y)), block.counts)


def fit_ridge(A: np.ndarray, free: int, y: np.ndarray, u: np.ndarray, rows: float) -> Ridge:
    """Fit y to the (rows, features) `A` under the weights `u`, which stand for so many `rows`.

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
    shrunk = len(gram) - free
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
        root[:, free:] /= np.sqrt(sums[:, costs.argmin()])
    return Ridge(root @ (cross @ root), root)


def _eigen(square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As numpy's eigh, whose checks take longer than a small matrix does."""
    return dsyevd(square, lower=True)[:2]
