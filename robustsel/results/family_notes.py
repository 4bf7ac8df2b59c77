"""Sentences on what looks wrong with a fit to classes, counts or amounts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..core.sample import Sample
from ..design.spec import DesignSpec
from ..families import family_of
from ..formula.columns import Label, quoted
from ..linear.fit import LinearFit
from ..report.summary import listing
from .cautions import is_separated
from .notes import on_curves

_OFF_TOTAL = 0.05
_TESTED_COLUMNS = 200
_RARE_CLASS = 10  # rows


def on_family_fit(
    spec: DesignSpec, sample: Sample, fit: LinearFit, eta: np.ndarray
) -> Iterator[str]:
    family = family_of(sample)
    if family.by_class and spec.classes:
        rows = np.bincount(sample.y.astype(int), sample.counts)
        if rare := [repr(spec.classes[k]) for k in np.flatnonzero(rows < _RARE_CLASS)]:
            yield (
                f"Classes with under {_RARE_CLASS} rows: {listing(rare)}. Their slopes and "
                "probabilities are rough. Consider joining them to other classes."
            )
    if is_separated(spec, sample, fit) or family.by_class:
        return
    if fit.ceiling < np.inf and len(fit.selected):
        name = _furthest(spec, sample, fit, eta >= sample.predictor(fit.ceiling, None))
        yield (
            f"Where {name} is far out, the log link would predict far more than any response. So "
            f"no prediction exceeds {family.mean(np.array(fit.ceiling)):.4g}, before any offset. "
            "Check those values, or put the column's logarithm in the formula."
        )
    elif family.amounts(sample.y).any():
        yield from _on_total(spec, sample, fit, family.mean(eta))
    kept = np.flatnonzero(~fit.outliers)
    family = family.refitted(sample, eta, sample.w * fit.weights)
    if 0 < len(fit.selected) <= _TESTED_COLUMNS:
        labels, part = [spec.labels[j] for j in fit.selected], sample.columns(fit.selected)
        yield from family.on_assumptions(part.take(kept), eta[kept], labels)
    # One step of IRLS is least squares on these, so a curve there is a curve in the fit.
    information = family.information(sample.y, eta)
    information = information.clip(1e-3 * np.median(information))
    working = np.clip(family.derivatives(sample.y, eta)[1] / information, -1e3, 1e3)
    line = replace(sample, y=working, w=sample.w * information / information.mean())
    yield from on_curves(spec, replace(line, weight_type="precision"), fit, working, sample.y)


def _on_total(spec: DesignSpec, sample: Sample, fit: LinearFit, mean: np.ndarray) -> Iterator[str]:
    """Unless flagged responses alone explain it, which has a note of its own."""
    w, kept = sample.w, ~fit.outliers
    ratio = (w @ mean) / (w @ sample.y)
    among_kept = (w * kept) @ mean / ((w * kept) @ sample.y + 1e-300)
    if abs(np.log(among_kept)) < _OFF_TOTAL and ratio < 1 + _OFF_TOTAL:
        return
    rows = "" if ratio > 1 + _OFF_TOTAL else " on the kept rows"
    ratio, gaps = (
        (among_kept, w * kept * (mean - sample.y)) if rows else (ratio, w * (mean - sample.y))
    )
    worst = np.argsort(-gaps * np.sign(ratio - 1))
    count = int(np.argmax(gaps[worst].cumsum() / gaps.sum() > 0.8)) + 1
    note = f"The predictions add up to {ratio:.3g} times the total of {spec.response!r}{rows}."
    note += f" Most of that gap is in {count:,} of the {len(w):,} rows"
    if ratio < 1 or not len(fit.selected):
        yield (
            f"{note}, whose responses are far from their means. family='poisson' with "
            "method='lasso' matches the total."
        )
        return
    name = _furthest(spec, sample, fit, worst[:count])
    yield (
        f"{note}, where {name} is far out and the log link multiplies its effect. Check those "
        "values, or put its logarithm in the formula."
    )


def _furthest(spec: DesignSpec, sample: Sample, fit: LinearFit, rows: np.ndarray) -> Label:
    """The column that raises the predictions of these `rows` the most."""
    X = sample.X[:, fit.selected]
    pulls = (X[rows] - np.median(X, axis=0)) * fit.coef[fit.selected]
    column = fit.selected[pulls.sum(axis=0).argmax()]
    return quoted(spec.labels[column]) if column in spec.direct else spec.labels[column]
