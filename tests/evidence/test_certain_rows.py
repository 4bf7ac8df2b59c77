"""Rows that a fit predicts almost without fail must not hide the columns that predict them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import robustsel as rs


def columns(rng, rows, count):
    return pd.DataFrame(rng.normal(size=(rows, count))).add_prefix("x")


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_long_tailed_column_keeps_its_slope(family):
    def ratio(seed):
        rng = np.random.default_rng(seed)
        data = columns(rng, 100, 5).assign(x0=rng.lognormal(0, 2, 100))
        eta = (1.5 - data.x0).clip(-50)
        y = rng.poisson(np.exp(eta)) if family == "poisson" else 1 * (eta > rng.logistic(size=100))
        law = sm.families.Poisson() if family == "poisson" else sm.families.Binomial()
        peer = sm.GLM(y, sm.add_constant(data.x0), law).fit().params["x0"]
        return rs.fit("y ~ .", data.assign(y=y), family=family).params["x0"] / peer

    assert min(ratio(seed) for seed in range(6)) > 0.7


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("family", "method"),
    [
        ("binomial", "awlasso"),
        ("binomial", "gam"),
        ("ordinal", "awlasso"),
        ("ordinal", "gam"),
        ("multinomial", "awlasso"),
    ],
)
def test_the_columns_that_decide_the_classes_are_selected_and_no_others(family, method, seed):
    data = columns(np.random.default_rng(seed), 700, 12)
    cuts = [0] if family == "binomial" else [-0.5, 0.5]
    data["y"] = np.digitize(data.x3 + data.x7 / 2, cuts)
    result = rs.fit("y ~ .", data[:200], method, family=family)
    assert result.selected == ["x3", "x7"]
    chances = np.asarray(result.predict(data[200:]))
    likeliest = chances > 0.5 if family == "binomial" else chances.argmax(axis=1)
    assert np.mean(likeliest == data.y[200:]) > 0.93


@pytest.mark.parametrize("noise", [1e-3, 1e-5, 0])
@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_a_nearly_exact_additive_fit_keeps_its_terms(family, noise):
    data = columns(rng := np.random.default_rng(0), 200, 8)
    eta = data.x0 / 2 + data.x1 / 4 + noise * rng.normal(size=200)
    y = np.exp(eta) if family == "gamma" else eta
    result = rs.fit("y ~ .", data.assign(y=y), "gam", family=family)
    assert result.selected == ["x0", "x1"] and result.rsquared > 0.9999
