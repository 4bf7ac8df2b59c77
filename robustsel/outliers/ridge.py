"""The pilot for least squares: a ridge fit, whose held-out residuals have a closed form."""

from dataclasses import dataclass, field
from functools import cached_property
from math import lgamma, log, pi
from typing import Self

import numpy as np

from ..core.matrix import eigen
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
        whitened = self.root.T @ A.T
        leverage = np.einsum("ij,ij->j", whitened, whitened)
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
    return RidgeBasis.of(A, free, u, rows).fit(A, y, u)


@dataclass(frozen=True)
class RidgeBasis:
    """Directions in which the free columns are orthonormal, and the rest of the others diagonal."""

    root: np.ndarray  # (features, directions)
    free: int
    rank: int  # of the free columns
    log_size: float  # the log determinant of their Gram matrix
    values: np.ndarray  # the other directions' sums of squares
    ridges: np.ndarray  # to choose among
    rows: float

    @classmethod
    def of(cls, A: np.ndarray, free: int, u: np.ndarray, rows: float) -> "RidgeBasis":
        weighted = A * np.sqrt(u)[:, None]
        gram = weighted.T @ weighted
        squares = gram.diagonal()
        root, size = np.zeros(gram.shape), np.sqrt(squares[:free, None])
        size[size < 1e-100] = np.inf  # a column with no weight behind it drops out
        values, vectors = eigen(gram[:free, :free] / size / size.T)
        live = values > 1e-13
        log_size = np.log(values[live]).sum() + 2 * np.log(size[size < np.inf]).sum()
        root[:free, :free] = lead = vectors / (np.sqrt(np.where(live, values, np.inf)) * size)
        values, ridges = np.zeros(0), np.ones(1)
        if shrunk := len(gram) - free:
            link = lead.T @ gram[:free, free:]
            values, vectors = eigen(gram[free:, free:] - link.T @ link)
            root[free:, free:], root[:free, free:] = vectors, -lead @ link @ vectors
            # A fit that can pass through every row needs some ridge to leave anything to hold out.
            ridges = _FIRM_RIDGES if len(gram) > rows - 5 else _RIDGES
            ridges = ridges * (squares[free:].sum() / shrunk or 1)
        return cls(root, free, int(live.sum()), log_size, np.maximum(values, 0), ridges, rows)

    def fit(self, A: np.ndarray, y: np.ndarray, u: np.ndarray) -> Ridge:
        target = u * y
        parts = target @ A @ self.root
        if not len(self.values):
            return Ridge(self.root @ parts, self.root)
        best, scale = self.costs(parts, float(target @ y), 0.0)[0].argmin(), np.ones(len(parts))
        scale[self.free :] = (self.values + self.ridges[best]) ** -0.5
        return Ridge(self.root @ (parts * scale**2), self.root * scale)

    def costs(self, parts: np.ndarray, total: float, least: float) -> tuple[np.ndarray, float]:
        """Minus twice each ridge's log evidence; and the squares that the free columns leave."""
        free, (inverses, sizes) = self.free, self._by_ridge
        left = max(total - float(parts[:free] @ parts[:free]), 1e-14 * total, least, 1e-300)
        unexplained = 1 - (parts[free:] ** 2 / left) @ inverses
        unexplained = np.maximum(unexplained, max(least / left, 1e-12))
        return sizes + max(self.rows - free, 1) * np.log(unexplained), left

    def log_evidence(
        self, A: np.ndarray, y: np.ndarray, u: np.ndarray, floor: float, span: float
    ) -> float:
        """The log marginal likelihood of `y`, under the model of `fit_ridge`.

        The noise's scale is at least `floor`, and its logarithm is flat a priori. So is each free
        coefficient, over the width `span`.
        """
        spare, target = max(self.rows - self.rank, 0.5), u * y
        costs, left = self.costs(target @ A @ self.root, float(target @ y), spare * floor**2)
        misfit = costs.min() + spare * log(pi * left) + self.log_size
        return float(lgamma(spare / 2) - misfit / 2 - self.rank * log(span))

    @cached_property
    def _by_ridge(self) -> tuple[np.ndarray, np.ndarray]:
        """For each ridge, the inverse of each penalised sum of squares, and their log volume."""
        sums = self.values[:, None] + self.ridges
        return 1 / sums, np.log(sums / self.ridges).sum(axis=0)
