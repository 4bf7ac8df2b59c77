"""Finds a group of cells beyond a gap in their column, whose rows are ordinary in all else.

A genuine group that is far out in one column also stands out in the columns that go with it. Wrong
cells strike rows at random, so their rows look like a sample of the others. So many would bend any
fit, and so this test comes before the first one.
"""

from functools import cache

import numpy as np
from scipy.special import ndtri

from ..cells.batches import explained_share
from ..core.scales import quantile
from ..solvers.quadratic import damped_solve
from .settings import SETTINGS
from .way_out import far_direction

_CONTEXT = 10  # columns
_OUTER = 0.1  # the share of the bulk that genuine rows beyond it would resemble
_FEWEST = 100  # a smaller table counts as this many rows, or no difference could ever show in it


def detached_rows(
    X: np.ndarray, responses: np.ndarray, tails: np.ndarray, opposite: np.ndarray
) -> np.ndarray:
    """(2, columns), the number of rows in such a group at each end of each column.

    `tails` has each side's distances from the middle, the furthest first, and `opposite` has the
    other side's share of the range.
    """
    counts = np.arange(SETTINGS.batch_rows, int(SETTINGS.detached_share * len(X)) + 1)
    is_wide = _wide_gaps(tails, opposite, counts, len(X))
    every = cache(lambda: bounded(np.column_stack([X, responses])))
    found = np.zeros(opposite.shape, int)
    for side, j in np.argwhere(is_wide.any(axis=1)):
        steps, wide = -np.diff(tails[side, :, j]), counts[is_wide[side, :, j]]
        count = wide[steps[wide - 1].argmax()]
        values = np.count_nonzero(steps[: count - 1]), np.count_nonzero(steps[count:])
        # A gap before a single value sets a code or a level apart, and those have their own rules.
        if steps[count - 1] and min(values) >= SETTINGS.code_values:
            x = X[:, j] if side else -X[:, j]
            rows = x >= np.sort(x)[-count]
            # One mistake may have hit several columns, but it would not give their rows one value.
            changes = np.count_nonzero(np.diff(np.sort(X[rows], axis=0), axis=0), axis=0)
            direction = far_direction(X, ~rows * 1.0, rows * 1.0)
            direction *= changes >= SETTINGS.code_values
            others = np.delete(every(), np.flatnonzero(direction), 1)
            found[side, j] = count * _are_ordinary(rows, X @ direction, others)
    return found


def _wide_gaps(tails: np.ndarray, opposite: np.ndarray, counts: np.ndarray, n: int) -> np.ndarray:
    """(2, counts, columns), whether a wide gap lies before that many of the `n` rows."""
    # A few rows may lie in the gap before a small group. A large one would then be a second hump.
    share, largest = SETTINGS.detached_strays
    strays = (share * counts).astype(int) * (counts <= largest * n)
    inside, outside = tails[:, counts + strays], tails[:, counts - strays - 1]
    gaps = outside - inside
    is_wide = gaps > SETTINGS.detached_gap * (inside + opposite[:, None] + 1e-9)
    # As many rows just beyond the gap must lie closer together, which they do not in a tail.
    is_dip = gaps > SETTINGS.detached_dip * (tails[:, counts - 3 * strays - 1] - outside)
    return np.asarray(is_wide & is_dip & (outside < tails[:, :1]))


def _are_ordinary(rows: np.ndarray, x: np.ndarray, others: np.ndarray) -> bool:
    """Whether the `others` place these `rows` in the middle of x, and clearly not at its top."""
    place, others = bounded(x[~rows]), others - others[~rows].mean(axis=0)
    # The best few of many columns would seem to predict any x, so one must do so clearly.
    links = np.abs(place @ others[~rows]) / (np.linalg.norm(others[~rows], axis=0) + 1e-9)
    if links.max(initial=0) < -ndtri(SETTINGS.detached_chance / 2 / max(len(links), 1)):
        return False
    A = others[:, np.argsort(-links)[:_CONTEXT]]
    bulk = A[~rows]
    predicted = A @ damped_solve(bulk.T @ bulk, bulk.T @ place)
    sd = predicted[~rows].std() + 1e-9
    adjusted = 1 - (1 - sd**2) * len(bulk) / max(len(bulk) - A.shape[1] - 1, 1)
    # The mean prediction of these rows in sds, and what it would be if they continued the bulk.
    own = max(predicted[rows].mean() / sd, 0)
    outer = max(adjusted, 0) ** 0.5 * np.sort(place)[-int(_OUTER * len(place) + 1) :].mean()
    if rows.sum() * ((outer - own) ** 2 - own**2) / 2 <= SETTINGS.detached_evidence:
        return False
    # They may also be a population that differs in some other way.
    telling = others[:, np.argsort(-np.abs(rows @ others))[:_CONTEXT]]
    chi_square = max(len(x), _FEWEST) * explained_share(rows, telling)
    return bool(chi_square < SETTINGS.detached_difference)


def bounded(values: np.ndarray) -> np.ndarray:
    """Standardise each column, after pulling in its tails."""
    even = np.ones(len(values))
    values = values - quantile(values, even)
    values = np.tanh(values / (2 * quantile(np.abs(values), even, 0.6) + 1e-12))
    return np.asarray((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9))
