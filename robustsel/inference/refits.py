"""Refitting a method on parts of its rows."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..exceptions import ConvergenceWarning, InputError, _warn
from ..robust.imputation import refilled

Refit = Callable[[Sample, np.ndarray], Any]  # the method's fit to these rows of a sample

MIN_ROWS_TO_HALVE = 20


def halves(n: int, count: int, seed: int) -> list[tuple[np.ndarray, np.ndarray]]:
    if n < MIN_ROWS_TO_HALVE:
        raise InputError(
            f"Splitting the rows in half needs at least {MIN_ROWS_TO_HALVE} of them, not {n}."
        )
    rng = np.random.default_rng(seed)
    orders = (rng.permutation(n) for _ in range(count))
    return [(np.sort(order[: n // 2]), np.sort(order[n // 2 :])) for order in orders]


def warn_unconverged(converged: Iterable[bool]) -> None:
    if failed := sum(not ok for ok in converged):
        _warn(f"{failed} of the refits stopped at an iteration cap.", ConvergenceWarning)


def out_of_fold(
    sample: Sample,
    refit: Refit,
    folds: list[tuple[np.ndarray, np.ndarray]],
    run: Callable[..., list],
) -> tuple[np.ndarray, np.ndarray]:
    """The held-out residuals of all folds, and their weights. `run` maps a function over items."""
    found = run(partial(_held_out, sample, refit), folds, "folds")
    warn_unconverged(converged for _, converged in found)
    return np.concatenate([resid for resid, _ in found]), np.concatenate(
        [sample.w[test] for _, test in folds]
    )


def _held_out(
    sample: Sample, refit: Refit, fold: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, bool]:
    sample = refilled(sample, fold[0])
    fit = refit(sample, fold[0])
    return sample.y[fold[1]] - fit.predict(sample.X[fold[1]]), fit.converged
