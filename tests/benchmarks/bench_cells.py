"""What repair costs, on tables with 3% of their cells 5 to 15 sd off."""

from functools import partial

import numpy as np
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
