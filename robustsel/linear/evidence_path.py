"""The default's path: each term's penalty follows its evidence.

At lambda, a term with the priority o is out unless ``o > lambda``. Once in, it has the ridge that
the evidence learned for it, over ``sqrt(1 - lambda / o)``. Lambda 1 asks for LEAST_ODDS.
"""

from dataclasses import replace

import numpy as np

from ..evidence.ridge_fit import RidgeFit, RidgeProblem
from ..evidence.weigh import TermPosterior
from ..solvers.path import PathPoint

LEAST_ODDS = 2.0  # a false term in the list is taken to cost so many missed ones
TERM_PRICE = 4.0  # what a term must add to the fit, in noise variances, whatever its own odds
NEAR_ENOUGH = 0.005, 4.0  # of the noise's sum of squares, and in noise variances
_SURE_ODDS = 5.0  # beyond these, what a term adds sets its place on the path
_PER_DECADE, _DECADES, _MOST_STEPS, _BEYOND = 5, 2, 12, 3


class EvidencePath:
    def __init__(self, weighed: TermPosterior, forced: np.ndarray, box: np.ndarray | None):
        """`forced` is (columns,), and `box` any (2, columns) bounds on the slopes."""
        self.loss, self.weighed, problem = weighed.loss, weighed, weighed.problem
        order = weighed.order
        chosen = order[weighed.probability[order] > 10.0**-_DECADES / 5]
        self.terms, self.columns = problem.terms.take(chosen), problem.terms.columns(chosen)
        self.gram, self.cross = problem.gram(chosen), problem.cross(problem.response)[self.columns]
        self.total = float(problem.u @ problem.response**2)
        self.mean, self.ridge = weighed.mean[self.columns], weighed.ridge[chosen]
        self.ridge += self._doubt(weighed.probability[chosen])
        self.box = None if box is None else box[:, self.columns]
        self.priority = self._priorities(weighed.probability[chosen])
        self.priority[self.terms.sums(forced[self.columns] * 1.0) > 0] = np.inf

    def trace(self) -> tuple[list[PathPoint], np.ndarray, int]:
        """The points, how far each is from the mean over all models, and which to take.

        That is the one at lambda 1, unless a longer list should predict clearly better.
        """
        top = max(self.priority[np.isfinite(self.priority)].max(initial=0), 1.0)
        one = int(np.ceil(_PER_DECADE * np.log10(top)))
        # Far above lambda 1 few terms are left, and the steps can be longer.
        steps = np.unique(np.linspace(0, one, _MOST_STEPS + 1).round())[::-1]
        steps, one = np.r_[steps, -np.arange(1, _DECADES * _PER_DECADE + 1)], len(steps) - 1
        near = max(NEAR_ENOUGH[0] * self.loss.rows, NEAR_ENOUGH[1])
        sample, points, excess = self.loss.data.sample, [], []
        fit = RidgeFit(0.0, np.zeros(len(self.columns)), 0.0, 0.0)
        if sample.intercept:
            fit = replace(
                fit, level=self.loss.family.null_intercept(sample, sample.w * self.loss.v)
            )
        for lam in (10 ** (steps / _PER_DECADE)).tolist():
            # Bounds have no say in which terms to take: others would only make up for them.
            fit = self._fit(lam, fit, None)
            points.append(
                self._point(lam, fit if self.box is None else self._fit(lam, fit, self.box))
            )
            gap = fit.theta - self.mean
            excess.append(float(gap @ self.gram @ gap) / self.weighed.variance)
            # The path goes on a little, to show which terms come next.
            if min(excess[one:-_BEYOND], default=np.inf) < near:
                break
        later = np.array(excess[one:])
        return points, np.array(excess), one + int(np.argmax(later <= later.min() + near))

    def _doubt(self, probability: np.ndarray) -> np.ndarray:
        """(terms,), a further ridge that shrinks what only this term explains by its probability.

        So a weak term is shrunk, and a strong one that is in doubt for its stand-ins is not.
        """
        ridge, sizes = np.maximum(self.ridge, 1e-10), self.terms.sizes
        variances = np.linalg.inv(self.gram + np.diag(ridge.repeat(sizes))).diagonal()
        return (1 / probability - 1) * np.maximum(sizes / self.terms.sums(variances) - ridge, 0)

    def _priorities(self, probability: np.ndarray) -> np.ndarray:
        """Each term's odds over the least; or more, if it adds much to the terms before it.

        So of several stand-ins, of which none is likely alone, one gets in. Terms join by forward
        selection on the predictions of the mean over all models, the likely ones first.
        """
        odds = np.minimum(probability / (1 - probability + 1e-12) / LEAST_ODDS, _SURE_ODDS)
        terms, ridge = self.terms, self.ridge.repeat(self.terms.sizes)
        pull, squares = self.gram @ self.mean, self.gram.diagonal() + ridge
        basis, size = np.empty(self.gram.shape), 0
        gains, left = np.zeros(len(odds)), np.ones(len(odds), bool)
        while left.any():
            # A block's gain is at first taken as if its columns were uncorrelated.
            rough = terms.sums(pull**2) / terms.sums(squares) * terms.sizes
            likely = left & (odds > 1)
            among = likely if likely.any() else left
            t = int(np.argmax(np.where(among, rough * odds**0.5, -1)))
            if not likely.any() and rough[left].max() < 0.1 * TERM_PRICE * self.weighed.variance:
                break
            for j in range(terms.starts[t], terms.starts[t + 1]):
                root = np.sqrt(max(squares[j], ridge[j], 1e-14))
                basis[size] = (self.gram[j] - basis[:size, j] @ basis[:size]) / root
                step = pull[j] / root
                gains[t] += step**2 / self.weighed.variance
                pull = pull - step * basis[size]
                squares = np.maximum(squares - basis[size] ** 2, ridge)
                size += 1
            left[t] = False
        return np.maximum(odds, gains / TERM_PRICE)

    def _fit(self, lam: float, before: RidgeFit, box: np.ndarray | None) -> RidgeFit:
        loss, problem, inside = self.loss, self.weighed.problem, np.flatnonzero(self.priority > lam)
        terms, at = self.terms.take(inside), self.terms.columns(inside)
        ridge = self.ridge[inside] / np.sqrt(1 - lam / self.priority[inside])
        box = None if box is None else box[:, at]
        ridged = RidgeProblem(terms, np.maximum(ridge, 1e-16).repeat(terms.sizes), box)
        if loss.family.least_squares:
            gram, cross = self.gram[at][:, at], self.cross[at]
            own, df = ridged.minimum(gram, cross)
            squares = max(self.total - own @ (2 * cross - gram @ own), 1e-13 * self.total)
            fit = RidgeFit(
                problem.centre, own, df, max(squares / loss.rows, loss.data.resolution**2)
            )
        else:
            fit = ridged.newton(loss, problem, self.columns[at], before.level, before.theta[at])
        theta = np.zeros(len(self.columns))
        theta[at] = fit.theta
        return replace(fit, theta=theta)

    def _point(self, lam: float, fit: RidgeFit) -> PathPoint:
        loss, mean, slopes = self.loss, self.weighed.problem.mean, self.terms.slopes(fit.theta)
        if self.box is not None:  # a slope that a bound holds at zero comes back with rounding
            slopes[np.abs(slopes) < 1e-12 * np.abs(slopes).max(initial=0)] = 0
        coef = np.zeros(len(mean))
        coef[self.columns] = slopes
        intercept = fit.level - float(mean @ coef)
        return PathPoint(
            lam, intercept, coef, fit.variance, loss.rows, fit.df, fit.converged, False,
            loss.known_dispersion,
        )  # fmt: skip
