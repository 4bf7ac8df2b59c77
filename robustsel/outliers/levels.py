"""Factor levels, which a trimmed fit tends to lose whole."""

from collections.abc import Iterator

import numpy as np

from ..core.sample import Sample
from ..core.scales import quantile
from .far_rows import numeric_columns

AGREEING_ROWS = 3
_MANY_LEVELS = 6


def levels(sample: Sample) -> Iterator[np.ndarray]:
    """For each factor or two-valued column, the level of each row. Blanks are a level too."""
    for codes in sample.codes.values():
        yield codes - codes.min()
    plain = np.flatnonzero(~np.isin(sample.groups, list(sample.codes)))
    for j in np.setdiff1d(plain, numeric_columns(sample.X)):
        yield (sample.X[:, j] > sample.X[:, j].min()).astype(int)


def many_levels(sample: Sample) -> list[list[np.ndarray]]:
    """For each factor with many levels, the rows of each level that is big enough for a median."""
    factors = [level for level in levels(sample) if level.max() + 1 >= _MANY_LEVELS]
    parts = [np.split(np.argsort(f, kind="stable"), np.bincount(f).cumsum()[:-1]) for f in factors]
    return [[rows for rows in f if sample.counts[rows].sum() >= AGREEING_ROWS] for f in parts]


def less_level_medians(
    resid: np.ndarray, factors: list[list[np.ndarray]], w: np.ndarray
) -> tuple[np.ndarray, int]:
    """The residuals after a median polish by the `factors`, and how many medians that fitted."""
    resid = resid.copy()
    for factor in factors * (1 if len(factors) == 1 else 3):
        for rows in factor:
            resid[rows] -= quantile(resid[rows], w[rows])
    return resid, sum(map(len, factors))


def lost_levels(sample: Sample, z: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The rows, of mostly rejected levels, whose residuals `z` (in scales) agree with each other.

    A robust fit drops a rare level with a large effect, and its dummy then has nothing to fit.
    """
    w, found = sample.counts, np.zeros(len(z), bool)
    for level in levels(sample) if not kept.all() else ():
        lost = np.bincount(level, w * ~kept)
        for k in np.flatnonzero((2 * lost > np.bincount(level, w)) & (lost >= AGREEING_ROWS)):
            rows = np.flatnonzero(level == k)
            agree = np.abs(z[rows] - quantile(z[rows], w[rows])) < 2.5
            if w[rows] @ (agree & ~kept[rows]) >= max(w[rows].sum() / 2, AGREEING_ROWS):
                found[rows[agree]] = True
    return found
