"""Sparse columns. Those that may matter are made dense; the rare ones add up to one effect."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..families import linear_response
from ..outliers.storage import HeldOutFit, Storage
from ..outliers.view import SmallEffects
from ..solvers.least_squares import LeastSquares
from ..solvers.path import best_by_bic
from ..solvers.penalties import Penalty
from ..solvers.quadratic import damped_solve
from ..solvers.standardize import StandardizedSample
from .huber import HUBER, huber_weights, scale_of, variance_unit

ALL_DENSE = 100, 1_000_000  # with at most so many columns, or so many cells, all are made dense
_LEAST_FILL = 0.01, 20  # the share and the number of rows from which a column can be dense
_MOST_CHOSEN, _MOST_FULL, _RUNNERS_UP = 100, 500, 10
_CODE = 30.0  # times the usual size of its column's stored values, from which one may be a code
_REWEIGHTINGS = 6


def storage_of(data: StandardizedSample, factor: np.ndarray, robust: bool = True) -> Storage:
    return SparseStorage(data, factor, robust) if data.sample.is_sparse else Storage(data, factor)


class SparseStorage(Storage):
    def __init__(self, data: StandardizedSample, factor: np.ndarray, robust: bool):
        """Unless it is `robust`, its fit trusts every row."""
        super().__init__(data, factor)
        self.robust = robust

    def first_fit(self, weigh: Callable[[Storage], np.ndarray]) -> HeldOutFit:
        n, p = self.data.sample.X.shape
        if p <= ALL_DENSE[0] or n * p <= ALL_DENSE[1]:
            return HeldOutFit()
        sample, places = _without_copies(self.data.sample)
        y = linear_response(sample)
        v = ~_holds_code(sample) * 1.0 if self.robust else np.ones(len(y))
        chosen, coef, resid, trust = self._sparse_fit(sample, y, v)
        dense = _dense_columns(sample, y, chosen)
        if not (rare := ~np.isin(chosen, dense)).any():
            return HeldOutFit(dense)

        X, u = sample.X[:, chosen[rare]], sample.counts * trust
        leverage, variances = _leverage(X, u, trust)
        held = X @ coef[rare] - np.minimum(leverage * u, 20) * resid
        unit = variance_unit(sample, scale_of(resid, sample.counts * v) ** 2)
        effects = SmallEffects(0.0, chosen[rare], np.array([coef[rare], unit * variances]))
        of_rows = held[places], (unit * np.minimum(leverage, 20) * v)[places]
        return HeldOutFit(dense, effects=effects, of_rows=of_rows)

    def _sparse_fit(self, sample: Sample, y: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, ...]:
        """The columns that BIC picks, their slopes, the residuals, and Huber's weights."""
        robust, w, trust = self.robust, sample.counts * v, v
        fitted = np.full(len(y), np.median(y))
        for _ in range(2 if robust else 1):
            # With its miss capped, one wild row cannot call for a column, but a few that agree can.
            cap = 1.5 * HUBER * scale_of(y - fitted, w) if robust else np.inf
            capped = fitted + (y - fitted).clip(-cap, cap)
            line = Sample(sample.X, capped, sample.counts, sample.term_of, True)
            solver = LeastSquares(replace(self.data, sample=line, standardize=True), v, rough=True)
            point = best_by_bic(solver, Penalty("mcp", self.factor))
            chosen = np.flatnonzero((point.coef != 0) | (self.factor == 0))
            X = sample.matrix.columns(chosen)
            for _ in range(_REWEIGHTINGS if robust else 1):
                trust = v * huber_weights(y - fitted, w) if robust else v
                u = sample.counts * trust
                mean, level = X.transposed_times(u) / u.sum(), u @ y / u.sum()
                coef = damped_solve(X.gram(u, mean), X.transposed_times(u * (y - level)))
                fitted = level + X.times(coef) - mean @ coef
        return chosen, coef, y - fitted, trust


def _dense_columns(sample: Sample, y: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The full columns, and the common ones that are `chosen` or that go with the response.

    Bad leverage can hide a column from the first fit, but not from a bounded correlation.
    """
    filled, w = np.diff(sample.X.indptr), sample.counts
    common = np.flatnonzero(filled >= max(_LEAST_FILL[0] * len(y), _LEAST_FILL[1]))
    signs, y = sample.X[:, common].sign(), y - np.median(y)
    ranks = np.tanh(y / (2 * scale_of(y, w)))
    pull = np.abs(signs.T @ (w * (ranks - np.average(ranks, weights=w)))) / np.sqrt(filled[common])
    ranked = common[np.argsort(-pull, kind="stable")]
    is_chosen, full = np.isin(ranked, chosen), np.flatnonzero(2 * filled > len(y))
    parts = ranked[is_chosen][:_MOST_CHOSEN], ranked[~is_chosen][:_RUNNERS_UP]
    return np.unique(np.concatenate([*parts, full[: _MOST_FULL * (len(full) <= _MOST_FULL)]]))


def _without_copies(sample: Sample) -> tuple[Sample, np.ndarray]:
    """Copies of a row must not vouch for each other. Also gives each row's place among the rest."""
    n, p = sample.X.shape
    if sample.weight_type == "frequency":
        keys = sample.predictor(0, np.cos(np.arange(p))) + 1j * sample.y
        _, first, places = np.unique(keys, return_index=True, return_inverse=True)
        if len(first) < n:
            return replace(sample.take(first), w=np.bincount(places, sample.w)), places
    return sample, np.arange(n)


def _leverage(X: Any, u: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's, by what the other rows know of its columns' slopes; and those slopes' variances.

    A slope is known at least as well as by a little of one row.
    """
    stored, p = X.tocoo(), X.shape[1]
    rows, columns, squares = stored.row, stored.col, stored.data**2
    typical = np.bincount(columns, trust[rows] * squares, p)
    typical = typical / (np.bincount(columns, trust[rows], p) + 1e-9)
    known = np.bincount(columns, u[rows] * squares, p) + 0.05 * typical + 1e-100
    others = np.maximum(known[columns] - u[rows] * squares, 1e-100)
    return np.bincount(rows, squares / others, len(u)), 1 / known


def _holds_code(sample: Sample) -> np.ndarray:
    """(rows,), those with a stored value far beyond most in its column."""
    X, found = sample.X, np.zeros(len(sample.y), bool)
    counts, logs = np.diff(X.indptr), np.log(np.abs(X.data) + 1e-300)
    columns = np.repeat(np.arange(len(counts)), counts)
    others = np.bincount(columns, logs, len(counts))[columns] - logs
    usual = others / np.maximum(counts - 1, 1)[columns]
    found[X.indices[(logs > usual + np.log(_CODE)) & (counts[columns] > 3)]] = True
    return found if found.mean() < 0.25 else found & False
