"""A constant column, as is left by taking a subset of a table, changes no row's weight."""

import census
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustsel as rs

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")


def with_constants(data):
    return pd.concat([pd.DataFrame({"year": 2020, "none": 0.0}, data.index), data], axis=1)


@pytest.mark.parametrize("seed", range(12))
def test_real_tables_keep_their_weights(seed):
    data, _ = census.shifted(census.census(seed, 60)[seed % 8], seed)
    plain, padded = (rs.fit("y ~ .", own) for own in (data, with_constants(data)))
    assert_allclose(padded.weights, plain.weights, atol=1e-6)


@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ .", {}),
        ("y ~ .", {"method": "gam"}),
        ("y ~ .", {"method": "bagged_svr"}),
        ("y ~ .", {"missing": "impute"}),
        ("y ~ . | g", {}),
        ("I(abs(y)) ~ .", {"family": "gamma"}),
        ("cut(y, c(-99, 0, 3, 999)) ~ .", {"family": "multinomial"}),
    ],
)
def test_every_kind_of_fit_ignores_them_and_so_does_its_saved_copy(
    table, formula, options, tmp_path
):
    table.loc[:3, "y"] += 40
    table.loc[4:5, "a"] = 999
    table.loc[6:9, "b"] = table.b[6:10].mask([options.get("missing") == "impute"] * 4)
    plain, padded = (rs.fit(formula, own, **options) for own in (table, with_constants(table)))
    assert {4, 5} <= set(padded.outliers)
    atol = 0.01 if "missing" in options else 1e-6  # the fills are shrunk by the number of columns
    assert_allclose(padded.weights, plain.weights, atol=atol)
    padded.save(tmp_path / "fit")
    checked = rs.load(tmp_path / "fit").check(with_constants(table))
    assert_allclose(checked.weight, plain.check(table).weight, atol=atol)


def test_the_history_of_the_weights_uses_the_right_columns(table):
    table.loc[:3, "y"] += 40
    plain, padded = (rs.fit("y ~ .", own) for own in (table, with_constants(table)))
    assert_allclose(padded._weight_history(), plain._weight_history(), atol=1e-6)
