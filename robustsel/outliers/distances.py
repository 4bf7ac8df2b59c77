"""Robust distances of the rows in x, for leverage diagnostics and for WLAD's weights."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtri

from .._numba.descent import trim
from ..core.matrix import row_slices, take_rows
from ..core.scales import MAD_TO_SD, quantile
from ..core.skew import Straightener
from .far_rows import numeric_columns
from .settings import SETTINGS

_ESTIMATION_ROWS = 3_000


@dataclass(frozen=True)
class Metric:
    """Measures any rows of the design."""

    straightener: Straightener | None
    columns: np.ndarray
    centre: np.ndarray
    size: np.ndarray
    whitening: np.ndarray | None
    factor: float = 1.0
    cutoff: float = np.inf  # the distance that 2.5% of regular rows exceed

    def squared(self, X: np.ndarray) -> np.ndarray:
        """On normal data, roughly chi-squared with as many degrees of freedom as `columns`."""
        squared = np.empty(len(X))
        for rows in row_slices(*X.shape):
            block = self.straightener.within(X[rows]) if self.straightener else X[rows]
            block = (block[:, self.columns] - self.centre) / self.size
            block = block if self.whitening is None else block @ self.whitening
            squared[rows] = np.einsum("ij,ij->i", block, block)
        return self.factor * squared

    def among(self, columns: np.ndarray) -> "Metric":
        """For a design of which those that it was learned on are the given `columns`."""
        curves = self.straightener
        curves = curves and replace(curves, columns=columns[curves.columns])
        return replace(self, straightener=curves, columns=columns[self.columns])


@dataclass(frozen=True)
class Distances:
    squared: np.ndarray
    metric: Metric

    @property
    def far(self) -> np.ndarray:
        return np.sqrt(self.squared) > self.metric.cutoff


def robust_distances(X: np.ndarray, w: np.ndarray) -> Distances:
    """Distances from a regularised, reweighted minimum covariance determinant estimate.

    Columns with two values or a MAD of zero are left out: a rare level is no outlier. The
    covariance shrinks to its diagonal as the columns reach a quarter of the rows.
    """
    n = len(X)
    rows = np.arange(n)
    if n > _ESTIMATION_ROWS:
        rows = np.random.default_rng(0).choice(n, _ESTIMATION_ROWS, replace=False)
    Z, weights = take_rows(X, rows), w[rows]
    centre = quantile(Z, weights)
    size = MAD_TO_SD * quantile(np.abs(Z - centre), weights)
    inner = ((Z.min(axis=0) < Z) & (Z.max(axis=0) > Z)).any(axis=0)
    used = np.flatnonzero(inner & (size > 0))
    p = len(used)
    if not p:
        return Distances(np.zeros(n), Metric(None, used, centre[used], size[used], None))
    centre, size = centre[used], size[used]
    shrinkage = max((4 * p / weights.sum()) ** 3, 0.001)
    whitening = None
    if shrinkage < 1:
        mean, whitening = _mcd((Z[:, used] - centre) / size, weights, shrinkage)
        centre = centre + mean * size
    metric = Metric(None, used, centre, size, whitening)
    factor, cutoff = _calibrate(squared := metric.squared(X), w, p)
    return Distances(factor * squared, replace(metric, factor=factor, cutoff=cutoff**0.5))


def leverage_distances(X: np.ndarray, w: np.ndarray, regular: np.ndarray) -> Distances:
    """Distances for diagnostics, by which only a few of the `regular` rows are far out.

    Real columns are skewed and clustered, and against a normal's cutoff nearly half would be.
    """
    rows = np.flatnonzero(regular if regular.any() else w)
    rows = rows[:: -(-len(rows) // _ESTIMATION_ROWS)]
    found = robust_distances(X, w)
    if np.mean(found.far[rows]) <= 0.1 or w[rows].sum() < SETTINGS.shape_rows:
        return found
    some = take_rows(X, rows)
    curves = Straightener.of(some, w[rows], numeric_columns(some))
    found = robust_distances(curves.within(X), w)
    low, high, top = (quantile(found.squared[rows], w[rows], q) ** 0.5 for q in (0.25, 0.75, 0.85))
    cutoff = float(max(found.metric.cutoff, high + (high - low), top))
    return replace(found, metric=replace(found.metric, straightener=curves, cutoff=cutoff))


def _calibrate(squared: np.ndarray, w: np.ndarray, p: int) -> tuple[float, float]:
    """A factor that gives regular rows the chi-squared median, and a cutoff for their spread."""
    regular = w
    for _ in range(3):
        roots = np.cbrt(squared)
        lower, middle = (float(quantile(roots, regular, q)) for q in (0.25, 0.5))
        middle = max(middle, 1e-4)
        # The lower half gives the spread, since outliers lie above.
        cutoff = max(
            chdtri(p, 0.025) / chdtri(p, 0.5), (1 + 1.96 * MAD_TO_SD * (1 - lower / middle)) ** 3
        )
        regular = w * (squared <= 1.3 * cutoff * middle**3)
    return float(chdtri(p, 0.5) / middle**3), float(cutoff * chdtri(p, 0.5))


def _mcd(Z: np.ndarray, w: np.ndarray, shrinkage: float) -> tuple[np.ndarray, np.ndarray]:
    """The centre, and the matrix that whitens deviations from it."""
    n, p = Z.shape
    half = float(w.sum() + p + 1) / 2

    def estimate(
        u: np.ndarray, points: np.ndarray = Z
    ) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        mean = u @ points
        scatter = ((points - mean) * u[:, None]).T @ (points - mean)
        ridge = shrinkage * max(np.trace(scatter) / p, 1e-12)
        values, vectors = np.linalg.eigh((1 - shrinkage) * scatter)
        values = np.maximum(values, 0) + ridge
        whitening = vectors / np.sqrt(values)
        return np.log(values).sum(), mean, whitening, (((Z - mean) @ whitening) ** 2).sum(axis=1)

    def concentrate(squared: np.ndarray) -> tuple[float, np.ndarray]:
        u, volume = np.zeros(n), np.inf
        for _ in range(20):
            trim(squared, w, half, np.arange(n), u)
            before = volume
            volume, _, _, squared = estimate(u)
            if volume > before - 1e-3:
                break
        return volume, squared

    radius = (Z**2).sum(axis=1)
    bounded = (np.tanh(Z), Z / np.sqrt(np.maximum(radius, 1e-12))[:, None])
    starts = [radius, *(estimate(w / w.sum(), points)[3] for points in bounded)]
    squared = min(map(concentrate, starts), key=lambda found: found[0])[1]
    for _ in range(2):
        factor, cutoff = _calibrate(squared, w, p)
        kept = w * (factor * squared <= cutoff)
        _, mean, whitening, squared = estimate(kept / kept.sum())
    return mean, whitening
