"""Simulated classes, counts and amounts."""

import numpy as np
import pandas as pd
from scipy.special import expit


def drawn(family, eta, rng, extra=0.0):
    """Responses with the linear predictor `eta`. Counts have the overdispersion `extra`."""
    if family == "binomial":
        return (rng.random(len(eta)) < expit(eta)) * 1.0
    if family == "gamma":
        return rng.gamma(3, np.exp(eta) / 3)
    return rng.poisson(np.exp(eta) * (rng.gamma(1 / extra, extra, len(eta)) if extra else 1)) * 1.0


def simulated(family, n, p, kind="clean", seed=0):
    """A table with four true slopes in random places, those slopes, and its wrong rows.

    A tenth of the rows are wrong: far out where the mean is lowest, with a high response
    ("leverage"); ten times too large ("inflated"); or ten times too large or small ("slipped").
    With "flipped", a twentieth of the labels are.
    """
    rng = np.random.default_rng(seed)
    X, true, slopes = rng.normal(size=(n, p)), rng.permutation(p)[:4], np.zeros(p)
    slopes[true] = np.array([0.5, -0.4, 0.4, -0.3]) * (4 if family == "binomial" else 1)
    y = drawn(family, X @ slopes + (family != "binomial"), rng, 0.5 * (kind == "overdispersed"))
    share = {"clean": 0, "overdispersed": 0, "flipped": 0.05}.get(kind, 0.1)
    wrong = rng.permutation(n) < share * n
    if kind == "leverage":
        X[np.ix_(wrong, true)] -= 3.5 * np.sign(slopes[true])
        y[wrong] = 1 if family == "binomial" else y[wrong] + 15
    changed = {"flipped": 1 - y, "inflated": 10 * (y + 1), "slipped": y * rng.choice([0.1, 10], n)}
    data = pd.DataFrame(X).add_prefix("x").assign(y=np.where(wrong, changed.get(kind, y), y))
    return data, pd.Series(slopes, data.columns[:-1]), wrong
