from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog, lsq_linear

import robustsel as rs
from robustsel.solvers import tall_simplex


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


def tall(kind, seed, n=3_000):
    rng = np.random.default_rng(seed)
    X, noise, w = rng.normal(size=(n, 3)), rng.standard_t(2, n), np.ones(n)
    if kind == "ties":
        X, noise = (X > 0) * 1.0, noise.round()
    if kind == "rare level":
        X[:, 1] = 20 * (np.arange(n) < 3)
    if kind == "leverage":
        X = rng.standard_cauchy((n, 3))
    if kind == "weights":
        w = rng.lognormal(0, 2, n)
    if kind == "codes":
        noise[::50] = 1e9
    return X, X @ [2, 1, 0] + noise * (1 + 5 * (kind == "fanning") * np.abs(X[:, 0])), w


@pytest.mark.parametrize("band", [0.05, tall_simplex.BAND])
@pytest.mark.parametrize("kind", ["ties", "rare level", "leverage", "weights", "codes", "fanning"])
@settings(max_examples=3)
@given(seed=st.integers(0, 9_999), tau=st.sampled_from([0.5, 0.9, 0.02]))
def test_merging_rows_leaves_the_path_exact(kind, band, seed, tau):
    X, y, w = tall(kind, seed)
    model = rs.LADLasso(y, X, sample_weight=w, weight_type="frequency", standardize=False)
    whole = model.fit(lam=[1, 0.1, 0.09, 0.01, 0], quantile=tau).path
    with patch.multiple(tall_simplex, TALL_ROWS=0, BAND=band):
        merged = model.fit(lam=whole.index, quantile=tau).path
    for lam, ours, theirs in zip(whole.index, merged.to_numpy(), whole.to_numpy()):
        found, least = (objective(X, y, w, tau, np.full(3, lam), b) for b in (ours, theirs))
        assert found == pytest.approx(least, rel=1e-13, abs=1e-8)


@pytest.mark.parametrize("options", [{}, {"penalty": "mcp"}, {"method": "wlad_lasso"}])
def test_a_tall_fit_is_tuned_as_it_would_be_on_all_rows(monkeypatch, options):
    X, y, _ = tall("fanning", 0, 10_001)
    data, options = pd.DataFrame(X).add_prefix("x").assign(y=y), {"method": "lad_lasso", **options}
    merged = rs.fit("y ~ .", data, **options)
    monkeypatch.setattr(tall_simplex, "TALL_ROWS", np.inf)
    whole = rs.fit("y ~ .", data, **options)
    assert merged.lam == pytest.approx(whole.lam)
    assert_allclose(merged.path, whole.path, atol=1e-6)
