"""Tables of the three large kinds, at any size. Each comes with the rows that are errors."""

import numpy as np
import pandas as pd
from scipy import sparse

SLOPES = {"x0": 1.0, "x1": -0.6, "x2": 0.3}


def respond(eta, family, errors, rng):
    """A response of `family` about `eta`, and the rows that are spoiled."""
    n, bad = len(eta), rng.random(len(eta)) < errors
    if family == "gaussian":
        return eta + rng.normal(size=n) + bad * rng.uniform(12, 30, n), bad
    if family == "binomial":
        return (rng.random(n) < 1 / (1 + np.exp(-eta))) * 1.0, bad & False
    if family == "poisson":
        return rng.poisson(np.exp(eta / 2)) + bad * rng.integers(100, 300, n), bad
    return rng.gamma(8, np.exp(eta / 2) / 8) * np.where(bad, rng.uniform(30, 90, n), 1), bad


def documents(n, p, family="gaussian", errors=0.05, seed=0, length=40, true=20):
    """Counts of words, whose frequency falls with their rank. Some common ones matter."""
    rng = np.random.default_rng(seed)
    words = (20 * ((1 + p / 20) ** rng.random((n, length)) - 1)).astype(int)
    rows = np.arange(n).repeat(length)
    X = sparse.coo_array((np.ones(n * length), (rows, words.ravel())), (n, p)).tocsr()
    slopes = np.zeros(p)
    slopes[rng.choice(min(p, n // 40), true, replace=False)] = np.resize([1.5, -1.2], true)
    y, bad = respond(X @ slopes, family, errors, rng)
    return X, y, slopes, bad


def wages(n, workers, firms, columns=6, family="gaussian", errors=0.05, seed=0):
    """The last column goes with the levels, and has no effect of its own."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, columns))).add_prefix("x")
    worker, firm = rng.integers(workers, size=n), rng.integers(firms, size=n)
    level = 1.5 * rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm]
    data.iloc[:, -1] += level / 2
    y, bad = respond(level + data[[*SLOPES]].to_numpy() @ [*SLOPES.values()], family, errors, rng)
    return data.assign(worker=worker, firm=firm, y=y), bad


def readings(n, columns=6, family="gaussian", errors=0.05, seed=0):
    """With a factor, whose level "c" adds 1."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, columns))).add_prefix("x")
    site = rng.choice(["a", "b", "c"], n)
    eta = data[[*SLOPES]].to_numpy() @ [*SLOPES.values()] + (site == "c")
    y, bad = respond(eta, family, errors, rng)
    return data.assign(site=site, y=y), bad
