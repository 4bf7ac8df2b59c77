"""A constant column, or a copy of another in any unit, changes no row's weight."""

import census
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustsel as rs

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")


def with_constants(data):
    return pd.concat([pd.DataFrame({"year": 2020, "none": 0.0}, data.index), data], axis=1)


def with_copies(data):
    first = data.drop(columns="y").select_dtypes("number").iloc[:, :2]
    return pd.concat([data, (32 - 1.8 * first).add_prefix("other_")], axis=1)


@pytest.mark.parametrize("seed", range(12))
def test_real_tables_keep_their_weights(seed):
    data, _ = census.moved(census.census(seed, 60)[seed % 8], seed)
    plain, *others = (rs.fit("y ~ .", d) for d in (data, with_constants(data), with_copies(data)))
    for other in others:
        assert_allclose(other.weights, plain.weights, atol=1e-6)


@pytest.mark.parametrize("method", ["awlasso", "lasso"])
def test_constants_change_no_slope(method):
    for seed in range(20):
        data = rs.datasets.contaminated(25, 8, seed=seed).data
        padded = data.assign(**dict.fromkeys("klmnop", 1.0))
        plain, found = (rs.fit("y ~ .", own, method).params for own in (data, padded))
        assert_allclose(found[plain.index], plain, atol=1e-6)


def test_a_gross_row_does_not_make_columns_pass_for_copies(table):
    table.loc[0, ["a", "b"]] = 1e15
    table.loc[1, "b"] = 40
    assert {0, 1} <= set(rs.fit("y ~ .", table).outliers)


def test_a_copy_that_is_wrong_in_a_new_row_is_found(table):
    table = with_copies(table)
    result = rs.fit("y ~ .", table, penalty_factor={"a": 0, "other_a": 0})
    new = table[:2].assign(other_a=[500, table.other_a[1]])
    assert result.check(new).flagged.tolist() == [True, False]


@pytest.mark.parametrize("padding", [with_constants, with_copies])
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
    table, formula, options, padding, tmp_path
):
    table.loc[:3, "y"] += 40
    table.loc[4:5, "a"] = 999
    table.loc[6:9, "b"] = table.b[6:10].mask([options.get("missing") == "impute"] * 4)
    plain, padded = (rs.fit(formula, own, **options) for own in (table, padding(table)))
    assert {4, 5} <= set(padded.outliers)
    atol = 0.01 if "missing" in options else 1e-6  # the fills are shrunk by the number of columns
    if "method" in options and padding is with_copies:
        atol = 0.1  # these weigh the rows again by their own fit, which has the copies
    assert_allclose(padded.weights, plain.weights, atol=atol)
    padded.save(tmp_path / "fit")
    checked = rs.load(tmp_path / "fit").check(padding(table))
    assert_allclose(checked.weight, plain.check(table).weight, atol=atol)


def test_the_history_of_the_weights_uses_the_right_columns(table):
    table.loc[:3, "y"] += 40
    plain, padded = (rs.fit("y ~ .", own) for own in (table, with_constants(table)))
    assert_allclose(padded._weight_history(), plain._weight_history(), atol=1e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "add", [census.with_nested_column, census.with_product, lambda data, _: with_copies(data)]
)
def test_sparse_columns_get_the_weights_of_dense_ones(add, seed):
    data = add(census.moved(census.census(seed, 60)[seed], seed)[0], seed)
    data = data.assign(male=data.index % 3 // 2, female=1 - data.index % 3 // 2)
    numbers = data.drop(columns="y").select_dtypes("number")
    sparse = data.astype(dict.fromkeys(numbers, pd.SparseDtype(float, 0)))
    assert_allclose(rs.fit("y ~ .", sparse).weights, rs.fit("y ~ .", data).weights, atol=1e-6)
