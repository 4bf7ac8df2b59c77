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
_MANY_COLUMNS = 12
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


class Bumps:
    """A smooth basis in each column. Its ends rise as a square, to follow a tail."""

    def __init__(self, columns: np.ndarray, knots: int):
        ordered = np.sort(columns[:: len(columns) // _ROWS + 1], axis=0)
        low, high = ordered[len(ordered) // 100], ordered[-1 - len(ordered) // 100]
        self.rate, self.bend = (knots - 1) / np.maximum(high - low, 0.5), 3 / knots**2
        # The rows come last, so that numpy's loops are long ones.
        u = np.ascontiguousarray(((columns - low) * self.rate).T)[:, None]
        self.gaps = u - np.arange(knots)[:, None]
        self.found = np.exp(np.minimum(self.gaps * self.gaps, 99) * -0.5)
        self.ends = np.maximum(np.hstack([1 - u, u - knots + 2]), 0)
        self.basis = np.hstack([self.found, self.bend * self.ends**2]).reshape(-1, len(columns)).T

    def slopes(self, coef: np.ndarray) -> np.ndarray:
        """Of each column's curve, at each row."""
        coef = coef.reshape(len(self.rate), 1, -1)
        ends = (coef[..., -2:] * [-2, 2] * self.bend) @ self.ends
        return (ends - coef[..., :-2] @ (self.gaps * self.found))[:, 0].T * self.rate


class Conditioners:
    """What every regression on one set of conditioners shares."""

    def __init__(self, points: np.ndarray, w: np.ndarray):
        self.w, self.u = w, w / w.sum()
        self.Z = Z = points - self.u @ points
        inner = (Z.min(axis=0) < Z) & (Z.max(axis=0) > Z)
        numeric = np.flatnonzero(inner.any(axis=0))
        knots = int(np.clip(_SPLINE_COLUMNS // max(len(numeric), 1), 3, _KNOTS))
        self.splines = Bumps(Z[:, numeric], knots).basis if len(numeric) else Z[:, :0]
        self.linear = np.asfortranarray(np.c_[np.ones(len(w)), Z])
        values, vectors = np.linalg.eigh((Z.T * self.u) @ Z)
        self.white = np.asfortranarray(Z @ (vectors / np.sqrt(np.abs(values) + 0.05)))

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
        more = [self._tensors(fit.resid), curves, turns, Bumps(additive, OUTER_KNOTS).basis]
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
        # Steps cost more with each column, and among so many they gain less.
        for _ in range(PURSUIT_STEPS if Z.shape[1] <= _MANY_COLUMNS else 3):
            along = Z @ directions
            bumps = Bumps(along, _KNOTS)
            A = np.vstack([self.linear.T, (curves := bumps.basis).T]).T
            weighted = A.T * w
            gram = weighted @ A + 0.1 * np.eye(A.shape[1])
            coef = np.linalg.solve(gram, weighted @ y)
            resid, own = y - A @ coef, coef[self.linear.shape[1] :]
            rises = bumps.slopes(own)
            rises -= u @ rises
            turns = (np.ascontiguousarray(rises.T)[:, None] * Z.T).reshape(-1, len(y)).T
            if (loss := u @ resid**2) < best:
                kept = curves, turns
            if abs(loss - best) < loss / w.sum():
                break
            best, shared = min(best, loss), weighted @ turns
            rooted = turns * np.sqrt(w)[:, None]
            left = rooted.T @ rooted - shared.T @ np.linalg.solve(gram, shared)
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
