"""Greedy rankings by mutual information, estimated on equal-frequency bins."""

import numpy as np

from .variables import Variable, mid_ranks


def _binned(variable: Variable, w: np.ndarray) -> np.ndarray:
    if variable.levels is not None:
        return variable.levels
    if not variable.dimensions:
        return np.zeros(len(w), int)
    bins = int(np.clip(np.cbrt(w.sum() / 2), 2, 12))
    # A term of several columns is binned by its first.
    return (mid_ranks(variable.points[:, 0], w) * bins).astype(int)


def _entropy(w: np.ndarray, *codes: np.ndarray) -> float:
    """With Miller and Madow's correction, or variables of many levels would look informative."""
    cell = np.ravel_multi_index(codes, [c.max() + 1 for c in codes])
    mass = np.bincount(
        cell if cell.max() < 20 * len(w) else np.unique(cell, return_inverse=True)[1], w
    )
    shares = mass[mass > 0] / w.sum()
    return float(-shares @ np.log(shares) + (len(shares) - 1) / (2 * w.sum()))


def rank(
    y: Variable, variables: list[Variable], w: np.ndarray, method: str, count: int
) -> tuple[list[int], list[float]]:
    """The first `count` variables to be picked, and the score with which each was.

    "mrmr" (Peng, Long and Ding 2005) scores ``I(x; y)`` less the mean ``I(x; s)`` over the picked
    s. "migs" scores the least ``I(x; y | s)``.
    """
    target, codes = _binned(y, w), [_binned(v, w) for v in variables]
    alone = np.array([_entropy(w, x) for x in codes])
    relevance = alone + _entropy(w, target) - [_entropy(w, x, target) for x in codes]
    free = np.array([v.dimensions > 0 for v in variables], bool)
    score, redundancy, least = relevance, np.zeros(len(codes)), np.full(len(codes), np.inf)
    picked: list[int] = []
    scores = []
    while free.any() and len(picked) < count:
        best = int(np.where(free, score.round(10), -np.inf).argmax())
        picked.append(best)
        scores.append(float(score[best]))
        free[best], s = False, codes[best]
        paired = np.array([_entropy(w, x, s) for x in codes])
        if method == "mrmr":
            redundancy += alone + alone[best] - paired
            score = relevance - redundancy / len(picked)
        else:
            joint = np.array([_entropy(w, x, s, target) for x in codes])
            score = least = np.minimum(least, paired + _entropy(w, s, target) - joint - alone[best])
    return picked, scores
