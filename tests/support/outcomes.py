"""Simulated ratings, classes, times to an event, and costs with zeros."""

import numpy as np
import pandas as pd

import robustsel as rs

KINDS = ["ordinal", "multinomial", "cox", "tweedie"]


def outcome_table(kind, n=300, p=5, seed=0):
    """Only x0, x1 and the factor g matter."""
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x")
    data["g"] = rng.choice(["a", "b", "c"], n)
    eta = (0.9 * data.x0 - 0.8 * data.x1 + 1.2 * (data.g == "b")).to_numpy()
    if kind == "ordinal":
        return data.assign(y=np.digitize(eta + rng.logistic(size=n), [-1.2, 0.3, 1.5]) + 1)
    if kind == "multinomial":
        best = (np.c_[0 * eta, 1.5 * eta, 1.5 * data.x1] + rng.gumbel(size=(n, 3))).argmax(axis=1)
        return data.assign(y=np.array(["bus", "car", "train"])[best])
    if kind == "tweedie":
        return data.assign(y=rng.gamma(rng.poisson(np.exp(eta / 2)), np.exp(eta / 2)))
    time, end = rng.exponential(np.exp(-eta)), rng.exponential(2, n)
    return data.assign(y=np.ceil(30 * np.minimum(time, end)), event=time < end)  # with ties


def fit_outcome(kind, data, method="awlasso", right=".", **options):
    left = "Surv(y, event)" if kind == "cox" else "y"
    return rs.fit(f"{left} ~ {right}", data, method, family=kind, **options)
