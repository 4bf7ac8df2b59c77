"""The additive model beside gradient boosting and mgcv's bam."""

from functools import partial

import numpy as np
from harness import at_most, in_r, peak_bytes, peer, seconds
from real_tables import TABLES, split, spoiled

import robustsel as rs

# The test rows come in `lams`.
BAM = """{ d <- data.frame(x, y = y); new <- data.frame(matrix(lams, ncol = ncol(x), byrow = TRUE))
    names(new) <- own <- names(d)[seq_len(ncol(x))]
    many <- sapply(d[own], function(v) length(unique(v))) > 10
    terms <- ifelse(many, sprintf("s(%s, bs = 'cr', k = 8)", own), own)
    as.numeric(predict(bam(reformulate(terms, "y"), data = d, discrete = any(many)), new)) }"""


def boosted(train, test):
    model = peer("sklearn.ensemble").HistGradientBoostingRegressor(
        learning_rate=0.05, max_iter=200, max_leaf_nodes=8, min_samples_leaf=10, max_features=0.5,
        random_state=0,
    )  # fmt: skip
    return model.fit(train.drop(columns="y"), train.y).predict(test.drop(columns="y"))


def additive(train, test):
    return rs.fit("y ~ .", train, "gam").predict(test)


def bench_additive_tables():
    """On the tables that have rows enough for bam's curves."""
    errors, times = {}, []
    for train, test in (split(name, 0) for name in TABLES):
        if len(train) < 10 * train.shape[1]:
            continue
        reference = np.linalg.norm(boosted(train, test) - test.y)
        for kind in ("untouched", "responses", "leverage"):
            own, new = spoiled(train, kind, 0)[0], test.drop(columns="y").to_numpy().ravel()
            took, by_bam = in_r(
                "mgcv", BAM, own.drop(columns="y").to_numpy(), own.y.to_numpy(), new, 1, "fit"
            )
            found = {"gam": additive(own, test), "boosting": boosted(own, test), "bam": by_bam}
            for name, predicted in found.items():
                errors.setdefault((kind, name), []).append(
                    np.linalg.norm(predicted - test.y) / reference
                )
            if kind == "untouched":
                times.append(
                    [*(seconds(partial(f, train, test), 1) for f in (additive, boosted)), took]
                )
    for (kind, name), ratios in errors.items():
        mean = np.exp(np.mean(np.log(ratios)))
        yield name != "gam" or mean <= 1, f"{kind}, {name}: {mean:.3f}, on {len(ratios)} tables"
    ours, boosting, bam = np.median(times, axis=0)
    yield at_most("gam / boosting, the median table", ours, boosting, 1)
    yield at_most("gam / bam", ours, bam, np.inf)


def bench_additive_growth():
    calls = []
    for n in (100_000, 1_000_000):
        X, y = peer("sklearn.datasets").make_friedman1(n, 20, noise=1, random_state=0)
        y[::20] += 30
        calls.append(lambda X=X, y=y: rs.GAM(y, X).fit())
    yield at_most(
        "gam, 1,000,000 x 20 / 100,000 x 20", seconds(calls[1], 1), seconds(calls[0], 1), 12
    )
    yield at_most("  peak memory / the data", peak_bytes(calls[1]), X.nbytes + y.nbytes, 3, "B")
