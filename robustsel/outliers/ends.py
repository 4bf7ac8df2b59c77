"""Tests whether a few responses stand alone, beyond wide gaps at either end of the others.

Residuals can have a long tail because the fit misses a curve or a regime. That tail would excuse a
gross error too, but the responses themselves show that it stands alone.
"""

import numpy as np

from .settings import SETTINGS

_LONE_VALUES = 3  # more than so many are a group
_TAIL_VALUES = 13  # the most extreme ones, which show how long the tail is


def gap_prices(y: np.ndarray, kept: np.ndarray, rejected: np.ndarray, spread: float) -> np.ndarray:
    """(rows,), the penalty for calling each sound, if it is the furthest that is.

    It rises with the surprise at each gap between that response and the bulk. In a Pareto tail, a
    gap's log ratio times its rank is exponential, with the tail's index as its mean (Hill 1975).
    `spread` is the sd of the `kept` responses.
    """
    prices, rows = np.zeros(len(y)), np.append(np.flatnonzero(kept), rejected)
    for distances in (y - y[kept].min(), y[kept].max() - y):
        furthest = rows[np.argsort(-distances[rows], kind="stable")[:_TAIL_VALUES]]
        gaps = -np.diff(np.log(distances[furthest].clip(spread))) * np.arange(1, len(furthest))
        first, rest = gaps[:_LONE_VALUES], gaps[_LONE_VALUES:]
        surprises = first / (rest.sum() / max(len(rest), 1) + SETTINGS.least_index)
        lone = furthest[: len(first)]
        excess = np.maximum(surprises - SETTINGS.usual_gap, 0) * ~kept[lone]
        prices[lone] += excess[::-1].cumsum()[::-1]
    return SETTINGS.gap_price * prices
