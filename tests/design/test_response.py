import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from responses import simulated

import robustsel as rs


@pytest.fixture
def data():
    return simulated("binomial", 150, 4)[0]


@pytest.mark.parametrize(
    "coded, success",
    [
        (lambda y: y.map({0: "no", 1: "yes"}), "'yes'"),
        (lambda y: y == 1, "True"),
        (lambda y: (y == 1).astype("boolean"), "True"),
        (lambda y: 2 * y - 1, "1"),
        (lambda y: y + 1, "2"),
        (lambda y: pd.Categorical.from_codes(2 * y.astype(int), ["well", "x", "ill"]), "'ill'"),
    ],
)
def test_classes_as_people_have_them(data, coded, success):
    result = rs.fit("y ~ .", data.assign(y=coded(data.y)), family="binomial")
    assert_allclose(result.params, rs.fit("y ~ .", data, family="binomial").params)
    assert f"success is {success}" in str(result.summary())


def test_relevel_chooses_the_success_and_blanks_drop(data):
    text = data.assign(y=data.y.map({0: "no", 1: "yes"}).mask(data.index == 0))
    result = rs.fit("relevel(y, 'yes') ~ .", text, family="binomial")
    assert_allclose(result.params, -rs.fit("y ~ .", data[1:], family="binomial").params, atol=1e-6)


@pytest.mark.parametrize(
    "family, values, words",
    [
        ("binomial", ["a", "b", "c"], "two classes, but 'y' has 3"),
        ("binomial", [0, 1, 2], "two classes, but 'y' has 3"),
        ("binomial", [1], "two classes, but 'y' has 1"),
        ("binomial", [0, 0.5, 1], "'y' holds proportions.*sample_weight"),
        ("binomial", [0, 1, np.inf], "'y' is inf"),
        ("poisson", [3, -1], "'y' is -1 in row 1"),
        ("poisson", [0], "'y' has none"),
        ("gamma", [3.5, 0], "'y' is 0 in row 1"),
        ("gaussian", ["no", "yes"], "family='binomial'"),
        ("logistic", [0, 1], "use family='binomial'"),
    ],
)
def test_refusals_name_the_column(data, family, values, words):
    y = np.resize(values, len(data))
    with pytest.raises(rs.InputError, match=words):
        rs.fit("y ~ .", data.assign(y=y), family=family)
    with pytest.raises(rs.InputError, match=words):
        rs.Lasso(y, data.drop(columns="y").to_numpy(), family=family)


def test_zero_and_one_without_a_family_warn(data):
    with pytest.warns(rs.DataWarning, match="family='binomial'"):
        assert "binomial" in rs.fit("y ~ .", data).notes[0]


@pytest.mark.parametrize("options", [{"schedule": "paper"}, {"k_end": 0.2}])
def test_rules_for_residuals_refuse_a_family(data, options):
    with pytest.raises(rs.InputError, match="needs family='gaussian'"):
        rs.fit("y ~ .", data, family="binomial", **options)
