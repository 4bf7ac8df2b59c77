"""A centred and scaled copy of a sample, on which the linear solvers work."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.sample import Sample
from ..core.scales import quantile, root_mean_square, spread
from ..families import family_of

_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class StandardizedSample:
    """`sample.X` is ``(X - centre) / divisor``, and `sample.y` is ``y - offset``."""

    sample: Sample
    centre: np.ndarray
    divisor: np.ndarray
    offset: float
    standardize: bool
    resolution: float  # residuals below this are rounding error

    @property
    def unit(self) -> np.ndarray:
        """Turns a coefficient of `sample` into the one that is penalised."""
        return np.ones(len(self.divisor)) if self.standardize else 1 / self.divisor

    def columns(self, columns: np.ndarray) -> "StandardizedSample":
        if np.array_equal(columns, np.arange(len(self.divisor))):
            return self
        return replace(
            self,
            sample=self.sample.columns(columns),
            centre=self.centre[columns],
            divisor=self.divisor[columns],
        )

    def resid(self, intercept: float, coef: np.ndarray) -> np.ndarray:
        return self.sample.y - intercept - self.sample.matrix.times(coef)

    def in_data_units(self, intercept: Any, coef: np.ndarray) -> tuple[Any, np.ndarray]:
        slopes = coef / self.divisor
        return self.offset + intercept - slopes @ self.centre, slopes


def standardize_sample(
    sample: Sample, standardize: bool, robust: bool, overwrite_x: bool = False
) -> StandardizedSample:
    """Centre and scale by median and MAD if `robust`, else by mean and sd. Constants become 0."""
    Z, centre, divisor = (
        _sparse(sample) if sample.is_sparse else _dense(sample, robust, overwrite_x)
    )
    offset, resolution = family_of(sample).origin(sample)
    scaled = replace(sample, X=Z, y=sample.y - offset)
    return StandardizedSample(scaled, centre, divisor, offset, standardize, resolution)


def _sparse(sample: Sample) -> tuple[Any, np.ndarray, np.ndarray]:
    """Only the full columns are centred, so no zero is filled."""
    Z, centre, counts = sample.X.copy(), np.zeros(sample.X.shape[1]), np.diff(sample.X.indptr)
    if sample.intercept and len(whole := np.flatnonzero(counts == len(sample.y))):
        centre[whole] = quantile(Z[:, whole].toarray(), sample.w)
    Z.data -= centre.repeat(counts)
    size = abs(Z).max(axis=0).toarray().ravel()
    divisor = np.where(sample.varying, size, 1.0)
    Z.data *= (sample.varying / divisor).repeat(counts)
    return Z, centre, divisor


def _dense(sample: Sample, robust: bool, overwrite_x: bool) -> tuple[np.ndarray, ...]:
    X, w, varying = sample.X, sample.w, sample.varying
    n, p = X.shape
    u = w / w.sum()
    Z = X if overwrite_x else np.empty((n, p), order="F")
    centre, divisor = np.zeros(p), np.empty(p)
    width = max(_BLOCK_CELLS // n, 1)
    for start in range(0, p, width):
        part = slice(start, start + width)
        if sample.intercept:
            centre[part] = quantile(X[:, part], w) if robust else u @ X[:, part]
        block = np.subtract(X[:, part], centre[part], out=Z[:, part])
        size = spread(block, w, reach=0.99) if robust else root_mean_square(block, u)
        constant = ~varying[part]
        block[:, constant] = 0
        divisor[part] = np.where(constant | (size == 0), 1, size)
        block *= 1 / divisor[part]
    return Z, centre, divisor
