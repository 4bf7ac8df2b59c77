"""Row weights for a sparse design. A rare column is like a small level: its rows are not far."""

from dataclasses import replace

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..outliers.learn import Learned
from ..outliers.self_paced import Schedule
from ..solvers.least_squares import LeastSquares
from ..solvers.path import best_by_bic
from ..solvers.penalties import Penalty
from ..solvers.quadratic import damped_solve
from ..solvers.standardize import StandardizedSample
from .many_effects import (
    HUBER,
    huber_weights,
    learn_beside,
    scale_of,
    straight_response,
    with_summed_effects,
)

_CODE = 30.0  # times the usual size of its column's stored values, from which one may be a code
_REWEIGHTINGS = 6


def learn_sparse(
    data: StandardizedSample, factor: np.ndarray, schedule: Schedule, progress: Progress
) -> Learned:
    return learn_beside(stand_in(data, factor, robust=True), schedule, progress)


def stand_in(data: StandardizedSample, factor: np.ndarray, robust: bool) -> Sample:
    """The full columns, beside the held-out sum of the others' effects in a first fit."""
    sample, y = data.sample, straight_response(data.sample)
    v = ~_holds_code(sample) * 1.0 if robust else np.ones(len(y))
    w, fitted, trust = sample.counts * v, np.full(len(y), np.median(y)), v
    for _ in range(2 if robust else 1):
        # With its miss capped, one wild row cannot call for a column, but a few that agree can.
        cap = 1.5 * HUBER * scale_of(y - fitted, w) if robust else np.inf
        line = Sample(
            sample.X, fitted + (y - fitted).clip(-cap, cap), sample.counts, sample.groups, True
        )
        solver = LeastSquares(replace(data, sample=line, standardize=True), v, rough=True)
        chosen = np.flatnonzero(
            (best_by_bic(solver, Penalty("mcp", factor)).coef != 0) | (factor == 0)
        )
        X = sample.matrix.columns(chosen)
        for _ in range(_REWEIGHTINGS if robust else 1):
            trust = v * huber_weights(y - fitted, w) if robust else v
            u = sample.counts * trust
            mean, level = X.transposed_times(u) / u.sum(), u @ y / u.sum()
            coef = damped_solve(X.gram(u, mean), X.transposed_times(u * (y - level)))
            fitted = level + X.times(coef) - mean @ coef

    full = sample.full_columns()
    rare = ~np.isin(chosen, full)
    stored = sample.X[:, chosen[rare]].tocoo()
    squares, resid = stored.data**2, y - fitted
    # What the column's other rows know of its slope, and at least what one typical row would.
    known = np.bincount(stored.col, u[stored.row] * squares)[stored.col] - u[stored.row] * squares
    typical = np.bincount(stored.col, trust[stored.row] * squares) / (
        np.bincount(stored.col, trust[stored.row]) + 1e-9
    )
    leverage = np.bincount(
        stored.row, squares / (known + 0.05 * typical[stored.col] + 1e-300), len(y)
    )
    part = sample.X[:, chosen[rare]] @ coef[rare] - np.minimum(leverage * u, 20) * resid * (
        leverage > 0
    )
    doubt = scale_of(resid, w) * np.sqrt(np.minimum(leverage, 20) * v)
    return with_summed_effects(sample.columns(full).dense(), part, doubt)


def _holds_code(sample: Sample) -> np.ndarray:
    """(rows,), those with a stored value far beyond most in its column."""
    X, found = sample.X, np.zeros(len(sample.y), bool)
    counts, logs = np.diff(X.indptr), np.log(np.abs(X.data) + 1e-300)
    columns = np.repeat(np.arange(len(counts)), counts)
    usual = (np.bincount(columns, logs, len(counts))[columns] - logs) / np.maximum(counts - 1, 1)[
        columns
    ]
    found[X.indices[(logs > usual + np.log(_CODE)) & (counts[columns] > 3)]] = True
    return found if found.mean() < 0.25 else found & False
