"""Fits the additive model, by the steps in vignettes/methods.md."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..core.scales import r_squared
from ..families import family_of, loss_of
from ..families.deviance import deviance_of
from ..linear.awlasso import robust_solver
from ..linear.tuning import by_evidence
from ..outliers.self_paced import SCALED
from ..outliers.subsets import spread_rows
from ..solvers.path import best_by_bic
from ..solvers.penalties import Penalty
from ..solvers.standardize import standardize_sample
from .basis import Axis
from .blocks import CURVE, ROUGH, Blocks
from .final import Final, FinalLoss, final_parts, straight_parts
from .model import AdditiveFit, BlockContest, Part
from .row_weights import curve_features, weigh_by_curves
from .search import Search, State

ROWS_FOR_CURVES = 4  # for each column; with fewer, a search for curves only overfits
_SEARCHED_ROWS = 20_000


def searched_rows(sample: Sample) -> np.ndarray:
    """Those on which the blocks compete."""
    if len(sample.y) <= _SEARCHED_ROWS:
        return np.arange(len(sample.y))
    return np.sort(spread_rows(sample, _SEARCHED_ROWS))


def fit_additive(
    sample: Sample, curved: list[int], hidden: list[int], progress: Progress
) -> AdditiveFit:
    """The terms that are `curved` get a curve whatever the evidence, and the `hidden` get none."""
    # 1. The linear default says which rows to start from.
    too_few = sample.counts.sum() < ROWS_FOR_CURVES * sample.X.shape[1] and not curved
    rows = np.arange(len(sample.y)) if too_few else searched_rows(sample)
    part = sample if len(rows) == len(sample.y) else sample.take(rows)
    data, factor = standardize_sample(part, True, robust=True), np.ones(sample.X.shape[1])
    solver: Any = robust_solver(data, factor, SCALED, progress)
    learned, loss = solver.learned, solver.weighted_loss
    axes = _axes(part.take(np.flatnonzero(solver.v)), hidden)
    if too_few or not axes:
        if part is not sample:
            data = standardize_sample(sample, True, robust=True)
            solver = robust_solver(data, factor, SCALED, progress)
        return _straight(sample, axes, solver, factor)

    # 2. Lines, curves and pairs compete under its weights.
    point = best_by_bic(loss.solver(data.sample), Penalty("mcp", factor))
    chosen = np.flatnonzero([point.coef[axis.columns].any() for axis in axes])
    asked = {k for k, axis in enumerate(axes) if axis.term in curved}
    search = Search(Blocks(part, axes, part.w * loss.v), loss, asked)
    state = search.lines(data.sample.predictor(point.intercept, point.coef), point.df, chosen)
    state = search.refitted(search.with_curves(state, CURVE))
    state = search.refitted(search.with_pairs(search.with_curves(state, ROUGH)))

    # 3. The curves judge the rows, and the blocks compete again.
    features = curve_features(search, state, learned)
    learned = weigh_by_curves(part, learned, features, (loss.v > 0) * 1.0, progress)
    model, weights, settled = learned.model, learned.weights, learned.settled
    alpha, dispersion, family = 0.0, 1.0, family_of(sample)
    if not family.least_squares:
        pilot = settled.pilot
        alpha, dispersion = pilot.alpha, pilot.dispersion * settled.block.sample.worth
        # A pilot can be exact where the blocks are not yet, and then all would look uncertain.
        left = float(state.working.u @ state.working.resid**2) / loss.rows
        dispersion = max(dispersion, loss.dispersion * min(left, 0.01))
    v = weights.v * weights.precision
    loss = replace(loss, family=loss_of(part, v, alpha), v=v, dispersion=dispersion)
    state = search.reweighted(state, loss)
    state = search.refitted(search.with_pairs(state), averaged=True)

    # 4. Every row is weighed, and has its part in the slopes.
    if part is not sample:
        weights = model.weigh_rest(model.with_effects(sample), rows, weights, progress)
    family = family.overdispersed(alpha, family.exposure(sample))
    likelihood = FinalLoss(sample, family, weights.v * weights.precision, dispersion)
    final = final_parts(likelihood, axes, state, state.level + data.offset)
    fit = AdditiveFit(
        final.intercept, final.parts, 0.0, np.inf, 0.0, final.converged and settled.converged,
        likelihood.v, weights.outliers, weights.score, settled.noise.traits(), None, False,
        outlier_model=model, evidence=_contest(axes, state, final.parts),
    )  # fmt: skip
    return _described(fit, likelihood, final, alpha, data.resolution)


def _contest(axes: list[Axis], state: State, parts: list[Part]) -> BlockContest:
    assert state.contest
    terms = [axis.term for axis in axes]
    holds = np.zeros((len(state.blocks), max(terms) + 1), bool)
    holds[:, terms] = state.holds(len(axes))
    return BlockContest(state.contest, state.widths, len(state.eta), terms, holds, parts)


def _axes(sample: Sample, hidden: list[int]) -> list[Axis]:
    """One for each term that varies."""
    terms = np.setdiff1d(sample.term_of[sample.varying], hidden).tolist()
    starts = np.searchsorted(sample.term_of, [terms, np.add(terms, 1)])
    return [Axis.of(t, np.arange(a, b), sample.X, sample.w) for t, a, b in zip(terms, *starts)]


def _straight(sample: Sample, axes: list[Axis], solver: Any, factor: np.ndarray) -> AdditiveFit:
    fit = by_evidence(solver, factor)
    intercept, parts = straight_parts(sample, axes, fit)
    return AdditiveFit(
        intercept, parts, fit.scale, fit.cutoff, fit.r_squared, fit.converged, fit.weights,
        fit.outliers, fit.scores, fit.noise or [], fit.deviance, bool(axes), fit.evidence,
        fit.outlier_model,
    )  # fmt: skip


def _described(
    fit: AdditiveFit, likelihood: FinalLoss, final: Final, alpha: float, resolution: float
) -> AdditiveFit:
    """With its scale, and the share that it explains."""
    sample, family = likelihood.sample, likelihood.family
    eta, w = fit.predict(sample.X) + sample.predictor(0, None), sample.w * fit.weights
    if family.least_squares:
        resid, rows = sample.y - eta, fit.weights @ sample.counts
        variance = np.average(resid**2, weights=w) * rows / max(rows - final.df - 1, 1)
        explained = r_squared(sample.y, resid, w, True)
        return replace(fit, scale=max(float(variance**0.5), resolution), r_squared=explained)
    shift = family.shortfall(sample, fit.weights, eta)
    fit, eta = replace(fit, intercept=fit.intercept + shift), eta + shift
    found = replace(deviance_of(sample, eta, ~fit.outliers, final.df), alpha=alpha)
    return replace(fit, scale=found.dispersion**0.5, r_squared=found.explained, deviance=found)
