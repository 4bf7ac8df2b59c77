"""Other libraries' data means what it means there."""

import datetime as dt

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import robustsel as rs


def ols(formula, data):
    return rs.fit(formula, data, "lasso", lam=0)


def as_arrow_dtypes(data):
    return pa.Table.from_pandas(data).to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, as_arrow_dtypes])
def test_a_time_zone_is_kept(table, convert):
    data = table.assign(t=pd.date_range("2024-03-09", periods=90, freq="h", tz="America/New_York"))
    result = ols("y ~ t.dt.hour", data)
    assert_allclose(ols("y ~ t.dt.hour", convert(data)).params, result.params)
    assert_allclose(result.predict(convert(data)), result.fittedvalues)


def test_days_are_the_same_levels_everywhere(table):
    data = table.assign(day=[dt.date(2024, 1, 1 + k % 4) for k in range(90)])
    for fitted, new in ((data, pl.from_pandas(data)), (pl.from_pandas(data), data)):
        result = ols("y ~ factor(day)", fitted)
        assert_allclose(result.predict(new), result.fittedvalues)


def test_unusual_types_give_the_plain_fit(table):
    data = table.assign(k=np.arange(90) % 7, a=table.a.mask(table.index == 3))
    usual, blank = ols("y ~ a + k", data), pd.SparseDtype(float, pd.NA)
    wide = pl.from_pandas(data).with_columns(pl.col("k").cast(pl.Int128))
    for other in (wide, data.astype({"a": blank}), data.astype({"a": blank, "k": "Sparse[int]"})):
        assert_allclose(ols("y ~ a + k", other).params, usual.params)
    empty = pa.table({"g": pa.chunked_array([], pa.dictionary(pa.int8(), pa.string()))})
    assert ols("y ~ g", table).predict(empty).empty


def test_sparse_matrices_of_every_kind(table):
    X = sparse.csr_array(table[["a", "b"]].to_numpy())
    result = rs.Lasso(table.y, X.todok()).fit()
    assert_allclose(result.predict(X.todok()), result.fittedvalues)
    assert_allclose(result.predict(sparse.coo_array(X.toarray()[4])), result.fittedvalues[4])
    with pytest.raises(rs.InputError, match="complex"):
        rs.Lasso(table.y, X * 1j)


def test_sparse_dummies_stay_sparse(table):
    dummies = pd.get_dummies(table.g, sparse=True)
    result = rs.Lasso(table.y, dummies).fit()
    assert sparse.issparse(result.model.exog)
    assert_allclose(result.predict(dummies.sparse.to_dense()), result.fittedvalues)


def test_dasks_unknown_categories_are_levels(table):
    lazy = dd.from_pandas(table.assign(k=np.arange(90) // 30 * 10), 3).astype({"k": "category"})
    pd.testing.assert_series_equal(ols("y ~ .", lazy).params, ols("y ~ .", lazy.compute()).params)


@pytest.mark.parametrize(
    "call", ["cumsum()", "rank()", "diff()", "ewm(2).mean()", "rolling(2).sum()"]
)
def test_a_lazy_answer_refuses_what_needs_other_partitions(table, call):
    result = ols(f"y ~ a.{call}", table)
    for ask in (result.predict, result.check):
        with pytest.raises(rs.InputError, match="another partition"):
            ask(dd.from_pandas(table, 3))


def test_a_lazy_check_can_be_written(table, tmp_path):
    new = table.assign(y=table.y + 99 * (table.index == 70))
    rs.fit("y ~ .", table).check(dd.from_pandas(new, 3)).to_parquet(tmp_path)
    assert pd.read_parquet(tmp_path).query("flagged").suspect.to_dict() == {70: "y"}


@pytest.mark.parametrize(
    "change",
    [lambda p: p.sample(frac=0.5), lambda p: p.assign(a=np.random.default_rng().random(len(p)))],
)
def test_rows_that_change_between_passes(table, change):
    with pytest.raises(rs.InputError, match="changed between two passes"):
        rs.fit("y ~ .", dd.from_pandas(table, 3).map_partitions(change))
