"""Wrong values in a column that other columns predict closely, where the gap matters."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import robustsel as rs
from robustsel.outliers.settings import SETTINGS

GAP = 0.3  # the sd of the difference, beside 15 for each column


def weighings(seed, rows=300, share=0.08, family="gaussian"):
    """The table, and a mask of the rows whose tare is some other row's gross weight."""
    rng = np.random.default_rng(seed)
    gross, load, other = rng.normal(size=(3, rows))
    eta, gross = 2 * load + other, 100 + 15 * gross
    y = {
        "gaussian": eta + rng.normal(size=rows),
        "binomial": 1 * (rng.random(rows) < expit(eta)),
        "poisson": rng.poisson(np.exp(1 + eta / 4)),
        "gamma": rng.gamma(8, np.exp(eta / 3)),
    }[family]
    wrong = np.arange(rows) < share * rows
    tare = np.where(wrong, rng.permutation(gross), gross - GAP * load)
    data = pd.DataFrame({"y": y, "gross": gross, "tare": tare, "other": other})
    return data.assign(site=rng.choice(list("abcd"), rows)), wrong


def assert_sorted_out(flagged, data, wrong):
    assert flagged[abs(data.gross - data.tare) > 8 * GAP].all()
    assert flagged[~wrong].mean() < 0.015


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "family, slope", [("gaussian", 2), ("binomial", 2), ("poisson", 1 / 2), ("gamma", 2 / 3)]
)
def test_the_difference_keeps_its_slope(family, slope, seed):
    data, wrong = weighings(seed, 500, family=family)
    result = rs.fit("y ~ .", data, family=family)
    assert result.params["tare"] * GAP == pytest.approx(-slope, rel=0.35)
    assert_sorted_out(data.index.isin(result.outliers), data, wrong)


@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ gross + tare + other | site", {}),
        ("y ~ .", {"groups": np.arange(300) // 3}),
        ("y ~ .", {"sample_weight": np.resize([1, 2, 0.5], 300)}),
        ("y ~ .", {"method": "gam"}),
        ("y ~ .", {"method": "bagged_svr"}),
    ],
)
def test_with_other_features(formula, options):
    data, wrong = weighings(3)
    result = rs.fit(formula, data, **options)
    assert_sorted_out(data.index.isin(result.outliers), data, wrong)
    assert (result.predict(data) - data.y)[~wrong].std() < 1.25


def test_the_order_and_storage_of_the_columns_do_not_matter():
    data = weighings(4)[0]
    first = rs.fit("y ~ .", data)
    sparse = data.astype({"tare": pd.SparseDtype(float, 0)})
    for copy in data[data.columns[::-1]], sparse, dd.from_pandas(data, 3):
        other = rs.fit("y ~ .", copy)
        np.testing.assert_allclose(other.params[first.params.index], first.params, 0.02, 0.02)
        np.testing.assert_allclose(other.effect("tare").lwr, first.effect("tare").lwr, 0.02)


def test_rows_that_did_not_teach_the_model_are_judged_alike(tmp_path):
    data, wrong = weighings(5, 9_000)
    result = rs.fit("y ~ .", data)
    assert_sorted_out(data.index.isin(result.outliers), data, wrong)
    result.save(tmp_path / "model.npz", data=False)
    new, wrong = weighings(6)
    flagged = rs.load(tmp_path / "model.npz").check(new.drop(columns="y")).flagged
    assert_sorted_out(flagged, new, wrong)


@pytest.mark.parametrize("storage", [float, pd.SparseDtype(float, 0)], ids=["dense", "sparse"])
def test_the_response_is_not_blamed(storage):
    data = weighings(0, 500)[0]
    result = rs.fit("y ~ .", data.astype({"tare": storage}))
    for rows in result.diagnostics(), result.check(data):
        assert "y" not in set(rows.suspect[abs(data.gross - data.tare) > 8 * GAP])


def test_beside_coded_responses():
    data, wrong = weighings(8)
    data.loc[290:, "y"], wrong[290:] = 9_999, True
    assert_sorted_out(data.index.isin(rs.fit("y ~ .", data).outliers), data, wrong)


