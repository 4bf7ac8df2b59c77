"""Subsets of the rows and columns: those that look central, relevant, or typical of the rest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..core.sample import Sample
from ..core.scales import mad, quantile
from ..solvers.standardize import StandardizedSample
from ..solvers.trimmed import nearest

WILD_CELL = 4.5  # in robust scales
_FEW_COLUMNS = 20
# Takes a sample, and its columns clipped and centred.
Measure = Callable[[Sample, np.ndarray], np.ndarray]


def outlyingness(sample: Sample) -> list[np.ndarray]:
    """Several measures of how far out each row of a robustly scaled sample lies in x.

    Bad leverage rows draw every fit towards them, so concentration steps do not shed them: a
    start has to leave them out. Each measure exposes a different kind.
    """
    if not sample.X.shape[1]:
        return []
    Z = np.clip(sample.X, -4, 4)
    Z -= sample.w @ Z / sample.w.sum()
    wanted = (name for name in MEASURES if name != "skewed columns" or Z.shape[1] > _FEW_COLUMNS)
    return [MEASURES[name](sample, Z) for name in wanted]


def _wild_cell(sample: Sample, Z: np.ndarray) -> np.ndarray:
    """No distance over all columns sees one wrong cell, and outliers in y may lie beside it."""
    return np.abs(_bounded_response(sample)) + (np.abs(sample.X).max(axis=1) > WILD_CELL)


def _bounded_response(sample: Sample) -> np.ndarray:
    return np.tanh(sample.y / (2 * mad(sample.y, sample.w) or np.abs(sample.y).mean() or 1))


def _first_component(sample: Sample, Z: np.ndarray) -> np.ndarray:
    """Scores on the first principal component, less their median."""
    w = sample.w
    rows = Z * np.sqrt(w)[:, None]
    wide = Z.shape[1] > len(Z)
    short = rows if wide else rows.T
    squares = np.einsum("ij,ij->i", short, short)
    short /= squares.sum() ** 0.5 or 1  # so that eight products stay within range
    # Forming the Gram matrix pays only while it is small.
    factors = [short @ short.T] if len(short) < 1_000 else [short.T, short]
    vector = short @ short[squares.argmax()]
    for _ in range(5):
        vector = vector / (np.abs(vector).max() or 1)
        for factor in factors * 8:
            vector = factor.dot(vector)
    scores = vector / np.sqrt(w) if wide else Z @ vector
    return scores - quantile(scores, w)


def _skewed_columns(sample: Sample, Z: np.ndarray) -> np.ndarray:
    """A shift in a few columns is lost among many, but it skews those few."""
    skew = np.abs(sample.w @ (Z * Z * Z)) / (sample.w @ (Z * Z) + 1e-12) ** 1.5
    return _first_component(sample, Z[:, np.argsort(-skew)[: np.clip(Z.shape[1] // 20, 8, 50)]])


MEASURES: dict[str, Measure] = {
    "radius": lambda sample, _: np.einsum("ij,ij->i", sample.X, sample.X),
    "wild cell": _wild_cell,
    "first component": _first_component,
    "skewed columns": _skewed_columns,
}


def by_relevance(sample: Sample) -> np.ndarray:
    """Order the columns of a robustly scaled sample by their robust correlation with y."""
    pull = (sample.w * _bounded_response(sample)) @ np.tanh(sample.X)
    return np.argsort(-np.abs(pull), kind="stable")


def level_keys(sample: Sample) -> dict[int, np.ndarray]:
    """Give each level of each factor a sort key that depends only on its rows, and not its name."""
    if not sample.codes:
        return {}
    marks = _bounded_response(sample)
    if not np.isin(sample.term_of, list(sample.codes)).all():
        marks = marks + np.tanh(sample.matrix.times(_plain_slopes(sample))) / np.pi
    values = sample.counts * (1 + marks / (4 * sample.counts.sum()))
    return {
        term: np.bincount(codes[codes >= 0], values[codes >= 0])
        for term, codes in sample.codes.items()
    }


def _plain_slopes(sample: Sample) -> np.ndarray:
    """Return a direction in the numeric columns along which hardly any two rows tie."""
    pull = sample.matrix.transposed_times(sample.counts * _bounded_response(sample))
    slopes = np.tanh(pull / sample.counts.sum())
    for term in sample.codes:
        slopes[sample.term_of == term] = 0
    return slopes


def spread_rows(sample: Sample, size: int) -> np.ndarray:
    """Choose at most `size` rows, spread evenly over y, in an order that only the data fixes."""
    order = np.argsort(sample.y)
    if (np.diff(sample.y[order]) == 0).any():
        place = sample.matrix.times(_plain_slopes(sample))
        if sample.effect is not None:
            place += sample.effect
        for term, keys in level_keys(sample).items():
            place += np.r_[np.sin(keys), 0][sample.codes[term]]
        order = np.lexsort([place, sample.y])
    return evenly(order, size)


def evenly(rows: np.ndarray, size: int) -> np.ndarray:
    """At most `size` of these `rows`, at even steps."""
    n = len(rows)
    return rows if n <= size else rows[((np.arange(size) + 0.5) * n / size).astype(int)]


def merged_repeats(sample: Sample) -> tuple[Sample, np.ndarray]:
    """Merge adjacent equal rows, and add their weights. Also returns where each row went."""
    new = np.ones(len(sample.y), bool)
    tied = np.flatnonzero(sample.y[1:] == sample.y[:-1])
    new[tied + 1] = (sample.X[tied] != sample.X[tied + 1]).any(axis=1)
    for values in (sample.offset, sample.effect):
        if values is not None:
            new[1:] |= np.diff(values) != 0
    if new.all():
        return sample, np.arange(len(new))
    rows = np.flatnonzero(new)
    return replace(sample.take(rows), w=np.add.reduceat(sample.w, rows)), new.cumsum() - 1


def subsample(data: StandardizedSample, is_sorted: bool = False) -> StandardizedSample:
    """The rows to search: enough to tell good fits from bad, with repeats merged into counts.

    The search then depends neither on the rows' order nor on how repeats are written. A sample
    that `is_sorted` has the order of `spread_rows` already.
    """
    sample, size = data.sample, min(max(600, 5 * len(data.divisor)), 2_000)
    rows = evenly(np.arange(len(sample.y)), size) if is_sorted else spread_rows(sample, size)
    sample = sample.take(rows)
    sample = replace(sample, w=sample.counts, weight_type="frequency", worth=1.0)
    return replace(data, sample=merged_repeats(sample)[0])


def screen(
    sample: Sample, measures: list[np.ndarray], forced: np.ndarray, most: int = 1_000
) -> np.ndarray:
    """Choose the columns to search: those most correlated with y on some set of central rows."""
    w, p = sample.w, sample.X.shape[1]
    if p <= most:
        return np.arange(p)
    shares = np.array(
        [w / w.sum(), *(nearest(measure, w, 0.75 * w.sum()) for measure in [sample.y, *measures])]
    )
    y = _bounded_response(sample)
    pull = np.abs(
        (shares * (y - (shares @ y)[:, None] * sample.intercept)) @ np.clip(sample.X, -3, 3)
    )
    best = np.argsort(-(pull / (pull.mean(axis=1, keepdims=True) + 1e-300)).max(axis=0))[:most]
    return np.union1d(best, np.flatnonzero(forced))
