"""Fits a linear method along its path, and chooses lambda by BIC or by cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..exceptions import InputError
from ..solvers.path import PathSolver, Step, Verdict, grid, lowest, score, trace
from ..solvers.penalty import Penalty
from ..solvers.sample import Disposable, Sample, linear_part
from ..solvers.scales import r_squared
from .folds import Fold, mean_and_error
from .work import QUIET, Work

Prepare = Callable[[Sample, Work], tuple[PathSolver, Penalty]]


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


def fit_path(
    sample: Sample,
    prepare: Prepare,
    lam: float | np.ndarray | None,
    folds: list[Fold] | None,
    rule: str,
    work: Work,
) -> LinearFit:
    """Fit at `lam`, or at the best of `lam` or of the default grid: by `folds`, or else by BIC."""
    solver, penalty = prepare(sample, work)
    if lam is None:
        walk = trace(solver, penalty)
    elif isinstance(lam, np.ndarray):
        walk = solver.walk(penalty, lam[::-1].tolist())
    else:
        above = [value for value in grid(solver, penalty)[: 4 * solver.per_decade] if value > lam]
        walk = solver.walk(penalty, [*above, lam])
    steps = list(work.track(walk, "path"))
    path = _path(solver, penalty, steps)
    chosen = len(steps) - 1 if isinstance(lam, float) else lowest(path.bic)
    verdict = solver.finish(penalty, steps[chosen])
    converged = all(step.converged for step in steps)
    if folds is not None and not isinstance(lam, float):
        scored = work.map(partial(_validate, sample, prepare, path.lams, verdict), folds, "folds")
        losses, weights, settled = map(np.array, zip(*scored))
        if not weights.any():
            raise InputError("cv's test rows are all outliers; use more of them.")
        cv, cv_se = mean_and_error(losses, weights)
        path, best = replace(path, cv=cv, cv_se=cv_se), cv.argmin()
        slack = cv_se[best] if rule == "1se" else 0
        chosen = int(np.argmax(cv <= cv[best] * (1 + 1e-6) + slack))
        verdict, converged = solver.finish(penalty, steps[chosen]), converged and all(settled)

    step = verdict.step
    intercept, coef = solver.data.in_data_units(step.intercept, step.coef)
    steps[chosen] = step
    resid, trusted = (
        solver.data.resid(step.intercept, step.coef),
        verdict.weights * ~verdict.outliers,
    )
    return LinearFit(
        intercept=intercept,
        coef=coef,
        lam=step.lam,
        scale=verdict.scale,
        cutoff=verdict.cutoff,
        r_squared=r_squared(sample.y, resid, sample.w * trusted, sample.intercept),
        converged=bool(converged and step.converged),
        exact=verdict.scale < 2 * solver.data.resolution,
        path=replace(_path(solver, penalty, steps), bic=path.bic, cv=path.cv, cv_se=path.cv_se),
        stages=_stages(solver, verdict),
        weights=verdict.weights,
        outliers=verdict.outliers,
    )


def _in_data_units(solver: PathSolver, fits: list) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that any of `fits` uses, and each fit's intercept and slopes on them."""
    data, coefs = solver.data, np.array([fit.coef for fit in fits])
    columns = np.flatnonzero(coefs.any(axis=0))
    slopes = coefs[:, columns] / data.divisor[columns]
    intercepts = np.array([fit.intercept for fit in fits])
    return columns, data.offset + intercepts - slopes @ data.centre[columns], slopes


def _path(solver: PathSolver, penalty: Penalty, steps: list[Step]) -> Path:
    columns, intercepts, slopes = _in_data_units(solver, steps)
    unit = (solver.unit * solver.data.divisor)[columns]
    bic = np.array([score(step, penalty) for step in steps])
    return Path(np.array([step.lam for step in steps]), columns, intercepts, slopes, unit, bic)


def _stages(solver: PathSolver, verdict: Verdict) -> Stages | None:
    stages = list(verdict.stages)
    if not stages:
        return None
    k, scales = np.array([(stage.k, stage.scale) for stage in stages]).T
    return Stages(k, stages[0].gamma, scales, *_in_data_units(solver, stages))


def _validate(
    sample: Sample, prepare: Prepare, lams: np.ndarray, pilot: Verdict, fold: Fold
) -> tuple[np.ndarray, float, bool]:
    """One fold's summed loss at each lambda. Scaling and weights come from its training rows."""
    train, test = fold
    solver, penalty = prepare(Disposable.of(sample.take(train)), QUIET)
    steps = list(solver.walk(penalty, lams.tolist()))
    columns, intercepts, slopes = _in_data_units(solver, steps)
    X, y = sample.X[np.ix_(test, columns)], sample.y[test]
    # Rows that the method rejects would only add noise to the standard error.
    w = sample.w[test] * pilot.weights[test]
    losses = [w @ solver.loss(y - a - X @ b, pilot.scale) for a, b in zip(intercepts, slopes)]
    return np.array(losses), float(w.sum()), all(step.converged for step in steps)
