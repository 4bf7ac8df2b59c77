"""The independence test against causal-learn's, and selection as the rows grow."""

from functools import partial

import numpy as np
from harness import at_most, faster, peak_bytes, peer, seconds

import robustsel as rs


def bench_kci():
    KCI = peer("causallearn.utils.KCI.KCI")
    for approximation, n, least in (("exact", 1_000, 5), ("low_rank", 2_000, 200)):
        rng = np.random.default_rng(0)
        z = rng.normal(size=(n, 3))
        x, y = np.sin(z.sum(axis=1, keepdims=True)) + rng.normal(size=(2, n, 1))
        theirs = seconds(partial(KCI.KCI_CInd().compute_pvalue, x, y, z), 3, warm=False)
        ours = seconds(partial(rs.kci_test, x, y, z, approximation), 9)
        yield faster(f"{approximation} KCI against causal-learn, n = {n}", ours, theirs, least)


def bench_selection():
    small, large = (
        [partial(rs.select, "y ~ .", rs.datasets.causal_network(n, 45, seed=s)) for s in range(3)]
        for n in (2_000, 20_000)
    )
    times = (sum(seconds(call, 1) for call in calls) / 3 for calls in (large, small))
    yield at_most("selection, 20,000 / 2,000 rows x 50", *times, 15)
    yield at_most("  its memory / 1 GB", max(map(peak_bytes, large)) / 1e6, 1_000, 1, "MB")
