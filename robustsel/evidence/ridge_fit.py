"""A fit of some terms, each under a ridge of its own, within any bounds on the slopes."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrs

from ..solvers.quadratic import inverse_root
from ..solvers.weighted import WeightedLoss
from .linearised import Linearised
from .terms import Terms

MAX_STEPS = 100
TERM_PRICE = 4.0  # what a term must add to the fit, in noise variances, whatever its own odds
_TOLERANCE = 1e-3  # the squared change of the fit in a step, in noise variances


def doubt_ridge(
    terms: Terms, gram: np.ndarray, ridge: np.ndarray, probability: np.ndarray
) -> np.ndarray:
    """(terms,), an extra ridge that shrinks each term's own contribution by its probability.

    A weak term is therefore shrunk. A strong term that is only in doubt because a correlated one
    could replace it is not.
    """
    ridge, sizes = np.maximum(ridge, 1e-10), terms.sizes
    inverse = inverse_root(gram, ridge.repeat(sizes))[1]
    variances = np.einsum("ij,ij->i", inverse, inverse)
    return (1 / probability - 1) * np.maximum(sizes / terms.sums(variances) - ridge, 0)


def forward_gains(
    terms: Terms, gram: np.ndarray, ridge: np.ndarray, mean: np.ndarray, odds: np.ndarray
) -> np.ndarray:
    """(terms,), what each adds in a forward selection that reproduces the posterior `mean`.

    The terms with `odds` above 1 go first. One of several correlated terms then gains much, even
    if none of them is likely alone. The mean is in units of the noise's sd.
    """
    ridge = ridge.repeat(terms.sizes)
    pull, squares = gram @ mean, gram.diagonal() + ridge
    basis, size = np.empty(gram.shape), 0
    gains, left = np.zeros(len(odds)), np.ones(len(odds), bool)
    while left.any():
        # A block's gain is at first taken as if its columns were uncorrelated.
        rough = terms.sums(pull**2) / terms.sums(squares) * terms.sizes
        likely = left & (odds > 1)
        if not likely.any() and rough[left].max() < 0.1 * TERM_PRICE:
            break
        t = np.where(likely if likely.any() else left, rough * odds**0.5, -1).argmax()
        for j in range(terms.starts[t], terms.starts[t + 1]):
            root = max(squares[j], ridge[j], 1e-14) ** 0.5
            basis[size] = (gram[j] - basis[:size, j] @ basis[:size]) / root
            step = pull[j] / root
            gains[t] += step**2
            pull = pull - step * basis[size]
            squares = np.maximum(squares - basis[size] ** 2, ridge)
            size += 1
        left[t] = False
    return gains


@dataclass(frozen=True)
class RidgeFit:
    level: float  # the linear predictor at the columns' means, less any offset
    theta: np.ndarray  # (columns,)
    df: float
    variance: float  # the mean squared residual, or a family's mean deviance
    converged: bool = True


@dataclass(frozen=True)
class RidgeProblem:
    """Minimises the loss plus ``sum(ridge theta²) / 2``."""

    terms: Terms
    ridge: np.ndarray  # (columns,)
    box: np.ndarray | None  # (2, columns), the least and the greatest slopes

    def minimum(self, gram: np.ndarray, cross: np.ndarray) -> tuple[np.ndarray, float]:
        """Minimise ``theta' gram theta / 2 - cross' theta`` plus the ridge. Also returns the df."""
        if not len(cross):
            return cross, 0.0
        root, inverse = inverse_root(gram, self.ridge)
        theta = dpotrs(root, cross)[0]
        df = len(cross) - float(self.ridge @ np.einsum("ij,ij->i", inverse, inverse))
        if self.box is None or self._within_bounds(theta):
            return theta, df
        from scipy.optimize import lsq_linear

        back, (low, high) = np.linalg.inv(self.terms.times(np.eye(len(cross)))), self.box
        bounds = low, np.maximum(high, np.nextafter(low, np.inf))
        return back @ lsq_linear(root @ back, root @ theta, bounds, "bvls").x, df

    def newton(
        self,
        loss: WeightedLoss,
        problem: Linearised,
        columns: np.ndarray,
        level: float,
        theta: np.ndarray,
    ) -> RidgeFit:
        """For a family's loss, from `level` and `theta`. The terms have the design's `columns`."""
        sample, family, ridge, terms = problem.sample, loss.family, self.ridge, self.terms
        X, mean, live = sample.matrix.columns(columns), problem.mean[columns], loss.v > 0

        def times(theta: np.ndarray) -> np.ndarray:
            slopes = terms.slopes(theta)  # a rejected row may be wild enough to overflow
            return np.where(live, X.times(slopes) - mean @ slopes, 0)

        w, eta = sample.w * loss.v / loss.dispersion, sample.predictor(level, None) + times(theta)
        losses, score, curvature = family.derivatives(sample.y, eta)
        for turn in range(MAX_STEPS):
            u = w * curvature + 1e-300 * live
            centre, shift = np.zeros(len(theta)), 0.0
            if sample.intercept:
                centre, shift = X.transposed_times(u) / u.sum(), w @ score / u.sum()
            gram = terms.times(terms.times(X.gram(u, centre)).T)
            pull = terms.times(X.transposed_times(w * score) - centre * (w @ score))
            target, df = self.minimum(gram, pull + gram @ theta)
            step = target - theta
            shift -= (centre - mean) @ terms.slopes(step)
            move, now = shift + times(step), w @ losses + ridge @ theta**2 / 2
            # Where a baseline takes back most of each step, every third one first tries to leap.
            leaps = 4 if family.has_baseline and turn % 3 == 2 and self.box is None else 0
            for share in 0.3 ** np.arange(-leaps, 25):
                losses, score, curvature = family.derivatives(sample.y, eta + share * move)
                value = w @ losses + ridge @ (theta + share * step) ** 2 / 2
                if value <= now + 1e-12 * abs(now) or not self._within_bounds(theta):
                    break
            theta, level, eta = theta + share * step, level + share * shift, eta + share * move
            if converged := bool(u @ move**2 + ridge @ step**2 < _TOLERANCE):
                break
        deviance = 2 * loss.dispersion * w @ (losses - family.least_loss(sample.y)) / loss.rows
        return RidgeFit(level, theta, df, max(float(deviance), 0.0), converged)

    def _within_bounds(self, theta: np.ndarray) -> bool:
        if self.box is None:
            return True
        slopes = self.terms.slopes(theta)
        return bool(
            np.allclose(slopes, slopes.clip(*self.box), 1e-9, 1e-12 * np.abs(slopes).max(initial=0))
        )
