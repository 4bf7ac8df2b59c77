import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

import robustsel as rs


@pytest.mark.parametrize(
    "n, p, share, kind",
    [
        (200, 8, 0, "vertical"),
        (200, 8, 0.3, "vertical"),
        (200, 8, 0.4, "leverage"),
        (100, 500, 0.2, "leverage"),
        (100, 3_000, 0.1, "leverage"),
        (5_000, 20, 0.3, "leverage"),
    ],
)
def test_close_to_the_oracle(n, p, share, kind):
    error = oracle = 0
    for seed in range(8):
        made = rs.datasets.contaminated(n, p, share, kind, seed=seed)
        result, clean = rs.fit("y ~ .", made.data), made.data.drop(made.outliers)
        best = np.linalg.lstsq(np.c_[np.ones(len(clean)), clean.iloc[:, :4]], clean.y)[0][1:]
        error += ((result.params[1:] - made.coef) ** 2).sum()
        oracle += ((best - made.coef[:4]) ** 2).sum()
        assert len(result.outliers.symmetric_difference(made.outliers)) <= 0.02 * n
    assert error < (1.5 if p < n else 3) * oracle


def test_published_outliers(r_data):
    hbk = rs.fit("Y ~ .", r_data("robustbase", "hbk"))
    kinds = hbk.diagnostics()["kind"]
    assert list(hbk.outliers) == list(kinds.index[kinds == "bad leverage"]) == list(range(1, 11))
    assert list(kinds.index[kinds == "good leverage"]) == [11, 12, 13, 14]
    stars = rs.fit("log.light ~ .", r_data("robustbase", "starsCYG"))
    assert {11, 20, 30, 34} <= set(stars.outliers) and stars.params["log.Te"] > 1.5
    assert list(rs.fit("y ~ .", r_data("robustbase", "wood")).outliers) == [4, 6, 8, 19]


def test_given_thresholds_fix_the_rule():
    data = rs.datasets.contaminated(3_000, share=0.02, kind="vertical").data
    result = rs.fit("y ~ .", data, gamma=5, k_end=1 / 3)
    expected = np.clip(5 * (1 / result.resid.abs() - 1 / 3), 0, 1)  # the noise has an sd of 1
    assert result.weights.between(0, 1, inclusive="neither").sum() > 100
    assert_allclose(result.weights, expected, atol=0.08)
    assert rs.fit("y ~ .", data, k_end=1 / 30).outliers.empty


def test_refit_at_the_lambda_that_bic_chose_is_the_same_fit():
    data = rs.datasets.contaminated().data
    tuned = rs.fit("y ~ .", data, criterion="bic")
    assert_allclose(rs.fit("y ~ .", data, lam=tuned.lam).params, tuned.params, atol=1e-7)
    assert rs.fit("y ~ .", data, lam=100).outliers.equals(tuned.outliers)
    assert rs.fit("y ~ .", data).outliers.equals(tuned.outliers)


def test_paper_schedule_against_a_literal_transcription():
    data = rs.datasets.contaminated(60, kind="vertical").data
    X, y = data.drop(columns="y").to_numpy(), data.y.to_numpy()
    v, k, lam = (np.random.default_rng(0).permutation(60) < 30) * 1.0, 2.5, 0.02
    while k > 1e-4:
        if v.any():
            lasso = Lasso(lam * 60 / v.sum(), tol=1e-13, max_iter=10**6).fit(X, y, sample_weight=v)
        v = np.clip(0.4 * (1 / np.maximum(np.abs(y - lasso.predict(X)), 1e-99) - k), 0, 1)
        k /= 1.2
    result = rs.fit("y ~ .", data, schedule="paper", lam=lam, standardize=False)
    assert_allclose(result.params[1:], lasso.coef_, atol=1e-6)
    assert_allclose(result.weights, v, atol=1e-5)


def test_paper_schedule_tunes():
    made = rs.datasets.contaminated(kind="vertical")
    result = rs.fit("y ~ .", made.data, schedule="paper")
    assert not result.path.iloc[0, 1:].any()
    assert_allclose(result.params[1:], made.coef, atol=0.4)
    with pytest.raises(rs.InputError, match="Rescale the response"):
        rs.fit("y ~ .", made.data.assign(y=made.data.y * 1e12), schedule="paper")


