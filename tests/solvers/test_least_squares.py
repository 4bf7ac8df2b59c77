import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import ElasticNet, Ridge

import robustsel as rs
from robustsel.core.sample import Sample
from robustsel.solvers import quadratic
from robustsel.solvers.criteria import first_lowest
from robustsel.solvers.least_squares import LeastSquares
from robustsel.solvers.path import best_by_bic, default_path
from robustsel.solvers.penalties import Penalty
from robustsel.solvers.standardize import standardize_sample


def problem(n, p, seed=0, shared=0.5):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(n, p)) + shared * rng.normal(size=(n, 1))) * rng.uniform(0.5, 2, p) + 1
    return X, X[:, : min(p, 3)].sum(axis=1) + rng.normal(size=n), rng.uniform(0.2, 2, n)


def slope_of(penalty, size, level):
    if penalty == "mcp":
        return np.maximum(level - size / 1.5, 0)
    return (
        np.where(size <= level, level, np.maximum(3.7 * level - size, 0) / 2.7)
        if penalty == "scad"
        else level
    )


def violation(X, y, w, params, lam, penalty="lasso", l1_ratio=1.0, factor=1.0):
    """How far `params` is from stationary, on columns standardised under `w`."""
    u = w / w.sum()
    sd = np.sqrt(u @ (X - u @ X) ** 2)
    resid, b = y - params[0] - X @ params[1:], params[1:] * sd
    pull = (u * resid) @ X / sd - lam * (1 - l1_ratio) * factor * b
    slope = slope_of(penalty, np.abs(b), lam * l1_ratio * factor)
    gaps = np.where(b == 0, np.abs(pull) - slope, np.abs(pull - slope * np.sign(b)))
    return max(gaps.max(), abs(u @ resid))


@given(
    st.sampled_from([(40, 1), (60, 8), (25, 60)]),
    st.integers(0, 999),
    st.sampled_from(["lasso", "mcp", "scad"]),
    st.sampled_from([1.0, 0.5, 0.0]),
)
def test_whole_paths_are_stationary(shape, seed, penalty, l1_ratio):
    X, y, w = problem(*shape, seed)
    factor = np.r_[seed % 3, np.ones(shape[1] - 1)]
    options = {"penalty": penalty, "l1_ratio": l1_ratio, "penalty_factor": {"x1": factor[0]}}
    result = rs.Lasso(y, X, sample_weight=w).fit(**options)
    for lam, params in result.path.iterrows():
        assert violation(X, y, w, params.to_numpy(), lam, penalty, l1_ratio, factor) < 3e-4
    assert (
        violation(X, y, w, result.params.to_numpy(), result.lam, penalty, l1_ratio, factor) < 1e-7
    )


@pytest.mark.parametrize("shape", [(200, 10), (30, 80)])
@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . - 1"])
@pytest.mark.parametrize("l1_ratio", [1, 0.3])
def test_matches_scikit_learn(shape, formula, l1_ratio):
    X, y, w = problem(*shape)
    data = pd.DataFrame(X).assign(y=y)
    ours = rs.fit(
        formula, data, "lasso", lam=0.05, l1_ratio=l1_ratio, standardize=False, sample_weight=w
    )
    peer = ElasticNet(
        0.05, l1_ratio=l1_ratio, fit_intercept=formula == "y ~ .", tol=1e-14, max_iter=10**6
    )
    assert_allclose(ours.fittedvalues, peer.fit(X, y, sample_weight=w).predict(X), atol=1e-6)


def test_ridge():
    X, y, _ = problem(30, 80)
    ours = rs.Lasso(y, X).fit(lam=0.5, l1_ratio=0, standardize=False)
    assert_allclose(ours.params[1:], Ridge(0.5 * 30).fit(X, y).coef_, atol=1e-7)


def test_no_penalty_on_nearly_collinear_columns_is_least_squares():
    x = np.linspace(1, 2, 50)
    X, y = x[:, None] ** np.arange(1, 5), np.sin(6 * x)
    expected = np.polyval(np.polyfit(x, y, 4), x)
    assert_allclose(rs.Lasso(y, X).fit(lam=0).fittedvalues, expected, atol=1e-5)


@pytest.mark.parametrize("method", [rs.Lasso, rs.AWLasso])
def test_path_starts_where_the_first_column_enters(method):
    X, y, _ = problem(60, 8)
    entered = np.count_nonzero(method(y, X).fit().path.to_numpy()[:2, 1:], axis=1)
    assert entered[0] == 0 < entered[1]


def test_awlasso_is_a_lasso_under_its_weights():
    data = rs.datasets.contaminated().data
    result = rs.fit("y ~ .", data, penalty="lasso", lam=0.1)
    X, y = data.drop(columns="y").to_numpy(), data.y.to_numpy()
    assert violation(X, y, result.weights.to_numpy(), result.params.to_numpy(), 0.1) < 1e-7


def test_iteration_cap_warns_and_shows(monkeypatch):
    monkeypatch.setattr(quadratic, "MAX_ROUNDS", 1)
    X, y, _ = problem(60, 30, shared=100)
    with pytest.warns(rs.ConvergenceWarning):
        result = rs.Lasso(y, X).fit(lam=1e-6)
    assert not result.converged and "NO: a solver stopped" in str(result.summary())


@given(st.integers(0, 999), st.sampled_from([0, 1, 5]), st.sampled_from(["lasso", "mcp"]))
def test_the_search_by_bic_ends_early_with_the_best_of_the_whole_path(seed, shared, kind):
    X, y, w = problem(150, 12, seed, shared)
    sample = Sample(np.asfortranarray(X), y, w, np.arange(12), True)
    solver = LeastSquares(standardize_sample(sample, True, False))
    points, scores = zip(*default_path(solver, penalty := Penalty(kind, np.ones(12))))
    assert best_by_bic(solver, penalty).lam == points[first_lowest(np.array(scores))].lam
    resid = np.linalg.lstsq(np.c_[np.ones(150), X] * w[:, None] ** 0.5, y * w**0.5)[1][0]
    assert solver.least_misfit() == pytest.approx(w.sum() * np.log(resid / w.sum()))
