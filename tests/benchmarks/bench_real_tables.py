"""Test error on real tables, over that of cv.glmnet trained on the untouched rows."""

import numpy as np
import pandas as pd
from harness import arrays, in_r
from real_tables import TABLES, split, spoiled

import robustsel as rs

PEERS = ("cv.glmnet", "sparseLTS", "lmrob")
# A peer that fails gives NA, and one that drops an aliased column gives it a slope of 0.
ALL_PEERS = """{
    library(glmnet); library(robustbase)
    or_na <- function(b) tryCatch(
        { b <- as.vector(suppressWarnings(b)); b[is.na(b)] <- 0; b },
        error = function(e) rep(NA, ncol(x) + 1))
    c(or_na(coef(cv.glmnet(x, y), s = "lambda.min")),
      or_na(coef(sparseLTS(x, y, lambda = c(0.1, 0.03, 0.01, 0.003), mode = "fraction"))),
      or_na(coef(lmrob(y ~ x))))
}"""
TARGETS = {"untouched": 1.03, "responses": 1.05, "leverage": 1.07}


def errors(name, kind):
    """Each method's RMSE over three folds, and the share of sound rows that AWLASSO flags."""
    squares, flagged = [], []
    for fold in range(3):
        train, test = split(name, fold)
        (train, wrong), (new, truth) = spoiled(train, kind, fold), arrays(test)
        ours = rs.fit("y ~ .", train)
        peers = in_r("robustHD", ALL_PEERS, *arrays(train), repeats=1, value="fit")[1]
        coefs = np.vstack([ours.params, peers.reshape(len(PEERS), -1)])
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
