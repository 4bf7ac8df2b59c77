"""A regression on the conditioners that leaves as little of them as it can.

Whatever it leaves in both x and y passes for dependence. One kernel cannot follow ten
conditioners, so it joins several kinds of feature, each with the ridge that its evidence asks for.
"""

from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import chdtri

UNDERSMOOTH = 0.3  # times the ridges, since shrinkage leaves a bias that x and y would share
DIRECTIONS, PURSUIT_STEPS = 4, 8
TENSORS = 12  # the most pairs of columns that get a 3 x 3 tensor product
_ROWS_PER_SLOPE = 14  # for each one of a direction
OUTER_KNOTS = 7  # for a curve in an earlier fit
_SPLINE_COLUMNS, _KNOTS, _ROWS, _TARGETS = 80, 9, 2_000, 3


class Smoother:
    """On rows times the root of their weights, its hat matrix is ``basis basis'``."""

    def __init__(self, basis: np.ndarray, w: np.ndarray):
        self.basis, self.root = basis, np.sqrt(w)[:, None]
        square = basis.T @ basis
        # The residuals of unit noise have the covariance ``I - basis taken basis'``.
        self.taken = 2 * np.eye(len(square)) - square
        self.df = float(np.vdot(self.taken, square))

    def residuals(self, values: np.ndarray) -> np.ndarray:
        return values - self.basis @ (self.basis.T @ (self.root * values)) / self.root

    def overlap(self, other: "Smoother", rows: float) -> float:
        """The variance of two residuals' summed product, over that with independent rows."""
        cross = self.basis.T @ other.basis
        shared = rows - self.df - other.df + np.vdot(self.taken @ cross, cross @ other.taken)
        return float(max(rows * shared / max((rows - self.df) * (rows - other.df), 1e-9), 1))


