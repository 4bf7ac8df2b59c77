"""Rows in time order."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from series import series

import robustsel as rs
from robustsel.core.folds import make_folds
from robustsel.core.serial import Memory, Timeline


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.integers(-1, 4), min_size=1, max_size=12),
    st.sampled_from([-0.6, 0, 0.5, 0.99]),
    st.sampled_from([0.01, 2]),
)
def test_the_recursions_are_the_covariance_matrix(gaps, share, nugget):
    gaps, memory = np.r_[-1, gaps], Memory(share, nugget)
    group, time, n = np.cumsum(gaps < 0), np.cumsum(gaps.clip(0)), len(gaps)
    state = memory.spread * float(share) ** np.abs(time - time[:, None]) * (group == group[:, None])
    covariance, line = state + nugget * np.eye(n), Timeline(np.arange(n), gaps)
    white, log_determinant = memory.whitened(line, np.eye(n), np.ones(n))
    assert_allclose(white @ covariance @ white.T, np.eye(n), atol=1e-8)
    assert log_determinant == pytest.approx(np.linalg.slogdet(covariance)[1], abs=1e-8)
    values = np.cos(np.arange(n))
    smoothed = memory.state(line, values, np.ones(n))
    assert_allclose(smoothed, state @ np.linalg.solve(covariance, values), atol=1e-8)
    lower = memory.carried(line, np.eye(n))
    assert_allclose(np.eye(n) + lower + lower.T, covariance / covariance[0, 0], atol=1e-10)


@pytest.mark.parametrize("kind", ["plain", "errors", "gaps", "ties", "panel"])
def test_unrelated_random_walks_are_neither_selected_nor_flagged(kind):
    false, covered, sound, caught = [], [], [], []
    for seed in range(5):
        data, options, wrong = series(kind, 1.0, seed)
        result = rs.fit("y ~ .", data, **options)
        effect, flagged = result.effect("x1").iloc[0], data.index.isin(result.outliers)
        assert result.params["x0"] == pytest.approx(1, abs=0.35)
        false.append(len(result.selected) - 1)
        covered.append(effect["lwr"] < 0 < effect["upr"])
        sound.append(flagged[~wrong].mean())
        caught += list(flagged[wrong])
    assert sum(false) <= 3 and sum(covered) >= 4 and np.mean(sound) < 0.04
    assert sum(caught) >= 0.85 * len(caught)


@pytest.mark.parametrize("kind", ["classes", "ratings", "rare counts"])
def test_discrete_responses_that_drift_are_not_put_down_to_unrelated_random_walks(kind):
    false, covered, found = 0, 0, 0
    for seed in range(10):
        data, options, _ = series(kind, 1.0, seed)
        result = rs.fit("y ~ .", data, **options)
        effect = result.effect("x1").iloc[0]
        false += len(set(result.selected) - {"x0"})
        covered += effect["lwr"] < 0 < effect["upr"]
        found += result.params["x0"] > 0
    assert false <= 7 and covered >= 7 + (kind != "rare counts") and found >= 7


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_a_level_that_drifts_far_does_not_blur_a_slope(family):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x, walk = rng.normal(size=300), 0.2 * rng.normal(size=300).cumsum()
        mean = np.exp(7 + x / 2 + walk - walk.mean())
        y = rng.poisson(mean) if family == "poisson" else mean * rng.gamma(400, 1 / 400, 300)
        result = rs.fit("y ~ x", {"y": y, "x": x}, family=family, time=np.arange(300))
        effect = result.effect("x").iloc[0]
        assert effect["coef"] == pytest.approx(0.5, abs=0.03)
        assert effect["upr"] - effect["lwr"] < 0.05


def test_long_runs_of_zero_counts_do_not_inflate_a_slope():
    slopes = []
    for seed in range(16):
        rng, t = np.random.default_rng(seed), np.arange(400)
        x = rng.normal(size=400)
        y = rng.poisson(np.exp(x / 2 - 1 + 1.5 * np.sin(t / 30)) * (t > 120))
        result = rs.fit("y ~ x", {"y": y, "x": x}, family="poisson", time=t)
        slopes.append(result.effect("x")["coef"].item())
    assert abs(np.mean(slopes) - 0.5) < 0.1 and max(slopes) < 0.75


def test_classes_that_only_follow_a_drifting_column_get_the_logistic_fit():
    data, options, _ = series("plain", 0.9, 0)
    data["y"] = 1 * (data.x0 + np.random.default_rng(0).logistic(size=len(data)) > 0)
    ours = rs.fit("y ~ x0", data, "lasso", family="binomial", **options).effect("x0")
    peer = sm.Logit(data.y, sm.add_constant(data.x0)).fit(disp=0)
    assert ours["coef"]["x0"] == pytest.approx(peer.params["x0"], rel=0.01)


def test_an_effect_is_generalised_least_squares():
    data, options, _ = series("plain", 0.8, 0)
    ours = rs.fit("y ~ x0 + x1", data, "lasso", **options).effect(["x0", "x1"])
    peer = sm.GLSAR(data.y, sm.add_constant(data[["x0", "x1"]]), 1).iterative_fit(20)
    assert_allclose(ours["coef"], peer.params[1:], atol=0.015)
    assert_allclose(ours["se"], peer.bse[1:], rtol=0.25)


def test_a_fixed_model_keeps_its_slopes_and_widens_its_errors():
    data, options, _ = series("plain", 0.9, 0)
    plain = rs.fit("y ~ . - t", data, "lasso", lam=0)
    timed = rs.fit("y ~ .", data, "lasso", lam=0, **options)
    assert_allclose(timed.params, plain.params)
    assert (timed.inference()["se"] / plain.inference()["se"]).min() > 2


def test_every_kind_of_time_gives_one_fit_in_any_order_of_rows():
    data, options, _ = series("plain", 0.9, 1)
    expected = rs.fit("y ~ .", data, **options).params
    months = pd.period_range("1990-01", periods=len(data), freq="M")
    for index in (months, months.to_timestamp(), months.to_timestamp().tz_localize("Asia/Tokyo")):
        dated = data.drop(columns="t").set_axis(index).sample(frac=1, random_state=0)
        assert_allclose(rs.fit("y ~ .", dated).params, expected)
    assert_allclose(rs.fit("y ~ .", data.assign(t=months.astype(str)), time="t").params, expected)
    with pytest.raises(rs.InputError, match="time must hold"):
        rs.fit("y ~ .", data.assign(t="spring"), time="t")


def test_independent_rows_are_fitted_as_without_their_time(table):
    dated = table.set_axis(pd.date_range("2020-01-01", periods=len(table)))
    assert_allclose(rs.fit("y ~ .", dated).params, rs.fit("y ~ .", table).params)


def test_folds_go_forward_and_diagnostics_show_the_time(tmp_path):
    data, options, _ = series("ties", 0.9, 0)
    rs.fit("y ~ .", data.sample(frac=1, random_state=0), **options).save(tmp_path / "model")
    result = rs.load(tmp_path / "model")
    sample = result._rows.sample
    folds = make_folds(5, sample, 0)
    assert len(folds) == 5 and all(sample.time[a].max() < sample.time[b].min() for a, b in folds)
    assert result.plot_diagnostics().axes[3].get_xlabel() == "Time"
    assert "correlates by 0." in str(result.summary())


def test_streaks_without_a_time_get_a_note_and_no_spline():
    for seed in range(4):
        notes = " ".join(rs.fit("y ~ . - t", series("plain", 0.95, seed)[0]).notes)
        assert "time=" in notes and "curved" not in notes


@pytest.fixture
def panel():
    data = pd.DataFrame({"firm": np.arange(120) // 6, "year": 2000 + np.arange(120) % 6})
    data["x"] = np.random.default_rng(0).normal(size=120)
    return data.assign(y=2 * data.groupby("firm").x.shift().fillna(9) + np.sin(data.index) / 99)


def test_a_lag_stays_in_its_group_and_skips_no_year(panel, tmp_path):
    data = panel.drop(8).sample(frac=1, random_state=0)
    result = rs.fit("y ~ lag(x)", data, "lasso", lam=0, groups="firm", time="year")
    assert result.nobs == 98 and result.resid.abs().max() < 0.02
    result.save(tmp_path / "model", data=False)
    found = rs.load(tmp_path / "model").predict(panel.loc[[7, 6, 5, 10, 4]])
    assert_allclose(found, [panel.y[7], np.nan, panel.y[5], np.nan, np.nan], atol=0.02)
    with pytest.raises(rs.InputError, match="lag needs the column 'firm'"):
        result.predict(panel.drop(columns="firm"))
    with pytest.raises(rs.InputError, match="2000.0 is repeated.*groups"):
        rs.fit("y ~ lag(x)", panel, time="year")


def test_irregular_visits_lag_by_the_visit(panel):
    data = panel.assign(year=panel.year + np.random.default_rng(0).random(120) / 2)
    assert rs.fit("y ~ lead(x, 2)", data, groups="firm", time="year", missing="drop").nobs == 80


def test_an_absent_lag_is_not_filled_but_a_blank_one_is(panel):
    result = rs.fit("y ~ lag(x)", panel[panel.year > 2000], groups="firm", missing="impute", lam=0)
    new = panel[:4].assign(x=[1, np.nan, 1, 1])
    assert result.predict(new).isna().tolist() == [True, False, False, False]


def test_a_state_that_has_not_settled_is_reported(monkeypatch):
    rng = np.random.default_rng(0)
    x, state = rng.normal(size=400), 0.3 * rng.normal(size=400).cumsum()
    y = rng.random(400) < 1 / (1 + np.exp(state.mean() - state - x))
    data = {"y": y, "x": x, "t": np.arange(400)}
    assert rs.fit("y ~ x", data, family="binomial", time="t").converged
    monkeypatch.setattr("robustsel.solvers.serial._FAMILY_TURNS", 1)
    with pytest.warns(rs.ConvergenceWarning):
        assert not rs.fit("y ~ x", data, family="binomial", time="t").converged
