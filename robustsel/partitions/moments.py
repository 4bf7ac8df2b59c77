"""Sums over rows, and a few made-up rows that have the same sums."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from ..core.matrix import row_slices
from ..core.sample import Sample
from ..families.family import Family


@dataclass(frozen=True)
class Sums:
    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))


@dataclass(frozen=True)
class Moments(Sums):
    """Of one step of IRLS. The matrices are over a column of ones, the design, and the residual.

    Until they are `profiled`, the parameters of any baseline follow.
    """

    gram: np.ndarray
    meat: np.ndarray  # the scores' cross products
    plain: np.ndarray  # (3, columns), the columns' sums to the powers 0 to 2, without information
    used: int
    flagged: int
    rows: float  # that the weighted ones are worth
    kept: float
    log_weights: float
    totals: np.ndarray  # (2,), of the kept rows' responses, and of their means

    @classmethod
    def of(
        cls,
        sample: Sample,
        family: Family,
        eta: np.ndarray,
        v: np.ndarray,
        flagged: np.ndarray,
        centre: np.ndarray,
    ) -> "Moments":
        """At the linear predictor `eta`, under the row weights `v`, and about `centre`."""
        (n, p), kept, counts = sample.X.shape, v > 0, sample.counts
        eta = np.where(kept, eta, 0)  # a rejected row may be wild enough to overflow
        (information, resid), w = family.working(sample.y, eta, kept), sample.w * v
        root = np.sqrt(w * information)
        size = p + 2 + max(family.baseline_size() - 1, 0)
        (gram, meat), plain = np.zeros((2, size, size)), np.zeros((3, p))
        own, baseline = slice(p + 2), slice(p + 2, None)
        for rows in row_slices(n, size):
            A = np.empty((len(root[rows]), p + 2), order="F")
            A[:, 0], A[:, -1] = 1, resid[rows]
            Z = np.subtract(sample.X[rows], centre, out=A[:, 1:-1])
            if not family.least_squares:
                plain += [np.full(p, w[rows].sum()), w[rows] @ Z, w[rows] @ Z**2]
            scores, cross, hessian = family.baseline_terms(sample.y[rows], eta[rows], w[rows])
            if scores.size:
                gram[baseline, baseline] += hessian
                gram[baseline, own] += np.c_[(cross.T * w[rows]) @ A[:, :-1], w[rows] @ scores]
            A *= root[rows, None]
            gram[own, own] += A.T @ A
            A *= (root[rows] * resid[rows] / np.sqrt(counts[rows]))[:, None]
            if scores.size:
                A = np.c_[A, scores * (w[rows] / np.sqrt(counts[rows]))[:, None]]
            meat += A.T @ A
        if family.least_squares:  # every row's information is 1
            plain[0], plain[1], plain[2] = gram[0, 0], gram[0, 1:-1], gram.diagonal()[1:-1]
        if family.has_baseline:  # whose dispersion is 1
            gram[p + 1, p + 1] = w.sum()
        totals = np.array([family.amounts(sample.y), family.mean(eta)]) @ (sample.w * kept)
        sums = float(counts @ v), float(counts @ kept), float(np.log(sample.w / counts) @ kept)
        return cls(gram, meat, plain, n, int(flagged.sum()), *sums, totals)

    def profiled(self) -> tuple["Moments", np.ndarray]:
        """With any baseline solved for. The second result gives its step from ``[-step, 1]``."""
        size = self.plain.shape[1] + 2
        cross = self.gram[size:, :size]
        react = np.linalg.pinv(self.gram[size:, size:], 1e-12, hermitian=True) @ cross
        efficient = np.vstack([np.eye(size), -react])
        gram = self.gram[:size, :size] - cross.T @ react
        meat = efficient.T @ self.meat @ efficient if len(react) else self.meat
        return replace(self, gram=gram, meat=meat), react

    @property
    def weight(self) -> float:
        return float(self.gram[0, 0])

    @property
    def plain_sd(self) -> np.ndarray:
        mean, square = self.plain[1:] / self.plain[0]
        return np.where(square - mean**2 > 1e-14 * square, np.sqrt(np.abs(square - mean**2)), 1)

    def stand_in(self, like: Sample, centre: np.ndarray, aim: np.ndarray, doubt: float) -> Sample:
        """Least squares rows with these sums, whose slopes have these sandwich variances.

        `aim` is the intercept and the slopes behind the residuals. The scores are `doubt` times
        as large. Along each axis that makes both the covariance and the sandwich diagonal, two
        points lie either side of the mean; each comes with its residual of either sign.
        """
        mean = self.gram[0, 1:] / self.weight
        squares = self.gram[1:, 1:] / self.weight
        cov = squares - np.outer(mean, mean)
        varies = cov.diagonal()[:-1] > 1e-14 * squares.diagonal()[:-1]
        sd = np.sqrt(np.abs(cov.diagonal()[:-1])) * varies
        scale = 1 / np.where(varies, sd, np.inf)
        values, vectors = np.linalg.eigh(cov[:-1, :-1] * np.outer(scale, scale))
        values, vectors = values[values > 1e-13], vectors[:, values > 1e-13]
        whiten, colour = scale[:, None] * vectors / values**0.5, sd[:, None] * vectors * values**0.5

        pull = cov[:-1, -1] @ whiten
        noise = max(cov[-1, -1] - pull @ pull, 1e-300)
        centred = np.vstack([-mean[:-1] @ whiten, whiten])
        meat = centred.T @ self.meat[:-1, :-1] @ centred * (self.rows * (doubt / self.weight) ** 2)
        spreads, axes = np.linalg.eigh(meat)
        # The few rows of a rare level can all lie near their own mean.
        spreads = np.maximum(spreads, noise)

        count = len(spreads)
        share = 0.9 * noise / spreads.mean() if count else 0.0  # of the weight, off the centre
        steps = axes.T * np.sqrt(count / (share or 1))
        steps = np.tile(np.vstack([steps, -steps, np.zeros(count)]), (2, 1))
        rest = (noise - share * spreads.sum() / max(count, 1)) / (1 - share)
        resid = np.sqrt(np.r_[spreads, spreads, rest])
        w = np.tile(np.r_[np.full(2 * count, share / max(2 * count, 1)), 1 - share], 2) / 2
        X = centre + mean[:-1] + steps @ colour.T
        y = aim[0] + X @ aim[1:] + mean[-1] + steps @ pull + np.r_[resid, -resid]
        return Sample(np.asfortranarray(X), y, w * self.rows, like.term_of, like.intercept)
