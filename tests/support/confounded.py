"""A treatment whose confounders are too weak in the response for a selection to keep them."""

import numpy as np
import pandas as pd

EFFECT = 0.5


def confounded(n, p, share, groups, seed, drive=1.0):
    """The table, with a `share` of bad leverage rows, and each row's group if there are any."""
    rng = np.random.default_rng(seed)
    X, noise = rng.normal(size=(n, p)), rng.normal(size=(2, n))
    clusters = groups and np.arange(n) % groups
    if groups:
        noise = (noise + rng.normal(size=(2, groups))[:, clusters]) / np.sqrt(2)
    hidden = X[:, :4].sum(axis=1)
    d = drive * hidden + noise[0]
    y = EFFECT * d + hidden / 5 + X[:, 4] - X[:, 5] + noise[1]
    bad = rng.random(n) < share
    X[bad, :4], d[bad], y[bad] = X[bad, :4] + 3, d[bad] + 14, y[bad] - 6
    return pd.DataFrame(X[:, rng.permutation(p)]).add_prefix("x").assign(d=d, y=y), clusters
