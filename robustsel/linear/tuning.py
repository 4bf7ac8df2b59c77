"""Fits a linear method along its path, and chooses lambda by BIC or by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..core.folds import Fold, mean_and_error
from ..core.parallel import SERIAL, Executor
from ..core.sample import Sample, linear_part
from ..exceptions import InputError
from ..robust.scales import r_squared
from .path import FinalFit, PathPoint, PathSolver, default_path, first_lowest, grid, score
from .penalties import Penalty

Prepare = Callable[
    [Sample, Executor, bool], tuple[PathSolver, Penalty]
]  # True: X may be overwritten


@dataclass(frozen=True)
class Path:
    """One row for each lambda, in the data's units, for the columns that ever enter."""

    lams: np.ndarray
    columns: np.ndarray
    intercepts: np.ndarray
    slopes: np.ndarray
    unit: np.ndarray  # turns a slope into the coefficient that is penalised
    bic: np.ndarray
    cv: np.ndarray | None = None
    cv_se: np.ndarray | None = None


@dataclass(frozen=True)
class Stages:
    """The weight rule and the fit as the threshold rose, for the columns that these fits use."""

    k: np.ndarray
    gamma: float
    scales: np.ndarray
    columns: np.ndarray
    intercepts: np.ndarray
    slopes: np.ndarray


@dataclass(frozen=True)
class LinearFit:
    intercept: float
    coef: np.ndarray
    lam: float
    scale: float
    cutoff: float  # in scales
    r_squared: float
    converged: bool
    exact: bool  # the scale is at the level of rounding error
    path: Path
    stages: Stages | None
    weights: np.ndarray
    outliers: np.ndarray

    @property
    def selected(self) -> np.ndarray:
        return np.flatnonzero(self.coef)

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.intercept + linear_part(X, self.coef)


def tune_lambda(
    sample: Sample,
    prepare: Prepare,
    lam: float | np.ndarray | None,
    folds: list[Fold] | None,
    rule: str,
    executor: Executor,
) -> LinearFit:
    """Fit at `lam`, or at the best of `lam` or of the default grid: by `folds`, or else by BIC."""
    solver, penalty = prepare(sample, executor, False)
    if lam is None:
        fits = default_path(solver, penalty)
    elif isinstance(lam, np.ndarray):
        fits = solver.fit_path(penalty, lam[::-1].tolist())
    else:
        above = [value for value in grid(solver, penalty)[: 4 * solver.per_decade] if value > lam]
        fits = solver.fit_path(penalty, [*above, lam])
    points = list(executor.track(fits, "path"))
    path = _path(solver, penalty, points)
    chosen = len(points) - 1 if isinstance(lam, float) else first_lowest(path.bic)
    final = solver.finalize(penalty, points[chosen])
    converged = all(point.converged for point in points)
    if folds is not None and not isinstance(lam, float):
        scored = executor.map(partial(_validate, sample, prepare, path.lams, final), folds, "folds")
        losses, weights, settled = map(np.array, zip(*scored))
        if not weights.any():
            raise InputError("cv's test rows are all outliers; use more of them.")
        cv, cv_se = mean_and_error(losses, weights)
        path, best = replace(path, cv=cv, cv_se=cv_se), cv.argmin()
        slack = cv_se[best] if rule == "1se" else 0
        chosen = int(np.argmax(cv <= cv[best] * (1 + 1e-6) + slack))
        final, converged = solver.finalize(penalty, points[chosen]), converged and all(settled)

    point = final.point
    intercept, coef = solver.data.in_data_units(point.intercept, point.coef)
    points[chosen] = point
    resid, trusted = (
        solver.data.resid(point.intercept, point.coef),
        final.weights * ~final.outliers,
    )
    return LinearFit(
        intercept=intercept,
        coef=coef,
        lam=point.lam,
        scale=final.scale,
        cutoff=final.cutoff,
        r_squared=r_squared(sample.y, resid, sample.w * trusted, sample.intercept),
        converged=bool(converged and point.converged),
        exact=final.scale < 2 * solver.data.resolution,
        path=replace(_path(solver, penalty, points), bic=path.bic, cv=path.cv, cv_se=path.cv_se),
        stages=_stages(solver, final),
        weights=final.weights,
        outliers=final.outliers,
    )


def _in_data_units(solver: PathSolver, fits: list) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that any of `fits` uses, and each fit's intercept and slopes on them."""
    data, coefs = solver.data, np.array([fit.coef for fit in fits])
    columns = np.flatnonzero(coefs.any(axis=0))
    slopes = coefs[:, columns] / data.divisor[columns]
    intercepts = np.array([fit.intercept for fit in fits])
    return columns, data.offset + intercepts - slopes @ data.centre[columns], slopes


def _path(solver: PathSolver, penalty: Penalty, points: list[PathPoint]) -> Path:
    columns, intercepts, slopes = _in_data_units(solver, points)
    unit = (solver.unit * solver.data.divisor)[columns]
    bic = np.array([score(point, penalty) for point in points])
    return Path(np.array([point.lam for point in points]), columns, intercepts, slopes, unit, bic)


def _stages(solver: PathSolver, final: FinalFit) -> Stages | None:
    stages = list(final.stages)
    if not stages:
        return None
    k, scales = np.array([(stage.k, stage.scale) for stage in stages]).T
    return Stages(k, stages[0].gamma, scales, *_in_data_units(solver, stages))


def _validate(
    sample: Sample, prepare: Prepare, lams: np.ndarray, pilot: FinalFit, fold: Fold
) -> tuple[np.ndarray, float, bool]:
    """One fold's summed loss at each lambda. Scaling and weights come from its training rows."""
    train, test = fold
    solver, penalty = prepare(sample.take(train), SERIAL, True)
    points = list(solver.fit_path(penalty, lams.tolist()))
    columns, intercepts, slopes = _in_data_units(solver, points)
    X, y = sample.X[np.ix_(test, columns)], sample.y[test]
    # Rows that the method rejects would only add noise to the standard error.
    w = sample.w[test] * pilot.weights[test]
    losses = [w @ solver.loss(y - a - X @ b, pilot.scale) for a, b in zip(intercepts, slopes)]
    return np.array(losses), float(w.sum()), all(point.converged for point in points)
