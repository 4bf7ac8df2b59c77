"""What repair costs, on tables with 3% of their cells 5 to 15 sd off."""

from functools import partial

import numpy as np
import pandas as pd
from harness import at_most, in_turns, peak_bytes, seconds

import robustsel as rs


def fits(n, p):
    """The repaired fit of the spoiled table, and the plain fit of the clean one."""
    clean, rng = rs.datasets.contaminated(n, p, share=0).data, np.random.default_rng(0)
    errors = (rng.random((n, p)) < 0.03) * rng.choice([-1, 1], (n, p)) * rng.uniform(5, 15, (n, p))
    spoiled = clean + np.c_[errors, np.zeros(n)]
    return partial(rs.fit, "y ~ .", spoiled, repair=True), partial(rs.fit, "y ~ .", clean)


def bench_repair():
    for n, p in ((10_000, 200), (200, 5_000)):
        times = in_turns(*(partial(seconds, fit, 1) for fit in fits(n, p)))
        yield at_most(f"repair / the plain fit, {n} x {p}", *times, 2)
    yield at_most(
        "its memory / a p x p matrix", peak_bytes(fits(n, p)[0]) / 1e6, p * p * 8e-6, 1, "MB"
    )
    large, small = (seconds(fits(n, 200)[0], 3) for n in (100_000, 10_000))
    yield at_most("repair, 100,000 / 10,000 rows x 200", large, small, 12)


def bench_coverage_with_blanks():
    """30% of every column is blank: by chance, or more often where y or the value is high."""
    for cause in ("chance", "response", "value"):
        covered = []
        for seed in range(20):
            made, rng = rs.datasets.contaminated(300, 10, 0, seed=seed), np.random.default_rng(seed)
            X, y = made.data.drop(columns="y"), made.data.y
            score = {"chance": 0, "response": (y / y.std()).to_numpy()[:, None], "value": X}[cause]
            score = np.asarray(score + rng.normal(size=X.shape))
            holed = X.mask(score > np.quantile(score, 0.7)).assign(y=y)
            result = rs.fit("y ~ .", holed, missing="impute")
            tables = result.inference(splits=25), pd.concat(map(result.effect, X.columns[:4]))
            truth = made.coef[:4]
            covered.append([truth.between(t.lwr[truth.index], t.upr[truth.index]) for t in tables])
        split, effect = np.mean(covered, axis=(0, 2))
        line = f"blank by {cause}: inference() covers {split:.2f}, effect() {effect:.2f}"
        yield cause != "chance" or min(split, effect) >= 0.88, line


def bench_check_and_audit():
    small, large = (rs.datasets.contaminated(n, 20, 0.05).data for n in (100_000, 1_000_000))
    result = rs.fit("y ~ .", small[:5_000])
    for name, call in (("check", result.check), ("audit", rs.audit)):
        times = [seconds(lambda d=d, call=call: call(d), 1) for d in (large, small)]
        yield at_most(f"{name}, 1,000,000 x 20 / 100,000 x 20", *times, 13)
