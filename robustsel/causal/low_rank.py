"""A KCI test in time linear in the rows.

x, y and a few smooth features of each are regressed on z. The statistic is the squared norm of the
residuals' cross-covariance.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from .._numba.cholesky import pivoted_cholesky
from .outcome import NO_EVIDENCE, Outcome, by_moments, combined
from .regression import Conditioners, Smoother
from .variables import Variable

MEANS_SHARE = 0.7  # of a test's level, for the product of the two residuals themselves
_CANDIDATES = 1_000
_DETERMINED = 1e-5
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


@dataclass(frozen=True)
class Side:
    """What is left of one variable, given z. The columns lead with its `own` residuals."""

    resid: np.ndarray
    smoother: Smoother
    own: int
    bumps: int  # so many more are functions of those residuals, and the rest of the variable

    @classmethod
    def of(cls, variable: Variable, smooth: np.ndarray, given: Conditioners) -> "Side":
        w, numeric = given.w, variable.levels is None and variable.dimensions <= _MAX_FEATURES // 3
        target = variable.points if numeric else smooth
        smoother = given.smoother(target - given.u @ target)
        resid = smoother.residuals(target)
        if (left := given.u @ resid**2).sum() < _DETERMINED * len(left):
            return cls(resid[:, :0], smoother, 0, 0)
        resid, count = resid / np.sqrt(left.mean()), target.shape[1] * numeric
        if numeric:
            more = smoother.residuals(np.c_[np.exp(-np.minimum(resid**2, 99) / 2), smooth])
            # Most of a smooth feature is the variable itself, which is there already.
            more -= resid @ np.linalg.lstsq(resid * w[:, None] ** 0.5, more * w[:, None] ** 0.5)[0]
            sd = np.sqrt(given.u @ more**2)
            resid = np.c_[resid, more * (1 / np.maximum(sd, 0.5 * sd[count:].max() + 1e-9))]
        return cls(resid, smoother, target.shape[1], count)


def _variance_weights(w: np.ndarray) -> np.ndarray:
    """Whole weights are independent repeats; others multiply one draw."""
    return w if (w == w.round()).all() else w**2


def _outcome(statistic: float, null: np.ndarray) -> Outcome:
    square = null @ null
    second, third = square.trace(), np.vdot(square, null)
    return by_moments(statistic, null.trace(), 2 * second, second**3 / (third**2 or 1))


def marginal(x: np.ndarray, y: np.ndarray, w: np.ndarray) -> Outcome:
    """Tests two variables' `features`."""
    total = w.sum()
    null = np.kron(*(r.T @ (w[:, None] * r) / total for r in (x, y)))
    statistic = np.square(x.T @ (w[:, None] * y)).sum() / total
    return _outcome(statistic, null * (_variance_weights(w).sum() / total))


def conditional(x: Side, y: Side, w: np.ndarray) -> Outcome:
    """Two smooth features are never crossed: z leaves too much of itself in both."""
    if not (x.own and y.own):  # what z determines leaves only smoothing error
        return NO_EVIDENCE
    sound = [np.arange(side.resid.shape[1]) < side.own + side.bumps for side in (x, y)]
    a, b = np.nonzero(sound[0][:, None] | sound[1])
    sums = (x.resid.T @ (w[:, None] * y.resid))[a, b] / np.sqrt(w.sum())
    products = x.resid[:, a] * y.resid[:, b] * np.sqrt(_variance_weights(w))[:, None]
    overlap = x.smoother.overlap(y.smoother, w.sum() if (w == w.round()).all() else len(w))
    null, means = products.T @ products * (overlap / w.sum()), (a < x.own) & (b < y.own)
    # Most dependence is in the means, and the many other products would drown it.
    parts = [
        _outcome(sums[at] @ sums[at], null[np.ix_(at, at)]) for at in (means, ~means) if at.any()
    ]
    return combined(parts[0], parts[-1], MEANS_SHARE) if len(parts) > 1 else parts[0]
