"""Rows are judged by the numbers behind splines and powers, and not by the derived columns."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.outliers.bends import Bends
from robustsel.outliers.long_tails import move_along_the_fit
from robustsel.solvers.standardize import standardize_sample

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
CURVES = ["bs(x, df=5)", "ns(x, df=4)", "cr(x, df=5)", "poly(x, 3)", "bs(log(x), df=5)"]
CURVES += ["bs(x, df=5) * g", "te(cr(x, df=5), cr(z, df=3))", "x + I(x^2) + I(x^3)"]


def waves(seed, n=400):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(50, 9, n).round(1), rng.uniform(1, 3, n).round(2)
    data = pd.DataFrame({"x": x, "z": z, "g": rng.choice(list("pq"), n)})
    return data.assign(y=20 + z + 3 * np.sin(x / 12) + rng.normal(size=n))


def with_slips(data):
    return data.assign(x=data.x.mask(data.index < 8, 10 * data.x))


def sample_of(formula, data):
    return rs.Lasso.from_formula(formula, data, lam=1).fit()._rows.sample


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("seed", range(3))
def test_slipped_decimals_are_found_inside_a_curve(curve, seed):
    result = rs.fit(f"y ~ z + {curve}", with_slips(waves(seed)))
    assert set(range(8)) <= set(result.outliers) and len(result.outliers) < 11
    assert (result.diagnostics().suspect[:8] == "x").all()


@pytest.mark.parametrize("curve", ["bs(x, df=5)", "poly(x, 3)", "te(cr(x, df=4), cr(z, df=3))"])
@pytest.mark.parametrize("shape", ["levelling off", "turning down"])
def test_a_long_tail_stays_although_a_curve_or_a_line_would_miss_it(curve, shape):
    flagged = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, z = rng.lognormal(0, 1, 200), rng.uniform(1, 3, 200)
        y = z + rng.normal(size=200) + (np.log(x) if shape == "levelling off" else 10 * x - x**2)
        flagged += len(rs.fit(f"y ~ z + {curve}", {"y": y, "x": x, "z": z}).outliers)
    assert flagged < 18


@pytest.mark.parametrize("curve", ["bs(x, df=5)", "cr(x, df=5)", "x + I(x^2)"])
@pytest.mark.parametrize("seed", range(3))
def test_a_curve_does_not_bend_to_a_cluster_of_errors(curve, seed):
    data, rng = waves(seed), np.random.default_rng(seed + 10)
    data["y"] += data.x / 2
    data.loc[:49, ["x", "y"]] += np.c_[rng.uniform(50, 80, 50), np.full(50, -15)]
    flagged = rs.fit(f"y ~ z + {curve}", data).weights == 0
    assert flagged[:50].all() and flagged[50:].mean() < 0.02


@given(st.integers(0, 999), st.sampled_from(CURVES), st.sampled_from(["", "0 + "]))
def test_the_recoded_columns_hold_the_number_and_give_the_same_fits(seed, curve, lead):
    data = waves(seed, 60)
    scaled = standardize_sample(sample_of(f"y ~ {lead}g + {curve}", data), True, robust=True)
    bends, numbers = Bends.of(scaled)
    X = bends(scaled.sample.X)
    j = bends.leaders[np.flatnonzero(bends.leaders != np.arange(X.shape[1]))[0]]
    shown = X * numbers.divisor + numbers.centre
    wanted = np.log(data.x) if "log" in curve else data.x
    own = [j, *bends.replaced]
    assert np.abs(shown[:, own] - wanted.to_numpy()[:, None]).max(axis=0).min() < 1e-7
    coefs = np.random.default_rng(seed).normal(size=(2, X.shape[1]))
    rise, undone = bends.undone(coefs)
    assert_allclose(rise + scaled.sample.X @ undone.T, X @ coefs.T, atol=1e-7)
    assert np.linalg.matrix_rank(np.c_[X, scaled.sample.X, np.ones(60)], 1e-7) == (
        np.linalg.matrix_rank(np.c_[X, np.ones(60)], 1e-7)
    )


@pytest.mark.parametrize(
    "terms", ["x + z + I(x / z)", "x + lag(x)", "x + log(x)", "I(x^2)", "ns(x / z, df=4)"]
)
def test_a_column_with_no_number_to_stand_for_it_is_judged_itself(terms):
    assert sample_of(f"y ~ {terms}", waves(0)).derived == {}


@pytest.mark.parametrize("terms", ["cc(x, df=5)", "bs(x * z, df=5)", "bs(x, df=4) * z"])
def test_a_local_basis_costs_no_sound_row_even_without_its_number(terms):
    flagged = 0
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x, z = rng.lognormal(0, 1, 200), rng.uniform(1, 3, 200)
        data = {"y": np.log(x) + z + rng.normal(size=200), "x": x, "z": z}
        flagged += len(rs.fit(f"y ~ z + {terms}", data).outliers)
    assert flagged < 12


def test_a_fit_that_keeps_no_row_shows_no_move():
    values, none = np.arange(5.0), np.zeros(5, bool)
    assert move_along_the_fit(values, values, np.ones(5), none, ~none) == 0


def test_a_term_is_judged_itself_once_its_number_is_left_out():
    sample = sample_of("y ~ x + I(x^2)", waves(0))
    whole = standardize_sample(sample, True, robust=True)
    assert Bends.of(whole)[0].leaders.tolist() == [0, 0]
    part = standardize_sample(sample.columns(np.array([1])), True, robust=True)
    assert Bends.of(part)[0].leaders.tolist() == [0]


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ {}", {"family": "gamma"}),
        ("y ~ 0 + g + {}", {}),
        ("y ~ {} | g", {}),
        ("y ~ {}", {"method": "gam"}),
        ("y ~ {}", {"method": "bagged_svr"}),
        ("y ~ {}", {"missing": "impute", "sample_weight": 1 + np.arange(400) % 3}),
        ("y ~ {}", {"groups": np.arange(400) // 8}),
        ("I(y > 19.5) ~ {}", {"family": "binomial"}),
    ],
)
def test_it_works_beside_other_features_and_in_a_saved_model(formula, options, tmp_path):
    data, new = with_slips(waves(0)), with_slips(waves(1))
    data.loc[50, "x"] = np.nan
    result = rs.fit(formula.format("z + ns(x, df=4)"), data, **options)
    assert set(range(8)) <= set(result.outliers) and len(result.outliers) < 12
    result.save(tmp_path / "model", data=options.get("method") == "bagged_svr")
    flagged = rs.load(tmp_path / "model").check(new).flagged
    assert flagged[:8].all() and flagged[8:].mean() < 0.02


def test_every_storage_gives_the_same_answer():
    data, formula = with_slips(waves(0)).drop(columns="g"), "y ~ z + bs(x, df=5)"
    dense = rs.fit(formula, data)
    sparse = rs.fit(formula, data.astype({"z": pd.SparseDtype(float, 0)}))
    assert_allclose(sparse.weights, dense.weights, atol=1e-6)
    parted = rs.fit(formula, dd.from_pandas(data, 3))
    assert_allclose(parted.predict(data[8:]), dense.predict(data[8:]), atol=0.02)


def test_the_history_of_the_weights_is_in_the_designs_own_columns():
    data = waves(0)
    data.loc[:9, "y"] += 15
    last = rs.fit("y ~ z + bs(x, df=5)", data)._weight_history().iloc[-1]
    assert np.count_nonzero(last == 0) in (10, 11, 12)
