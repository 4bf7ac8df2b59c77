"""Columns that are nearly alike: one may stand in for another, or their difference may matter."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import robustsel as rs
from robustsel.core.matrix import DenseMatrix
from robustsel.solvers.quadratic import Quadratic


def with_hidden_effect(kind, seed, rows=300, columns=30):
    """The names that matter, the table, their effect with an sd of 1, and the generator."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    if kind == "profit":
        effect, own = X.pop("x0"), {"revenue": X.pop("x1")}
        own["cost"] = own["revenue"] - effect / 100
    elif kind == "year":
        year = rng.integers(1990, 2020, rows)
        effect, own = (year - 2005) ** 2, {"year": year, "square": year**2}
    else:
        effect, own = X.pop("x0"), {"bought": X.pop("x1"), "sold": X.pop("x2")}
        own["counted"] = own["bought"] - own["sold"] - effect / 20
    return set(own), X.assign(**own), np.asarray((effect - effect.mean()) / effect.std()), rng


RESPONSES = {
    "gaussian": lambda f, rng: 2 * f + rng.normal(size=len(f)),
    "binomial": lambda f, rng: 1 * (rng.random(len(f)) < expit(3 * f)),
    "poisson": lambda f, rng: rng.poisson(np.exp(1.5 + 0.7 * f)),
    "gamma": lambda f, rng: rng.gamma(5, np.exp(0.8 * f)),
    "ordinal": lambda f, rng: np.digitize(3 * f + rng.logistic(size=len(f)), [-1.5, 1.5]),
    "multinomial": lambda f, rng: np.digitize(3 * f + rng.logistic(size=len(f)), [-1.5, 1.5]),
}


@pytest.mark.parametrize("kind", ["profit", "year", "stock"])
@pytest.mark.parametrize("family", RESPONSES)
def test_columns_that_only_matter_together_are_found(family, kind):
    true, X, effect, rng = with_hidden_effect(kind, 0)
    result = rs.fit("y ~ .", X.assign(y=RESPONSES[family](effect, rng)), family=family)
    assert true <= set(result.selected) and len(result.selected) <= len(true) + 2


@pytest.mark.parametrize("kind", ["profit", "year"])
@pytest.mark.parametrize("family", RESPONSES)
def test_they_are_found_among_more_columns_than_rows(family, kind):
    true, X, effect, rng = with_hidden_effect(kind, 0, rows=200, columns=300)
    result = rs.fit("y ~ .", X.assign(y=RESPONSES[family](effect, rng)), family=family)
    assert true <= set(result.selected) and len(result.selected) <= len(true) + 2


def test_two_pairs_are_found_in_a_wide_table():
    true, X, effect, rng = with_hidden_effect("profit", 1, rows=120, columns=300)
    gap = rng.normal(size=120)
    y = 3 * effect + 3 * gap + rng.normal(size=120)
    result = rs.fit("y ~ .", X.assign(twin=X.x9 + gap / 50, y=y))
    assert set(result.selected) == true | {"twin", "x9"}


def test_the_gain_of_a_pair_is_the_fall_in_squares_that_its_second_column_brings():
    rng = np.random.default_rng(0)
    X, u = rng.normal(size=(30, 50)), rng.dirichlet(np.ones(30))
    X[:, 7] = X[:, 3] + X[:, 7] / 100
    y = 100 * (X[:, 7] - X[:, 3]) + rng.normal(size=30) / 4
    gains = Quadratic(DenseMatrix(X), u, True, None).pair_gains(u * (y - u @ y) @ X)

    def squares(columns):
        A = np.c_[np.ones(30), X[:, columns]] * u[:, None] ** 0.5
        return np.linalg.lstsq(A, y * u**0.5, None)[1][0]

    assert np.flatnonzero(gains).tolist() == [3, 7]
    assert_allclose(gains[[3, 7]], max(squares([3]), squares([7])) - squares([3, 7]))


def test_their_slopes_are_those_of_least_squares():
    true, X, effect, rng = with_hidden_effect("profit", 1)
    y = RESPONSES["gaussian"](effect, rng)
    expected = np.linalg.lstsq(np.c_[np.ones(len(y)), X[sorted(true)]], y, None)[0][1:]
    assert_allclose(rs.fit("y ~ .", X.assign(y=y)).params[sorted(true)], expected, rtol=0.02)


def test_they_are_found_among_errors_and_in_survival_times():
    true, X, effect, rng = with_hidden_effect("profit", 2)
    wrong = np.arange(len(X)) < 30
    result = rs.fit("y ~ .", X.assign(y=RESPONSES["gaussian"](effect, rng) + 8 * wrong))
    assert true <= set(result.selected)
    assert np.sum(X.index.isin(result.outliers) != wrong) <= 1
    times = X.assign(t=rng.exponential(np.exp(effect)), died=rng.random(len(X)) < 0.8)
    assert true <= set(rs.fit("Surv(t, died) ~ .", times).selected)


@pytest.mark.parametrize("method", ["gam", "bagged_svr"])
@pytest.mark.parametrize("kind", ["profit", "stock"])
def test_the_curved_methods_find_them_too(method, kind):
    _, X, effect, rng = with_hidden_effect(kind, 3, 400, 10)
    data = X.assign(y=RESPONSES["gaussian"](effect, rng))
    predicted = rs.fit("y ~ .", data[:300], method).predict(data[300:])
    assert np.mean((predicted - 2 * effect[300:]) ** 2) < 0.4  # it is 4 without them


@pytest.mark.parametrize("seed", range(4))
def test_an_additive_fit_keeps_one_of_five_readings_of_the_same_thing(seed):
    rng = np.random.default_rng(seed)
    truth, X = rng.normal(size=150), rng.normal(size=(150, 8))
    X[:, :5] = truth[:, None] + X[:, :5] / 100
    data = pd.DataFrame(X).add_prefix("x").assign(y=2 * truth + rng.normal(size=150))
    assert np.mean((rs.fit("y ~ .", data, "gam").fittedvalues - 2 * truth) ** 2) < 0.1


def test_joint_gains_are_the_squares_that_each_column_alone_can_explain():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 5)) + 3 * rng.normal(size=(40, 1)), rng.normal(size=40)
    X[:, 4], y, u = 0.1, y - y.mean(), np.full(40, 1 / 40)

    def left(columns):
        return np.linalg.lstsq(np.c_[np.ones(40), X[:, columns]], y, None)[1][0] / 40

    total, gains = Quadratic(DenseMatrix(X), u, True, None).joint_gains(u * y @ X)
    assert total == pytest.approx(u @ y**2 - left([0, 1, 2, 3]))
    expected = [left(np.delete(np.arange(4), j)) - left([0, 1, 2, 3]) for j in range(4)]
    assert_allclose(gains, [*expected, 0], atol=1e-10)
