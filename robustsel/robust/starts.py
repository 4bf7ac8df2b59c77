"""Where a search for a trimmed fit begins: on rows that look central, or on a few at random."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .._numba.descent import trim
from ..core.sample import Sample
from .distances import robust_distances
from .scales import mad, quantile
from .standardize import StandardizedSample


def nearest(distance: np.ndarray, w: np.ndarray, keep: float) -> np.ndarray:
    """Each row's share when the `keep` units of weight nearest to zero are kept."""
    u = np.empty(len(w))
    trim(distance, w, keep, np.arange(len(w)), u)
    return u


def random_starts(sample: Sample, rng: np.random.Generator, count: int) -> Iterator[np.ndarray]:
    """A few rows each: fewer are more often clean, and more say more about the slopes."""
    n, p = sample.X.shape
    rows = rng.choice(n, (count, 8), p=sample.w / sample.w.sum())
    for start, size in enumerate(np.minimum(3 + np.arange(count) % 6, p + 1)):
        u = np.zeros(n)
        u[rows[start, :size]] = 1
        yield u / u.sum()


def outlyingness(sample: Sample) -> list[np.ndarray]:
    """Several measures of how far out each row of a robustly scaled sample lies in x.

    Bad leverage rows draw every fit towards them, so concentration steps do not shed them: a
    start has to leave them out. Each measure exposes a different kind.
    """
    X, w = sample.X, sample.w
    n, p = X.shape
    if not p:
        return []
    Z = np.clip(X, -4, 4)
    Z -= w @ Z / w.sum()
    measures = [
        np.einsum("ij,ij->i", X, X),
        np.maximum(X.max(axis=1), -X.min(axis=1)),
        _first_component(Z, w),
    ]
    if 1 < p < min(n / 4, 100):
        measures.append(robust_distances(X, w).squared)
    if p > 20:
        # A shift in a few columns is lost among many, unless those columns are singled out.
        related = np.argsort(-np.abs((w * _bounded_response(sample)) @ Z))[:20]
        square = Z * Z
        skew = np.abs(np.einsum("i,ij,ij->j", w, square, Z)) / (w @ square + 1e-12) ** 1.5
        skewed = np.argsort(-skew)[: np.clip(p // 20, 8, 50)]
        measures += [square[:, related].sum(axis=1)]
        measures += [_first_component(Z[:, columns], w) for columns in (related, skewed)]
    return measures


def _bounded_response(sample: Sample) -> np.ndarray:
    return np.tanh(sample.y / (2 * mad(sample.y, sample.w) or 1))


def _first_component(Z: np.ndarray, w: np.ndarray) -> np.ndarray:
    """Scores on the first principal component, less their median."""
    rows = Z * np.sqrt(w)[:, None]
    wide = Z.shape[1] > len(Z)
    gram = rows @ rows.T if wide else rows.T @ rows
    vector = gram[gram.diagonal().argmax()]
    for _ in range(40):
        vector = gram @ (vector / (np.abs(vector).max() or 1))
    scores = vector / np.sqrt(w) if wide else Z @ vector
    return scores - quantile(scores, w)


def subsample(data: StandardizedSample, rng: np.random.Generator) -> StandardizedSample:
    """The rows to search: enough of tall data to tell good fits from bad, each once, and sorted.

    Random starts on small data then depend neither on its order nor on how repeats are written.
    """
    n, p = data.sample.X.shape
    size = min(max(600, 5 * p), 2_000)
    sample = data.sample if n <= size else data.sample.take(rng.choice(n, size, replace=False))
    keys = np.array([sample.X @ np.log(np.arange(p) + np.pi), sample.y])
    sample = sample.take(np.lexsort(keys))
    new = np.r_[True, (sample.X[1:] != sample.X[:-1]).any(axis=1) | (np.diff(sample.y) != 0)]
    w = np.add.reduceat(sample.w, np.flatnonzero(new))
    return replace(data, sample=replace(sample.take(np.flatnonzero(new)), w=w))


def screen(
    sample: Sample, measures: list[np.ndarray], forced: np.ndarray, most: int = 1_000
) -> np.ndarray:
    """The columns to search: those most correlated with y on the rows central by any measure."""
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
