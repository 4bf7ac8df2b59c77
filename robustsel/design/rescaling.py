"""Finds how the terms of a formula relate to the numbers in the data.

A code such as -9 is only recognisable in the data's own units, so the fit has to undo a term such
as ``scale(x)``, and to find x among the columns of ``bs(x)``.
"""

from dataclasses import replace

import numpy as np

from ..core.sample import RESPONSE, Sample
from ..formula.columns import Label
from .coded_curves import coded_curves
from .inputs import Inputs
from .spec import DesignSpec, Product

# A logarithm to another base is a multiple of the natural one, so it needs no entry.
_TRANSFORMS = np.positive, np.log, np.sqrt, np.log1p
_PROBED_ROWS, _MOST_COLUMNS = 2_000, 200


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
) -> dict[int, tuple[int, np.ndarray]]:
    """Compute `Sample.derived`: the curves of numbers, and their products with levels."""
    direct = dict(zip(spec.sources, spec.direct.tolist())) if spec.products else {}
    shown = {label: int(spec.term_of[j]) for label, j in direct.items()}
    others = zip(inputs.labels, inputs.roles, inputs.values.T)
    hidden = {label: values for label, role, values in others if role == "number"}
    found = {}
    for product in sorted(spec.products, key=lambda product: len(product.factors)):
        if not (labels := _numbers_behind(spec, product)):
            continue
        term, new = int(spec.term_of[product.start]), [c for c in labels if c not in shown]
        own, j = np.flatnonzero(spec.term_of == term), direct.get(labels[0])
        if len(own) == 1 and j is not None and _line(sample.columns(own), sample.column(j)):
            continue  # a logarithm or a root shows the rows that are far out at the low end
        if new and not len(new) < len(own) <= _MOST_COLUMNS:
            continue
        if all(lines := [c in hidden and _line(sample.columns(own), hidden[c]) for c in new]):
            shown |= dict.fromkeys(new, term)
            found[term] = shown[labels[0]], np.array(lines)
    return found


def _numbers_behind(spec: DesignSpec, product: Product) -> list[Label]:
    """The columns of the data behind a product's only numeric factor, if that is a curve in them.

    A lag, a ratio or a product of two numbers is a measurement of its own.
    """
    pairs = zip(product.factors, product.contrasts)
    numeric = [spec.factors[k] for k, contrast in pairs if contrast is None]
    if len(numeric) != 1 or numeric[0].reads_other_rows:
        return []
    labels = list(numeric[0].inputs.values())
    return labels if len(labels) == 1 or numeric[0].width > 1 else []


def _line(term: Sample, source: np.ndarray) -> list[float]:
    """The shift and factors that turn a term's columns into `source`, its logarithm or its root.

    The list is empty if there are none.
    """
    given = np.flatnonzero(np.isfinite(source))
    if not len(given):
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
