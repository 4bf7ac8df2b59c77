"""Finds the terms that only shift and scale a column of the data, such as ``scale(x)``.

A code such as -9 is only recognisable in the data's own units, so the fit has to undo them.
"""

import numpy as np

from ..core.sample import RESPONSE, Sample
from .inputs import Inputs
from .spec import DesignSpec

# A logarithm to another base is a multiple of the natural one, so it needs no entry.
_TRANSFORMS = np.positive, np.log, np.sqrt, np.log1p


def rescalings(spec: DesignSpec, sample: Sample, inputs: Inputs) -> dict[int, tuple[float, float]]:
    """Compute `Sample.rescalings`. The values decide, so it works for any function."""
    found = {}
    for term, _, source in inputs.behind_terms(spec):
        first = int(spec.term_of.searchsorted(term))
        column = sample.y if term == RESPONSE else sample.column(first)
        if line := _line(column, source):
            found[term] = line
    return found


def _line(column: np.ndarray, source: np.ndarray) -> tuple[float, float] | None:
    """The shift and factor that turn `column` into `source`, or into its logarithm or root."""
    given = np.isfinite(source)
    column, source = column[given], source[given]
    if not len(column) or not np.ptp(column):
        return None
    low, high = column.argmin(), column.argmax()
    for transform in _TRANSFORMS:
        with np.errstate(all="ignore"):
            values = transform(source)
            factor = (values[high] - values[low]) / (column[high] - column[low])
            shift = values[low] - factor * column[low]
            if np.abs(shift + factor * column - values).max() < 1e-9 * np.ptp(values):
                return float(shift), float(factor)
    return None
