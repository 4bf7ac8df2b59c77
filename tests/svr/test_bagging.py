import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import svm
from sklearn.datasets import make_friedman1
from sklearn.decomposition import PCA

import robustsel as rs
from robustsel.svr.attributes import draw_orders

RAW = {"C": 1.0, "gamma": 0.5, "epsilon": 0.1}
X, y = make_friedman1(150, 7, noise=1, random_state=0)


def bag(**options):
    defaults = {"n_estimators": 8, "weighting": "svr", "robust": False}
    return rs.BaggedSVR(y, X).fit(standardize=False, **defaults | RAW | options)


@pytest.mark.parametrize("weighting, kernel", [("svr", "rbf"), ("linear_svr", "linear")])
def test_weights_from_the_dual(weighting, kernel):
    peer = svm.SVR(kernel=kernel, tol=1e-6, **RAW).fit(X, y)
    expected = np.abs(peer.dual_coef_ @ peer.support_vectors_)[0]
    assert_allclose(bag(weighting=weighting).feature_weights, expected / expected.sum(), atol=1e-3)


def test_pca_weights_and_all_components_are_one_svr():
    result = bag(weighting="pca", subset_size=7)
    assert_allclose(result.feature_weights, PCA().fit(X).explained_variance_ratio_)
    assert_allclose(result.predict(X), svm.SVR(**RAW).fit(X, y).predict(X), atol=0.01)


def test_prediction_is_the_mean_of_the_members():
    result = bag(subset_size=2, n_estimators=20)
    members = result._fit.predictor.members
    assert {len(m.inputs) for m in members} == {2} and len(members) < 20
    parts = [
        m.share * svm.SVR(**RAW).fit(X[:, m.inputs], y).predict(X[:, m.inputs]) for m in members
    ]
    assert_allclose(result.fittedvalues, sum(parts), atol=0.01)


def test_draws_are_proportional_and_without_replacement():
    turns = draw_orders(np.array([0.6, 0.3, 0.1, 0]), 20_000, np.random.default_rng(0))
    assert_allclose((turns == 0).mean(axis=0), [0.6, 0.3, 0.1, 0], atol=0.01)
    assert (turns[turns[:, 0] == 0, 1] == 1).mean() == pytest.approx(0.75, abs=0.015)
    assert (turns[:, 3] == 3).all()


def test_dummies_are_drawn_together_and_constants_never(table):
    result = rs.fit(
        "y ~ k + g + a + b", table.assign(k=1), "bagged_svr", subset_size=1, weighting="uniform"
    )
    assert result.feature_weights.to_dict() == pytest.approx(
        {"k": 0, "g": 1 / 3, "a": 1 / 3, "b": 1 / 3}
    )
    assert {tuple(m.inputs) for m in result._fit.predictor.members} == {(0, 1), (2,), (3,)}
    with pytest.raises(rs.InputError, match="at most 2"):
        rs.fit("y ~ g + a", table, "bagged_svr", subset_size=3, weighting="svr")


@pytest.mark.parametrize("cv, words", [(0.3, "hold-out"), (3, "3 folds"), ("loo", "150 folds")])
def test_subset_size_is_validated(cv, words):
    result = bag(cv=cv, subset_size=[1, 5], n_estimators=3, C=10)
    assert result.subset_size == 5 and words in str(result.summary())


def test_out_of_bag_error_estimates_the_test_error():
    result = bag(bootstrap=True, subset_size=5, n_estimators=40, C=10)
    new_X, new_y = make_friedman1(2_000, 7, noise=1, random_state=1)
    test_error = np.sqrt(np.mean((result.predict(new_X) - new_y) ** 2))
    assert result.resid.std() < result._fit.out_of_bag == pytest.approx(test_error, rel=0.2)
    assert "Out-of-bag RMSE" in str(result.summary())
