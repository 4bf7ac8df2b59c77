"""Test error on real tables, over that of cv.glmnet trained on the untouched rows."""

import numpy as np
import pandas as pd
from harness import arrays, in_r
from real_tables import TABLES, split, spoiled

import robustsel as rs

PEERS = ("cv.glmnet", "sparseLTS", "lmrob")
# A peer that fails gives NA, and one that drops an aliased column gives it a slope of 0.
# The folds' rows are stacked, and `lams` gives the fold of each.
ALL_PEERS = """sapply(split(seq_along(y), lams), function(rows) {
    x <- x[rows, ]; y <- y[rows]
    or_na <- function(b) tryCatch(
        { b <- as.vector(suppressWarnings(b)); b[is.na(b)] <- 0; b },
        error = function(e) rep(NA, ncol(x) + 1))
    c(or_na(coef(glmnet::cv.glmnet(x, y), s = "lambda.min")),
      or_na(coef(sparseLTS(x, y, c(0.1, 0.02, 0.004), mode = "fraction", nsamp = c(30, 3)))),
      or_na(coef(robustbase::lmrob(y ~ x))))
})"""
TARGETS = {"untouched": 1.03, "responses": 1.05, "leverage": 1.07}


def errors(name, kind):
    """Each method's RMSE over three folds, and the share of sound rows that AWLASSO flags."""
    squares, flagged = [], []
    trains, wrongs = zip(*(spoiled(split(name, fold)[0], kind, fold) for fold in range(3)))
    folds = np.arange(3).repeat([len(train) for train in trains])
    peers = in_r("robustHD", ALL_PEERS, *arrays(pd.concat(trains)), folds, 1, "fit")[1]
    for fold, (train, wrong) in enumerate(zip(trains, wrongs)):
        ours, (new, truth) = rs.fit("y ~ .", train), arrays(split(name, fold)[1])
        coefs = np.vstack([ours.params, peers.reshape(3, len(PEERS), -1)[fold]])
        squares.append((coefs[:, :1] + coefs[:, 1:] @ new.T - truth) ** 2)
        flagged.append((ours.weights[~wrong] == 0).mean())
    return [*np.hstack(squares).mean(axis=1) ** 0.5, np.mean(flagged)]


def bench_real_tables():
    for kind, most in TARGETS.items():
        found = pd.DataFrame([errors(name, kind) for name in TABLES], TABLES)
        flagged, found = found.pop(4).mean(), found.set_axis(["AWLASSO", *PEERS], axis=1)
        if kind == "untouched":
            reference = found["cv.glmnet"]
        for method, error in found.items():
            ratios = (error / reference).dropna()
            mean, worst = np.exp(np.log(ratios).mean()), ratios.nlargest(3).round(2).to_dict()
            yield (
                method != "AWLASSO" or mean <= most,
                f"{kind}, {method}: geometric mean {mean:.3f}, median {ratios.median():.3f}, "
                f"{(ratios > 1.1).sum()} of {len(ratios)} tables above 1.1, worst {worst}",
            )
        yield kind != "untouched" or flagged <= 0.015, f"{kind}: sound rows flagged {flagged:.1%}"
