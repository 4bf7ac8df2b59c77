"""A KCI test in time linear in the rows.

A few kernel features of x and of y are regressed on a low-rank kernel of z. The statistic is the
squared norm of their residuals' cross-covariance.
"""

import numpy as np
from scipy.linalg import solve_triangular

from .._numba.cholesky import pivoted_cholesky
from .outcome import NO_EVIDENCE, Outcome, by_moments
from .variables import Variable, together

_CANDIDATES = 1_000
_RIDGES = 10.0 ** np.arange(-7, 3.1, 0.5)
_MAX_FEATURES = 30


def _components(
    points: np.ndarray, w: np.ndarray, rank: int, tol: float
) -> tuple[np.ndarray, np.ndarray]:
    """Kernel principal components, orthonormal under `w`, and their eigenvalues, largest first."""
    n = len(points)
    square = np.einsum("ij,ij->i", points, points)
    # Pivots come from rows at evenly spaced ranks of their norm, and from the most extreme ones.
    order = np.argsort(square.round(9), kind="stable")
    spaced = np.linspace(0, n - 1, min(n, _CANDIDATES * 3 // 4)).astype(int)
    pool = order[np.union1d(spaced, np.arange(max(n - _CANDIDATES // 4, 0), n))]
    root, pivots = np.empty((rank, len(pool))), np.empty(rank, np.int64)
    rank = pivoted_cholesky(np.ascontiguousarray(points[pool].T), tol, root, pivots)
    chosen, whiten = pool[pivots[:rank]], solve_triangular(root[:rank, pivots[:rank]], np.eye(rank))
    K = (
        np.c_[points, -square / 2, np.ones(n)]
        @ np.c_[points[chosen], np.ones(rank), -square[chosen] / 2].T
    )
    np.exp(np.maximum(K, -200, out=K), out=K)
    K -= w @ K / w.sum()
    root_w = np.sqrt(w)[:, None]
    K *= root_w
    values, vectors = np.linalg.eigh(whiten.T @ (K.T @ K) @ whiten)
    keep = np.flatnonzero(values > 1e-9 * values[-1] + 1e-12)[::-1]
    K = K @ (whiten @ vectors[:, keep] / np.sqrt(values[keep]))
    K /= root_w
    return K, values[keep]


def features(variable: Variable, w: np.ndarray) -> np.ndarray:
    """The leading kernel components: three for each numeric column, and a factor's contrasts."""
    count = int(min(3 * variable.dimensions if variable.levels is None else np.inf, _MAX_FEATURES))
    if not variable.dimensions:
        return np.empty((len(w), 0))
    width = 1.5 * np.sqrt(variable.dimensions)
    components, values = _components(variable.points / width, w, 3 * count + 10, 1e-5)
    return (components * (values / values[0]) ** 0.25)[:, :count] * np.sqrt(w.sum())


class LowRank:
    """Tests any variable's features against those of y, given `z`."""

    def __init__(self, y: np.ndarray, z: list[Variable], w: np.ndarray):
        n, self.w = len(w), w
        # Whole weights are independent repeats; others multiply one draw.
        self.variance_w = w if (w == w.round()).all() else w**2
        points, dimensions = together(z, n)
        self.basis, self.values = np.empty((n, 0)), np.empty(0)
        if dimensions:
            rank = int(200 * max(n / 2_000, 1) ** 0.15)
            self.basis, self.values = _components(
                points / (1.2 * np.sqrt(dimensions)), w, rank, 1e-6
            )
        self.y = self._residuals(y)

    @property
    def nbytes(self) -> int:
        return self.basis.nbytes

    def _residuals(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Ridge residuals, and a copy inflated for the variance that each row's leverage took."""
        if not len(self.values):
            return values, values
        total, scores = self.w.sum(), self.basis.T @ (self.w[:, None] * values)
        kept = self.values / (self.values + _RIDGES[:, None])
        rss = np.maximum(self.w @ values**2 - (kept * (2 - kept)) @ scores**2, 0)
        room = np.maximum(total - 1 - kept.sum(axis=1), 1e-9)[:, None]
        # Bias that x and y share would pass for dependence, so smooth less than GCV would.
        ridge = 0.3 * _RIDGES[(rss / room**2).argmin(axis=0)]
        kept = self.values[:, None] / (self.values[:, None] + ridge)
        resid = values - self.basis @ (kept * scores)
        leverage = np.square(self.basis) @ kept + 1 / total
        return resid, resid / np.maximum(1 - leverage, 0.02) ** 0.25

    def test(self, x: np.ndarray) -> Outcome:
        (rx, inflated_x), (ry, inflated_y) = self._residuals(x), self.y
        # What z determines leaves only smoothing error, and nothing to test.
        if min(np.vdot(rx, rx), np.vdot(ry, ry)) < 1e-5 * len(rx):
            return NO_EVIDENCE
        total = self.w.sum()
        statistic = np.square(rx.T @ (self.w[:, None] * ry)).sum() / total
        if len(self.values):
            products = (inflated_x[:, :, None] * inflated_y[:, None, :]).reshape(len(rx), -1)
            null = products.T @ (self.variance_w[:, None] * products) / total
        else:
            null = np.kron(*(r.T @ (self.w[:, None] * r) / total for r in (rx, ry)))
            null *= self.variance_w.sum() / total
        square = null @ null
        second, third = square.trace(), np.vdot(square, null)
        return by_moments(statistic, null.trace(), 2 * second, second**3 / third**2)
