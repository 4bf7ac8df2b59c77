"""Fits a linear method along its path, and chooses lambda: by evidence, BIC or validation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..cells.imputation import refilled
from ..core.folds import Fold, mean_and_error
from ..core.parallel import SERIAL, Executor
from ..core.sample import Sample
from ..evidence.classes import ClassPosterior, weigh_classes
from ..evidence.signals import EvidenceSource
from ..evidence.weigh import TermPosterior, weigh_terms
from ..exceptions import InputError
from ..families import loss_of
from ..solvers.criteria import first_lowest
from ..solvers.design_effects import with_costs
from ..solvers.path import (
    FinalFit,
    PathPoint,
    PathSolver,
    bic_score,
    columns_in_use,
    default_path,
    grid,
)
from ..solvers.penalties import Penalty
from ..solvers.serial import unwhitened
from .class_solvers import ClassPath, WeightedClasses
from .evidence_path import LinearPath
from .fit import LinearFit, Path, Stages

# The last argument says that X may be overwritten.
Prepare = Callable[[Sample, Executor, bool], tuple[PathSolver, Penalty]]

FALSE_TERM_PRICE = 1.0  # in noise variances
_STILL_FALLING = 1e-3  # of the validated loss, over the last quarter of a decade


@dataclass(frozen=True)
class Tuning:
    """How to choose lambda."""

    lam: float | np.ndarray | None  # a value, candidates, or None for the default grid
    folds: list[Fold] | None = None
    rule: str = "min"
    by_evidence: bool = False  # it chooses lambda
    own_penalty: bool = True  # or else the evidence sets that too


@dataclass(frozen=True)
class _Traced:
    """A path, the point to take, and what chose it."""

    points: list[PathPoint]
    chosen: int
    final: FinalFit
    scores: dict[str, np.ndarray]
    evidence: EvidenceSource | None = None
    converged: bool = True
    memory: float | None = None


def tune_lambda(sample: Sample, prepare: Prepare, tuning: Tuning, executor: Executor) -> LinearFit:
    """Fit at the given lambda, or choose it by cross-validation, by the evidence or by BIC."""
    solver, penalty = prepare(sample, executor, False)
    if not tuning.own_penalty:
        return _linear_fit(solver, _evidence_path(solver, penalty))
    points = _fit_path(solver, penalty, tuning.lam, executor)
    if sample.is_dependent:
        penalty = with_costs(solver, penalty, points)
    bic, given = _bic(points, penalty), isinstance(tuning.lam, float)
    if tuning.by_evidence and not given:
        return _linear_fit(solver, _nearest_to_evidence(solver, penalty, points))
    chosen = len(points) - 1 if given else first_lowest(bic)
    traced = _Traced(points, chosen, solver.finalize(penalty, points[chosen]), {"bic": bic})
    if tuning.folds is not None and not given:
        traced = _cross_validated(sample, prepare, solver, penalty, traced, tuning, executor)
    return _linear_fit(solver, traced)


def by_evidence(solver: Any, factor: np.ndarray) -> LinearFit:
    """Return the default fit, under the row weights of `solver`."""
    return _linear_fit(solver, _evidence_path(solver, Penalty("mcp", factor)))


def standings(solver: Any, factor: np.ndarray) -> ClassPosterior | TermPosterior:
    """Return the posterior over the terms, under the row weights of `solver`."""
    if isinstance(solver, WeightedClasses):
        return weigh_classes(solver.data, solver.v, factor)
    return weigh_terms(solver.weighted_loss, factor)


def _evidence_path(solver: Any, penalty: Penalty) -> _Traced:
    low, high = penalty.box
    factor = np.where((low > 0) | (high < 0), 0, penalty.factor)  # such a slope cannot be 0
    weighed, memory, converged = standings(solver, factor), None, True
    if isinstance(weighed, ClassPosterior):
        points, excess, chosen = ClassPath(weighed, factor == 0, solver).trace()
        separated = solver.separates(points[chosen])
    else:
        points, excess, chosen = LinearPath(weighed, factor == 0, penalty.bounds).trace()
        separated = weighed.start.eased
        if white := weighed.in_time:
            points = [unwhitened(solver.weighted_loss, point) for point in points]
            memory, converged = white.memory.correlation, white.converged
    final = solver.conclude(replace(points[chosen], eased=separated))
    scores = {"bic": _bic(points, penalty), "excess": excess}
    return _Traced(points, chosen, final, scores, weighed.evidence, converged, memory)


def _nearest_to_evidence(solver: Any, penalty: Penalty, points: list[PathPoint]) -> _Traced:
    """Choose the point nearest to the posterior mean, with a cost for each doubtful term."""
    weighed = standings(solver, penalty.factor)
    excess = [weighed.excess(point.coef) for point in points]
    starts = np.unique(solver.data.sample.term_of, return_index=True)[1]
    used = np.array([columns_in_use(point.coef) for point in points])
    false = np.logical_or.reduceat(used, starts, axis=1) @ (1 - weighed.probability)
    chosen = first_lowest(np.array(excess) + FALSE_TERM_PRICE * false)
    scores = {"bic": _bic(points, penalty), "excess": np.array(excess)}
    return _Traced(
        points, chosen, solver.finalize(penalty, points[chosen]), scores, weighed.evidence
    )


def _cross_validated(
    sample: Sample,
    prepare: Prepare,
    solver: PathSolver,
    penalty: Penalty,
    by_bic: _Traced,
    tuning: Tuning,
    executor: Executor,
) -> _Traced:
    points = by_bic.points
    while True:
        lams = [point.lam for point in points]
        validate = partial(_validate, sample, prepare, lams, by_bic.final)
        scored = executor.map(validate, tuning.folds or [], "folds")
        losses, weights, settled = map(np.array, zip(*scored))
        if not weights.any():
            raise InputError("cv's test rows are all outliers; use more of them.")
        cv, cv_se = mean_and_error(losses, weights)
        if tuning.lam is not None or not (more := _beyond_the_edge(lams, cv, solver.per_decade)):
            break
        points = list(solver.fit_path(penalty, lams + more))
    slack = cv_se[cv.argmin()] if tuning.rule == "1se" else 0
    chosen = int(np.argmax(cv <= cv.min() * (1 + 1e-6) + slack))
    scores = {"bic": _bic(points, penalty), "cv": cv, "cv_se": cv_se}
    final = solver.finalize(penalty, points[chosen])
    return _Traced(points, chosen, final, scores, converged=all(settled))


def _linear_fit(solver: PathSolver, traced: _Traced) -> LinearFit:
    final, data, points = traced.final, solver.data, list(traced.points)
    converged = all(point.converged for point in [final.point, *points])
    point = points[traced.chosen] = final.point
    columns, intercepts, slopes = _in_data_units(solver, points)
    lambdas, unit = np.array([point.lam for point in points]), (solver.unit * data.divisor)[columns]
    return LinearFit(
        *data.in_data_units(point.intercept, point.coef),
        lam=point.lam,
        scale=final.scale,
        cutoff=final.cutoff,
        r_squared=solver.explained(final),
        converged=bool(converged and traced.converged),
        exact=final.scale < 2 * data.resolution,
        path=Path(lambdas, columns, intercepts, slopes, unit, **traced.scores),
        stages=_stages(solver, final),
        weights=final.weights,
        outliers=final.outliers,
        noise=final.noise,
        rival=final.rival,
        sensitivity=final.sensitivity,
        deviance=final.deviance,
        scores=final.scores,
        evidence=traced.evidence,
        memory=traced.memory,
        outlier_model=final.outlier_model,
        class_models=final.class_models,
        ceiling=final.ceiling,
    )


def _fit_path(
    solver: PathSolver, penalty: Penalty, lam: Any, executor: Executor
) -> list[PathPoint]:
    points: Iterable[PathPoint]
    if lam is None:
        points = (point for point, _ in default_path(solver, penalty))
    elif isinstance(lam, np.ndarray):
        points = solver.fit_path(penalty, lam[::-1].tolist())
    else:
        above = [v for v in grid(solver, penalty)[: 4 * solver.per_decade] if v > lam]
        points = solver.fit_path(penalty, [*above, lam])
    return list(executor.track(points, "path"))


def _bic(points: list[PathPoint], penalty: Penalty) -> np.ndarray:
    return np.array([bic_score(point, penalty) for point in points])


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
    columns = np.flatnonzero(columns_in_use(coefs))
    slopes = coefs[..., columns] / data.divisor[columns]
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
    sample = sample.columns(columns)
    # Rows that the method rejects would only add noise to the standard error.
    w = sample.w[test] * pilot.weights[test]
    if (family := loss_of(sample, pilot.weights)).has_baseline:
        # A fold is too small for a baseline of its own, so all rows give that.
        each = (family.deviance(sample.y, sample.predictor(0, b))[test] for b in slopes)
    else:
        held = sample.take(test)
        fitted = (held.predictor(a, b) for a, b in zip(intercepts, slopes))
        each = (solver.losses(held.y, eta, pilot.scale) for eta in fitted)
    losses = [w @ own for own in each]
    return np.array(losses), float(w.sum()), all(point.converged for point in points)
