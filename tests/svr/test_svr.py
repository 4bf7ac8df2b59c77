import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold, cross_val_predict

import robustsel as rs
from robustsel.svr import smo
from robustsel.svr.kernel_matrix import Kernel, kernel_source

RAW = {"C": 5.0, "gamma": 0.5, "epsilon": 0.2}


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("n, cache_size", [(150, 512), (1_200, 512), (1_200, 0.5)])
def test_agrees_with_libsvm(kernel, n, cache_size):
    X, y = make_friedman1(n + 50, 6, noise=1, random_state=0)
    w = np.resize([1, 2, 5], n)
    ours = rs.SVR(y[:n], X[:n], sample_weight=w, weight_type="frequency").fit(
        kernel=kernel, standardize=False, cache_size=cache_size, robust=False, **RAW
    )
    peer = svm.SVR(kernel=kernel, tol=1e-5, **RAW).fit(X[:n], y[:n], sample_weight=w)
    assert_allclose(ours.predict(X), peer.predict(X), atol=0.01)


def test_fractional_weights_multiply_c_as_in_libsvm():
    X, y = make_friedman1(150, 6, noise=1, random_state=0)
    w = np.resize([0.05, 0.3, 0.1], 150)
    ours = rs.SVR(y, X, sample_weight=w, weight_type="frequency").fit(standardize=False, **RAW)
    assert_allclose(ours.predict(X), svm.SVR(tol=1e-5, **RAW).fit(X, y, w).predict(X), atol=0.01)


@given(
    st.integers(2, 60),
    st.integers(0, 999),
    st.sampled_from([0.01, 1, 100]),
    st.sampled_from([0, 0.3, 9]),
)
def test_optimality_with_ties_and_held_out_rows(n, seed, C, epsilon):
    rng = np.random.default_rng(seed)
    Z, y = rng.normal(size=(n, 2)).round(), rng.normal(size=n).round(1)
    bounds = C * np.r_[1.0, rng.integers(0, 3, n - 1)]
    dual = smo.solve_dual(kernel_source(Kernel("rbf", 0.5, 3, 0), Z, 1), y, bounds, epsilon, 1e-5)
    beta, K = dual.beta, np.exp(-0.5 * ((Z[:, None] - Z) ** 2).sum(axis=2))
    resid = y - K @ beta - dual.bias
    assert dual.converged and abs(beta.sum()) < 1e-9 and (np.abs(beta) <= bounds).all()
    assert_allclose(dual.resid, resid, atol=2e-4)
    assert (np.abs(resid[np.abs(beta) < bounds]) <= epsilon + 2e-4).all()
    assert ((resid * np.sign(beta))[beta != 0] >= epsilon - 2e-4).all()


def test_grid_errors_match_scikit_learns():
    X, y = make_friedman1(150, 6, noise=1, random_state=0)
    grid = {"C": [100, 1, 10], "gamma": [0.3, 1], "epsilon": [0.1, 1]}
    result = rs.SVR(y, X).fit(standardize=False, robust=False, cv=KFold(4), **grid)
    assert len(result.tuning) == 12
    for row in result.tuning.itertuples():
        peer = svm.SVR(C=row.C, gamma=row.gamma, epsilon=row.epsilon)
        assert row.rmse == pytest.approx(
            np.sqrt(np.mean((cross_val_predict(peer, X, y, cv=4) - y) ** 2)), rel=2e-3
        )
    best = result.tuning.loc[result.tuning["loss"].idxmin()]
    assert result.hyperparameters == best[["C", "gamma", "epsilon"]].to_dict()


@pytest.mark.parametrize("kernel, most", [("rbf", 1.8), ("poly", 1.8), ("linear", 2.9)])
def test_default_tuning_predicts_well_despite_outliers(kernel, most):
    X, y = make_friedman1(900, 6, noise=1, random_state=0)
    y[:5] += 500
    result = rs.SVR(y[:300], X[:300]).fit(kernel=kernel)
    assert np.sqrt(np.mean((result.predict(X[300:]) - y[300:]) ** 2)) < most
    assert_allclose(
        rs.SVR(y[:300], X[:300])
        .fit(kernel=kernel, robust=True, **result.hyperparameters)
        .fittedvalues,
        result.fittedvalues,
    )


def test_tall_data_is_tuned_on_some_of_its_rows():
    x = np.linspace(0, 6, 2_500)
    result = rs.SVR(np.sin(x), x).fit(
        C=[0.1, 1], gamma=1, cv=KFold(3, shuffle=True, random_state=0)
    )
    assert "on 2,000 of the rows" in str(result.summary()) and result.resid.abs().max() < 0.2


def test_iteration_cap(monkeypatch):
    monkeypatch.setattr(smo, "MAX_ITERATIONS", 10)
    X, y = make_friedman1(100, random_state=0)
    with pytest.warns(rs.ConvergenceWarning):
        assert not rs.SVR(y, X).fit(**RAW).converged


def test_partial_dependence(table):
    result = rs.fit("y ~ a + g + b + bs(c, df=4)", table, "svr", kernel="linear")
    line, levels = (ax.lines[0] for ax in result.plot_partial_dependence(["a", "g"]).axes)
    assert np.polyfit(*line.get_data(), 1)[0] == pytest.approx(3, abs=0.2)
    assert_allclose(levels.get_ydata() - levels.get_ydata()[1], [4, 0, 0], atol=0.5)
    with pytest.raises(rs.InputError, match="no curve"):
        result.plot_partial_dependence(["bs(c, df=4)"])


@pytest.mark.parametrize(
    "options, message",
    [
        ({"C": 0}, "C must"),
        ({"gamma": "scale"}, "gamma must"),
        ({"degree": 2}, "kernel='poly'"),
        ({"kernel": "poly", "gamma": 1e20}, "overflows"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.fit("y ~ .", table, "svr", **options)
