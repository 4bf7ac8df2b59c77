"""Row weights for a sparse design. A rare column is like a small level: its rows are not far."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..core.parallel import Progress
from ..core.sample import Sample
from ..families import family_of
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
    beside, distinct_rows = stand_in(data, factor, robust=True)
    learned = learn_beside(beside, schedule, progress)
    if family_of(data.sample).repeats_by_chance():
        return learned
    return replace(learned, distinct=min(distinct_rows / data.sample.counts.sum(), 1.0))


def stand_in(data: StandardizedSample, factor: np.ndarray, robust: bool) -> tuple[Sample, int]:
    """The full columns, beside the held-out sum of the others' effects in a first fit.

    Also gives the number of rows that are no copy of another.
    """
    distinct, places = _without_copies(data.sample)
    part, doubt = _summed_effects(replace(data, sample=distinct), factor, robust)
    full = data.sample.columns(distinct.full_columns()).dense()
    return with_summed_effects(full, part[places], doubt[places]), len(distinct.y)


def _without_copies(sample: Sample) -> tuple[Sample, np.ndarray]:
    """Copies of a row must not vouch for each other. Also gives each row's place among the rest."""
    n, p = sample.X.shape
    if sample.weight_type == "frequency":
        keys = sample.predictor(0, np.cos(np.arange(p))) + 1j * sample.y
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) < n:
            return replace(sample.take(first), w=np.bincount(places, sample.w)), places
    return sample, np.arange(n)


def _summed_effects(
    data: StandardizedSample, factor: np.ndarray, robust: bool
) -> tuple[np.ndarray, np.ndarray]:
    """(rows,), the rare columns' part in each one's fit once it is held out; and that part's sd."""
    sample, y = data.sample, straight_response(data.sample)
    v = ~_holds_code(sample) * 1.0 if robust else np.ones(len(y))
    w, fitted, trust = sample.counts * v, np.full(len(y), np.median(y)), v
    for _ in range(2 if robust else 1):
        # With its miss capped, one wild row cannot call for a column, but a few that agree can.
        cap = 1.5 * HUBER * scale_of(y - fitted, w) if robust else np.inf
        capped = fitted + (y - fitted).clip(-cap, cap)
        line = Sample(sample.X, capped, sample.counts, sample.term_of, True)
        solver = LeastSquares(replace(data, sample=line, standardize=True), v, rough=True)
        point = best_by_bic(solver, Penalty("mcp", factor))
        chosen = np.flatnonzero((point.coef != 0) | (factor == 0))
        X = sample.matrix.columns(chosen)
        for _ in range(_REWEIGHTINGS if robust else 1):
            trust = v * huber_weights(y - fitted, w) if robust else v
            u = sample.counts * trust
            mean, level = X.transposed_times(u) / u.sum(), u @ y / u.sum()
            coef = damped_solve(X.gram(u, mean), X.transposed_times(u * (y - level)))
            fitted = level + X.times(coef) - mean @ coef

    rare, resid = ~np.isin(chosen, sample.full_columns()), y - fitted
    leverage = _leverage(sample.X[:, chosen[rare]], u, trust)
    part = sample.X[:, chosen[rare]] @ coef[rare] - np.minimum(leverage * u, 20) * resid
    return part, scale_of(resid, w) * np.sqrt(np.minimum(leverage, 20) * v)


def _leverage(X: Any, u: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """(rows,), by what each column's other rows know of its slope; at least a little of one row."""
    stored = X.tocoo()
    rows, columns, squares = stored.row, stored.col, stored.data**2
    known = np.bincount(columns, u[rows] * squares)[columns] - u[rows] * squares
    typical = np.bincount(columns, trust[rows] * squares)
    typical = typical / (np.bincount(columns, trust[rows]) + 1e-9)
    return np.bincount(rows, squares / (known + 0.05 * typical[columns] + 1e-300), len(u))


def _holds_code(sample: Sample) -> np.ndarray:
    """(rows,), those with a stored value far beyond most in its column."""
    X, found = sample.X, np.zeros(len(sample.y), bool)
    counts, logs = np.diff(X.indptr), np.log(np.abs(X.data) + 1e-300)
    columns = np.repeat(np.arange(len(counts)), counts)
    others = np.bincount(columns, logs, len(counts))[columns] - logs
    usual = others / np.maximum(counts - 1, 1)[columns]
    found[X.indices[(logs > usual + np.log(_CODE)) & (counts[columns] > 3)]] = True
    return found if found.mean() < 0.25 else found & False
