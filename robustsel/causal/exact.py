"""The KCI test of Zhang et al. (2011) on full kernel matrices, with its gamma approximation.

Widths and the ridge are those of the authors' implementation, and so of causal-learn's defaults.
"""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri

from .._numba.cholesky import pivoted_cholesky
from .outcome import Outcome, by_moments
from .variables import Variable, together

MAX_ROWS = 5_000
_RIDGE = 1e-3


def _by_size(n: int, widths: tuple[float, float, float]) -> float:
    return widths[(n >= 200) + (n >= 1_200)]


def _centred_kernel(points: np.ndarray) -> np.ndarray:
    half = np.einsum("ij,ij->i", points, points) / 2
    K = points @ points.T
    K -= half
    K -= half[:, None]
    np.exp(np.maximum(K, -200, out=K), out=K)
    K -= K.mean(axis=0)
    K -= K.mean(axis=1, keepdims=True)
    return K


def _centred_root(points: np.ndarray) -> np.ndarray:
    """A matrix whose product with its transpose is the centred kernel, to rounding."""
    n = len(points)
    root, pivots = np.empty((n, n)), np.empty(n, np.int64)
    root = root[: pivoted_cholesky(np.ascontiguousarray(points.T), 1e-13, root, pivots)].T
    return root - root.mean(axis=0)


class Exact:
    """Tests any variable against `y`, given `z`."""

    def __init__(self, y: Variable, z: list[Variable]):
        n = len(y.points)
        self.z, dimensions = together(z, n)
        if not dimensions:
            self.width = _by_size(n, (0.8, 0.5, 0.3))
            self.Ky = _centred_kernel(y.points * np.sqrt(y.dimensions) / self.width)
            return
        self.width = _by_size(n, (1.2, 0.7, 0.4)) * np.sqrt(dimensions)
        Kz = _centred_kernel(self.z / self.width)
        Kz[np.diag_indices(n)] += _RIDGE
        upper = dpotri(dpotrf(Kz.T, overwrite_a=True)[0], overwrite_c=True)[0]
        self.R = _RIDGE * (upper + np.triu(upper, 1).T)
        root = self.R @ _centred_root(y.points / self.width)
        self.Ky = root @ root.T

    def test(self, x: Variable) -> Outcome:
        n = len(self.Ky)
        if not self.z.size:
            Kx = _centred_kernel(x.points * np.sqrt(x.dimensions) / self.width)
            variance = 2 * np.vdot(Kx, Kx) * np.vdot(self.Ky, self.Ky) / n**2
            return by_moments(np.vdot(Kx, self.Ky), Kx.trace() * self.Ky.trace() / n, variance)
        # The null's moments need only this product, and no eigendecomposition.
        product = self.R @ _centred_kernel(np.hstack([x.points, self.z / 2]) / self.width) @ self.R
        product *= self.Ky
        return by_moments(product.sum(), product.trace(), 2 * np.vdot(product, product))
