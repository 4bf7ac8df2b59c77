"""Autoregressive series that are unrelated, but for x0's slope of 1."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def series(kind, memory, seed):
    """The data, the options that say how its rows are ordered, and which responses are errors."""
    rng, (count, length) = np.random.default_rng(seed), (20, 30) if kind == "panel" else (1, 300)
    Z = lfilter([1], [1, -memory], rng.normal(size=(count, 100 + length, 9)), axis=1)
    Z, t = Z[:, 100:].reshape(-1, 9), np.tile(np.arange(length), count)
    if kind == "ties":
        Z, t = Z[t // 3] + 0.7 * rng.normal(size=Z.shape), t // 3
    wrong = (rng.random(len(Z)) < 0.1) & (kind == "errors")
    y = Z[:, 0] + Z[:, 8] + wrong * rng.uniform(8, 20, len(Z))
    data, options = pd.DataFrame(Z[:, :8]).add_prefix("x").assign(y=y, t=t), {"time": "t"}
    if kind == "panel":
        options["groups"] = np.arange(len(Z)) // length
    if kind == "counts":
        data["y"], options["family"] = rng.poisson(np.exp(2 + (y - y.mean()) / 8)), "poisson"
    if kind == "rare counts":
        data["y"], options["family"] = rng.poisson(np.exp((y - y.mean()) / 8 - 0.5)), "poisson"
    if kind == "overdispersed":
        mean = np.exp(2.5 + (y - y.mean()) / 8) * rng.gamma(4, 1 / 4, len(y))
        data["y"], options["family"] = rng.poisson(mean), "poisson"
    if kind == "classes":
        data["y"], options["family"] = y + rng.logistic(size=len(y)) > np.median(y), "binomial"
    if kind == "ratings":
        data["y"] = pd.qcut(y + rng.logistic(size=len(y)), 4, labels=False)
        options["family"] = "ordinal"
    kept = (rng.random(len(Z)) < 0.7) | (kind != "gaps")
    return data[kept], options, wrong[kept]
