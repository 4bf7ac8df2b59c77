"""The independence test against causal-learn's, and selection as the rows grow."""

from functools import partial

import numpy as np
from harness import at_most, faster, peak_bytes, peer, seconds
from networks import among_proxies

import robustsel as rs


def bench_kci():
    KCI = peer("causallearn.utils.KCI.KCI")
    for approximation, n, least in (("exact", 1_000, 5), ("low_rank", 2_000, 100)):
        rng = np.random.default_rng(0)
        z = rng.normal(size=(n, 3))
        x, y = np.sin(z.sum(axis=1, keepdims=True)) + rng.normal(size=(2, n, 1))
        theirs = seconds(partial(KCI.KCI_CInd().compute_pvalue, x, y, z), 3, warm=False)
        ours = seconds(partial(rs.kci_test, x, y, z, approximation), 9)
        yield faster(f"{approximation} KCI against causal-learn, n = {n}", ours, theirs, least)


def bench_among_proxies():
    KCI, tables = peer("causallearn.utils.KCI.KCI"), [among_proxies(1_000, s)[0] for s in range(3)]
    x, y, *z = tables[0].to_numpy().T[:5, :, None]
    theirs = seconds(partial(KCI.KCI_CInd().compute_pvalue, x, y, np.hstack(z)), 3, warm=False)
    ours = np.mean([seconds(partial(rs.select, "y ~ .", table), 1) for table in tables])
    yield at_most("selection at 1,000 x 25 / one test of causal-learn's", ours, theirs, 3)


def bench_selection():
    small, large = (
        [partial(rs.select, "y ~ .", rs.datasets.causal_network(n, 45, seed=s)) for s in range(3)]
        for n in (2_000, 20_000)
    )
    times = (sum(seconds(call, 1) for call in calls) / 3 for calls in (large, small))
    yield at_most("selection, 20,000 / 2,000 rows x 50", *times, 15)
    yield at_most("  its memory / 1 GB", max(map(peak_bytes, large)) / 1e6, 1_000, 1, "MB")