@pytest.mark.parametrize("noise", [0, 1e-6, 1e-3])
def test_exact_and_nearly_exact_fits(noise):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60, 4)) + rng.normal(size=(60, 1)), columns=list("abcd"))
    data["y"] = 1 + 2 * data.a - 0.01 * data.b + noise * rng.uniform(-1, 1, 60)
    data.loc[[4, 9], "y"] += [90, 0.05]
    result = rs.fit("y ~ .", data)
    assert list(result.outliers) == [4, 9] and result.selected == ["a", "b"]
    assert_allclose(result.params, [1, 2, -0.01, 0, 0], atol=noise + 1e-9)


@pytest.mark.parametrize("rare", ["a", "z"], ids=["reference level", "other level"])
def test_a_rare_level_is_an_effect_not_an_outlier(rare):
    made = rs.datasets.contaminated(300, share=0.1, kind="leverage")
    rows = made.data.index.difference(made.outliers)[:8]
    data = made.data.assign(g=np.resize(["m", "n"], 300))
    data.loc[rows, "g"] = rare
    data.loc[rows, "y"] += 30
    result = rs.fit("y ~ .", data)
    assert result.outliers.intersection(rows).empty and set(made.outliers) <= set(result.outliers)


@pytest.mark.parametrize("column", ["y", "x1", "x8"])
def test_a_missing_value_code_does_no_harm(column):
    data = rs.datasets.contaminated(share=0).data
    data.loc[:2, column] = 9.99e30
    assert_allclose(rs.fit("y ~ .", data).params, rs.fit("y ~ .", data[3:]).params, atol=0.03)


@pytest.mark.parametrize(
    "n, p, true, bad", [(200, 50, 30, 40), (200, 20, 10, 80), (900, 90, 45, 270)]
)
def test_many_slopes_and_leverage_rows_with_ordinary_responses(n, p, true, bad):
    rng = np.random.default_rng(0)
    X, coef = rng.normal(size=(n, p)), np.r_[rng.choice([-1.5, 1, 2], true), np.zeros(p - true)]
    y = X @ coef + rng.normal(size=n)
    X[:bad] += 3 * np.sign(coef)
    assert_allclose(rs.AWLasso(y, X).fit().params[1:], coef, atol=0.35)


def test_row_order_does_not_matter_even_where_the_search_is_a_gamble():
    rng = np.random.default_rng(0)
    X, y, order = rng.normal(size=(25, 40)), rng.standard_cauchy(25), rng.permutation(25)
    assert_allclose(
        rs.AWLasso(y[order], X[order]).fit().params, rs.AWLasso(y, X).fit().params, atol=1e-7
    )


@settings(max_examples=60)
@given(st.integers(0, 10**6))
def test_any_small_odd_table_gives_a_finite_fit_and_a_report(seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([3, 5, 9, 25, 70]), rng.choice([1, 2, 6, 30])
    shapes = [
        lambda: rng.normal(size=n),
        lambda: rng.standard_cauchy(n) ** 3,
        lambda: rng.integers(0, 3, n) * 1.0,
        lambda: rng.exponential(size=n) * (rng.random(n) < 0.2),
        lambda: np.exp(3 * rng.normal(size=n)),
    ]
    data = pd.DataFrame({f"x{j}": shapes[rng.integers(5)]() for j in range(p)})
    data["y"] = rng.integers(2) * data.x0 + rng.integers(3) * shapes[rng.integers(5)]()
    w = [None, rng.integers(1, 500, n), np.exp(3 * rng.normal(size=n))][rng.integers(3)]
    kind = "frequency" if w is not None and w.dtype != float else None
    with warnings.catch_warnings(action="ignore", category=rs.DataWarning):
        result = rs.fit("y ~ ." + " - 1" * (seed % 4 == 0), data, sample_weight=w, weight_type=kind)
    assert np.isfinite(result.params).all() and result.weights.between(0, 1).all()
    assert result.weights.any() and "nan" not in str(result.summary())
