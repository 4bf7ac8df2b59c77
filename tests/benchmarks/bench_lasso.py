"""A 100-lambda lasso path from arrays, against glmnet and scikit-learn."""

from functools import partial

import numpy as np
from harness import arrays, at_most, in_r, peer, seconds

import robustsel as rs


def problems():
    for n, p, depth in ((10_000, 200, 1e-4), (200, 5_000, 1e-2)):
        X, y = arrays(rs.datasets.contaminated(n, p, 0).data)
        X, y = np.asfortranarray((X - X.mean(axis=0)) / X.std(axis=0)), y - y.mean()
        yield X, y, np.abs(X.T @ y).max() / n * np.geomspace(1, depth, 100)


def ours(X, y, lams):
    return rs.Lasso(y, X).fit(lam=lams)


def against(name, X, y, lams, run):
    """Time the peer at the loosest tolerance whose objective is within 1e-6 of ours throughout."""

    def objective(B):
        return ((y[:, None] - X @ B) ** 2).mean(axis=0) / 2 + lams * np.abs(B).sum(axis=0)

    reached = objective(ours(X, y, lams).path.to_numpy()[:, 1:].T)
    for digits in range(6):
        theirs, B, setting = run(digits)
        gap = objective(B) / reached - 1
        if gap.max() <= 1e-6:
            break
    label = f"lasso path / {name} at {setting}, {X.shape[0]} x {X.shape[1]}"
    yield at_most(label, seconds(partial(ours, X, y, lams), 7), theirs, 1)
    yield gap.min() >= -1e-6, f"  its objective is {gap.min():.1e} to {gap.max():.1e} above ours"


def bench_against_glmnet():
    def run(X, y, lams, digits):
        call = f"glmnet(x, y, lambda = lams, thresh = 1e-{7 + digits})"
        time, B = in_r("glmnet", call, X, y, lams, 7, "as.matrix(fit$beta)")
        return time, B.reshape(len(lams), -1).T, f"thresh 1e-{7 + digits}"

    for problem in problems():
        yield from against("glmnet", *problem, partial(run, *problem))


def bench_against_scikit_learn():
    lasso_path = peer("sklearn.linear_model").lasso_path

    def run(X, y, lams, digits):
        call = partial(lasso_path, X, y, alphas=lams, tol=10.0 ** (-4 - digits), max_iter=10**5)
        return seconds(call), call()[1], f"tol 1e-{4 + digits}"

    for problem in problems():
        yield from against("scikit-learn", *problem, partial(run, *problem))
