import datetime
from dataclasses import asdict
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from designs import design
from numpy.testing import assert_allclose
from pandas.testing import assert_series_equal

import robustsel as rs
from robustsel.api import METHODS


def fit(data, formula="y ~ .", **options):
    return rs.fit(formula, data, "lasso", lam=0.01, **options)


@pytest.fixture
def mixed(table):
    return table.assign(n=np.arange(90) % 7, flag=table.b > 0.3)


def holed(data):
    return data.apply(lambda column: column.mask(data.index == data.columns.get_loc(column.name)))


VARIANTS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow": lambda d: d.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda d: d.astype(object),
    "decimals": lambda d: d.assign(a=d.a.map(Decimal)),
    "unused level": lambda d: d.assign(g=pd.Categorical(d.g, ["gone", "hi", "lo", "mid"])),
    "dict": lambda d: d.to_dict("list"),
    "polars": lambda d: pl.from_pandas(d),
    "polars enum": lambda d: pl.from_pandas(d).cast({"g": pl.Enum(["gone", "hi", "lo", "mid"])}),
}


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_dtypes_give_the_plain_fit(mixed, variant):
    expected = fit(mixed)
    assert_series_equal(fit(variant(mixed)).params, expected.params)
    assert_allclose(expected.predict(variant(mixed)), expected.fittedvalues)


@pytest.mark.parametrize("name", ["nullable", "arrow", "objects"])
def test_missing_values_of_every_dtype(mixed, name):
    data, expected = holed(VARIANTS[name](mixed)), fit(mixed[7:])
    assert_series_equal(fit(data).params, expected.params)
    every = rs.fit("y ~ .", mixed, "lasso", lam=0)
    assert list(np.flatnonzero(every.predict(data).isna())) == [0, 1, 2, 3, 5, 6]


def test_missing_rows_go_before_transforms_and_levels(table):
    formula = "y ~ center(a) + bs(b, df=4) + g"
    data = table.assign(a=table.a.mask(table.index < 2), g=table.g.mask(table.index < 2, "gone"))
    assert_series_equal(fit(data.assign(c=np.nan), formula).params, fit(table[2:], formula).params)


@pytest.mark.parametrize(
    "values, message",
    [
        (["1,5", "2,25", "3,0"], "numbers as text.*'1,5'"),
        (["12%", "7%", "1%"], "'12%'"),
        (["$1,200", "$80", "$3"], "numbers as text"),
        (["1.5", "2.5", "?"], r"'\?'"),
        (np.array([1.5, 2.5, "n/a"], object), "'n/a'"),
        (pd.date_range("2020", periods=3).to_numpy(), "dates.*- odd"),
        (["2020-01-31", "2020-02-01", "2020-02-02"], "dates"),
        ([datetime.date(2020, 1, day) for day in (1, 2, 3)], "dates"),
        (np.array([1, 2, 3], "m8[s]"), "dates or times"),
        ([1j, 2, 3], "complex"),
        ([1, np.inf, 2], "is inf in row 1"),
        ([1, 1.7e308], "below 1e"),
        ([np.nan], "90 of 90"),
        ([None], "90 of 90"),
    ],
)
def test_misread_columns_are_refused_by_name(table, values, message):
    data = table.assign(odd=np.resize(values, 90))
    with pytest.raises(rs.InputError, match=f"'odd'.*{message}"):
        fit(data)
    assert_series_equal(fit(data, "y ~ . - odd").params, fit(table).params)


def test_ways_out_of_the_refusals(table):
    data = table.assign(zip=np.resize(["01", "02"], 90), day=pd.date_range("2020", periods=90))
    labels = fit(data, "y ~ factor(zip) + day.dt.month").params.index
    assert list(labels) == ["Intercept", "factor(zip)[T.02]", "day.dt.month"]


def test_many_levels_warn():
    data = pd.DataFrame({"y": np.arange(450.0), "who": [f"p{i % 150}" for i in range(450)]})
    with pytest.warns(rs.DataWarning, match="- who"):
        rs.Lasso.from_formula("y ~ .", data)


def test_duplicate_names(table):
    with pytest.raises(rs.InputError, match="'c' is duplicated"):
        fit(table.rename(columns={"b": "c"}))


def test_row_labels_are_kept(table):
    for index in (pd.Index(["r"] * 90), pd.MultiIndex.from_product([range(9), range(10)])):
        result = fit(table.set_axis(index))
        assert_series_equal(result.fittedvalues, fit(table).fittedvalues.set_axis(index))
        assert result.diagnostics().index.equals(index)


def test_weight_series_is_matched_by_label(table):
    w = pd.Series(np.arange(90.0) % 4)
    assert_series_equal(
        fit(table, sample_weight=w[::-1]).params, fit(table, sample_weight=w).params
    )


