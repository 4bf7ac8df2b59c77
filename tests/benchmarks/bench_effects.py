"""effect(): its coverage under confounding, and its time beside the fit's."""

from functools import partial

import numpy as np
from confounded import EFFECT, confounded
from harness import at_most, in_turns, seconds

import robustsel as rs


def bench_effect_coverage():
    for share, groups in ((0, None), (0.1, None), (0.1, 30)):
        covered = []
        for seed in range(200):
            data, clusters = confounded(200, 100, share, groups, seed)
            row = rs.fit("y ~ .", data, groups=clusters).effect("d").loc["d"]
            covered.append(row.lwr <= EFFECT <= row.upr)
        line = f"{share:.0%} bad rows, {groups} groups: 95% intervals cover {np.mean(covered):.3f}"
        yield np.mean(covered) >= 0.9, line


def bench_effect_time():
    for n, p in ((200, 100), (100, 2_000), (10_000, 200)):
        fit = partial(rs.fit, "y ~ .", confounded(n, p, 0.1, None, 0)[0])
        calls = partial(fit().effect, "d"), fit
        times = in_turns(*(partial(seconds, call, 1) for call in calls))
        yield at_most(f"effect() / the fit, {n} x {p}", *times, 5)
