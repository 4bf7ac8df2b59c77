"""Factors after "|", against the same factors as dummies."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from large_tables import SLOPES, wages
from plotting import has_marks

import robustsel as rs
from robustsel.solvers.absorbing import Levels
from robustsel.storage import absorbed

FORMULA = "y ~ . | worker + firm"
FAMILIES = ["gaussian", "poisson"]


@pytest.fixture(scope="module")
def fitted():
    data, bad = wages(3000, 300, 25)
    return data, bad, rs.fit(FORMULA, data)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 3))
def test_what_the_levels_leave_is_the_residual_of_their_dummies(seed, factors):
    rng = np.random.default_rng(seed)
    codes, values = rng.integers(7, size=(40, factors)), rng.normal(size=(40, 2))
    u = rng.random(40) * (rng.random(40) > 0.2)
    A = np.hstack([np.eye(7)[own] for own in codes.T]) * np.sqrt(u)[:, None]
    scaled = values * np.sqrt(u)[:, None]
    assert Levels(codes).remove(u, values, None, 1e-20)[1]
    expected = scaled - A @ np.linalg.lstsq(A, scaled)[0]
    assert values * np.sqrt(u)[:, None] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("family", FAMILIES)
def test_without_a_penalty_it_is_the_fit_with_dummies(family):
    data = wages(600, 40, 8, family=family, errors=0)[0]
    data["w"], data["o"] = np.resize([1, 2, 3], 600), np.resize([0, 0.2], 600)
    options = dict(lam=0, family=family, sample_weight="w", weight_type="frequency")
    ours = rs.fit("y ~ x0 + x5 + offset(o) | worker + firm", data, "lasso", **options)
    law = sm.families.Poisson() if family == "poisson" else None
    theirs = smf.glm(
        "y ~ x0 + x5 + C(worker) + C(firm)", data, family=law, freq_weights=data.w, offset=data.o
    ).fit(tol=1e-12, cov_type="HC0")
    assert list(ours.params.index) == ["Intercept", "x0", "x5"]
    assert ours.params[1:].to_numpy() == pytest.approx(theirs.params[-2:], abs=1e-6)
    assert ours.predict(data).to_numpy() == pytest.approx(theirs.fittedvalues, abs=1e-4)
    assert ours.fittedvalues.to_numpy() == pytest.approx(theirs.fittedvalues, abs=1e-4)
    assert ours.inference()["se"].to_numpy() == pytest.approx(theirs.bse[-2:], rel=0.08)


def test_clustered_errors_are_those_of_the_dummies():
    data = wages(2000, 200, 50, errors=0)[0]
    ours = rs.fit("y ~ x0 + x5 | firm", data, "lasso", groups="firm").effect("x5")
    theirs = smf.ols("y ~ x0 + x5 + C(firm)", data).fit(
        cov_type="cluster", cov_kwds={"groups": data.firm}
    )
    assert ours.loc["x5", "coef"] == pytest.approx(theirs.params["x5"])
    assert ours.loc["x5", "se"] == pytest.approx(theirs.bse["x5"], rel=0.05)


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("family", FAMILIES)
def test_errors_are_flagged_and_do_not_move_the_slopes(family, many, monkeypatch):
    if many:
        monkeypatch.setattr(absorbed, "MANY_ROWS", 2500)
    data, bad = wages(6000, 500, 20, family=family)
    data.loc[:9, "x0"], bad[:10] = 999, True
    result = rs.fit(FORMULA, data, family=family)
    slopes = np.array([*SLOPES.values()]) / (2 if family == "poisson" else 1)
    assert result.selected == [*SLOPES]
    assert result.params[[*SLOPES]].to_numpy() == pytest.approx(slopes, abs=0.05)
    assert len(set(result.outliers) ^ set(np.flatnonzero(bad))) < 0.1 * bad.sum()
    assert set(range(10)) <= set(result.outliers)


@pytest.mark.parametrize("seed", range(3))
def test_a_code_is_flagged_though_its_count_is_wrong_too(seed):
    data = wages(3000, 600, 20, family="poisson", seed=seed)[0]
    data.loc[:9, "x0"], data.loc[:2, "y"] = 999, [150, 200, 280]
    result = rs.fit(FORMULA, data, family="poisson")
    assert result.params["x0"] == pytest.approx(0.5, abs=0.08)
    assert set(range(10)) <= set(result.outliers)


def test_small_levels_flag_few_sound_rows():
    result = rs.fit(FORMULA, wages(3000, 1200, 20, errors=0)[0])
    assert len(result.outliers) < 15 and result.selected == [*SLOPES]
    assert result.scale == pytest.approx(1, abs=0.08)


def test_the_result_does_all_that_a_linear_one_does(fitted):
    data, bad, result = fitted
    assert list(result.evidence().query("probability > 0.9").index) == [*SLOPES]
    row = result.effect("x5").iloc[0]
    assert row["lwr"] < 0 < row["upr"] and row["se"] == pytest.approx(0.02, abs=0.004)
    assert (result.inference(splits=4)["pvalue"][[*SLOPES]] < 1e-3).all()
    assert result.stability(pairs=2).selected == [*SLOPES]
    assert "worker (300 levels), firm (25 levels)" in str(result.summary())
    assert (result.check(data)["flagged"] == bad).mean() > 0.99
    assert set(result.diagnostics().query("weight == 0").index) == set(result.outliers)
    assert result.path.loc[result.lam].to_numpy() == pytest.approx(result.params)
    assert result.model.fit().params.to_numpy() == pytest.approx(result.params, abs=0.01)
    for plot in ("path", "tuning", "weights", "diagnostics", "evidence", "calibration", "cells"):
        assert has_marks(getattr(result, f"plot_{plot}")()), plot


def test_prediction_intervals_cover_new_rows():
    data, bad = wages(6000, 500, 20)
    new = data[3000:][~bad[3000:]]
    ends = rs.fit(FORMULA, data[:3000]).predict(new, "prediction", unseen="nan").dropna()
    inside = new.y[ends.index].between(ends["lwr"], ends["upr"])
    assert inside.mean() == pytest.approx(0.9, abs=0.03)


def test_an_unseen_level(fitted):
    data, _, result = fitted
    new = data[:2].assign(worker=[5, -1])
    with pytest.raises(rs.InputError, match="'worker' has the level -1"):
        result.predict(new)
    assert result.predict(new, unseen="nan").isna().tolist() == [False, True]
    every = pd.concat([new[1:]] * 300).assign(worker=range(300))
    mean = result.predict(new, unseen="mean")[1]
    assert mean == pytest.approx(result.predict(every).mean(), abs=0.1)


@pytest.mark.parametrize("rows", [True, False])
def test_it_is_saved_whole(fitted, tmp_path, rows):
    data, _, result = fitted
    result.save(tmp_path / "m.npz", data=rows)
    loaded = rs.load(tmp_path / "m.npz")
    assert loaded.predict(data, "prediction").equals(result.predict(data, "prediction"))
    assert loaded.check(data).equals(result.check(data)) and loaded.df_resid == result.df_resid
    assert loaded.evidence().equals(result.evidence())
    assert not rows or loaded.effect("x0").equals(result.effect("x0"))


def test_notes_name_what_the_levels_take():
    data = wages(400, 30, 5)[0]
    data["size"], data.loc[:2, "worker"] = data.firm**2.0, [100, 101, 102]
    result = rs.fit(FORMULA, data)
    assert result.params["size"] == 0
    assert "so left at 0: size" in str(result.notes) and "the slopes: 3." in str(result.notes)
    with pytest.raises(rs.InputError, match="cannot be estimated"):
        result.effect("size")


def test_time_widens_the_error_of_a_lasting_column():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 40, 50)).cumsum(axis=2).reshape(2, -1)
    data = pd.DataFrame(dict(x=x, y=noise, firm=np.arange(2000) // 50, year=np.arange(2000) % 50))
    result = rs.fit("y ~ x | firm", data, time="year", groups="firm")
    row = result.effect("x").iloc[0]
    assert result.selected == [] and row["lwr"] < 0 < row["upr"]


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x0 | worker", dict(method="lad_lasso"), "cannot absorb"),
        ("I(y > 0) ~ x0 | worker", dict(family="binomial"), "'gaussian' or 'poisson'"),
        ("y ~ x0 | worker * firm", {}, "factors to absorb"),
        ("y ~ x0 | worker", dict(schedule="paper"), "no factors after"),
    ],
)
def test_refusals(fitted, formula, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.fit(formula, fitted[0], **options)


def test_compare_and_select_refuse(fitted):
    for call in (rs.compare, rs.select):
        with pytest.raises(rs.InputError, match="cannot absorb"):
            call("y ~ x0 + x1 | firm", fitted[0])


def test_levels_alone():
    data = wages(300, 20, 5, errors=0)[0]
    means = data.groupby("firm").y.transform("mean")
    assert rs.fit("y ~ 1 | firm", data, "lasso").predict(data).to_numpy() == pytest.approx(means)
    assert rs.fit("y ~ 1 | firm", data).selected == []
