import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog, lsq_linear

import robustsel as rs


def problem(n, p, seed, ties):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    y = X[:, 0] * 2 + rng.standard_t(2, n)
    if ties:
        X, y = np.sign(X).clip(0), y.round()
        X[:, -1], X[n // 2 :] = X[:, 0], X[: n - n // 2]
    return X, y, rng.integers(1, 4, n).astype(float)


def objective(X, y, w, tau, cost, params):
    resid = y - params[0] - X @ params[1:]
    return 2 * w @ (resid * (tau - (resid < 0))) / w.sum() + cost @ np.abs(params[1:])


def by_highs(X, y, w, tau, cost):
    u, eye, ones = 2 * w / w.sum(), np.eye(len(y)), np.ones((len(y), 1))
    costs = np.r_[0, 0, cost, cost, tau * u, (1 - tau) * u]
    return linprog(costs, A_eq=np.c_[ones, -ones, X, -X, eye, -eye], b_eq=y, method="highs").fun


shapes = st.sampled_from([(7, 1), (40, 6), (16, 40), (12, 12)])


@given(shapes, st.integers(0, 9_999), st.booleans(), st.sampled_from([0.5, 0.1, 0.75]))
def test_whole_paths_reach_the_linear_programs_optimum(shape, seed, ties, tau):
    X, y, w = problem(*shape, seed, ties)
    factor, lams = np.r_[seed % 3, np.ones(shape[1] - 1)], [1, 0.3, 0.1, 0.03, 0.01, 0]
    options = {"standardize": False, "penalty_factor": {"x1": factor[0]}}
    path = rs.LADLasso(y, X, sample_weight=w).fit(lam=lams, quantile=tau, **options).path
    for lam, params in path.iterrows():
        found = objective(X, y, w, tau, lam * factor, params.to_numpy())
        assert found == pytest.approx(by_highs(X, y, w, tau, lam * factor), abs=1e-8)


def imbalance(X, y, w, tau, params, slope, ridge):
    """How far zero is from the subdifferential, by bounded least squares."""
    design, b = np.c_[np.ones(len(y)), X], params[1:]
    resid, u = y - design @ params, 2 * w / w.sum()
    values = np.r_[np.where(np.abs(resid) < 1e-5, 0, resid), -b]
    low, high = np.r_[(tau - 1) * u, -slope], np.r_[tau * u, slope]
    bounds = np.where(values > 0, high, low) - 1e-12, np.where(values < 0, low, high) + 1e-12
    matrix = np.c_[design.T, np.eye(len(params))[:, 1:]]
    return np.abs(lsq_linear(matrix, np.r_[0, ridge * b], bounds, "bvls").fun).max()


@given(
    shapes,
    st.integers(0, 9_999),
    st.booleans(),
    st.sampled_from([0, 0.5]),
    st.sampled_from([0.5, 0.2]),
)
def test_ridge_paths_are_optimal(shape, seed, ties, l1_ratio, tau):
    X, y, w = problem(*shape, seed, ties)
    options = {"l1_ratio": l1_ratio, "standardize": False, "quantile": tau}
    for lam, params in (
        rs.LADLasso(y, X, sample_weight=w).fit(lam=[1, 0.1, 0.01], **options).path.iterrows()
    ):
        slope = np.full(shape[1], lam * l1_ratio)
        assert imbalance(X, y, w, tau, params.to_numpy(), slope, lam * (1 - l1_ratio)) < 1e-4


def test_wlad_is_lad_under_its_weights():
    made = rs.datasets.contaminated(100)
    X, y = made.data.drop(columns="y").to_numpy(), made.data.y.to_numpy()
    result = rs.fit("y ~ .", made.data, "wlad_lasso", lam=0.02, standardize=False)
    v, cost = result.weights.to_numpy(), np.full(8, 0.02)
    assert objective(X, y, v, 0.5, cost, result.params.to_numpy()) == pytest.approx(
        by_highs(X, y, v, 0.5, cost)
    )
    assert v[made.outliers].mean() < 0.3 < 0.8 < np.delete(v, made.outliers).mean()


def test_wlad_weights_ignore_dummies_and_cope_with_wide_data(table):
    rare = table.assign(g=["rare"] * 2 + ["usual"] * 88)
    weights = rs.fit("y ~ .", rare, "wlad_lasso").weights
    assert_allclose(weights, rs.fit("y ~ . - g", rare, "wlad_lasso").weights)
    X, y, _ = problem(30, 100, 0, False)
    X[:3] += 6
    weights = rs.WLADLasso(y, X).fit().weights
    assert weights[:3].max() < 0.1 < 0.6 < weights[3:].min()


def test_no_intercept():
    data = pd.DataFrame({"x": [1.0, 1, 1, 1, 1], "y": [1, 2, 3, 4, 50]})
    assert rs.fit("y ~ x - 1", data, "lad_lasso", lam=0).params.to_dict() == {"x": 3}


def test_tuned_quantile_splits_the_rows():
    data = rs.datasets.contaminated(400, share=0).data
    result = rs.fit("y ~ .", data, "lad_lasso", quantile=0.9, criterion="cv", cv=3)
    assert (result.resid < 0).mean() == pytest.approx(0.9, abs=0.025)


def test_lad_is_fooled_by_hbk(r_data):
    assert list(rs.fit("Y ~ .", r_data("robustbase", "hbk"), "lad_lasso").outliers) == [
        11,
        12,
        13,
        14,
    ]