def bumps(columns: np.ndarray, knots: int, nudge: float = 0.0) -> np.ndarray:
    """A smooth basis in each column plus `nudge`. Its ends rise as a square, to follow a tail."""
    ordered = np.sort(columns[:: len(columns) // _ROWS + 1], axis=0)
    low, high = ordered[len(ordered) // 100], ordered[-1 - len(ordered) // 100]
    u = (columns + nudge - low) / np.maximum(high - low, 0.5) * (knots - 1)
    gaps = u[:, :, None] - np.arange(knots)
    found = np.exp(-np.minimum(gaps * gaps, 99) / 2)
    ends = np.maximum(np.stack([1 - u, u - knots + 2], axis=2), 0) ** 2 * (3 / knots**2)
    return np.concatenate([found, ends], axis=2).reshape(len(u), -1)


class Conditioners:
    """What every regression on one set of conditioners shares."""

    def __init__(self, points: np.ndarray, w: np.ndarray):
        self.w, self.u = w, w / w.sum()
        self.Z = Z = points - self.u @ points
        inner = (Z.min(axis=0) < Z) & (Z.max(axis=0) > Z)
        numeric = np.flatnonzero(inner.any(axis=0))
        knots = int(np.clip(_SPLINE_COLUMNS // max(len(numeric), 1), 3, _KNOTS))
        self.splines = bumps(Z[:, numeric], knots) if len(numeric) else Z[:, :0]
        self.linear = np.c_[np.ones(len(w)), Z]
        values, vectors = np.linalg.eigh((Z.T * self.u) @ Z)
        self.white = Z @ (vectors / np.sqrt(np.abs(values) + 0.05))

    def smoother(self, target: np.ndarray) -> Smoother:
        """For the centred columns of `target`, which have a variance near 1."""
        groups, ridges = [self.linear, self.splines], [1e-2, 3.0]
        fit = _Ridge(groups, target, self.w, ridges, steps=2)
        if self.Z.shape[1] == 1:
            return _Ridge(groups, target, self.w, fit.ridges).smoother()
        leading = target.T[:_TARGETS]
        count = min(DIRECTIONS, int(self.w.sum() / _ROWS_PER_SLOPE / self.Z.shape[1])) // len(
            leading
        )
        found = [self._pursued(y, max(count, 1)) for y in leading]
        curves, turns = (np.hstack(parts) for parts in zip(*found))
        additive = (target - fit.resid)[:, :_TARGETS]
        additive /= np.sqrt(self.u @ additive**2) + 1e-9
        more = [self._tensors(fit.resid), curves, turns, bumps(additive, OUTER_KNOTS)]
        ridges = [*fit.ridges, 10, 1, 30, 3]
        return _Ridge(groups + more, target, self.w, ridges).smoother()

    def _pursued(self, y: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Projection pursuit (Friedman and Stuetzle 1981), by Gauss-Newton steps.

        Gives curves along some directions, and the features that would turn those.
        """
        Z, u, w = self.white, self.u, self.w
        slopes = (u * y) @ Z
        # Slopes and curvatures by moments (Li 1992) give the start.
        bend = (Z.T * (u * (y - Z @ slopes))) @ Z
        directions = np.linalg.eigh(np.outer(slopes, slopes) + bend @ bend)[1][:, ::-1][:, :count]
        directions, best = directions / np.sqrt(u @ (Z @ directions) ** 2 + 1e-9), np.inf
        for _ in range(PURSUIT_STEPS):
            along = Z @ directions
            curves = bumps(along, _KNOTS)
            A = np.c_[self.linear, curves]
            weighted = A.T * w
            gram = weighted @ A + 0.1 * np.eye(A.shape[1])
            coef = np.linalg.solve(gram, weighted @ y)
            resid, own = y - A @ coef, coef[self.linear.shape[1] :]
            rises = (bumps(along, _KNOTS, 1e-4) - curves) * (1e4 * own)
            rises = rises.reshape(len(y), along.shape[1], -1).sum(axis=2)
            rises -= u @ rises
            turns = (rises[:, :, None] * Z[:, None]).reshape(len(y), -1)
            if (loss := u @ resid**2) < best:
                kept = curves, turns
            if abs(loss - best) < loss / w.sum():
                break
            best, shared = min(best, loss), weighted @ turns
            left = (turns.T * w) @ turns - shared.T @ np.linalg.solve(gram, shared)
            step = np.linalg.solve(left + 10 * loss * np.eye(len(left)), (w * resid) @ turns)
            directions = directions + step.reshape(along.shape[1], -1).T
            directions /= np.sqrt(u @ (Z @ directions) ** 2 + 1e-9)
        return kept

    def _tensors(self, resid: np.ndarray) -> np.ndarray:
        """Tensor products of the pairs of columns that go with `resid` by more than chance."""
        Z, (n, d) = self.Z, self.Z.shape
        shapes = np.stack([Z, np.cos(1.3 * Z), np.sin(1.5 * Z) - Z / 2], axis=2)
        shapes -= np.tensordot(self.u, shapes, 1)
        shapes /= np.sqrt(np.tensordot(self.u, shapes**2, 1)) + 1e-3
        flat = shapes.reshape(n, -1)
        resid = resid[:, :_TARGETS] / np.sqrt(self.u @ resid[:, :_TARGETS] ** 2 + 1e-30)
        pull = sum(((flat.T * (self.u * r)) @ flat) ** 2 for r in resid.T) * self.w.sum()
        first, second = np.triu_indices(d, 1)
        scores = pull.reshape(d, 3, d, 3).sum(axis=(1, 3))[first, second]
        best = np.argsort(-scores, kind="stable")[:TENSORS]
        best = best[scores[best] > chdtri(9 * resid.shape[1], 0.5 / len(scores))]
        return (shapes[:, first[best], :, None] * shapes[:, second[best], None, :]).reshape(n, -1)


class _Ridge:
    """Ridge regression on `groups` of features, with MacKay's (1992) steps but for the first."""

    def __init__(
        self,
        groups: list[np.ndarray],
        target: np.ndarray,
        w: np.ndarray,
        ridges: Any,
        steps: int = 3,
    ):
        self.A, self.w, sizes = np.hstack(groups), w, [group.shape[1] for group in groups]
        self.group, weighted = np.repeat(np.arange(len(sizes)), sizes), self.A * np.sqrt(w)[:, None]
        self.weighted = weighted
        self.gram, cross = weighted.T @ weighted, self.A.T @ (w[:, None] * target)
        total, count = float(w @ np.square(target).sum(axis=1)), len(sizes)
        ridges = np.array(ridges, float)
        for _ in range(steps):
            root = self._root(ridges)
            coef = root.T @ (root @ cross)
            df = np.bincount(self.group, 1 - ridges[self.group] * (root * root).sum(axis=0), count)
            size = np.bincount(self.group, np.square(coef).sum(axis=1), count)
            noise = max(total - np.vdot(coef, cross), 1e-9 * total) / w.sum()
            ridges = np.r_[ridges[0], np.clip(noise * df / (size + 1e-30), 1e-5, 1e6)[1:]]
        self.ridges, self.resid = ridges, target - self.A @ coef

    def _root(self, ridges: np.ndarray) -> np.ndarray:
        """Its transpose times itself is the inverse of the penalised Gram matrix."""
        penalised = self.gram + np.diag(ridges[self.group] + 1e-11 * self.gram.diagonal())
        return dtrtri(dpotrf(penalised, lower=True)[0], lower=True)[0]

    def smoother(self) -> Smoother:
        return Smoother(self.weighted @ self._root(UNDERSMOOTH * self.ridges).T, self.w)
