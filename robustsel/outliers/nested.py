"""Finds the measurements that do not apply to some level, such as a garage's area without one.

Such rows hold a stand-in, usually zero, which is no error: the level's dummy makes up for it.
"""

from collections.abc import Iterator

import numpy as np

from ..cells.codes import may_be_code
from ..solvers.quadratic import damped_solve
from ..solvers.standardize import StandardizedSample
from .levels import levels
from .settings import SETTINGS

_PROBED_ROWS, _EXACT = 2_000, 1e-6


def nested_columns(data: StandardizedSample, among: np.ndarray) -> dict[int, np.ndarray]:
    """Map each such column `among` these to slopes that move its stand-in to its other values.

    The slopes are of the scaled columns, and are followed by a constant.
    """
    X = data.sample.X
    step = len(X) // _PROBED_ROWS + 1
    ends = [end for end in _ends_beyond_a_gap(X[::step], among) if not _is_code(data, *end)]
    if not (ends and data.sample.intercept):
        return {}
    probe = data.sample.take(slice(None, None, step))
    # A fit could hardly afford to select a factor with many levels, to make up for one of them.
    dummies = [j for _, own in levels(probe) if len(own) < SETTINGS.few_values for j in own]
    if not 0 < len(dummies) < len(probe.y) / 4:
        return {}
    A = np.column_stack([probe.X[:, dummies], np.ones(len(probe.y))])
    values = probe.X[:, [j for j, _ in ends]]
    wanted = np.hstack([values == [value for _, value in ends], values])
    lines = damped_solve(A.T @ A, A.T @ wanted)
    is_level, describes_levels = np.abs(A @ lines - wanted).max(axis=0).reshape(2, -1) < _EXACT

    found = {}
    # If a column only describes the levels, any code in it fills some of them.
    for k in np.flatnonzero(is_level & ~describes_levels):
        j, value = ends[k]
        line, rows = np.bincount([*dummies, X.shape[1]], lines[:, k]), X[:, j] == value
        if np.abs(X @ line[:-1] + line[-1] - rows).max() < _EXACT:
            found[j] = line * (np.median(X[~rows, j]) - value)
            found[j][j] = 1
    return found


def _is_code(data: StandardizedSample, column: int, value: float) -> bool:
    """Whether this scaled value was written as a code other than zero, such as 999."""
    written = round(value * data.divisor[column] + data.centre[column], 6)
    return bool(written and may_be_code(np.array(written)))


def _ends_beyond_a_gap(X: np.ndarray, among: np.ndarray) -> Iterator[tuple[int, float]]:
    """Each of these columns whose least or greatest value is shared and apart, and that value."""
    ordered = np.sort(X.T[among])
    is_new = ordered[:, 1:] != ordered[:, :-1]
    is_measured = np.count_nonzero(is_new, axis=1) >= SETTINGS.batch_rows
    for values, changes in ((ordered, is_new), (ordered[:, ::-1], is_new[:, ::-1])):
        is_shared = ~changes[:, : int(SETTINGS.sharing_rows) - 1].any(axis=1)
        for k in np.flatnonzero(is_measured & is_shared):
            end, others = values[k, 0], values[k, changes[k].argmax() + 1 :]
            gap, reach = others[0] - end, others[len(others) // 2] - others[0]
            if abs(gap) > SETTINGS.nested_gap * float(abs(reach)):
                yield int(among[k]), float(end)
