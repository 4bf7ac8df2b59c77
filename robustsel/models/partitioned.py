"""Fits a Dask frame: the sample teaches the row weights, and every row settles the slopes."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..core.scales import beyond_cutoff, r_squared
from ..exceptions import InputError
from ..families import family_of
from ..families.deviance import Deviance
from ..linear.fit import LinearFit
from ..linear.tuning import by_evidence
from ..outliers.quantile_residuals import fit_law, outcomes
from ..partitions.drawing import DrawnDesign
from ..partitions.moments import Moments
from ..partitions.reading import Reader
from ..partitions.scan import Scan, Solution, Weigher, least_squares
from ..results.partitioned import InPartitions, PartitionedEstimator
from ..solvers.standardize import standardize_sample
from .linear import LinearOptions
from .stand_in import fit_stand_in


def refuse_refits(options: LinearOptions) -> None:
    if options.criterion == "cv":
        raise InputError("A Dask frame takes criterion='auto' or 'bic'; 'cv' needs it in memory.")
    if not options.least_squares:
        raise InputError("schedule='paper' needs the rows in memory; the default takes Dask.")


def fit_partitioned(model: Any, design: DrawnDesign, options: LinearOptions) -> InPartitions:
    """`model` is the method's class."""
    refuse_refits(options)
    sample, family = design.sample, family_of(design.spec)
    scan, drawn = _taught_by_sample(model, design, options)
    start, fits = np.r_[drawn.intercept, drawn.coef], []
    if family.least_squares:  # the residuals then hold no effect, however slight
        start = least_squares(replace(sample, w=sample.w * drawn.weights))

    def solve(moments: Moments, stand_in: Sample) -> np.ndarray:
        if family.least_squares:
            fits.append(fit_stand_in(stand_in, options, 1.0))
        else:
            information = moments.weight / moments.plain[0, 0] if len(start) > 1 else 1.0
            fits.append(fit_stand_in(stand_in, options, information, moments.plain_sd))
        return np.r_[fits[-1].intercept, fits[-1].coef]

    settled = scan.settle(start, solve)
    scan = scan.at(settled.baseline)
    converged = fits[-1].converged and drawn.converged and settled.converged
    fit = replace(fits[-1], converged=converged, noise=drawn.noise, cutoff=drawn.cutoff)
    fit = replace(fit, weights=np.empty(0), outliers=np.empty(0, bool))
    fit = replace(fit, outlier_model=drawn.outlier_model, ceiling=drawn.ceiling)
    finish = _least_squares_totals if family.least_squares else _family_totals
    fit, flagged, misfit = finish(scan, settled, sample, fit, drawn)

    moments, learned = settled.moments, {}
    if family.has_baseline:  # which takes up the intercept
        unmoved = np.zeros(family.baseline_size() - 1)
        learned = scan.weigher.family(sample).moved(unmoved, -fit.intercept)
        fit = replace(fit, intercept=0.0)
    size = len(fit.selected) + (family.baseline_size() or sample.intercept)
    bic = misfit + np.log(moments.kept) * size
    drawn = replace(drawn, intercept=fit.intercept, coef=fit.coef, rival=0)
    rows = model._trained(design, options, drawn)
    overview = replace(
        rows.state.overview, used=moments.used, dropped=design.counts.rows - moments.used,
        flagged=flagged, kept=moments.kept, bic=float(bic),
    )  # fmt: skip
    own = model, design.spec, design.rows, options, drawn, design.at_random, scan, settled
    state = replace(rows.state, fit=fit, overview=overview, learned=learned)
    return InPartitions(state, rows, PartitionedEstimator(*own))


def _taught_by_sample(
    model: Any, design: DrawnDesign, options: LinearOptions
) -> tuple[Scan, LinearFit]:
    """What the passes need, and the sample's own fit."""
    sample, executor = design.sample, options.executor
    data = standardize_sample(sample, options.standardize, model._scales_robustly(options))
    solver = model._solver(data, options, executor.track)
    drawn = by_evidence(solver, options.factor)
    alpha, eta = drawn.deviance.alpha if drawn.deviance else 0.0, drawn.predict(sample.X)
    baseline = family_of(sample).learn(sample, sample.plus_offset(eta), drawn.weights)
    is_whole = design.counts.used == design.counts.rows
    reader = Reader(design.spec, design.needs, sample.take(np.empty(0, int)), is_whole)
    kept = sample.X[drawn.weights > 0]
    weigher = Weigher(reader, drawn.outlier_model, alpha, np.median(kept, axis=0), baseline)
    return Scan(design.data, weigher, kept, drawn.sensitivity, executor, design.checksum), drawn


def _least_squares_totals(
    scan: Scan, settled: Solution, sample: Sample, fit: LinearFit, drawn: LinearFit
) -> tuple[LinearFit, int, float]:
    """The fit with its scale and R-squared; the flagged rows; minus twice the log likelihood."""
    moments, own, df = settled.moments, settled.stand_in, len(fit.selected) + sample.intercept
    resid = own.y - fit.predict(own.X)
    variance = np.average(resid**2, weights=own.w)
    misfit = np.log(2 * np.pi * max(variance * moments.weight / moments.rows, 1e-300)) + 1
    misfit = moments.kept * misfit - moments.log_weights
    if scan.weigher.model:
        scale = max(np.sqrt(variance * moments.rows / max(moments.rows - df, 1)), 1e-100)
        explained = r_squared(own.y, resid, own.w, sample.intercept)
        fit = replace(fit, scale=float(scale), r_squared=explained, exact=drawn.exact)
        return fit, moments.flagged, misfit
    scale = beyond_cutoff(sample.y - fit.predict(sample.X), sample, df, 1e-7 * drawn.scale)[1]
    level = np.average(sample.y, weights=sample.w) * sample.intercept
    totals = scan.totals(settled.coef, level, scale, None)
    explained = Deviance(totals.deviance, totals.least_null, 1.0).explained
    return replace(fit, scale=scale, r_squared=explained, exact=drawn.exact), totals.flagged, misfit


def _family_totals(
    scan: Scan, settled: Solution, sample: Sample, fit: LinearFit, drawn: LinearFit
) -> tuple[LinearFit, int, float]:
    """The same for a family."""
    family, moments, law = family_of(sample), settled.moments, None
    if not scan.weigher.model:
        eta = sample.predictor(fit.intercept, fit.coef)
        law = fit_law(sample.family, outcomes(sample, eta))
    elif sample.intercept:
        # As in memory, the kept rows' total is kept, whatever the likelihood.
        own, step = settled.stand_in, settled.coef - settled.aim
        moved = np.average(own.predictor(step[0], step[1:]), weights=own.w)
        shift = family.shift_to_total(moments.totals[0], moments.totals[1] * np.exp(moved))
        fit = replace(fit, intercept=fit.intercept + float(shift))
    null = family.null_intercept(sample, sample.w * (drawn.weights > 0)) * sample.intercept
    totals = scan.totals(np.r_[fit.intercept, fit.coef], null, drawn.scale, law)
    spare = max(moments.kept - len(fit.selected) - sample.intercept, 1)
    assert drawn.deviance
    found = replace(drawn.deviance, value=float(totals.deviance), null=totals.least_null)
    if not family.of_levels:
        found = replace(found, dispersion=max(float(totals.pearson / spare), 1e-28))
    fit = replace(fit, scale=found.dispersion**0.5, r_squared=found.explained, deviance=found)
    return replace(fit, exact=False), totals.flagged, float(totals.misfit)
