"""What every linear solver offers: fits along a path of lambdas, scored by a robust BIC."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from math import inf, log
from typing import Any, Protocol

import numpy as np

from .._numba.descent import L1
from ..core.scales import OUTLIER_CUTOFF, beyond_cutoff, r_squared
from ..families.deviance import Deviance
from .criteria import bic, first_lowest
from .losses import Loss, SquaredLoss
from .penalties import Penalty
from .standardize import StandardizedSample


@dataclass(slots=True)  # a frozen one takes longer to make than a small fit does
class PathPoint:
    """The fit at one lambda, in the coordinates of the solver's scaled data."""

    lam: float
    intercept: Any  # a number, or one for each class
    coef: np.ndarray  # (columns,), or (classes, columns)
    variance: float  # the squared residual scale that BIC scores, or a family's mean deviance
    rows: float  # the weight of the rows behind it
    df: float
    converged: bool
    flat: bool  # the penalty is lost in the noise, so smaller lambdas add nothing
    dispersion: float | None = None  # a family's
    eased: bool = False  # the response was separated, and is pulled in to keep the slopes finite

    @property
    def misfit(self) -> float:
        if self.dispersion is None:
            return max(self.rows, 2.0) * log(self.variance)
        return self.rows * self.variance / self.dispersion


@dataclass(frozen=True)
class Stage:
    """The weight rule at one threshold, from which any row's weight can be recomputed."""

    k: float
    gamma: float
    scale: float
    intercept: float
    coef: np.ndarray


@dataclass(frozen=True)
class FinalFit:
    """The chosen point at full precision, with the weight and the standing of each row."""

    point: PathPoint
    weights: np.ndarray
    outliers: np.ndarray
    scale: float
    cutoff: float
    stages: tuple[Stage, ...] = ()
    noise: list[str] | None = None
    rival: int = 0
    sensitivity: float = 1.0  # see `LinearFit`
    deviance: Deviance | None = None
    scores: np.ndarray | None = None  # see `LinearFit`
    outlier_model: Any = None  # the same
    class_models: Sequence[Any] = ()  # the same
    ceiling: float = inf  # the same


class PathSolver(ABC):
    """A method prepared on one sample."""

    data: StandardizedSample
    loss: Loss = SquaredLoss(cap=4)
    per_decade = 20

    @abstractmethod
    def lambda_max(self, penalty: Penalty) -> float:
        """The lambda from which every penalised slope is zero."""

    @abstractmethod
    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]:
        """Fit at each of the falling `lams`, with warm starts."""

    @abstractmethod
    def finalize(self, penalty: Penalty, point: PathPoint) -> FinalFit:
        """Solve `point` to full precision, and judge the rows."""

    @property
    def unit(self) -> np.ndarray:
        """Turns a point's coefficients into the ones that are penalised."""
        return self.data.unit

    def least_misfit(self) -> float:
        """A bound below the misfit of every point, if one is cheap to find."""
        return -inf

    def joint_scores(self, point: PathPoint) -> np.ndarray:
        """Each column's squared t-ratio beside the others, or 0 if that is not cheap to find."""
        return np.zeros(len(point.coef))

    def resid(self, point: PathPoint) -> np.ndarray:
        return self.data.resid(point.intercept, point.coef)

    def losses(self, y: np.ndarray, predicted: np.ndarray, scale: float) -> np.ndarray:
        """What validation charges each row."""
        return self.loss(y - predicted, scale)

    def explained(self, final: FinalFit) -> float:
        """R-squared, on the rows that `final` trusts."""
        sample, trusted = self.data.sample, final.weights * ~final.outliers
        return r_squared(sample.y, self.resid(final.point), sample.w * trusted, sample.intercept)

    def by_residual(
        self, point: PathPoint, weights: np.ndarray, scale: float | None = None
    ) -> FinalFit:
        """Judge the rows by their residuals alone, against `scale` or else their M-scale."""
        data, resid = self.data, self.data.resid(point.intercept, point.coef)
        outliers, scale = beyond_cutoff(resid, data.sample, point.df + 1, data.resolution, scale)
        if data.sample.doubt is not None:  # a filled cell may account for the miss
            precision = data.sample.precision(point.coef / data.divisor, scale)
            outliers &= (precision == 1) | (np.abs(resid) * precision**0.5 > OUTLIER_CUTOFF * scale)
        return FinalFit(point, weights, outliers, scale, OUTLIER_CUTOFF)


