"""Finds how the terms of a formula relate to the numbers in the data.

A code such as -9 is only recognisable in the data's own units, so the fit has to undo a term such
as ``scale(x)``, and to find x among the columns of ``bs(x)``.
"""

from dataclasses import replace

import numpy as np

from ..core.sample import RESPONSE, Sample
from ..formula.factors import Factor
from .coded_curves import coded_curves
from .inputs import Inputs
from .spec import DesignSpec, Product

# A logarithm to another base is a multiple of the natural one, so it needs no entry.
_TRANSFORMS = np.positive, np.log, np.sqrt, np.log1p
_PROBED_ROWS, _MOST_COLUMNS = 2_000, 200
# Their columns are near zero in most rows, so they mislead even where no number can replace them.
_LOCAL = "bs", "cc", "te"


def with_sources(spec: DesignSpec, sample: Sample, inputs: Inputs) -> Sample:
    """Add to `sample` all that is known of the numbers behind its terms."""
    return replace(
        sample,
        rescalings=_rescalings(spec, sample, inputs),
        derived=_derived_terms(spec, sample, inputs),
        coded_curves=coded_curves(spec, sample, inputs),
    )


def _rescalings(spec: DesignSpec, sample: Sample, inputs: Inputs) -> dict[int, tuple[float, float]]:
    """Compute `Sample.rescalings`. The values decide, so it works for any function."""
    found = {}
    for term, factor, source in inputs.behind_terms(spec):
        if factor.width > 1:
            continue
        own = sample.columns(np.flatnonzero(spec.term_of == term))
        if line := _line(replace(own, X=sample.y[:, None]) if term == RESPONSE else own, source):
            found[term] = line[0], line[1]
    return found


def _derived_terms(
    spec: DesignSpec, sample: Sample, inputs: Inputs
) -> dict[int, tuple[int | None, np.ndarray]]:
    """Compute `Sample.derived`: the curves of numbers, and their products with levels."""
    direct = dict(zip(spec.sources, spec.direct.tolist())) if spec.products else {}
    shown = {label: int(spec.term_of[j]) for label, j in direct.items()}
    others = zip(inputs.labels, inputs.roles, inputs.values.T)
    hidden = {label: values for label, role, values in others if role == "number"}
    found = {}
    for product in sorted(spec.products, key=lambda product: len(product.factors)):
        if not (curve := _curve_in(spec, product)):
            continue
        labels = [] if curve.reads_other_rows else list(curve.inputs.values())
        term = int(spec.term_of[product.start])
        own = np.flatnonzero(spec.term_of == term)
        copies = [direct[c] for c in labels if c in direct]
        if len(own) == len(copies) == 1 and _line(sample.columns(own), sample.column(copies[0])):
            continue  # a logarithm or a root shows the rows that are far out at the low end
        new = [c for c in labels if c not in shown and c in hidden]
        lines = {c: _line(sample.columns(own), hidden[c]) for c in new if len(new) < len(own)}
        lines = {c: line for c, line in lines.items() if line}
        shown |= dict.fromkeys(lines, term)
        leaders = [shown[c] for c in labels if c in shown]
        if 0 < len(leaders) == len(labels) or any(t.kind in _LOCAL for t in curve.transforms):
            found[term] = leaders[0] if leaders else None, np.array([*lines.values()])
    return found


def _curve_in(spec: DesignSpec, product: Product) -> Factor | None:
    """Its basis, or its only function of one number. A ratio is a measurement of its own."""
    pairs = zip(product.factors, product.contrasts)
    numeric = [spec.factors[k] for k, contrast in pairs if contrast is None]
    if len(numeric) == 1 and len(numeric[0].inputs) == 1:
        return numeric[0]
    return next((factor for factor in numeric if factor.width > 1), None)


def _line(term: Sample, source: np.ndarray) -> list[float]:
    """The shift and factors that turn a term's columns into `source`, its logarithm or its root.

    The list is empty if there are none.
    """
    given = np.flatnonzero(np.isfinite(source))
    if not len(given) or term.X.shape[1] > _MOST_COLUMNS:
        return []
    if len(given) < len(source):
        term, source = term.take(given), source[given]
    # Each column's extremes bring in the rows of rare levels, and of a far tail.
    ends = np.r_[np.ravel(term.X.argmin(axis=0)), np.ravel(term.X.argmax(axis=0))]
    rows = np.r_[np.arange(0, len(source), len(source) // _PROBED_ROWS + 1), ends]
    probe = term.take(rows).dense().X
    centre, size = probe.mean(axis=0), np.ptp(probe, axis=0)
    size[size == 0] = np.inf
    for transform in _TRANSFORMS:
        with np.errstate(all="ignore"):
            if not np.isfinite(values := transform(source)).all():
                continue
        middle = values[rows].mean()
        factors = np.linalg.lstsq((probe - centre) / size, values[rows] - middle)[0] / size
        shift = middle - centre @ factors
        if np.abs(term.matrix.times(factors) + shift - values).max() < 1e-9 * np.ptp(values):
            return [float(shift), *factors.tolist()]
    return []
