"""A power, or a product with a dummy, is judged by the number behind it, however it is written."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.core.sample import Sample
from robustsel.outliers import products
from robustsel.solvers.standardize import standardize_sample

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")


def panel(seed, n=400):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"year": rng.integers(1990, 2020, n), "z": rng.normal(size=n)})
    data = data.assign(urban=(rng.random(n) < 0.9) * 1, g=rng.integers(20, size=n))
    slope = 0.05 + 0.1 * data.urban
    return data.assign(y=12 + slope * (data.year - 2005) + data.z + rng.normal(size=n))


def computed(*columns):
    X = np.asfortranarray(np.column_stack(columns), float)
    (n, p), y = X.shape, np.arange(len(X)) * 1.0
    data = standardize_sample(Sample(X, y, np.ones(n), np.arange(p), True), True, robust=True)
    return products.computed_columns(data, np.arange(p))


@given(st.integers(0, 999), st.floats(1e-3, 1e3), st.sampled_from([np.float32, float]))
def test_powers_and_products_are_found_in_any_unit(seed, unit, dtype):
    rng = np.random.default_rng(seed)
    x, other, dummy = rng.normal(1, 2, 60), rng.lognormal(size=60), rng.random(60) < 0.6
    columns = [other, x**2 * unit, x, dummy, -unit * dummy * x, x**3]
    assert computed(*(column.astype(dtype) for column in columns)) == {1: 2, 4: 2, 5: 2}


def test_a_column_that_breaks_the_relation_once_is_a_measurement():
    x = np.arange(1.0, 50)
    assert computed(x, x**2) == {1: 0}
    assert computed(x, np.where(x == 20, 500, x**2)) == computed(x, 2 * x) == {}


def test_the_zeros_of_a_product_are_no_errors(monkeypatch):
    def most_flagged():
        fits = (rs.fit("y ~ z + year + year:urban", panel(seed)) for seed in range(8))
        return max(len(fit.outliers) for fit in fits)

    assert most_flagged() < 4
    monkeypatch.setattr(products, "_MOST_COLUMNS", 0)
    assert most_flagged() > 20


def test_a_product_that_is_wrong_in_a_new_row_is_found():
    data = panel(0).eval("trend = year * urban")
    result = rs.fit("y ~ z + year + urban + trend", data, penalty_factor={"trend": 0, "urban": 0})
    checked = result.check(data.query("urban == 1")[:2].eval("trend = 10 * trend"))
    assert checked.flagged.all() and (checked.suspect == "trend").all()


@pytest.mark.parametrize("seed", range(4))
def test_a_stored_square_is_judged_as_a_written_one(seed):
    data = panel(seed).eval("age = year - 1985")
    data.loc[:5, "age"] *= 10
    stored = rs.fit("y ~ z + age + square", data.eval("square = age**2 / 100"))
    assert set(range(6)) <= set(stored.outliers)
    assert_allclose(stored.weights, rs.fit("y ~ z + age + I(age^2)", data).weights, atol=1e-6)


@pytest.mark.parametrize(
    "rest, options",
    [
        ("", {"method": "gam"}),
        ("", {"method": "svr"}),
        ("", {"family": "gamma"}),
        ("", {"groups": "g"}),
        ("", {"sample_weight": "w"}),
        ("", {"missing": "impute"}),
        ("| g", {}),
    ],
)
def test_every_kind_of_fit_and_its_saved_copy_find_only_the_errors(rest, options, tmp_path):
    data = panel(0).eval("trend = year * urban").eval("w = 1 + g % 3")
    data.loc[:3, "y"] *= 10
    data.loc[10:14, "z"] = np.nan
    result = rs.fit(f"y ~ z + year + urban + trend {rest}", data, **options)
    assert set(range(4)) <= set(result.outliers) and len(result.outliers) < 9

    result.save(tmp_path / "fit")
    new = data[20:].sort_values("urban").iloc[[0, -1, -2]]
    new = new.assign(y=new.y * [1, 1, 10])
    assert rs.load(tmp_path / "fit").check(new).flagged.tolist() == [False, False, True]


def test_a_dask_frame_keeps_the_zeros_too():
    result = rs.fit("y ~ z + year * urban", dd.from_pandas(panel(0, 4_000), 3))
    assert result.params["year:urban"] == pytest.approx(0.1, abs=0.02)
