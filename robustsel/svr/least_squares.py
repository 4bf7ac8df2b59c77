"""A least-squares SVR (Suykens and Vandewalle 1999): exact, or of low rank on tall data."""

import numpy as np
from scipy.linalg import solve_triangular

from ..core.folds import Fold
from ..core.parallel import Progress
from .evidence import Process
from .problem import SVRProblem

EXACT_ROWS, LANDMARKS = 1_500, 1_000
_BLOCK_ROWS = 2_000


def fit_member(
    problem: SVRProblem, process: Process, rng: np.random.Generator, progress: Progress
) -> tuple[np.ndarray, np.ndarray, float]:
    """The support rows, their dual coefficients, and the bias."""
    Z, y, w, kernel = problem.Z, problem.y, problem.w / problem.w.mean(), process.kernel
    room = max(int((problem.megabytes * 1e6 / 32) ** 0.5), 20)
    if len(y) <= min(EXACT_ROWS, room):
        dual = process.dual(kernel.matrix(Z, Z), w, y)
        return np.arange(len(y)), dual, float(process.level * dual.sum())
    # Nyström's method: the fit is a sum over some landmark rows, but every row weighs in.
    rows = np.sort(rng.permutation(len(y))[: min(LANDMARKS, room)])
    among = kernel.matrix(Z[rows], Z[rows]) + process.level
    root = np.linalg.cholesky(among + np.diag(1e-7 * among.diagonal()))
    gram, cross = np.zeros(among.shape), np.zeros(len(rows))
    for start in progress(range(0, len(y), _BLOCK_ROWS), "rows"):
        block = slice(start, start + _BLOCK_ROWS)
        K = kernel.matrix(Z[block], Z[rows]) + process.level
        cross += (w[block] * y[block]) @ K
        K *= np.sqrt(w[block])[:, None]
        gram += K.T @ K
    gram = solve_triangular(root, solve_triangular(root, gram, lower=True).T, lower=True)
    gram.flat[:: len(rows) + 1] += process.noise + 1e-12 * gram.trace()
    whitened = np.linalg.solve(gram, solve_triangular(root, cross, lower=True))
    dual = solve_triangular(root.T, whitened)
    return rows, dual, float(process.level * dual.sum())


def held_out(problem: SVRProblem, process: Process, folds: list[Fold]) -> np.ndarray:
    """The test rows' residuals, in the order of the folds, all from one inverse."""
    K, n = process.kernel.matrix(problem.Z, problem.Z), len(problem.y)
    inverse = process.inverse(K, problem.w / problem.w.mean())[0]
    dual, found = inverse @ problem.y, []
    for train, test in folds:
        out = np.setdiff1d(np.arange(n), train)
        resid = np.linalg.solve(inverse[np.ix_(out, out)], dual[out])
        found.append(resid[np.searchsorted(out, test)])
    return np.concatenate(found)
