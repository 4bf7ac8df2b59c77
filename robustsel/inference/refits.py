"""Refitting a method on parts of its rows."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ..cells.imputation import refilled
from ..core.sample import Sample
from ..exceptions import ConvergenceWarning, InputError, _warn

Refit = Callable[[Sample, np.ndarray], Any]  # the method's fit to these rows of a sample

MIN_ROWS_TO_HALVE, MIN_GROUPS_TO_HALVE = 20, 6
_STRETCHES = 10


def halves(sample: Sample, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """Random splits of the rows, which keep any groups whole, or else stretches of time."""
    units, rng = sample.units, np.random.default_rng(seed)
    if sample.time is not None and sample.groups is None:
        ranks = np.unique(sample.time, return_inverse=True)[1]
        if ranks.max() + 1 >= MIN_GROUPS_TO_HALVE:
            units = ranks * min(_STRETCHES, ranks.max() + 1) // (ranks.max() + 1)
    n, size = len(units), int(units.max()) + 1
    firsts = [np.isin(units, rng.permutation(size)[: size // 2]) for _ in range(count)]
    if n < MIN_ROWS_TO_HALVE or size < MIN_GROUPS_TO_HALVE:
        raise InputError(
            f"Splitting the rows in half needs at least {MIN_ROWS_TO_HALVE} of them, not {n}."
            if n < MIN_ROWS_TO_HALVE
            else f"Splitting the groups in half needs at least {MIN_GROUPS_TO_HALVE}, not {size}."
        )
    if sample.crossed is None:
        return [(np.flatnonzero(first), np.flatnonzero(~first)) for first in firsts]
    # The two parts share no group of either kind, so each has about a quarter of the rows.
    others = sample.clusterings[1]
    size = int(others.max()) + 1
    seconds = [np.isin(others, rng.permutation(size)[: size // 2]) for _ in range(count)]
    parts = [(np.flatnonzero(a & b), np.flatnonzero(~a & ~b)) for a, b in zip(firsts, seconds)]
    if (
        size < MIN_GROUPS_TO_HALVE
        or min(len(rows) for pair in parts for rows in pair) < MIN_ROWS_TO_HALVE / 2
    ):
        raise InputError("The rows are too few for two parts that share no group of either kind.")
    return parts


def warn_unconverged(converged: Iterable[bool]) -> None:
    if failed := sum(not ok for ok in converged):
        _warn(f"{failed} of the refits stopped at an iteration cap.", ConvergenceWarning)


def out_of_fold(
    sample: Sample,
    refit: Refit,
    folds: list[tuple[np.ndarray, np.ndarray]],
    run: Callable[..., list],
) -> tuple[np.ndarray, Any, np.ndarray]:
    """The held-out rows of all folds, their predictions, and their weights.

    A row that is held out several times shares its weight. `run` maps a function over items.
    """
    found = run(partial(_held_out, sample, refit), folds, "folds")
    warn_unconverged(converged for _, converged in found)
    rows = np.concatenate([test for _, test in folds])
    predicted = np.concatenate([values for values, _ in found])
    return rows, predicted, sample.w[rows] / np.bincount(rows)[rows]


def _held_out(
    sample: Sample, refit: Refit, fold: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, bool]:
    sample = refilled(sample, fold[0])
    fit = refit(sample, fold[0])
    return fit.predict(sample.X[fold[1]]), fit.converged
