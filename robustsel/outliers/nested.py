"""Finds the measurements that do not apply to some level, such as a garage's area without one.

Such rows hold a stand-in, usually zero, which is no error: the level's dummy makes up for it.
"""

from collections.abc import Iterator

import numpy as np

from ..cells.codes import may_be_code
from ..solvers.standardize import StandardizedSample
from .levels import levels
from .settings import SETTINGS

_PROBED_ROWS = 2_000


def nested_columns(data: StandardizedSample, among: np.ndarray) -> dict[int, np.ndarray]:
    """Map each such column `among` these to slopes that move its stand-in to its other values.

    The slopes are of the scaled columns, and are followed by a constant.
    """
    sample, found = data.sample, {}
    for j, value in _ends_beyond_a_gap(sample.X, among) if sample.intercept else ():
        x = sample.X[:, j]
        written = round(value * data.divisor[j] + data.centre[j], 6)
        if written and may_be_code(np.array(written)):
            continue
        rows = x == value
        for level, columns in levels(sample):
            inside, sizes = np.bincount(level, rows), np.bincount(level)
            if ((inside > 0) & (inside < sizes)).any():
                continue
            firsts = np.unique(level, return_index=True)[1]
            if len(np.unique(x)) <= len(firsts):
                continue  # it describes the levels, so any code in it would fill some of them
            A = np.column_stack([sample.X[np.ix_(firsts, columns)], np.ones(len(firsts))])
            line = np.linalg.lstsq(A, rows[firsts] * (np.median(x[~rows]) - value))[0]
            found[j] = np.bincount([j, *columns, len(data.divisor)], [1, *line])
            break
    return found


def _ends_beyond_a_gap(X: np.ndarray, among: np.ndarray) -> Iterator[tuple[int, float]]:
    """Each of these columns whose least or greatest value is shared and apart, and that value."""
    ordered = np.sort(X[:: len(X) // _PROBED_ROWS + 1].T[among])
    is_new = ordered[:, 1:] != ordered[:, :-1]
    is_measured = np.count_nonzero(is_new, axis=1) >= SETTINGS.batch_rows
    for values, changes in ((ordered, is_new), (ordered[:, ::-1], is_new[:, ::-1])):
        is_shared = ~changes[:, : int(SETTINGS.sharing_rows) - 1].any(axis=1)
        for k in np.flatnonzero(is_measured & is_shared):
            end, others = values[k, 0], values[k, changes[k].argmax() + 1 :]
            gap, reach = others[0] - end, others[len(others) // 2] - others[0]
            if abs(gap) > SETTINGS.nested_gap * float(abs(reach)):
                yield int(among[k]), float(end)
