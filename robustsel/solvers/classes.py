"""The multinomial likelihood under fixed row weights, and its penalised paths.

Each column has a slope for every contrast of the classes. The contrasts are orthonormal and sum to
zero, so the size of a column's slopes does not depend on which class is the reference.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import helmert
from scipy.special import log_softmax

from ..core.matrix import row_slices
from ..core.sample import Sample
from ..exceptions import InputError
from ..families import family_of
from ..families.multinomial import Multinomial
from .group import descend_on_groups, shrunk_share
from .likelihood import MAX_STEPS, PSEUDO_ROWS
from .path import PathPoint, is_flat
from .penalties import Penalty
from .quadratic import damped_solve

MOST_SLOPES = 5_000  # in one Newton step, which holds their square
_SETTLED = 1e-8  # the gain in log likelihood below which a step counts as none
_LONG_STEP = 0.1  # in a log probability. Steps that stay this long while they gain nothing run away

# From the Hessian, the negative gradient and the slopes, it gives the slopes to aim for.
Aim = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class ClassFit:
    level: np.ndarray  # (contrasts,), the intercepts
    theta: np.ndarray  # (columns, contrasts)
    log_chances: np.ndarray  # (rows, classes)
    converged: bool = True
    separated: bool = False  # some slopes would grow without end


@dataclass(frozen=True)
class ClassLoss:
    """Minus the log likelihood, summed over the rows."""

    Z: np.ndarray  # (rows, columns)
    seen: np.ndarray  # (rows, classes), each row's share in each class
    w: np.ndarray
    null: np.ndarray  # (classes,), the logits of the fit without slopes

    @classmethod
    def of(cls, sample: Sample, v: np.ndarray) -> "ClassLoss":
        """On the rows that have any weight, with the columns centred."""
        family, part = family_of(sample), sample.take(np.flatnonzero(v))
        assert isinstance(family, Multinomial)
        w = part.w * v[v > 0]
        Z = (part.X - w @ part.X / w.sum()) * part.varying
        return cls(Z, family.indicators(part.y), w, family.null_intercept(part, w))

    @cached_property
    def contrasts(self) -> np.ndarray:
        """(contrasts, classes)."""
        return np.asarray(helmert(len(self.null)))

    @cached_property
    def start(self) -> ClassFit:
        return self.at(self.contrasts @ self.null, np.zeros((self.Z.shape[1], len(self.contrasts))))

    @cached_property
    def information(self) -> float:
        """That of one row about one contrast, without slopes."""
        shares = np.exp(self.start.log_chances[0])
        return max(float(1 - shares @ shares), 1e-6) / len(self.contrasts)

    @cached_property
    def eased(self) -> "ClassLoss":
        """With a little of every class mixed into each row, which keeps all slopes finite."""
        shares = (self.w @ self.seen + 0.5) / (self.w.sum() + len(self.null) / 2)
        return replace(
            self, seen=self.seen + (shares - self.seen) / (self.w.sum() / PSEUDO_ROWS + 1)
        )

    def at(self, level: np.ndarray, theta: np.ndarray) -> ClassFit:
        used = np.flatnonzero(theta.any(axis=1))
        eta = (level + self.Z[:, used] @ theta[used]) @ self.contrasts
        return ClassFit(level, theta, log_softmax(eta, axis=1))

    def value(self, at: ClassFit) -> float:
        return -float(self.w @ np.einsum("ik,ik->i", self.seen, at.log_chances))

    def resid(self, at: ClassFit) -> np.ndarray:
        """(rows, contrasts), times the weights."""
        return (self.seen - np.exp(at.log_chances)) @ self.contrasts.T * self.w[:, None]

    def hessian(self, at: ClassFit, A: np.ndarray) -> np.ndarray:
        """For the slopes of the columns `A`, with each column's contrasts side by side."""
        C, p = self.contrasts, A.shape[1]
        if (size := p * len(C)) > MOST_SLOPES:
            raise InputError(
                f"family='multinomial' fits up to {MOST_SLOPES:,} slopes at once, and {p:,} "
                f"columns with {len(C) + 1} classes have more. Join some classes or levels."
            )
        found, plain = np.zeros((size, size)), np.zeros((len(C) + 1, p, p))
        for rows in row_slices(len(A), size):
            chances, block = np.exp(at.log_chances[rows]), A[rows] * self.w[rows, None] ** 0.5
            for gram, own in zip(plain, chances.T):
                weighted = block * own[:, None] ** 0.5
                gram += weighted.T @ weighted
            means = (block[:, :, None] * (chances @ C.T)[:, None]).reshape(len(block), size)
            found -= means.T @ means
        spread = np.tensordot(plain, C.T[:, :, None] * C.T[:, None], (0, 0))
        return np.asarray(found + spread.transpose(0, 2, 1, 3).reshape(size, size))

    def expansion(self, at: ClassFit, columns: np.ndarray) -> tuple[np.ndarray, ...]:
        """The Hessian and the negative gradient of those columns, with the intercepts solved for.

        The third result is the intercepts' own step, followed by how they react to each slope.
        """
        A, m = np.c_[np.ones(len(self.w)), self.Z[:, columns]], len(self.contrasts)
        hessian, pull = self.hessian(at, A), (A.T @ self.resid(at)).ravel()
        lead = hessian[:m, :m] + 1e-13 * self.w.sum() * np.eye(m)
        react = np.linalg.solve(lead, np.c_[pull[:m], hessian[:m, m:]])
        taken = hessian[m:, :m] @ react
        return hessian[m:, m:] - taken[:, 1:], pull[m:] - taken[:, 0], react

    def minimise(
        self,
        at: ClassFit,
        columns: np.ndarray,
        aim: Aim,
        penalty: Callable[[np.ndarray], float],
        tolerance: float,
    ) -> ClassFit:
        """Newton's steps on those columns, until one gains under `tolerance` and is short."""
        own = at.theta[columns].ravel()
        now = self.value(at) + penalty(own)
        for _ in range(MAX_STEPS):
            gram, pull, react = self.expansion(at, columns)
            step = aim(gram, pull, own) - own
            shift, theta = react @ np.r_[1, -step], np.zeros(at.theta.shape)
            for share in 0.3 ** np.arange(25):
                theta[columns] = (own + share * step).reshape(len(columns), len(shift))
                new = self.at(at.level + share * shift, theta)
                if (value := self.value(new) + penalty(own + share * step)) <= now + _SETTLED:
                    break
            moves = np.abs(new.log_chances - at.log_chances)[at.log_chances > -30]
            gain, long = now - value, moves.max() > _LONG_STEP
            at, now, own = new, value, own + share * step
            if gain < (_SETTLED if long else tolerance):
                return replace(at, separated=bool(long))
        return replace(at, converged=False)

    def ridged(
        self, at: ClassFit, columns: np.ndarray, ridge: np.ndarray, tolerance: float = 0.01
    ) -> ClassFit:
        """Of those columns alone, each under ``ridge |theta|² / 2``."""
        ridge, theta = ridge.repeat(len(self.contrasts)), np.zeros(at.theta.shape)
        theta[columns] = at.theta[columns]

        def aim(gram: np.ndarray, pull: np.ndarray, own: np.ndarray) -> np.ndarray:
            return own + damped_solve(gram + np.diag(ridge + 1e-12), pull - ridge * own)

        at = self.at(at.level, theta)
        return self.minimise(at, columns, aim, lambda own: ridge @ own**2 / 2, tolerance)

    def held(self, at: ClassFit, columns: np.ndarray, ridge: np.ndarray) -> ClassFit:
        """As `ridged`, but finite even if a column that has no ridge separates the classes."""
        found = self.ridged(at, columns, ridge)
        return self.eased.ridged(at, columns, ridge) if found.separated else found

    def unpenalised(self, columns: np.ndarray) -> ClassFit:
        return self.ridged(self.start, columns, np.zeros(len(columns)), _SETTLED)