class Tracer(Protocol):
    """What it takes to trace a path."""

    per_decade: int

    def lambda_max(self, penalty: Penalty) -> float: ...
    def fit_path(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[PathPoint]: ...
    def joint_scores(self, point: PathPoint) -> np.ndarray: ...


def columns_in_use(coef: np.ndarray) -> np.ndarray:
    """Which columns have any slope. They are the last axis of `coef`."""
    return np.asarray(coef.any(axis=tuple(range(coef.ndim - 1))))


def is_flat(penalty: Penalty, lam: float, weakest: float, noise: float) -> bool:
    """Whether lambda is negligible beside the gradient that the `noise` gives a weak column."""
    l1 = lam * penalty.l1_ratio
    return bool(l1 <= 0.02 * weakest * noise**0.5 and lam - l1 <= 1e-3 * weakest**2)


def charged_df(point: PathPoint, penalty: Penalty) -> float:
    if penalty.cost is None or not point.coef.any():
        return point.df
    return point.df * float(penalty.cost[columns_in_use(point.coef)].mean())


def bic_score(point: PathPoint, penalty: Penalty) -> float:
    df, shrunk = charged_df(point, penalty), penalty.kind in ("lasso", "group")
    return bic(point.misfit, point.rows, df, penalty.choices, shrunk)


def grid(solver: Tracer, penalty: Penalty) -> list[float]:
    """Fourteen decades of lambdas, from just above the largest."""
    top = solver.lambda_max(penalty) * (1 + 1e-6)
    return (top * _falling(solver.per_decade)).tolist() if top > 0 else [0.0]


@cache
def _falling(per_decade: int) -> np.ndarray:
    return 10 ** -(np.arange(14 * per_decade) / per_decade)


def default_path(
    solver: Tracer, penalty: Penalty, brief: bool = False
) -> Iterator[tuple[PathPoint, float]]:
    """Fit down the grid until the path flattens, or has far more terms than the best by BIC.

    Gives each point with its score. A `brief` path is only for finding that best, and ends as soon
    as it is well past.
    """
    lams = grid(solver, penalty)
    best, best_df, before = inf, 0.0, inf
    p, free = len(penalty.factor), int(np.count_nonzero(penalty.factor == 0))
    for point in solver.fit_path(penalty, lams):
        yield point, (value := bic_score(point, penalty))
        if value < best:
            best, best_df = value, point.df
        room = point.rows - 2 if p <= point.rows - 2 else (point.rows + free) / 2
        # Far down a concave path, a likelihood is slow to solve and of no use.
        hasty = point.dispersion is not None and (point.eased or penalty.shape != L1)
        if point.df > min(room, 2 * best_df + (20 if brief or hasty else 100)):
            return
        if hasty and value - point.misfit > best:  # even a perfect fit would not pay for its terms
            return
        if point.flat and point.lam < lams[0] / 100:
            return
        if brief and point.df == p and point.variance > before * (1 - 1e-6):
            return
        before = point.variance


def best_by_bic(solver: Tracer, penalty: Penalty) -> PathPoint:
    """The best point on the path, or on further ones that start from what it overlooked.

    Close columns can matter only through their difference, as revenue and cost do for profit. Each
    has hardly any pull alone, so a path would take them in last.
    """
    best = _best_on_path(solver, penalty)
    if penalty.shape == L1:
        return best
    price = log(max(best.rows, 2.0) * max(penalty.choices, 1) ** 2)
    freed = penalty
    while not best.coef[needed := solver.joint_scores(best) > price].all():
        freed = replace(freed, factor=freed.factor * ~needed)
        other = _best_on_path(solver, freed)
        if not bic_score(other, penalty) < bic_score(best, penalty) - price:
            break
        best = other
    return best


def _best_on_path(solver: Tracer, penalty: Penalty) -> PathPoint:
    least = solver.least_misfit() if isinstance(solver, PathSolver) else -inf
    points, scores = [], []
    for point, score in default_path(solver, penalty, brief=True):
        points.append(point)
        scores.append(score)
        # Even the closest fit would not pay for these terms, less one that may yet leave again.
        if point.df > 1 and (score - point.misfit) * (1 - 1 / point.df) > min(scores) - least:
            break
    return points[first_lowest(np.array(scores))]


def adaptive(solver: PathSolver, penalty: Penalty) -> Penalty:
    """Divide each column's penalty by its size in a lasso at half of the lambda that BIC picks."""
    lasso = replace(penalty, kind="lasso", l1_ratio=1.0)
    lam = best_by_bic(solver, lasso).lam
    *_, pilot = solver.fit_path(lasso, [lam, lam / 2])
    size = np.abs(pilot.coef) * solver.unit * (penalty.factor > 0)
    if not size.any():
        return penalty
    return replace(penalty, factor=penalty.factor / np.maximum(size / size.max(), 1e-3))
