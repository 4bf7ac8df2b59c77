"""The default's path: each term's penalty follows its evidence.

At lambda, a term with the priority o is out unless ``o > lambda``. Once in, it has the ridge that
the evidence learned for it, over ``1 - lambda / o``. A priority of 1 is even odds.
"""

from collections.abc import Iterator

import numpy as np

from ..evidence.terms import Terms
from ..evidence.weigh import Weighed
from ..solvers.path import PathPoint
from ..solvers.weighted import WeightedLoss

TERM_PRICE = 4.0  # what a term must add to the fit, in noise variances, whatever its own odds
NEAR_ENOUGH = 0.01, 3.0  # of the noise's sum of squares, and in noise variances
_SURE_ODDS, _LEAST_LAMBDA, _PER_DECADE = 5.0, 0.01, 6
_MAX_STEPS = 100


class EvidencePath:
    def __init__(
        self, loss: WeightedLoss, weighed: Weighed, forced: np.ndarray, box: np.ndarray | None
    ):
        """`forced` is (columns,), and `box` any (2, columns) bounds on the slopes."""
        self.loss, self.weighed, problem = loss, weighed, weighed.problem
        order = weighed.order
        chosen = order[weighed.probability[order] > _LEAST_LAMBDA / 5]
        self.terms, self.columns = problem.terms.take(chosen), problem.terms.columns(chosen)
        self.gram, self.cross = problem.gram(chosen), problem.cross(problem.response)[self.columns]
        self.total = float(problem.u @ problem.response**2)
        self.mean, self.ridge = weighed.mean[self.columns], weighed.ridge[chosen]
        self.box = None if box is None else box[:, self.columns]
        self.priority = self._priorities(weighed.probability[chosen])
        self.priority[self.terms.sums(forced[self.columns] * 1.0) > 0] = np.inf
        self._features: np.ndarray | None = None

    def trace(self) -> tuple[list[PathPoint], np.ndarray, int]:
        """The points, how far each is from the mean over all models, and which to take.

        That is the one at even odds, unless a longer list should predict clearly better.
        """
        top = max(self.priority[np.isfinite(self.priority)].max(initial=0), 1.0)
        steps = np.arange(
            np.ceil(_PER_DECADE * np.log10(top)), _PER_DECADE * np.log10(_LEAST_LAMBDA) - 1, -1
        )
        even = int(steps[0])
        near = max(NEAR_ENOUGH[0] * self.loss.rows, NEAR_ENOUGH[1])
        points, excess = [], []
        for point, theta in self._fits(10 ** (steps / _PER_DECADE)):
            gap = theta - self.mean
            points.append(point)
            excess.append(float(gap @ self.gram @ gap) / self.weighed.variance)
            if len(points) > even + _PER_DECADE and min(excess[even:-_PER_DECADE]) < near:
                break
        later = np.array(excess[even:])
        return points, np.array(excess), even + int(np.argmax(later <= later.min() + near))

    def _priorities(self, probability: np.ndarray) -> np.ndarray:
        """Each term's odds; or more, if it adds much to the terms before it.

        So of several stand-ins, of which none is likely alone, one gets in. Terms join by forward
        selection on the predictions of the mean over all models, the likely ones first.
        """
        terms, odds = self.terms, np.minimum(probability / (1 - probability + 1e-12), _SURE_ODDS)
        ridge = self.ridge.repeat(terms.sizes)
        pull, squares = self.gram @ self.mean, self.gram.diagonal() + ridge
        basis, size = np.empty(self.gram.shape), 0
        gains, left = np.zeros(len(odds)), np.ones(len(odds), bool)
        while left.any():
            # A block's gain is at first taken as if its columns were uncorrelated.
            rough = terms.sums(pull**2) / terms.sums(squares) * terms.sizes
            among = left & (odds > 1) if (left & (odds > 1)).any() else left
            t = int(np.argmax(np.where(among, rough * odds**0.5, -1)))
            if odds[t] <= 1 and rough[left].max() < 0.1 * TERM_PRICE * self.weighed.variance:
                break
            for j in range(terms.starts[t], terms.starts[t + 1]):
                root = np.sqrt(max(squares[j], ridge[j], 1e-14))
                basis[size] = (self.gram[j] - basis[:size, j] @ basis[:size]) / root
                step = pull[j] / root
                gains[t] += step**2 / self.weighed.variance
                pull, squares = (
                    pull - step * basis[size],
                    np.maximum(squares - basis[size] ** 2, ridge),
                )
                size += 1
            left[t] = False
        return np.maximum(odds, gains / TERM_PRICE)

    def _fits(self, lams: np.ndarray) -> Iterator[tuple[PathPoint, np.ndarray]]:
        problem, loss, theta = self.weighed.problem, self.loss, np.zeros(len(self.columns))
        sample = loss.data.sample
        level = 0.0
        if sample.intercept and not loss.family.least_squares:
            level = loss.family.null_intercept(sample, sample.w * loss.v)
        for lam in lams.tolist():
            inside = np.flatnonzero(self.priority > lam)
            terms, at = self.terms.take(inside), self.terms.columns(inside)
            ridge = (self.ridge[inside] / (1 - lam / self.priority[inside])).repeat(terms.sizes)
            ridge = np.maximum(ridge, 1e-14)
            gram = self.gram[np.ix_(at, at)]
            if loss.family.least_squares:
                theta[at], df = self._minimum(gram, self.cross[at], ridge, terms, at)
                squares = self.total - theta[at] @ (2 * self.cross[at] - gram @ theta[at])
                level, converged, dispersion = problem.centre, True, None
                variance = max(
                    squares / loss.rows, 1e-13 * self.total / loss.rows, loss.data.resolution**2
                )
            else:
                level, theta[at], df, variance, converged = self._newton(
                    level, theta[at], ridge, terms, at
                )
                dispersion = loss.dispersion
            coef = np.zeros(len(problem.mean))
            coef[self.columns] = self.terms.slopes(theta)
            if self.box is not None:
                own = coef[self.columns]
                coef[self.columns] = np.where(
                    np.abs(own) < 1e-12 * np.abs(own).max(initial=0), 0, own
                )
            intercept = level - float(problem.mean @ coef)
            yield (
                PathPoint(
                    lam, intercept, coef, variance, loss.rows, df, converged, False, dispersion
                ),
                theta,
            )

    def _minimum(
        self, gram: np.ndarray, cross: np.ndarray, ridge: np.ndarray, terms: Terms, at: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """Of the penalised quadratic, within any bounds; and its degrees of freedom."""
        if not len(at):
            return cross, 0.0
        penalised = gram + np.diag(ridge + 1e-14 * gram.diagonal())
        inverse = np.linalg.inv(penalised)
        theta, df = np.linalg.solve(penalised, cross), len(at) - float(ridge @ inverse.diagonal())
        if self.box is None:
            return theta, df
        (low, high), slopes = self.box[:, at], terms.slopes(theta)
        if ((low <= slopes) & (slopes <= high)).all():
            return theta, df
        from scipy.optimize import lsq_linear

        back = np.linalg.inv(terms.times(np.eye(len(at))))
        values, vectors = np.linalg.eigh(penalised)
        root = (vectors * np.sqrt(np.abs(values))).T
        high = np.maximum(high, np.nextafter(low, np.inf))
        return back @ lsq_linear(root @ back, root @ theta, (low, high), "bvls").x, df

    def _newton(
        self, level: float, theta: np.ndarray, ridge: np.ndarray, terms: Terms, at: np.ndarray
    ) -> tuple[float, np.ndarray, float, float, bool]:
        """The family's penalised fit: its level, thetas, degrees of freedom and mean deviance."""
        loss, problem, columns = self.loss, self.weighed.problem, self.columns[at]
        sample, family = loss.data.sample, loss.family
        A = terms.times(sample.matrix.columns(columns).by_column().T - problem.mean[columns])
        A[loss.v == 0] = 0
        w, offset, df = sample.w * loss.v / loss.dispersion, sample.predictor(0, None), 0.0
        eta = offset + level + A @ theta
        losses, score, curvature = family.derivatives(sample.y, eta)
        converged = False
        for _ in range(_MAX_STEPS):
            u = w * curvature + 1e-300
            centre = u @ A / u.sum() if sample.intercept else np.zeros(len(at))
            centred = A - centre
            gram = (centred.T * u) @ centred
            new, df = self._minimum(gram, (w * score) @ centred + gram @ theta, ridge, terms, at)
            step = new - theta
            shift = (w @ score / u.sum() if sample.intercept else 0.0) - centre @ step
            move = shift + A @ step
            size, now = float(u @ move**2 + ridge @ step**2), w @ losses + ridge @ theta**2 / 2
            for share in 0.3 ** np.arange(25):
                found = family.derivatives(sample.y, eta + share * move)
                value = w @ found[0] + ridge @ (theta + share * step) ** 2 / 2
                if value <= now + 1e-12 * abs(now) or not self._feasible(theta, terms, at):
                    break
            theta, level, eta = theta + share * step, level + share * shift, eta + share * move
            losses, score, curvature = found
            if converged := size < 1e-4:
                break
        deviance = 2 * loss.dispersion * w @ (losses - family.least_loss(sample.y)) / loss.rows
        return level, theta, df, max(float(deviance), 0.0), converged

    def _feasible(self, theta: np.ndarray, terms: Terms, at: np.ndarray) -> bool:
        if self.box is None:
            return True
        slopes = terms.slopes(theta)
        return bool(np.allclose(slopes, slopes.clip(*self.box[:, at])))
