"""Learns a kernel's attribute weights by the marginal likelihood of a Gaussian process."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs, spotri

from ..solvers.quadratic import damped_solve
from .matern import Matern, curve, warped
from .problem import SVRProblem

STEPS = 30
LEAST_NOISE = 1e-6  # as a share of the response's variance
WILD = 30.0  # in standard deviations: a row with such a cell teaches the kernel nothing
_STEEP = 2.0  # a slope, in sds of the response for each sd of an input
ROWS = 350
_MANY_ROWS = 2_000  # from so many, twice the usual number teach a kernel


@dataclass(frozen=True)
class Process:
    """A kernel, the variance of the noise, and that of the intercept."""

    kernel: Matern
    noise: float
    level: float

    def only(self, inputs: np.ndarray) -> "Process":
        """Without the other inputs. What they took up was noise, and goes back to it."""
        own, part = self.kernel, self.kernel.only(inputs)
        weights, slopes = (
            a @ a - b @ b for a, b in ((own.weights, part.weights), (own.slopes, part.slopes))
        )
        r = np.sqrt(2 * max(weights, 0))
        noise = self.noise + own.height * (1 - (1 + r) * np.exp(-r)) + max(slopes, 0)
        return Process(part, float(noise), self.level)

    def factor(self, K: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, float]:
        """Cholesky's, of the covariance of rows with weights `w`; and half its log determinant."""
        covariance = K + self.level
        covariance.flat[:: len(K) + 1] += self.noise / w + 1e-12 * K.diagonal()
        factor, failed = dpotrf(covariance.T, lower=True, overwrite_a=True)
        if failed:
            raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
        return factor, float(np.log(factor.diagonal()).sum())

    def inverse(self, K: np.ndarray, w: np.ndarray) -> tuple[np.ndarray, float]:
        factor, half_log = self.factor(K, w)
        return _inverse(factor, dpotri), half_log

    def dual(self, K: np.ndarray, w: np.ndarray, y: np.ndarray) -> np.ndarray:
        return dpotrs(self.factor(K, w)[0], y, lower=True)[0]


def _inverse(factor: np.ndarray, routine: Callable[..., Any]) -> np.ndarray:
    half = routine(factor, lower=True, overwrite_c=True)[0]
    inverse = half + half.T
    inverse.flat[:: len(half) + 1] /= 2
    return inverse


def teaching_rows(problem: SVRProblem, rng: np.random.Generator, rows: int = ROWS) -> np.ndarray:
    """A random few. A repeated row counts once, or it would seem to have no noise."""
    n, Z = len(problem.y), problem.Z
    tame = np.abs(Z).max(axis=1, initial=0) < WILD
    pool = rng.permutation(np.flatnonzero(tame) if tame.mean() > 0.5 else n)[: 10 * rows]
    first = np.unique(np.c_[Z[pool], problem.y[pool]], axis=0, return_index=True)[1]
    return pool[np.sort(first)[: rows * (1 + (n >= _MANY_ROWS))]]


