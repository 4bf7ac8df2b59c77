"""The tuned default fit, formula included, with 20% bad leverage."""

from functools import partial

import numpy as np
from harness import arrays, at_most, faster, in_r, in_turns, peak_bytes, seconds
from real_tables import TABLES, numeric_table

import robustsel as rs


def default_fit(n, p, seed=0):
    data = rs.datasets.contaminated(n, p, seed=seed).data
    return partial(rs.fit, "y ~ .", data), data


def bench_against_sparse_lts():
    call = (
        'sparseLTS(x, y, lambda = seq(0.2, 0.02, length.out = 10), mode = "fraction", crit = "BIC")'
    )
    for n, p, least, repeats in ((200, 8, 10, 5), (100, 500, 50, 1)):
        fit, data = default_fit(n, p)
        theirs, _ = in_r("robustHD", call, *arrays(data), repeats=repeats)
        yield faster(f"AWLASSO against sparseLTS, {n} x {p}", seconds(fit, 9), theirs, least)


def beside_cv_glmnet(data, repeats=5, rounds=5):
    ours = partial(seconds, partial(rs.fit, "y ~ .", data), repeats, warm=repeats > 1)
    peer = partial(in_r, "glmnet", "cv.glmnet(x, y)", *arrays(data), repeats=repeats)
    return in_turns(ours, lambda: peer()[0], rounds=rounds)


def bench_against_cv_glmnet():
    for n, p, most in ((200, 8, 0.35), (100, 500, 1), (10_000, 200, 0.25), (3_000, 2_000, 0.1)):
        times = beside_cv_glmnet(default_fit(n, p)[1], *((1, 1) if p > 1_000 else ()))
        yield at_most(f"AWLASSO / cv.glmnet, {n} x {p}", *times, most)


def bench_real_tables_against_cv_glmnet():
    times = np.array([beside_cv_glmnet(numeric_table(name), rounds=3) for name in TABLES])
    ratios = times[:, 0] / times[:, 1]
    middle = times[ratios.argsort()[len(ratios) // 2]]
    holds, line = at_most("AWLASSO / cv.glmnet, the median real table", *middle, 0.45)
    yield holds, f"{line}; from {ratios.min():.2f} to {ratios.max():.2f}"


def bench_tall():
    small = seconds(default_fit(100_000, 50)[0], 3)
    fit, data = default_fit(1_000_000, 50)
    yield at_most("AWLASSO, 1,000,000 / 100,000 rows x 50", seconds(fit, 3), small, 12)
    yield at_most(
        "AWLASSO's extra memory / the data", peak_bytes(fit) / 1e6, data.size * 8e-6, 3, "MB"
    )


def bench_wide():
    large, small = (seconds(default_fit(200, p)[0], 3) for p in (20_000, 2_000))
    yield at_most("AWLASSO, 200 x 20,000 / 2,000 columns", large, small, 12)
