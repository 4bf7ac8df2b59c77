"""BIC, by which a path is scored."""

from functools import lru_cache
from math import inf, log

import numpy as np


def bic(misfit: float, rows: float, df: float, columns: int, shrunk: bool = False) -> float:
    """An extended BIC, with a small-sample term that keeps it from the saturated model.

    The `misfit` is minus twice the log likelihood, up to a constant.

    The price of choosing among `columns` rises to the full ``2 log(columns)`` as they reach the
    number of rows. It is halved for `shrunk` slopes, which gain less from being chosen.
    """
    if df and rows - df <= 1:
        return inf
    rows = max(rows, 2.0)
    price = column_price(rows, columns, shrunk)
    return misfit + (df * price * rows / (rows - df - 1) if df else 0)


@lru_cache(maxsize=8)
def column_price(rows: float, columns: int, shrunk: bool = False) -> float:
    """What BIC charges for one column: the squared t-ratio at which it breaks even."""
    choice, size = log(max(columns, 1)), log(max(rows, 2.0))
    return size + (1 if shrunk else 2) * choice * min(choice / size, 1)


def first_lowest(scores: np.ndarray) -> int:
    """Return the position of the lowest score. Near ties go to the first.

    The points of a concave penalty often tie.
    """
    return int((scores <= scores.min() + 1e-3).argmax())
