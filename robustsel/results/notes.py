"""Sentences on what looks wrong with a fit, and what to try."""

from collections.abc import Iterator

import numpy as np

from ..core.sample import Sample
from ..core.serial import Timeline
from ..design.identifiers import counts_rows
from ..design.spec import DesignSpec
from ..formula.columns import quoted
from ..inference.estimates import Estimates
from ..linear.fit import LinearFit
from ..linear.misfit import best_curve, streaks, suits_logarithm
from ..outliers.subsets import spread_rows
from ..report.summary import listing
from .cautions import MOST_OF_TOTAL, flagged_total, on_total, sets_aside
from .fit import Fit

_FAR_FROM_EFFECT = 1.5  # in standard errors
_CHECKED_ROWS, _CHECKED_COLUMNS = 3_000, 60


def on_outliers(spec: DesignSpec, sample: Sample, fit: Fit, y: np.ndarray) -> Iterator[str]:
    outliers = fit.outliers
    if sets_aside(fit) and 0 < (share := flagged_total(sample, outliers, y)) <= MOST_OF_TOTAL:
        yield on_total(spec, share)
    for number, codes in sample.codes.items():
        term, levels = spec.terms[number], spec.factors[spec.factor_terms()[number][0]].levels or []
        # Blanks have the code -1.
        rows, flags = (np.bincount(codes + 1, w, len(levels) + 1)[1:] for w in (None, outliers))
        lost = [
            f"{levels[k]!r} ({flags[k]:.0f} of {rows[k]})"
            for k in np.flatnonzero(flags > np.maximum(rows / 2, 1))
        ]
        if lost:
            yield (
                f"Most rows are flagged where {term} is {listing(lost)}, so the fit says little "
                "there. Such a level may need slopes of its own."
            )


def on_linear_fit(spec: DesignSpec, sample: Sample, fit: LinearFit) -> Iterator[str]:
    if fit.exact or len(fit.selected) > 500:
        return
    rows = spread_rows(sample, _CHECKED_ROWS)
    part, kept = sample.take(rows), ~fit.outliers[rows]
    if spec.intercept and not spec.offsets and suits_logarithm(part, fit.selected, kept):
        response = spec.response if "(" in str(spec.response) else quoted(spec.response)
        yield f"The response is positive and skewed: log({response}) suits a linear fit better."
    yield from on_curves(spec, sample, fit, sample.y - fit.predict(sample.X), sample.y)


def on_curves(
    spec: DesignSpec, sample: Sample, fit: LinearFit, resid: np.ndarray, y: np.ndarray
) -> Iterator[str]:
    """Residuals that run in streaks can pass for a curve, so those are looked for first."""
    if len(fit.selected) > 500:
        return
    order = np.flatnonzero(~fit.outliers)
    if sample.time is not None:
        order = Timeline.of(sample, ~fit.outliers).rows
    memory = 0.0 if _is_sorted(y[order]) else streaks(resid[order])
    # Rows that are sorted by a column have streaks wherever its curve is missed.
    sorted_by = [
        j for j in spec.direct[:_CHECKED_COLUMNS] if memory and _is_sorted(sample.X[order, j])
    ]
    if memory and not sample.is_dependent:
        yield (
            f"The residuals run in streaks: each correlates by {memory:.2f} with the row before. "
            "If the rows are in time order, pass time=, or else the selection and the intervals "
            "are too sure. If they come in groups, pass groups=."
        )
    rows = spread_rows(sample, _CHECKED_ROWS)
    part, kept = sample.take(rows), ~fit.outliers[rows]
    plain = spec.direct if len(spec.direct) <= _CHECKED_COLUMNS else fit.selected
    among = np.intersect1d(plain, spec.direct)[:_CHECKED_COLUMNS]
    curve = best_curve(part, fit.selected, kept, among, (1 - memory**2) / (1 + memory**2))
    if sorted_by and not curve:
        curve = best_curve(part, fit.selected, kept, np.array(sorted_by), 1.0)
    if curve:
        name = quoted(spec.sources[np.searchsorted(spec.direct, curve.column)])
        flagged = int(np.sum(~kept))
        taken = ""
        if curve.taken_in:
            taken = f", and take in {curve.taken_in / max(flagged, 1):.0%} of the flagged rows"
        yield (
            f"The response is curved in {name}. Adding "
            f"{f'log({name})' if curve.logarithmic else f'ns({name}, df=3)'} would explain about "
            f"{curve.share:.0%} of the residual variance{taken}. method='gam' finds such curves."
        )


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def on_forced_slopes(spec: DesignSpec, fit: LinearFit, effects: Estimates) -> list[str]:
    slopes = fit.coef[effects.columns]
    gaps = np.where(effects.known, np.abs(slopes - effects.coef) / effects.se, 0)
    k = int(gaps.argmax())
    label, term = spec.labels[effects.columns[k]], spec.terms[spec.term_of[effects.columns[k]]]
    note = (
        f"The slope of {label} is {slopes[k]:.3g} here, but effect({term!r}) finds "
        f"{effects.coef[k]:.3g}. A term that is forced in takes the credit for related columns "
        "that were left out or shrunk, so read its effect from effect()."
    )
    return [note] if gaps[k] > _FAR_FROM_EFFECT else []


def on_row_numbers(spec: DesignSpec, sample: Sample, fit: LinearFit, dropped: int) -> Iterator[str]:
    for j in np.intersect1d(fit.selected, spec.direct)[:_CHECKED_COLUMNS]:
        if counts_rows(sample.X[:, j], dropped):
            yield (
                f"{spec.labels[j]!r} is selected, but only counts the rows. If the table is "
                f"sorted, it stands in for that order: drop it with '- {quoted(spec.labels[j])}'."
            )
