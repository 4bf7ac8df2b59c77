"""Fits a linear method along its path, and chooses lambda: by BIC, AICc or cross-validation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._numba.descent import L1
from ..cells.imputation import refilled
from ..core.folds import Fold, mean_and_error
from ..core.parallel import SERIAL, Executor
from ..core.sample import Sample
from ..exceptions import InputError
from ..solvers.criteria import column_price, first_lowest, search_df
from ..solvers.design_effects import with_costs
from ..solvers.path import (
    FinalFit,
    PathPoint,
    PathSolver,
    Score,
    aicc_score,
    bic_score,
    charged_df,
    default_path,
    grid,
)
from ..solvers.penalties import Penalty
from .fit import Choice, LinearFit, Path, Stages

# The last argument says that X may be overwritten.
Prepare = Callable[[Sample, Executor, bool], tuple[PathSolver, Penalty]]

CLEARLY_BETTER = 2.0  # in AICc
FAMILY_MARGIN = 2.0  # times that, since skewed scores make a deviance noisier
CLEAR_GAP, FAMILY_GAP = 3.0, 2.0  # multiples of the t-ratio at which BIC takes a column
_STILL_FALLING = 1e-3  # of the validated loss, over the last quarter of a decade


@dataclass(frozen=True)
class Tuning:
    """How to choose lambda."""

    lam: float | np.ndarray | None  # a value, candidates, or None for the default grid
    folds: list[Fold] | None = None
    rule: str = "min"
    dense: str | None = None  # the penalty of a dense fit, to compete with BIC's sparse one


def tune_lambda(sample: Sample, prepare: Prepare, tuning: Tuning, executor: Executor) -> LinearFit:
    """Fit at the given lambda, or at the best: by the folds if there are any, or else by BIC."""
    solver, penalty = prepare(sample, executor, False)
    lam, choice, scores = tuning.lam, None, dict[str, np.ndarray]()
    points, bic = _fit_path(solver, penalty, lam, bic_score, executor)
    if sample.clusters is not None:
        penalty = with_costs(solver, penalty, points)
        bic = _bic(points, penalty)
    chosen = len(points) - 1 if isinstance(lam, float) else first_lowest(bic)
    converged = True
    if tuning.dense and not isinstance(lam, float):
        other = replace(penalty, kind=tuning.dense)
        dense, aicc = _fit_path(solver, other, lam, aicc_score, executor)
        best = first_lowest(aicc)
        choice = _sparse_or_dense(solver, penalty, points[chosen], other, dense[best])
        if choice.dense:
            penalty, points, chosen = other, dense, best
            bic, scores["aicc"] = _bic(points, penalty), aicc
    final = solver.finalize(penalty, points[chosen])
    if tuning.folds is not None and not isinstance(lam, float):
        while True:
            lams = [point.lam for point in points]
            scored = executor.map(
                partial(_validate, sample, prepare, lams, final), tuning.folds, "folds"
            )
            losses, weights, settled = map(np.array, zip(*scored))
            if not weights.any():
                raise InputError("cv's test rows are all outliers; use more of them.")
            cv, cv_se = mean_and_error(losses, weights)
            if lam is not None or not (more := _beyond_the_edge(lams, cv, solver.per_decade)):
                break
            points = list(solver.fit_path(penalty, lams + more))
            bic = _bic(points, penalty)
        slack = cv_se[cv.argmin()] if tuning.rule == "1se" else 0
        chosen, scores = (
            int(np.argmax(cv <= cv.min() * (1 + 1e-6) + slack)),
            dict(cv=cv, cv_se=cv_se),
        )
        final, converged = solver.finalize(penalty, points[chosen]), all(settled)

    point, data = final.point, solver.data
    converged = converged and point.converged and all(point.converged for point in points)
    points[chosen] = point
    columns, intercepts, slopes = _in_data_units(solver, points)
    lambdas, unit = np.array([point.lam for point in points]), (solver.unit * data.divisor)[columns]
    return LinearFit(
        *data.in_data_units(point.intercept, point.coef),
        lam=point.lam,
        scale=final.scale,
        cutoff=final.cutoff,
        r_squared=solver.explained(final),
        converged=bool(converged),
        exact=final.scale < 2 * data.resolution,
        path=Path(lambdas, columns, intercepts, slopes, unit, bic, **scores),
        stages=_stages(solver, final),
        weights=final.weights,
        outliers=final.outliers,
        choice=choice,
        noise=final.noise,
        rival=final.rival,
        sensitivity=final.sensitivity,
        deviance=final.deviance,
        scores=final.scores,
    )


def _fit_path(
    solver: PathSolver, penalty: Penalty, lam: Any, score: Score, executor: Executor
) -> tuple[list[PathPoint], np.ndarray]:
    if lam is None:
        scored = default_path(solver, penalty, score is aicc_score, score)
    else:
        if isinstance(lam, np.ndarray):
            lams = lam[::-1].tolist()
        else:
            lams = [v for v in grid(solver, penalty)[: 4 * solver.per_decade] if v > lam] + [lam]
        scored = ((point, score(point, penalty)) for point in solver.fit_path(penalty, lams))
    points, scores = zip(*executor.track(scored, "path"))
    return list(points), np.array(scores)


def _bic(points: list[PathPoint], penalty: Penalty) -> np.ndarray:
    return np.array([bic_score(point, penalty) for point in points])


def _sparse_or_dense(
    solver: Any, penalty: Penalty, sparse: PathPoint, other: Penalty, dense: PathPoint
) -> Choice:
    """The sparse fit stands, unless AICc expects the dense one to predict clearly better."""

    price = column_price(sparse.rows, penalty.choices)

    def t_ratios(point: PathPoint) -> np.ndarray:
        ratios = np.abs(solver.t_ratios(point)) / (1 if penalty.cost is None else penalty.cost**0.5)
        return ratios[(point.coef != 0) & (penalty.factor > 0)]

    def expected(point: PathPoint, penalty: Penalty) -> float:
        # The lasso's shrinkage pays for its search.
        searched = 0.0 if penalty.shape == L1 else search_df(t_ratios(point), price)
        return aicc_score(replace(point, df=point.df + searched), penalty)

    sparse_aicc, dense_aicc = expected(sparse, penalty), expected(dense, other)
    gain = sparse_aicc - dense_aicc if np.isfinite(dense_aicc) else 0.0
    # The gain's standard deviation grows as the root of the number of columns that differ.
    margin = CLEARLY_BETTER * max(1, (dense.df - sparse.df) / 5) ** 0.5
    family = sparse.dispersion is not None
    margin *= FAMILY_MARGIN if family else 1
    if gain > margin:
        # Where many small slopes are real, some middling ones are too. A family may have one.
        ratios = np.sort(t_ratios(sparse)) / price**0.5
        gap = len(ratios) > 2 and ratios[1] > FAMILY_GAP if family else (ratios > CLEAR_GAP).all()
        margin *= 5 if gap else 1
    wins = gain > margin * charged_df(replace(dense, df=1), other)
    sizes = (int(np.count_nonzero(fit.coef)) for fit in (sparse, dense))
    return Choice((other if wins else penalty).kind, bool(wins), gain, *sizes)


def _beyond_the_edge(lams: list[float], cv: np.ndarray, per_decade: int) -> list[float]:
    """Two more decades of lambdas, if the loss is lowest at the last and still falling there."""
    before = cv[max(len(cv) - 1 - per_decade // 4, 0)]
    if (
        cv.argmin() < len(cv) - 1
        or cv[-1] >= before * (1 - _STILL_FALLING)
        or len(cv) > 14 * per_decade
    ):
        return []
    return (lams[-1] * 10 ** -(np.arange(1, 2 * per_decade + 1) / per_decade)).tolist()


def _in_data_units(solver: PathSolver, fits: list) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that any of `fits` uses, and each fit's intercept and slopes on them."""
    data, coefs = solver.data, np.array([fit.coef for fit in fits])
    columns = np.flatnonzero(coefs.any(axis=0))
    slopes = coefs[:, columns] / data.divisor[columns]
    intercepts = np.array([fit.intercept for fit in fits])
    return columns, data.offset + intercepts - slopes @ data.centre[columns], slopes


def _stages(solver: PathSolver, final: FinalFit) -> Stages | None:
    stages = list(final.stages)
    if not stages:
        return None
    k, scales = np.array([(stage.k, stage.scale) for stage in stages]).T
    return Stages(k, stages[0].gamma, scales, *_in_data_units(solver, stages))


def _validate(
    sample: Sample, prepare: Prepare, lams: list[float], pilot: FinalFit, fold: Fold
) -> tuple[np.ndarray, float, bool]:
    """One fold's summed loss at each lambda. Only its training rows teach anything."""
    train, test = fold
    sample = refilled(sample, train)
    solver, penalty = prepare(sample.take(train), SERIAL, True)
    points = list(solver.fit_path(penalty, lams))
    columns, intercepts, slopes = _in_data_units(solver, points)
    X, y = sample.X[np.ix_(test, columns)], sample.y[test]
    offset = 0 if sample.offset is None else sample.offset[test]
    # Rows that the method rejects would only add noise to the standard error.
    w = sample.w[test] * pilot.weights[test]
    losses = [
        w @ solver.losses(y, a + offset + X @ b, pilot.scale) for a, b in zip(intercepts, slopes)
    ]
    return np.array(losses), float(w.sum()), all(point.converged for point in points)
