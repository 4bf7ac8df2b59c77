"""Penalised maximum likelihood under fixed row weights, by proximal Newton steps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..core.sample import Sample
from ..families.family import Family
from .path import PathPoint, is_flat
from .penalties import HOLDS_ALL, Penalty
from .quadratic import Quadratic
from .separation import undetermined
from .standardize import StandardizedSample

MAX_STEPS = 300
PSEUDO_ROWS = 1.0  # of the fit without slopes, which are mixed into a response that is separated
# The squared change of the fit in a step, relative to the dispersion.
_PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-6, 1e-14
_RUNAWAY_STEP = 1e100  # of the linear predictor
_CHEAP_GRAM = 2e6  # in multiplications. A dearer one is kept for as long as it converges fast


@dataclass(frozen=True)
class Iterate:
    """A fit on the way, with each row's loss and derivatives. All are times the row's weight."""

    intercept: float
    coef: np.ndarray
    eta: np.ndarray
    loss: float
    score: np.ndarray
    curvature: np.ndarray


class Likelihood:
    """Minimises ``sum(w v deviance) / (2 sum(w v))`` plus a penalty.

    Inside, that is divided by the information at the fit without slopes, so that MCP and SCAD bend
    where they would in least squares.
    """

    per_decade = 8  # where it traces a path by itself, that only serves to pick columns

    def __init__(
        self, data: StandardizedSample, family: Family, v: np.ndarray, dispersion: float
    ) -> None:
        self.sample, self.family, self.dispersion = data.sample, family, dispersion
        sample, w, self.X = data.sample, data.sample.w * v, data.sample.matrix
        self.rows, self.null = float(w.sum()), family.null_intercept(sample, w)
        null_eta = sample.predictor(self.null, None)
        self.information = float(w @ family.information(sample.y, null_eta) / self.rows)
        self.u = w / self.rows / self.information
        self.noise = dispersion / self.information
        self.easing = null_eta, 1 / (self.rows * family.exposure_unit(sample) / PSEUDO_ROWS + 1)
        self.least_loss = float(self.u @ family.least_loss(sample.y))
        self.unit = _sds(sample, w / self.rows) if data.standardize else data.unit
        self._squares: Quadratic | None = None

    def lambda_max(self, penalty: Penalty) -> float:
        at = self._start(penalty)
        if at.loss - self.least_loss < 1e-13:
            return 0.0
        squares = self._quadratic(at)
        gradient = squares.gradient(self._state(squares, at))
        return squares.lambda_max(penalty, at.coef, gradient) * self.information

    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        at, eased = self._start(penalty), False
        squares = self._quadratic(at)
        independence = squares.independence(order := self._order(at))
        weakest = squares.weakest(penalty) * independence
        tolerance = min(_PATH_TOLERANCE, 1e-2 / self.rows, 1e-4 * independence**2)
        for lam in lams:
            before, level = at, lam / self.information
            at, converged = self._minimise(penalty, level, tolerance, order, at, eased)
            if not eased and self._runs_away(penalty, level, at):
                at, eased = self.at(before.intercept, before.coef, eased=True), True
                at, converged = self._minimise(penalty, level, tolerance, order, at, eased)
            flat = is_flat(penalty, level, weakest, self.noise / self.rows)
            yield self._point(penalty, lam, at, converged, flat, eased)

    def joint_scores(self, point: PathPoint) -> np.ndarray:
        """The squared t-ratios of the changes that one Newton step in all columns would make."""
        squares = self._quadratic(at := self.at(point.intercept, point.coef, point.eased))
        gradient = squares.gradient(self._state(squares, at))
        gains = squares.joint_gains(gradient)[1] if squares.gram else squares.pair_gains(gradient)
        return self.rows * gains / self.noise

    def polished(self, penalty: Penalty, point: PathPoint) -> PathPoint:
        """`point` to full precision."""
        at, level = self.at(point.intercept, point.coef, point.eased), point.lam / self.information
        self._squares = None
        at, done = self._minimise(
            penalty, level, _FINAL_TOLERANCE, self._order(at), at, point.eased
        )
        return self._point(penalty, point.lam, at, done, point.flat, point.eased)

    def at(
        self, intercept: float, coef: np.ndarray, eased: bool = False, eta: np.ndarray | None = None
    ) -> Iterate:
        eta = self.sample.predictor(intercept, coef) if eta is None else eta
        family, y, u = self.family, self.sample.y, self.u
        found = family.eased(y, eta, *self.easing) if eased else family.derivatives(y, eta)
        loss, score, curvature = found
        return Iterate(intercept, coef, eta, float(u @ loss), u * score, u * curvature)

    def unpenalised(self, free: Penalty) -> Iterate:
        """The fit without a penalty, wherever separation takes it."""
        return self._start(free)

    def sure(self, at: Iterate) -> np.ndarray:
        """The rows that are fitted all but without fail."""
        return (at.curvature < 1e-3 * self.u * self.information) & (self.u > 0)

    def _start(self, penalty: Penalty) -> Iterate:
        """The fit of the unpenalised columns."""
        coef = np.zeros(len(self.unit)).clip(*penalty.box) * self.sample.varying
        at = self.at(self.null * self.sample.intercept, coef)
        if penalty.factor.all() and not coef.any():
            return at
        return self._minimise(penalty, HOLDS_ALL, 1e-10, self._order(at), at, False)[0]

    def _order(self, at: Iterate) -> np.ndarray:
        return np.argsort(-np.abs(self.X.transposed_times(at.score)) / self.unit, kind="stable")

    def _quadratic(self, at: Iterate, damping: float = 1.0) -> Quadratic:
        u = np.maximum(at.curvature, 1e-14 * self.u * self.information) * damping
        self._squares = Quadratic(self.X, u, self.sample.intercept, self.unit)
        return self._squares

    def _state(self, squares: Quadratic, at: Iterate) -> np.ndarray:
        score = at.score - squares.u * (at.score.sum() / squares.u.sum() * self.sample.intercept)
        return self.X.transposed_times(score) if squares.gram else score

    def _minimise(
        self, penalty: Penalty, lam: float, tol: float, order: np.ndarray, at: Iterate, eased: bool
    ) -> tuple[Iterate, bool]:
        """A step that does not lower the objective is retaken with more curvature."""
        tol, last, damping = tol * self.noise, np.inf, 1.0
        dear = self.X.shape[0] * self.X.shape[1] ** 2 > _CHEAP_GRAM
        squares = self._squares
        keeps = squares is not None and squares.gram and dear

        def objective(at: Iterate) -> float:
            return at.loss + penalty.value(np.abs(at.coef) * self.unit, lam)

        now = objective(at)
        for _ in range(MAX_STEPS):
            squares = squares if squares and keeps else self._quadratic(at, damping)
            coef, state = at.coef.copy(), self._state(squares, at)
            screen, gradient = penalty.l1_ratio * lam, squares.gradient(state)
            done = squares.minimise(penalty, lam, screen, tol / 1e3, order, coef, state, gradient)
            change = coef - at.coef
            shift = at.score.sum() / squares.u.sum() * self.sample.intercept - squares.mean @ change
            move = shift + self.X.times(change)
            if not np.abs(move).max() < _RUNAWAY_STEP:  # the quadratic had no minimum
                damping, keeps = damping * 1e3, False
                continue
            size = float((squares.u * move) @ move)
            if size < 1e-28:
                return at, done
            new = self.at(at.intercept + shift, coef, eased, at.eta + move)
            value = objective(new)
            if not value <= now + 1e-13 * (abs(now) + 1):
                if size < tol / 1e3:  # only rounding is left
                    return at, done
                damping, keeps = damping * (1 if keeps else 4), False
                continue
            at, now = new, value
            if size * damping < tol:
                return at, done
            # Where a baseline takes back most of each step, the steps are far too short.
            for far in 2.0 ** np.arange(8 * (self.family.has_baseline and size > last / 2)):
                coef = at.coef + far * change
                new = self.at(at.intercept + far * shift, coef, eased, at.eta + far * move)
                if not objective(new) < now - tol or (coef != coef.clip(*penalty.box)).any():
                    break
                at, now = new, objective(new)
            keeps = size < last / 20 and squares.gram and dear
            keeps, damping, last = keeps and damping == 1, max(damping / 4, 1), size
        return at, False

    def _runs_away(self, penalty: Penalty, lam: float, at: Iterate) -> bool:
        """Whether some slopes that no penalty holds would grow without end."""
        sizes, factor = np.abs(at.coef) * self.unit, penalty.factor
        held = (penalty.tangent(sizes, lam) + penalty.levels(lam)[1] * factor > 0) | (sizes == 0)
        loose = np.flatnonzero(~held & (penalty.box != at.coef).all(axis=0))
        if not (self.family.can_separate() and len(loose)):
            return False
        if not ((sure := self.sure(at)).any() or self.family.has_baseline):
            return False
        part, used, coef = self.sample.columns(loose), self.u > 0, at.coef[loose]
        if self.family.has_baseline:
            # All the loose columns may order the events, or just one that lifts the highest risk.
            first = part.take(np.where(used, at.eta, -np.inf).argmax(0, keepdims=True)).dense().X[0]
            sizes = coef * (first - part.matrix.transposed_times(self.u) / self.u.sum())
            for own in (coef, coef * (sizes == sizes.max())):
                if self.family.is_monotone(part.y, used, part.matrix.times(own)):
                    return True
        return bool(sure.any() and undetermined(part, used, sure).any())

    def _point(
        self, penalty: Penalty, lam: float, at: Iterate, converged: bool, flat: bool, eased: bool
    ) -> PathPoint:
        loss = self.at(at.intercept, at.coef, eta=at.eta).loss if eased else at.loss
        deviance = max(2 * (loss - self.least_loss) * self.information, 0)
        df = (self._squares or self._quadratic(at)).df(penalty, lam / self.information, at.coef)
        point = PathPoint(lam, at.intercept, at.coef, deviance, self.rows, df, converged, flat)
        return replace(point, dispersion=self.dispersion, eased=eased)


def _sds(sample: Sample, u: np.ndarray) -> np.ndarray:
    X = sample.matrix
    mean = X.transposed_times(u) if sample.intercept else np.zeros(X.shape[1])
    sds = np.sqrt(X.gram_diagonal(u, mean))
    return np.where(sds > 1e-12, sds, 1.0)