def learn(
    problem: SVRProblem,
    rows: np.ndarray,
    tie: float,
    knots: np.ndarray | None = None,
    start: Process | None = None,
    steps: int = STEPS,
) -> Process:
    """From the `rows`, with a penalty of `tie` times the squared spread of the log weights.

    The linear part shares the weights, so an attribute that carries nothing leaves both.
    """
    from scipy.optimize import minimize

    Z, y, p = problem.Z[rows].clip(-WILD, WILD), problem.y[rows], problem.Z.shape[1]
    w = problem.w[rows] if problem.weight_type in ("precision", "relative") else np.ones(len(y))
    shaped, level, w = warped(Z, knots), float(np.mean(y**2)) or 1.0, w / w.mean()

    def eased(x: np.ndarray) -> np.ndarray:
        """Shrinks the spread of the log weights, or a tight `tie` would stall the search."""
        return np.r_[x[:p] - (x[:p] - x[:p].sum() / max(p, 1)) * (1 - (1 + tie) ** -0.5), x[p:]]

    def process(theta: np.ndarray) -> Process:
        logs, (height, linear, noise) = theta[:p], level * np.exp(theta[p:])
        slopes = np.exp(logs - logs.sum() / max(p, 1)) * linear**0.5
        return Process(Matern(np.exp(logs), float(height), slopes, knots), float(noise), level)

    def objective(x: np.ndarray) -> tuple[float, np.ndarray]:
        theta = eased(x)
        now, gaps = process(theta), theta[:p] - theta[:p].sum() / max(p, 1)
        a, b, height = shaped * now.kernel.weights, Z * now.kernel.slopes, now.kernel.height
        # Single precision is twice as fast, and its errors are lost in all but the least noise.
        a = a.astype(np.float32 if now.noise > 1e-3 * height else float)
        bent, falling = curve(a, a)
        K = b @ b.T
        K += height * bent
        try:
            factor, half_log = now.factor(K, w)
        except np.linalg.LinAlgError:
            return 1e9, theta * 0
        dual, excess = dpotrs(factor, y, lower=True)[0], _inverse(factor.astype(np.float32), spotri)
        a, b, bent, falling = (
            part.astype(np.float32, copy=False) for part in (a, b, bent, falling)
        )
        excess -= np.outer(*[dual.astype(np.float32)] * 2)
        falling *= excess
        by_weight = height * (((falling @ a) * a).sum(axis=0) - falling.sum(axis=0) @ (a * a))
        by_slope = ((excess @ b) * b).sum(axis=0)
        by_weight += by_slope - by_slope.sum() / max(p, 1) + 2 * tie * gaps
        rest = (
            height * np.vdot(excess, bent),
            by_slope.sum(),
            now.noise * excess.diagonal() @ (1 / w),
        )
        return y @ dual / 2 + half_log + tie * gaps @ gaps, eased(
            np.r_[by_weight, np.divide(rest, 2)]
        )

    theta = np.r_[np.full(p, -np.log(max(p, 1)) / 2 + 0.2), 0, np.log(0.3 / max(p, 1)), -1.5]
    if start and p:
        own = start.kernel
        sizes = own.height, np.exp(2 * np.log(own.slopes).mean()), start.noise
        theta = np.log(np.r_[own.weights, np.divide(sizes, level)])
    bounds = np.array([(-9, 4)] * p + [(-8, 6), (-16, 12), (np.log(LEAST_NOISE), 1)])
    options = dict(maxfun=steps, maxiter=steps, ftol=1e-4)
    search = partial(
        minimize, objective, method="L-BFGS-B", jac=True, bounds=bounds, options=options
    )
    found = search(theta.clip(*bounds.T))
    if (line := _steep_line(Z, y, level)) is not None:
        line[:p] += (line[:p] - line[:p].mean()) * ((1 + tie) ** 0.5 - 1)  # which `eased` undoes
        if objective(line := line.clip(*bounds.T))[0] < found.fun:
            found = search(line)
    return process(eased(found.x))


def _steep_line(Z: np.ndarray, y: np.ndarray, level: float) -> np.ndarray | None:
    """The logarithms of the parameters that suit least squares, if it has a very steep slope.

    Close inputs whose difference matters have such slopes, and a search from even weights never
    reaches them.
    """
    if not 0 < 2 * Z.shape[1] < len(y):
        return None
    A = np.c_[np.ones(len(y)), Z]
    coef = damped_solve(A.T @ A, y @ A)
    sizes = np.abs(coef[1:]) + 0.05 * level**0.5
    if sizes.max() < _STEEP * level**0.5:
        return None
    noise = np.mean((y - A @ coef) ** 2) / level + LEAST_NOISE
    logs = np.log(sizes)
    return np.r_[logs - logs.max() - 1, -4, 2 * logs.mean() - np.log(level), np.log(noise)]
