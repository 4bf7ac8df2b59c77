"""Training and validation rows, from a number of folds or from the user's own splits."""

from typing import Any

import numpy as np

from ..exceptions import InputError
from .sample import Sample

Fold = tuple[np.ndarray, np.ndarray]
Folds = int | list[Fold]


def read_folds(cv: Any, used: np.ndarray, sample: Sample, seed: int) -> Folds:
    """Turn the option `cv` into folds of the `used` rows.

    Its positions count all rows of the data. A group's rows stay together, unless the folds are the
    user's own.
    """
    units = _units(sample)
    n, count = len(used), int(units.max()) + 1
    if isinstance(cv, int | np.integer) and cv >= 2:
        return int(min(cv, count))
    if isinstance(cv, str) and cv == "loo":
        return count
    if isinstance(cv, float) and 0 < cv < 1:
        order = np.arange(count)[::-1]
        if sample.time is None:
            order = np.random.default_rng(seed).permutation(count)
        held = np.isin(units, order[: max(min(round(cv * count), count - 2), 1)])
        if sample.crossed is not None:
            return make_folds(round(1 / cv), sample, seed)[:1]
        return [(np.flatnonzero(~held), np.flatnonzero(held))]
    groups = {}
    if "Group" in type(cv).__name__ and sample.groups is not None:  # the others would warn
        groups["groups"] = np.full(n, -1)
        groups["groups"][used] = sample.units
    try:
        splits = cv.split(np.empty((n, 1)), **groups) if hasattr(cv, "split") else cv
        pairs = [(np.arange(n)[np.asarray(a)], np.arange(n)[np.asarray(b)]) for a, b in splits]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            "cv must be a number of folds from 2, 'loo', a share to hold out, a splitter, or a "
            f"list of (train, test) row positions. To keep groups whole, pass groups. ({error})"
        ) from error
    if any(np.isin(test, train).any() for train, test in pairs):
        raise InputError("cv has a fold whose test rows are also among its training rows.")
    folds = restrict(pairs, np.flatnonzero(used), n)
    if not folds:
        raise InputError("cv has no fold with a test row and at least two training rows.")
    return folds


def restrict(folds: list[Fold], rows: np.ndarray, n: int) -> list[Fold]:
    """`folds` of `n` rows, renumbered for the subset `rows`."""
    position = np.full(n, -1)
    position[rows] = np.arange(len(rows))
    moved = ((position[train], position[test]) for train, test in folds)
    inside = ((train[train >= 0], test[test >= 0]) for train, test in moved)
    return [(train, test) for train, test in inside if len(train) >= 2 and len(test)]


def folds_within(cv: Folds, rows: np.ndarray, n: int) -> Folds:
    """`cv` for the subset `rows` of `n` rows; five random folds if none of the user's is left."""
    return cv if isinstance(cv, int) else restrict(cv, rows, n) or 5


def _units(sample: Sample) -> np.ndarray:
    """Number the units that a fold keeps whole: times in their order, or else groups or rows."""
    return sample.units if sample.time is None else np.unique(sample.time, return_inverse=True)[1]


def make_folds(cv: Folds, sample: Sample, seed: int) -> list[Fold]:
    """Random folds with nearly equal numbers of units; with enough of them, one unit each.

    In time they go forward: each part of the later half is predicted from all the rows before it.
    """
    if not isinstance(cv, int):
        return cv
    if sample.crossed is not None:
        return _crossed_folds(cv, sample, seed)
    if sample.time is not None and (times := _units(sample)).any():
        first = max(int(np.median(times) + 0.5), 1)
        parts = np.array_split(np.arange(first, times.max() + 1), cv)
        folds = [(times < own[0], np.isin(times, own)) for own in parts if len(own)]
        return [(np.flatnonzero(train), np.flatnonzero(test)) for train, test in folds]
    units = sample.units
    count = int(units.max()) + 1
    if count < 2:
        raise InputError("Cross-validation within a fold needs more groups.")
    fold = (np.random.default_rng(seed).permutation(count) % cv)[units]
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(min(cv, count))]


def _crossed_folds(cv: int, sample: Sample, seed: int) -> list[Fold]:
    """About `cv` cells of a grid. Each is predicted from the rows that share no group with it."""
    rng, parts = np.random.default_rng(seed), max(round(cv**0.5), 2)
    one, other = ((rng.permutation(way.max() + 1) % parts)[way] for way in sample.clusterings)
    cells = [(one == a, other == b) for a in range(parts) for b in range(parts)]
    folds = [(np.flatnonzero(~a & ~b), np.flatnonzero(a & b)) for a, b in cells]
    if not (folds := [(train, test) for train, test in folds if len(train) >= 2 and len(test)]):
        raise InputError("Cross-validation needs more groups of both kinds.")
    return folds


def mean_and_error(losses: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean loss and its standard error, from each fold's summed loss and weight."""
    losses, weights = losses[weights > 0], weights[weights > 0]
    mean = losses.sum(axis=0) / weights.sum()
    variance = weights @ (losses / weights[:, None] - mean) ** 2 / weights.sum()
    return mean, np.sqrt(variance / max(len(weights) - 1, 1))