@pytest.mark.parametrize("w", [[1, 2], [-1] * 90, [0] * 90, [np.inf] * 90, ["a"] * 90, "g", "nope"])
def test_bad_weights(table, w):
    with pytest.raises(rs.InputError, match="sample_weight"):
        fit(table, sample_weight=w)


def test_prediction(table):
    result = fit(table, "y ~ standardize(a) + b + g")
    one = table.iloc[[7], ::-1].assign(extra="x").drop(columns="y")
    assert_series_equal(result.predict(one), result.fittedvalues.iloc[[7]])
    assert result.predict(table[:0]).empty
    b = table.b  # noqa: F841  (must not stand in for the absent column)
    for new, message in (
        (table.drop(columns="b"), "lacks the column 'b'"),
        (table.assign(g="other"), "'g' has the level 'other'"),
        (table.assign(b="text"), "'b' must be numeric"),
    ):
        with pytest.raises(rs.InputError, match=message):
            result.predict(new)


def test_array_constructor_refusals(table):
    X = table[["a", "b"]]
    for y, message in ((table.y[1:], "one value for each"), (table.y[::-1], "row labels")):
        with pytest.raises(rs.InputError, match=message):
            rs.Lasso(y, X)
    with pytest.raises(rs.InputError, match="3 columns"):
        rs.Lasso(table.y, X).fit().predict(np.zeros((2, 3)))
    with pytest.raises(TypeError, match="data must be"):
        rs.fit("y ~ .", "file.csv")


def test_clean_arrays_give_the_design_that_lists_do(table):
    X, y = table[["a", "b"]].to_numpy(), table.y.to_numpy()
    direct, general = rs.Lasso(y, X)._design, rs.Lasso(y.tolist(), X.tolist())._design
    for part in ("spec", "sample"):
        np.testing.assert_equal(*(asdict(getattr(design, part)) for design in (direct, general)))
    assert direct.index.equals(general.index)


def test_a_column_of_lists(table):
    with pytest.raises(rs.InputError, match="'tags' holds a list.*- tags"):
        fit(table.assign(tags=[[1, 2]] * 90))


def test_losing_many_rows_warns_and_names_the_columns(table):
    data = table.assign(pool=table.c.where(table.index < 60), fence=table.c.mask(table.index < 5))
    with pytest.warns(rs.DataWarning, match=r"35 of 90 rows.*'pool' \(30 of 90 rows\), 'fence'"):
        fit(data)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("term", ["a", "scale(a)", "poly(a, 2)", "ns(a, 3)"])
def test_tiny_units_give_the_same_fit(table, method, term):
    options = {"n_estimators": 3} if method == "bagged_svr" else {}
    plain, tiny = (
        rs.fit(f"y ~ {term} + b + g", table.assign(a=table.a * unit), method, cv=3, **options)
        for unit in (1, 1e-200)
    )
    # Bagging learns its kernel in single precision.
    assert_allclose(tiny.fittedvalues, plain.fittedvalues, atol=0.05 if options else 0.01)
    assert tiny.notes == plain.notes
    if hasattr(plain, "inference"):
        assert_allclose(*(r.inference(splits=3).pvalue for r in (tiny, plain)), atol=1e-6)


def test_a_tiny_response_is_refused(table):
    with pytest.raises(rs.InputError, match="'y' is at most.*Multiply"):
        fit(table.assign(y=table.y * 1e-200))
    with pytest.raises(rs.InputError, match="'y' is at most"):
        rs.SVR(table.y.to_numpy() * 1e-200, table[["a"]].to_numpy())


def test_arrow_columns_give_the_plain_design():
    order = pd.Categorical(["lo", "mid", None, "hi"] * 3, ["lo", "mid", "hi"], ordered=True)
    plain = pd.DataFrame({"x": np.arange(12.0), "g": order, "h": list("abc") * 4, "y": np.ones(12)})
    columns = {
        "x": pa.array([Decimal(k) for k in range(12)]),
        "g": pa.array(order),
        "h": pa.array(list("abc") * 4, pa.string_view()),
        "y": pa.array(plain.y),
        "nested": pa.array([{"a": 1, "b": 2}] * 12),
    }
    formula, table = "y ~ x + g + h + I(g > 'lo')", pa.table(columns)
    framed = pd.DataFrame({k: pd.arrays.ArrowExtensionArray(v) for k, v in columns.items()})
    other = pl.from_arrow(table).with_columns(pl.col("g").cast(pl.Enum(order.categories)))
    with pytest.warns(rs.DataWarning, match="Missing"):
        for data in (table, framed, other):
            pd.testing.assert_frame_equal(design(formula, data), design(formula, plain))
    for data in (table, framed, other):
        assert design("y ~ . - nested - g", data).shape == (12, 3)
        with pytest.raises(rs.InputError, match="'nested' holds a dict"):
            design("y ~ . - g", data)
