"""The chosen blocks' slopes on every row, gathered into a part for each term and pair."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.matrix import row_slices
from ..core.sample import Sample
from ..families.family import Family
from ..linear.fit import LinearFit
from .basis import Axis, features_of
from .blocks import LINE, BasisBlock
from .model import Part
from .search import State

_MOST_PASSES, _TOLERANCE = 25, 0.1  # the squared change of the fit, in noise variances


@dataclass(frozen=True)
class FinalLoss:
    sample: Sample
    family: Family
    v: np.ndarray  # (rows,)
    dispersion: float


@dataclass(frozen=True)
class Final:
    intercept: float
    parts: list[Part]
    df: float
    converged: bool


@dataclass
class _Group:
    """The blocks of one term or pair, and sums over the kept rows."""

    axes: list[Axis]
    blocks: list[BasisBlock]
    at: np.ndarray  # among the thetas
    matrix: np.ndarray  # (features, thetas)
    sums: Any = 0.0  # of its features
    squares: Any = 0.0  # the cross products of its columns


def final_parts(likelihood: FinalLoss, axes: list[Axis], state: State, level: float) -> Final:
    """By Newton's steps, from the thetas of `state` and the intercept `level`."""
    sample, groups = likelihood.sample, _groups(axes, state.inside)
    sizes = [block.matrix.shape[1] for block in state.inside]
    ridge, theta = np.r_[0, state.ridge.repeat(sizes)], np.r_[level, state.theta]
    for _ in range(_MOST_PASSES):
        gram, pull = _one_pass(_with_baseline(likelihood, groups, theta), groups, theta)
        covariance = np.linalg.inv(gram + np.diag(ridge + 1e-12 * gram.diagonal() + 1e-300))
        pull -= ridge * theta
        theta = theta + (step := covariance @ pull)
        if converged := bool(likelihood.family.least_squares or step @ pull < _TOLERANCE):
            break

    total, edf = sample.w @ (likelihood.v > 0), 1 - ridge * covariance.diagonal()
    covariance *= state.variance if likelihood.family.least_squares else 1.0
    intercept, parts = float(theta[0]), []
    for group in groups:
        own, mean = theta[group.at], group.sums / total
        coef, (values, vectors) = (
            group.matrix @ own,
            np.linalg.eigh(covariance[group.at][:, group.at]),
        )
        root = group.matrix @ (vectors * np.sqrt(values.clip(0)))
        size = float(max(own @ group.squares @ own / total - (mean @ coef) ** 2, 0) ** 0.5)
        shape, freedom = _shape(sample, group.axes, group.blocks), float(edf[group.at].sum())
        parts.append(Part(shape, group.axes, mean, coef, root, freedom, size))
        intercept += float(mean @ coef)
    parts.sort(key=lambda part: -part.size)
    return Final(intercept, parts, float(edf[1:].sum()), converged)


def _groups(axes: list[Axis], blocks: list[BasisBlock]) -> list[_Group]:
    ends, groups = 1 + np.cumsum([block.matrix.shape[1] for block in blocks], dtype=int), []
    for key in dict.fromkeys(block.axes for block in blocks):
        own = [(block, end) for block, end in zip(blocks, ends) if block.axes == key]
        at = np.concatenate([np.arange(end - block.matrix.shape[1], end) for block, end in own])
        matrix = np.hstack([block.matrix for block, _ in own])
        groups.append(_Group([axes[k] for k in key], [block for block, _ in own], at, matrix))
    return groups


def _with_baseline(likelihood: FinalLoss, groups: list[_Group], theta: np.ndarray) -> FinalLoss:
    """Any baseline needs every row's linear predictor, so it takes a pass of its own."""
    sample, family = likelihood.sample, likelihood.family
    if not family.has_baseline:
        return likelihood
    eta = sample.predictor(theta[0], None)
    for rows in row_slices(len(eta), 64):
        for group in groups:
            eta[rows] += features_of(group.axes, sample.X[rows]) @ group.matrix @ theta[group.at]
    return replace(likelihood, family=family.refitted(sample, eta, sample.w * likelihood.v))


def _one_pass(
    likelihood: FinalLoss, groups: list[_Group], theta: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian and the score. Only a block of rows is expanded at a time."""
    sample, family, kept = likelihood.sample, likelihood.family, np.flatnonzero(likelihood.v > 0)
    gram = np.zeros((len(theta),) * 2)
    pull = np.zeros(len(theta))
    offset = sample.predictor(0, None)
    for group in groups:
        group.sums = group.squares = 0.0
    for block in row_slices(len(kept), 64):
        rows = kept[block]
        X = sample.matrix.rows(rows)
        w = sample.w[rows]
        A = np.ones((len(rows), len(theta)), order="F")
        for group in groups:
            features = features_of(group.axes, X)
            A[:, group.at] = own = features @ group.matrix
            group.sums, group.squares = group.sums + w @ features, group.squares + (own.T * w) @ own
        own_family = family if family.extra is None else replace(family, extra=family.extra[rows])
        _, score, curvature = own_family.derivatives(sample.y[rows], A @ theta + offset[rows])
        w = w * likelihood.v[rows] / likelihood.dispersion
        pull += (w * score) @ A
        A *= np.sqrt(w * curvature)[:, None]
        gram += A.T @ A
    return gram, pull


def straight_parts(sample: Sample, axes: list[Axis], fit: LinearFit) -> tuple[float, list[Part]]:
    """A linear fit as an intercept and parts, which have no bands."""
    kept, parts = np.flatnonzero(fit.weights > 0), []
    X, w = sample.matrix.rows(kept), sample.w[kept]
    for axis in (replace(axis, cosines=0) for axis in axes if fit.coef[axis.columns].any()):
        features, coef = axis.features(X), fit.coef[axis.columns] * axis.unit
        mean = np.average(features, 0, w)
        size = float(np.average(((features - mean) @ coef) ** 2, weights=w) ** 0.5)
        shape, root = _shape(sample, [axis], []), np.zeros((len(coef), 0))
        parts.append(Part(shape, [axis], mean, coef, root, float(np.count_nonzero(coef)), size))
    return float(np.average(fit.predict(X), weights=w)), sorted(parts, key=lambda part: -part.size)


def _shape(sample: Sample, axes: list[Axis], blocks: list[BasisBlock]) -> str:
    if len(axes) == 2:
        return "pair"
    if axes[0].term in sample.codes:
        return "factor"
    straight = len(axes[0].columns) == 1 and all(block.kind == LINE for block in blocks)
    return "line" if straight else "curve"
