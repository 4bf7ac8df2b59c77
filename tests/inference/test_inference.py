import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from real_tables import numeric_table
from scipy import stats
from sklearn.model_selection import KFold

import robustsel as rs
from robustsel.api import METHODS
from robustsel.core.sample import Sample
from robustsel.inference.estimates import Estimates
from robustsel.inference.prediction import calibrate
from robustsel.inference.refits import halves
from robustsel.inference.splitting import aggregate

TRUE = ["x1", "x2", "x3", "x4"]


def test_one_split_on_light_tails_is_least_squares_on_the_second_half():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(5, [1, 100], (200, 2)), columns=["a", "b"])
    data["y"] = 2 * data.a + 0.001 * data.b + rng.uniform(-1, 1, 200)
    result = rs.fit("y ~ .", data, "lasso")
    found, second = result.inference(0.9, splits=1), data.iloc[halves(rows(200), 1, 0)[0][1]]
    ols = sm.OLS(second.y, sm.add_constant(second[["a", "b"]])).fit(cov_type="HC3", use_t=True)
    assert_allclose(found[["coef", "se"]], np.c_[ols.params, ols.bse])
    # Half the error rate, for the median rule.
    assert_allclose(found[["lwr", "upr"]], ols.conf_int(0.05))


def rows(n):
    return Sample(np.empty((n, 0)), np.zeros(n), np.ones(n), np.empty(0, int), True)


def test_the_median_rule():
    def split(*coef):
        k = len(coef)
        return Estimates(np.arange(k), np.array(coef), np.ones(k), np.eye(k), np.ones(k, bool), 30)

    _, first, second, _ = aggregate([split(4.0, 1), split(5.0, 1), *[split(6.0)] * 3], 3, 0.95)
    reach = stats.t.ppf(1 - 0.05 / 4, 30)
    assert_allclose(first, [6, 6 - reach, 6 + reach, 2 * 2 * stats.t.sf(6, 30), 1])
    assert_allclose(second, [np.nan, -np.inf, np.inf, 1, np.nan])


@pytest.mark.parametrize("method", ["awlasso", "lad_lasso", "sparse_lts"])
def test_intervals_under_outliers(method):
    made = rs.datasets.contaminated(200, 20, 0.15, "vertical", seed=1)
    found = rs.fit("y ~ .", made.data, method).inference(splits=9).drop("Intercept")
    assert list(found.index[found["pvalue"] < 0.05]) == TRUE
    assert made.coef.between(found["lwr"], found["upr"]).all()
    assert (found["upr"] - found["lwr"])[TRUE].max() < (2 if method == "lad_lasso" else 1)


def test_a_column_chosen_from_noise_is_not_significant():
    rng = np.random.default_rng(0)
    result = rs.Lasso(rng.normal(size=60), rng.normal(size=(60, 300))).fit(lam=0.15)
    assert len(result.selected) > 5 and result.inference(splits=11)["pvalue"].min() > 0.2


def test_twins_that_are_forced_in_have_no_interval(table):
    result = rs.fit("y ~ . - 1", table.assign(twin=table.a), "lasso", l1_ratio=0.5)
    found = result.inference(splits=5)
    assert np.isinf(found.loc[["a", "twin"], "upr"]).all() and found.loc["b", "pvalue"] < 1e-6


def test_stability():
    data = rs.datasets.contaminated(160, 30, 0.15).data
    stable = rs.fit("y ~ .", data, penalty_factor={"x30": 0}).stability(pairs=8)
    assert stable.selected == [*TRUE, "x30"] and set(stable.frequencies * 16) <= set(range(17))
    assert stable.bound == pytest.approx((stable.frequencies.sum() - 1) ** 2 / (0.5 * 29))
    assert len(stable.plot().patches) == 25


@given(st.integers(20, 60), st.integers(0, 99))
def test_halves_are_complementary(n, seed):
    for first, second in halves(rows(n), 3, seed):
        assert sorted([*first, *second]) == list(range(n)) and len(first) == n // 2


def test_prediction_intervals_cover_clean_rows():
    covered, widths = [], []
    for seed in range(6):
        train, new = (
            rs.datasets.contaminated(n, share=s, seed=seed + n).data
            for n, s in ((200, 0.3), (900, 0))
        )
        band = rs.fit("y ~ .", train, cv=5).predict(new, "prediction")
        covered.append(new.y.between(band["lwr"], band["upr"]).mean())
        widths.append((band["upr"] - band["lwr"]).mean())
    assert 0.87 < np.mean(covered) < 0.93 and np.mean(widths) < 1.1 * 2 * 1.645


def test_calibration_takes_the_conformal_rank():
    resid, new = np.r_[np.arange(-9, 10), 500, 600, -700, -800], np.zeros(1)
    calibration = calibrate(resid, np.zeros(23), np.ones(23))
    assert_allclose([calibration.offsets(new, q) for q in (0.5, 0.95)], [[[-5], [5]], [[-9], [9]]])
    with pytest.raises(rs.InputError, match="19 clean rows.*0.95"):
        calibration.offsets(new, 0.96)


def test_repeated_folds_count_each_row_once(table):
    once = list(KFold(3).split(table))
    first, second = (rs.fit("y ~ .", table, cv=cv) for cv in (once, once * 4))
    assert_allclose(*(r.predict(table, "prediction", 0.95) for r in (first, second)))
    with pytest.raises(rs.InputError, match="90 clean rows"):
        second.predict(table, "prediction", 0.99)


@pytest.mark.parametrize("method", ["awlasso", "lad_lasso", "svr"])
def test_prediction_intervals_follow_skewed_noise_that_fans_out(method):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 8, 5_000)
    y = 10 * x + x * rng.gamma(2, size=5_000) + 300 * (np.arange(5_000) < 60)
    band = METHODS[method](y[:800], x[:800]).fit().predict(x[800:], "prediction")
    inside = pd.Series(y[800:]).between(band.lwr, band.upr).groupby(x[800:].astype(int)).mean()
    assert inside.between(0.83, 0.97).all()
    if method == "lad_lasso":  # its fit is the median, below which this noise ends abruptly
        assert (band.upr - band.fit).mean() > 1.2 * (band.fit - band.lwr).mean()


def test_prediction_intervals_on_diamonds():
    data = numeric_table("diamonds")
    band, new = rs.fit("y ~ .", data[:600]).predict(data[600:], "prediction"), data[600:]
    assert (
        new.y.between(band.lwr, band.upr).groupby(pd.qcut(new.carat, 3).cat.codes).mean().min()
        > 0.8
    )


def test_refusals(table):
    result = rs.fit("y ~ .", table)
    for call, message in (
        (lambda: result.predict(table, "confidence"), "lam=0"),
        (lambda: result.predict(table, "prediction", 90), "level"),
        (lambda: result.stability(0.5), "threshold"),
        (lambda: rs.fit("y ~ a", table[:10]).inference(), "at least 20"),
        (lambda: rs.fit("y ~ a", table, "lad_lasso", quantile=0.9).inference(), "quantile"),
    ):
        with pytest.raises(rs.InputError, match=message):
            call()
