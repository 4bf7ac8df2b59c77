"""The tuned default fit, formula included, with 20% bad leverage."""

from functools import partial

from harness import arrays, at_most, faster, in_r, in_turns, peak_bytes, seconds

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


def bench_against_cv_glmnet():
    for n, p, most in ((10_000, 200, 1), (100, 500, 2)):
        fit, data = default_fit(n, p)
        peer = partial(in_r, "glmnet", "cv.glmnet(x, y)", *arrays(data), repeats=5)
        times = in_turns(partial(seconds, fit), lambda peer=peer: peer()[0])
        yield at_most(f"AWLASSO / cv.glmnet, {n} x {p}", *times, most)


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
