"""Finds the measurements that do not apply to some level, such as a garage's area without one.

Such rows hold a stand-in, usually zero, which is no error: the level's dummy makes up for it.
"""

from collections.abc import Iterator

import numpy as np

from ..cells.codes import may_be_code
from ..core.sample import Sample
from ..solvers.quadratic import damped_solve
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
        if not 0 < len(columns := _dummies_that_follow(sample, rows)) < len(x) / 4:
            continue
        A = np.column_stack([sample.X[:, columns], np.ones(len(x))])
        wanted = np.column_stack([rows, x])
        lines = damped_solve(A.T @ A, A.T @ wanted)
        is_exact = np.abs(A @ lines - wanted).max(axis=0) < 1e-6
        # If x only describes the levels, any code in it fills some of them.
        if is_exact[0] and not is_exact[1]:
            line = lines[:, 0] * (np.median(x[~rows]) - value)
            found[j] = np.bincount([j, *columns, len(data.divisor)], [1, *line])
    return found


def _dummies_that_follow(sample: Sample, rows: np.ndarray) -> list[int]:
    """The columns of each factor with a dummy that is constant within these `rows`, or outside.

    A factor with many levels is left out, since a fit could hardly afford to select it.
    """
    X = sample.X
    follows = np.any([(X[own] == X[own.argmax()]).all(axis=0) for own in (rows, ~rows)], axis=0)
    factors = (own for _, own in levels(sample) if len(own) < SETTINGS.few_values)
    return [column for own in factors if follows[own].any() for column in own]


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
