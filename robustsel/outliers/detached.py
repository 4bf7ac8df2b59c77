"""Finds a group of cells beyond a gap in their column, whose rows are ordinary in all else.

A genuine group that is far out in one column also stands out in the columns that go with it. Wrong
cells strike rows at random, so their rows look like a sample of the others. So many would bend any
fit, and so this test comes before the first one.
"""

from functools import cache

import numpy as np

from ..cells.batches import explained_share
from ..core.scales import quantile
from ..solvers.quadratic import damped_solve
from .settings import SETTINGS

_CONTEXT = 10  # columns
_OUTER = 0.1  # the share of the bulk that genuine rows beyond it would resemble


def detached_rows(
    X: np.ndarray, responses: np.ndarray, tails: np.ndarray, opposite: np.ndarray
) -> np.ndarray:
    """(2, columns), the number of rows in such a group at each end of each column.

    `tails` has each side's distances from the middle, the furthest first, and `opposite` has the
    other side's share of the range.
    """
    least, most = SETTINGS.batch_rows, int(SETTINGS.detached_share * len(X))
    found = np.zeros(opposite.shape, int)
    inside, outside = tails[:, least : most + 1], tails[:, least - 1 : most]
    gaps = (outside - inside) / (inside + opposite[:, None] + 1e-9)
    # A gap before a single value sets a code or a level apart, and those have their own rules.
    is_wide = (gaps > SETTINGS.detached_gap) & (outside < tails[:, :1])
    bounded = cache(lambda: _bounded(np.column_stack([X, responses])))
    for side, j in np.argwhere(is_wide.any(axis=1)):
        count = least + np.argmax(gaps[side, :, j] * is_wide[side, :, j])
        steps = np.diff(tails[side, :, j]) != 0
        if min(steps[: count - 1].sum(), steps[count:].sum()) >= SETTINGS.code_values:
            x, others = X[:, j] if side else -X[:, j], np.delete(bounded(), j, 1)
            found[side, j] = count * _are_ordinary(x >= np.sort(x)[-count], x, others)
    return found


def _are_ordinary(rows: np.ndarray, x: np.ndarray, others: np.ndarray) -> bool:
    """Whether the `others` place these `rows` in the middle of x, and clearly not at its top."""
    place, others = _bounded(x[~rows]), others - others[~rows].mean(axis=0)
    A = others[:, np.argsort(-np.abs(place @ others[~rows]))[:_CONTEXT]]
    bulk = A[~rows]
    predicted = A @ damped_solve(bulk.T @ bulk, bulk.T @ place)
    sd = predicted[~rows].std() + 1e-9
    adjusted = 1 - (1 - sd**2) * len(bulk) / max(len(bulk) - A.shape[1] - 1, 1)
    # The mean prediction of these rows in sds, and what it would be if they continued the bulk.
    own = max(predicted[rows].mean() / sd, 0)
    outer = max(adjusted, 0) ** 0.5 * np.sort(place)[-int(_OUTER * len(place) + 1) :].mean()
    evidence = rows.sum() * ((outer - own) ** 2 - own**2) / 2
    # They may also be a population that differs in some other way.
    telling = others[:, np.argsort(-np.abs(rows @ others))[:_CONTEXT]]
    chi_square = len(x) * explained_share(rows, telling)
    return bool(evidence > SETTINGS.detached_evidence and chi_square < SETTINGS.detached_difference)


def _bounded(values: np.ndarray) -> np.ndarray:
    """Standardise each column, after pulling in its tails."""
    even = np.ones(len(values))
    values = values - quantile(values, even)
    values = np.tanh(values / (2 * quantile(np.abs(values), even, 0.6) + 1e-12))
    return np.asarray((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9))
