from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Lasso

import robustsel as rs


def trimmed(X, y, intercept, coef, lam, h):
    return np.sort((y - intercept - X @ coef) ** 2)[:h].mean() / 2 + lam * np.abs(coef).sum()


@pytest.mark.parametrize("seed", range(4))
def test_reaches_the_optimum_over_all_subsets(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, (12, 3))
    y = X[:, 0] + rng.standard_cauchy(12)
    fits = (
        Lasso(0.1, tol=1e-10, max_iter=10**5).fit(X[list(r)], y[list(r)])
        for r in combinations(range(12), 9)
    )
    best = min(trimmed(X, y, fit.intercept_, fit.coef_, 0.1, 9) for fit in fits)
    params = rs.SparseLTS(y, X).fit(lam=0.1, standardize=False, reweight=False).params.to_numpy()
    assert trimmed(X, y, params[0], params[1:], 0.1, 9) == pytest.approx(best)


@pytest.mark.parametrize("n, p", [(60, 8), (40, 90)])
def test_raw_path_is_the_lasso_on_its_own_best_rows(n, p):
    data = rs.datasets.contaminated(n, p).data
    X, y = data.drop(columns="y").to_numpy(), data.y.to_numpy()
    path = rs.SparseLTS(y, X).fit(standardize=False, reweight=False).path
    for lam, params in zip(path.index, path.to_numpy()):
        resid = y - params[0] - X @ params[1:]
        rows = np.argsort(np.abs(resid))[: n * 3 // 4]
        pull, active = resid[rows] @ X[rows] / len(rows), params[1:] != 0
        assert np.abs(pull).max() <= lam + 1e-6
        assert_allclose(pull[active], lam * np.sign(params[1:][active]), atol=1e-6)


def test_reweighted_fit_is_the_lasso_on_the_kept_rows():
    made = rs.datasets.contaminated(share=0.1)
    result = rs.fit("y ~ .", made.data, "sparse_lts", lam=0.05, standardize=False)
    kept = made.data[result.weights == 1]
    assert 170 <= len(kept) <= 180 and kept.index.intersection(made.outliers).empty
    peer = Lasso(0.05, tol=1e-12).fit(kept.drop(columns="y"), kept.y)
    assert_allclose(result.params[1:], peer.coef_, atol=1e-6)


@pytest.mark.parametrize(
    "n, p, share, trim", [(200, 8, 0.4, 0.5), (100, 300, 0.2, 0.25), (3_000, 10, 0.2, 0.25)]
)
@pytest.mark.parametrize("reweight", [True, False])
def test_resists_leverage(n, p, share, trim, reweight):
    made = rs.datasets.contaminated(n, p, share)
    result = rs.fit("y ~ .", made.data, "sparse_lts", trim=trim, reweight=reweight)
    assert ((result.params[1:] - made.coef) ** 2).sum() < (0.3 if p < n and reweight else 2.5)
    assert made.outliers.isin(result.outliers).all()


def test_published_outliers(r_data):
    stars = rs.fit("log.light ~ .", r_data("robustbase", "starsCYG"), "sparse_lts")
    assert {11, 20, 30, 34} <= set(stars.outliers)
    assert list(rs.fit("Y ~ .", r_data("robustbase", "hbk"), "sparse_lts").outliers) == list(
        range(1, 11)
    )


def test_a_missing_value_code_in_a_predictor():
    made = rs.datasets.contaminated()
    made.data.loc[:2, "x1"] = 1e30
    assert_allclose(rs.fit("y ~ .", made.data, "sparse_lts").params[1:], made.coef, atol=0.4)