class ClassLikelihood:
    """Minimises ``sum(w v deviance) / (2 sum(w v))`` plus a penalty on each column's size.

    That size is the root mean square of the column's slopes over the contrasts, and its penalty
    counts once for each contrast. A concave penalty is replaced by its tangent at each step.
    """

    per_decade = 10

    def __init__(self, sample: Sample, v: np.ndarray, unit: np.ndarray | None):
        loss = ClassLoss.of(sample, v)
        self.rows = float(loss.w.sum())
        sds = np.sqrt(loss.w @ loss.Z**2 / self.rows)
        self.unit = np.where(sds > 1e-12, sds, 1.0) if unit is None else unit
        self.loss, self.sds = replace(loss, Z=loss.Z / self.unit), sds / self.unit
        self.mean = sample.matrix.transposed_times(sample.w * v) / self.rows
        # Over this, the loss has the curvature of least squares, where MCP and SCAD bend aright.
        self.size = self.rows * loss.information

    def lambda_max(self, penalty: Penalty) -> float:
        held = penalty.factor > 0
        pulls = self._pulls(self.loss, self._start(penalty), penalty)[held] / penalty.factor[held]
        return float(pulls.max(initial=0)) * self.loss.information / max(penalty.l1_ratio, 1e-3)

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        at, loss = self._start(penalty), self.loss
        for lam in lams:
            before, at = at, self._minimise(loss, at, penalty, lam, 1e-3)
            if at.separated and loss is self.loss:
                loss = self.loss.eased
                at = self._minimise(loss, before, penalty, lam, 1e-3)
            yield self._point(penalty, lam, at, loss is not self.loss)

    def polished(self, penalty: Penalty, point: PathPoint) -> PathPoint:
        """`point` to full precision."""
        C, loss = self.loss.contrasts, self.loss.eased if point.eased else self.loss
        at = loss.at(C @ (point.intercept + point.coef @ self.mean), (C @ point.coef * self.unit).T)
        at = self._minimise(loss, at, penalty, point.lam, 1e-10)
        return self._point(penalty, point.lam, at, point.eased)

    def point(self, lam: float, at: ClassFit, slopes: np.ndarray, df: float) -> PathPoint:
        """`slopes` are those of `at` for the sample's own columns, as (columns, contrasts)."""
        coef, deviance = (slopes @ self.loss.contrasts).T, 2 * self.loss.value(at) / self.rows
        intercept = at.level @ self.loss.contrasts - coef @ self.mean
        return PathPoint(lam, intercept, coef, deviance, self.rows, df, at.converged, False, 1.0)

    def _start(self, penalty: Penalty) -> ClassFit:
        """The fit of the unpenalised columns."""
        free = np.flatnonzero((penalty.factor == 0) & (self.sds > 0))
        return self.loss.held(self.loss.start, free, np.zeros(len(free)))

    def _pulls(self, loss: ClassLoss, at: ClassFit, penalty: Penalty) -> np.ndarray:
        pulls = loss.Z.T @ loss.resid(at) / self.size
        return penalty.pooled(np.sqrt((pulls**2).mean(axis=1)))

    def _by_contrast(self, penalty: Penalty, columns: np.ndarray) -> Penalty:
        """The group penalty on the slopes of those columns."""
        groups = columns if penalty.groups is None else penalty.groups[columns]
        groups, m = np.unique(groups, return_inverse=True)[1], len(self.loss.contrasts)
        return replace(penalty, factor=penalty.factor[columns].repeat(m), groups=groups.repeat(m))

    def _minimise(
        self, loss: ClassLoss, at: ClassFit, penalty: Penalty, lam: float, tolerance: float
    ) -> ClassFit:
        """On the columns that are active or want to be, until no other does."""
        level, working = lam / self.loss.information, at.theta.any(axis=1)
        if not lam:
            columns = np.flatnonzero(self.sds)
            return loss.ridged(at, columns, np.zeros(len(columns)), tolerance)
        for turn in range(MAX_STEPS):
            wanted = self._pulls(loss, at, penalty) > penalty.levels(level)[0] * penalty.factor
            wanted &= (self.sds > 0) & ~working
            if not (wanted.any() or turn == 0 and working.any()):
                return at
            working |= wanted
            at = self._on_columns(loss, at, np.flatnonzero(working), penalty, level, tolerance)
        return replace(at, converged=False)

    def _on_columns(
        self,
        loss: ClassLoss,
        at: ClassFit,
        columns: np.ndarray,
        penalty: Penalty,
        level: float,
        tolerance: float,
    ) -> ClassFit:
        own = self._by_contrast(penalty, columns)
        l1 = own.levels(level)[0]

        def aim(gram: np.ndarray, pull: np.ndarray, theta: np.ndarray) -> np.ndarray:
            theta, tangent = theta.copy(), own.tangent(own.pooled(theta), level)
            factor = tangent / l1 if l1 else own.factor
            # The tangent lowers the sparse part alone, so the ridge goes into the Hessian.
            ridge = own.levels(level)[1] * own.factor
            gram, pull = gram / self.size + np.diag(ridge), pull / self.size - ridge * theta
            sparse = replace(own, factor=factor, l1_ratio=1.0)
            descend_on_groups(gram, pull, theta, sparse, l1, 1e-3 * tolerance / self.size)
            return theta

        def cost(theta: np.ndarray) -> float:
            return self.size * own.value(np.abs(theta), level)

        return loss.minimise(at, columns, aim, cost, tolerance)

    def _point(self, penalty: Penalty, lam: float, at: ClassFit, eased: bool) -> PathPoint:
        level, active = lam / self.loss.information, np.flatnonzero(at.theta.any(axis=1))
        own, theta = self._by_contrast(penalty, active), at.theta[active].ravel()
        l2 = own.levels(level)[1]
        df = 0.0
        if len(active):
            tangent = replace(own, factor=own.tangent(own.pooled(theta), level))
            df = shrunk_share(tangent, 1.0, theta) * np.sum(1 / (1 + l2 * own.factor))
        flat = is_flat(penalty, level, 1.0, 1 / self.size)
        return replace(
            self.point(lam, at, at.theta / self.unit[:, None], df), flat=flat, eased=eased
        )