def test_a_filled_blank_is_not_taken_for_a_wrong_value():
    data, wrong = weighings(7, 500)
    holed = data.assign(tare=data.tare.mask(data.index >= 470))
    result = rs.fit("y ~ .", holed, missing="impute")
    assert_sorted_out(data.index.isin(result.outliers), data, wrong)
    assert result.params["tare"] * GAP == pytest.approx(-2, rel=0.2)


def test_a_new_row_with_a_blank_is_not_outside_the_band():
    new = weighings(10, share=0)[0].assign(gross=np.nan)
    assert not rs.fit("y ~ .", weighings(9)[0]).check(new).flagged.any()


@pytest.mark.parametrize("seed", range(3))
def test_a_total_that_its_parts_nearly_make_up(seed):
    rng = np.random.default_rng(seed)
    first, second, rest, noise = rng.normal(size=(4, 300))
    total = first + second + rest / 20
    total[:15] = rng.permutation(total)[:15]
    result = rs.AWLasso(2 * rest + noise, np.c_[first, second, total]).fit()
    assert result.params["x3"] == pytest.approx(40, rel=0.1)
    assert set(result.outliers) <= set(range(15))


def test_in_a_table_with_more_columns_than_rows():
    data, wrong = weighings(11, 120, 0.05)
    data = data.join(pd.DataFrame(np.random.default_rng(0).normal(size=(120, 200))).add_prefix("x"))
    assert_sorted_out(data.index.isin(rs.fit("y ~ .", data).outliers), data, wrong)


def firms(seed, count, years=8):
    """Sizes differ far more between firms than within them, and every 20th is another firm's."""
    rng, firm = np.random.default_rng(seed), np.arange(count).repeat(years)
    change, noise = rng.normal(size=(2, len(firm)))
    size, y = 30 * rng.normal(size=count)[firm] + change, 2 * change + rng.normal(size=count)[firm]
    wrong = np.where(np.arange(len(firm)) % 20 == 0, rng.permutation(size), size)
    return pd.DataFrame({"y": y + noise, "size": wrong, "firm": firm}), np.abs(wrong - size)


@pytest.mark.parametrize(
    "formula, count",
    [("y ~ size + C(firm)", 30), *(("y ~ size | firm", count) for count in (30, 300, 3_000))],
)
def test_a_slope_within_levels_however_they_are_stored(formula, count, tmp_path):
    data, errors = firms(0, count)
    result = rs.fit(formula, data)
    assert result.params["size"] == pytest.approx(2, rel=0.1)
    assert result.effect("size").lwr.item() > 1.7
    for rows in result.diagnostics()[errors > 10], result.check(data)[errors > 10]:
        assert set(rows.kind) == {"bad leverage"} and set(rows.suspect) == {"size"}
    result.save(tmp_path / "model.npz", data=False)
    result, trained = rs.load(tmp_path / "model.npz"), data.index.isin(result.outliers)
    for flagged in trained, result.check(data.drop(columns="y")).flagged:
        assert flagged[errors > 10].all() and flagged[errors == 0].mean() < 0.005
    assert result.check(data.assign(firm=data.firm + count)).flagged.mean() < 0.005


def test_a_slope_within_many_large_levels():
    data = firms(1, 4_000, years=60)[0]
    assert rs.fit("y ~ size | firm", data).params["size"] == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["long tail", "levelling off", "curve", "another cause"])
def test_genuine_rows_outside_the_band_stay(kind, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    x, z, noise = rng.normal(size=(3, 600))
    tail, breaks = rng.standard_t(2, 600), (rng.random(600) < 0.1) * rng.exponential(1, 600)
    twin, eta = {
        "long tail": (x + tail / 10, tail),
        "levelling off": (x + tail / 20, 2 * np.tanh(tail)),
        "curve": ((x + 5) ** 2, np.cos(2 * x)),
        "another cause": (x - z / 10 - breaks, 1.5 * z),
    }[kind]
    model = rs.AWLasso(eta + noise, np.c_[x, twin, z])
    flagged = model.fit().outliers
    monkeypatch.setattr(SETTINGS, "band_reach", np.inf)
    assert len(flagged.difference(model.fit().outliers)) <= 1


def test_without_the_band_the_slope_is_lost(monkeypatch):
    monkeypatch.setattr(SETTINGS, "band_reach", np.inf)
    assert abs(rs.fit("y ~ .", weighings(0, 500)[0]).params["tare"]) * GAP < 0.2
