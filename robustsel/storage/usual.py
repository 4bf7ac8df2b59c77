"""The usual values of columns in each level of an absorbed factor, and samples of whole levels."""

from dataclasses import replace

import numpy as np

from ..core.sample import Sample
from ..families import linear_response
from ..outliers.bands import find_bands
from ..outliers.settings import SETTINGS
from ..outliers.view import UsualValues, dense_block
from ..solvers.standardize import standardize_sample

_MOST_COLUMNS, _LEAST_LEVELS = 100, 100


def usual_values(sample: Sample) -> UsualValues | None:
    """Those of the columns in which wrong values would hide a slope within the levels."""
    assert sample.absorbed is not None
    factor, p = _largest_factor(sample), sample.X.shape[1]
    if not 0 < p <= _MOST_COLUMNS:
        return None
    part = some_levels(sample, SETTINGS.rows)
    assert part.absorbed is not None
    codes, y = part.absorbed[:, factor], linear_response(part)
    middles = _middles(np.column_stack([part.X, y]), codes)
    beside = dense_block(part, None, [], UsualValues(factor, np.arange(p), middles[:, :-1]))
    bands = find_bands(standardize_sample(beside, True, robust=True).sample, y - middles[codes, -1])
    if not len(columns := np.unique([band.column % p for band in bands])):
        return None
    return UsualValues(factor, columns, _middles(sample.X[:, columns], sample.absorbed[:, factor]))


def some_levels(sample: Sample, most: int) -> Sample:
    """The rows of evenly spread levels of the largest factor, thinned to at `most` so many."""
    assert sample.absorbed is not None
    codes = sample.absorbed[:, _largest_factor(sample)]
    step = min(2 * len(codes) // most, codes.max() // _LEAST_LEVELS) or 1
    rows = np.flatnonzero(codes % step == 0)
    part = sample.take(rows[:: len(rows) // most + 1])
    assert part.absorbed is not None
    renumbered = [np.unique(own, return_inverse=True)[1] for own in part.absorbed.T]
    return replace(part, absorbed=np.column_stack(renumbered))


def _largest_factor(sample: Sample) -> int:
    assert sample.absorbed is not None
    return int(sample.absorbed.max(axis=0).argmax())


def _middles(X: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """(levels, columns), the mean of the values near each level's median.

    The median itself is often one of the values, whose gap of 0 would make the others look wide.
    """
    counts, found = np.bincount(codes), []
    central = (counts.cumsum() - counts + [(counts - 1) // 2, counts // 2]).clip(0, len(X) - 1)
    for x in X.T:
        gaps = np.abs(x - x[np.lexsort([x, codes])[central]].mean(axis=0)[codes])
        near = 1 / (1 + np.minimum(gaps / (5 * np.quantile(gaps, 0.7) + 1e-100), 1e3) ** 4)
        found.append(np.bincount(codes, x * near) / (np.bincount(codes, near) + 1e-300))
    return np.column_stack(found)
