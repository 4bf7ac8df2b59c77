"""What every linear solver offers: a walk down a path of lambdas, scored by a robust BIC."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from math import inf, log
from typing import Any

import numpy as np

from .penalty import Penalty
from .scaled import Scaled
from .scales import m_scale

# Wraps an iterable of slow steps, with a label, to show their progress.
Track = Callable[[Iterable[Any], str], Iterable[Any]]

# A method that rejects no rows itself reports those beyond this many robust scales.
OUTLIER_CUTOFF = 3.0


@dataclass(frozen=True)
class Step:
    """The fit at one lambda, in the coordinates of the solver's scaled data."""

    lam: float
    intercept: float
    coef: np.ndarray
    variance: float  # the squared residual scale that BIC scores
    rows: float  # the weight of the rows behind it
    df: float
    converged: bool
    flat: bool  # the penalty is lost in the noise, so smaller lambdas add nothing


@dataclass(frozen=True)
class Stage:
    """The weight rule at one threshold, from which any row's weight can be recomputed."""

    k: float
    gamma: float
    scale: float
    intercept: float
    coef: np.ndarray


@dataclass(frozen=True)
class Verdict:
    """A finished step, with what it says of the rows."""

    step: Step
    weights: np.ndarray
    outliers: np.ndarray
    scale: float
    cutoff: float
    stages: tuple[Stage, ...] = ()


class PathSolver(ABC):
    """A method prepared on one sample."""

    data: Scaled
    per_decade = 20

    @abstractmethod
    def largest(self, penalty: Penalty) -> float:
        """The lambda from which every penalised slope is zero."""

    @abstractmethod
    def walk(self, penalty: Penalty, lams: Iterable[float]) -> Iterator[Step]:
        """Fit at each of the falling `lams`, with warm starts."""

    @abstractmethod
    def finish(self, penalty: Penalty, step: Step) -> Verdict:
        """Solve `step` to full precision, and judge the rows."""

    @property
    def unit(self) -> np.ndarray:
        """Turns a step's coefficients into the ones that are penalised."""
        return self.data.unit

    def loss(self, resid: np.ndarray, scale: float) -> np.ndarray:
        """The validation loss of each row: bounded, so that outliers cannot choose lambda."""
        return np.minimum(np.abs(resid), 4 * scale) ** 2

    def by_residual(self, step: Step, weights: np.ndarray, scale: float | None = None) -> Verdict:
        """Judge the rows by their residuals alone, against `scale` or else their M-scale."""
        resid, w = self.data.resid(step.intercept, step.coef), self.data.sample.w
        if scale is None:
            scale = m_scale(resid, w, step.df + 1)
        scale = max(scale, self.data.resolution)
        return Verdict(step, weights, np.abs(resid) > OUTLIER_CUTOFF * scale, scale, OUTLIER_CUTOFF)


def bic(variance: float, rows: float, df: float, columns: int, shrunk: bool = False) -> float:
    """An extended BIC, with a small-sample term that keeps it from the saturated model.

    The price of choosing among `columns` rises to the full ``2 log(columns)`` as they reach the
    number of rows. It is halved for `shrunk` slopes, which gain less from being chosen.
    """
    if df and rows - df <= 1:
        return inf
    rows = max(rows, 2.0)
    choice = log(max(columns, 1))
    price = log(rows) + (1 if shrunk else 2) * choice * min(choice / log(rows), 1)
    return rows * log(variance) + (df * price * rows / (rows - df - 1) if df else 0)


def score(step: Step, penalty: Penalty) -> float:
    return bic(
        step.variance, step.rows, step.df, penalty.choices, penalty.kind in ("lasso", "group")
    )


def grid(solver: PathSolver, penalty: Penalty) -> list[float]:
    """Ten decades of lambdas, from just above the largest."""
    top = solver.largest(penalty) * (1 + 1e-6)
    decades = np.arange(10 * solver.per_decade) / solver.per_decade
    return (top * 10**-decades).tolist() if top > 0 else [0.0]


def trace(solver: PathSolver, penalty: Penalty, brief: bool = False) -> Iterator[Step]:
    """Walk down the grid until the path flattens, or has far more terms than BIC's best.

    A `brief` path is only for finding that best, and ends as soon as it is well past.
    """
    lams = grid(solver, penalty)
    best, best_df, before = inf, 0.0, inf
    p, free = len(penalty.factor), int(np.count_nonzero(penalty.factor == 0))
    for step in solver.walk(penalty, lams):
        yield step
        if (value := score(step, penalty)) < best:
            best, best_df = value, step.df
        room = step.rows - 2 if p <= step.rows - 2 else (step.rows + free) / 2
        if step.df > min(room, 2 * best_df + (20 if brief else 100)):
            return
        if step.flat and step.lam < lams[0] / 100:
            return
        if brief and step.df == p and step.variance > before * (1 - 1e-6):
            return
        before = step.variance


def lowest(scores: np.ndarray) -> int:
    """The first of the scores that tie for lowest, as the steps of a concave penalty do."""
    return int(np.argmax(scores <= scores.min() + 1e-3))


def best_by_bic(solver: PathSolver, penalty: Penalty) -> Step:
    steps = list(trace(solver, penalty, brief=True))
    return steps[lowest(np.array([score(step, penalty) for step in steps]))]


def adaptive(solver: PathSolver, penalty: Penalty) -> Penalty:
    """Divide each column's penalty by its size in a lasso at half of the lambda that BIC picks."""
    lasso = replace(penalty, kind="lasso", l1_ratio=1.0)
    lam = best_by_bic(solver, lasso).lam
    *_, pilot = solver.walk(lasso, [lam, lam / 2])
    size = np.abs(pilot.coef) * solver.unit * (penalty.factor > 0)
    if not size.any():
        return penalty
    return replace(penalty, factor=penalty.factor / np.maximum(size / size.max(), 1e-3))
