"""LAD-LASSO against quantreg, and sparse LTS against robustHD, at equal objective."""

from functools import partial

import numpy as np
from harness import arrays, at_most, faster, in_r, in_turns, seconds

import robustsel as rs


def bench_lad_path():
    call = """sapply(lams, function(l)
        rq.fit.lasso(cbind(1, x), y, lambda = c(0, rep(l * nrow(x), ncol(x))))$coefficients)"""
    for n, p, lowest, repeats in ((2_000, 50, 0.001, 3), (200, 1_000, 0.02, 1)):
        X, y = arrays(rs.datasets.contaminated(n, p, 0.1, "vertical").data)
        lams = np.geomspace(0.6, lowest, 50)
        fit = partial(rs.LADLasso(y, X).fit, lam=lams, standardize=False)
        theirs, coefs = in_r("quantreg", call, X, y, lams, repeats, "fit")
        yield faster(f"LAD path against rq.fit.lasso, {n} x {p}", seconds(fit), theirs, 10)
        ours, peer = (
            np.abs(y - B[:, :1] - B[:, 1:] @ X.T).mean(axis=1) + lams * np.abs(B[:, 1:]).sum(axis=1)
            for B in (fit().path.to_numpy(), coefs.reshape(50, -1))
        )
        gap = ours / peer - 1
        yield gap.max() <= 1e-8, f"  our objective is {gap.min():.1e} to {gap.max():.1e} above its"


def bench_tall_quantile():
    data = rs.datasets.contaminated(1_000_000, 8, 0.05, "vertical").data.iloc[:, [0, 1, 2, 3, 4, 8]]
    X, y = arrays(data)
    fit = partial(rs.fit, "y ~ .", data, "lad_lasso", quantile=0.9)
    peer = partial(in_r, "quantreg", "rq.fit.pfn(cbind(1, x), y, 0.9)", X, y, value="coef(fit)")
    times = in_turns(partial(seconds, fit, 1), lambda: peer()[0], rounds=3)
    yield at_most("tuned quantile path / one rq.fit.pfn, 1,000,000 x 5", *times, 3)
    gap = np.abs(fit(lam=0).params - peer()[1]).max()
    yield gap < 1e-5, f"  without a penalty, the coefficients differ by {gap:.0e}"


def bench_sparse_lts():
    call = "sparseLTS(x, y, lambda = 2 * lams, alpha = 0.75, normalize = FALSE)"
    rows = []
    for seed, lam in enumerate([0.1, 0.2, 0.4] * 2):
        X, y = arrays(rs.datasets.contaminated(100, 500, seed=seed).data)
        fit = partial(rs.SparseLTS(y, X).fit, lam=lam, standardize=False, reweight=False)
        theirs, coef = in_r("robustHD", call, X, y, [lam], 1, "fit$raw.coefficients")
        objectives = (
            np.sort((y - b[0] - X @ b[1:]) ** 2)[:75].mean() / 2 + lam * np.abs(b[1:]).sum()
            for b in (fit().params.to_numpy(), coef)
        )
        rows.append([seconds(fit, 3), theirs, *objectives])
    ours, theirs, reached, peer = np.mean(rows, axis=0)
    yield faster("sparse LTS against sparseLTS, 100 x 500", ours, theirs, 20)
    yield at_most("  trimmed objective / its", reached, peer, 1.01, "")
