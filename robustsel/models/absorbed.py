"""Fits a design with absorbed factors. Their effects then become offsets of the result."""

from dataclasses import replace

import numpy as np

from ..core.sample import Sample
from ..core.scales import beyond_cutoff
from ..design.design import Design
from ..design.spec import Blocks
from ..families import family_of
from ..families.deviance import deviance_of
from ..linear.awlasso import absorbed_weights
from ..linear.fit import LinearFit
from ..outliers.quantile_residuals import quantile_residuals
from ..outliers.self_paced import Schedule
from ..report.summary import listing
from ..storage.within import Absorber
from .linear import LinearOptions
from .stand_in import fit_stand_in


def fit_absorbed(
    design: Design, options: LinearOptions, schedule: Schedule | None
) -> tuple[Design, LinearFit, float]:
    """Under the outlier model's weights if there is a `schedule`, and otherwise on all rows.

    The last result is the levels' degrees of freedom, beyond the intercept's.
    """
    sample, absorber = design.sample, Absorber(design.sample)
    factor, progress = options.factor, options.executor.track
    learned = absorbed_weights(absorber, factor, schedule, progress) if schedule else None
    v = learned.weights.v * learned.weights.precision if learned else np.ones(len(sample.y))
    within = absorber.within(v)
    fit = fit_stand_in(within.sample, options, within.u.sum() / (sample.w @ v))
    intercept, effects = absorber.effects(v, fit.coef, within.eta)
    path = replace(fit.path, intercepts=intercept + _shifts(sample, v, fit))
    fit = replace(fit, intercept=intercept, path=path, converged=fit.converged and within.converged)
    design = _with_offsets(design, absorber, effects, _notes(design, absorber, within.sample))

    sample, df = design.sample, len(fit.selected) + absorber.used_levels(v)
    explained = Absorber(sample).explained(v, sample.predictor(fit.intercept, fit.coef))
    eta, w = sample.predictor(fit.intercept, fit.coef), sample.w * v
    if absorber.family.least_squares:
        rows, resid = sample.counts @ v, sample.y - eta
        scale = np.sqrt(np.average(resid**2, weights=w) * rows / max(rows - df, 1))
        flagged = beyond_cutoff(resid, sample, df, 1e-7 * scale)[0]
        fit = replace(fit, scale=max(float(scale), 1e-100), r_squared=explained)
    else:
        flagged = np.abs(quantile_residuals(sample, eta)) > fit.cutoff
        found = deviance_of(sample, eta, v > 0, df - 1)
        null = found.value / (1 - explained) if explained < 1 else found.null
        found = replace(found, null=null, separated=within.separated is not None)
        fit = replace(fit, scale=found.dispersion**0.5, r_squared=explained, deviance=found)
    fit = replace(fit, weights=v, outliers=flagged)
    if learned:
        settled = fit.converged and learned.settled.converged
        fit = replace(fit, outliers=learned.weights.outliers, scores=learned.weights.score)
        fit = replace(fit, noise=learned.model.noise.traits(), cutoff=np.inf, converged=settled)
        view = replace(learned.model.view, absorbed=effects)
        fit = replace(fit, outlier_model=replace(learned.model, view=view))
    return design, fit, absorber.used_levels(v) - 1


def _shifts(sample: Sample, v: np.ndarray, fit: LinearFit) -> np.ndarray:
    """How the intercept differs along the path from the chosen fit's."""
    mean = sample.matrix.transposed_times(sample.w * v) / (sample.w @ v)
    return np.asarray(mean @ fit.coef - fit.path.slopes @ mean[fit.path.columns])


def _notes(design: Design, absorber: Absorber, within: Sample) -> list[str]:
    notes, levels = [], absorber.levels
    sizes = levels.of_rows(levels.sums(np.ones(len(within.y))))
    if alone := np.count_nonzero((sizes == 1).any(axis=0)):
        notes.append(
            f"Rows that are alone in their level, and so say nothing of the slopes: {alone:,}."
        )
    if len(lost := np.flatnonzero(design.sample.varying & ~within.varying)):
        labels = listing([design.spec.labels[j] for j in lost])
        notes.append(f"Absorbed by the factors after '|', so left at 0: {labels}.")
    return notes


def _with_offsets(
    design: Design, absorber: Absorber, effects: list[np.ndarray], notes: list[str]
) -> Design:
    spec, rows, sample = design.spec, design.rows, design.sample
    assert sample.absorbed is not None
    found = [replace(f, effects=f.effects + own) for f, own in zip(spec.absorbed, effects)]
    numbers = [f for f in spec.offsets if f.effects is None]
    blocks = [
        Blocks(len(numbers) + a, len(numbers) + b, *parts)
        for (a, b), parts in absorber.levels.blocks(np.ones(len(sample.y), bool)).items()
        if np.ptp(parts[0])
    ]
    spec = replace(spec, offsets=numbers + found, blocks=blocks)
    levels = np.sum([own[codes] for own, codes in zip(effects, sample.absorbed.T)], axis=0)
    moved = family_of(sample).with_offset(sample, levels)
    taken = (
        None if moved.offset is not None else levels + (0 if rows.offset is None else rows.offset)
    )
    rows = replace(rows, sample=moved, offset=taken)
    return replace(design, spec=spec, rows=rows, notes=list(dict.fromkeys(design.notes + notes)))
