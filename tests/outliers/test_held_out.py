import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import BayesianRidge

from robustsel.outliers.ridge import fit_ridge


def test_held_out_residuals_are_those_of_refitting_without_the_row():
    rng = np.random.default_rng(0)
    A, u = np.c_[np.ones(30), rng.normal(size=(30, 8))], rng.uniform(0.2, 2, 30)
    y = A @ rng.normal(size=9) + rng.normal(size=30)
    ridge = fit_ridge(A, 3, y, u, 30)
    penalised = np.linalg.inv(ridge.root @ ridge.root.T)
    penalty = penalised - (A.T * u) @ A
    assert_allclose(penalty, np.diag([0] * 3 + [penalty[3, 3]] * 6), atol=1e-9)
    for i, (resid, leverage) in enumerate(zip(*ridge.held_out(A, y, u))):
        gram = penalised - u[i] * np.outer(A[i], A[i])
        coef = np.linalg.solve(gram, (u * y) @ A - u[i] * y[i] * A[i])
        assert resid == pytest.approx(y[i] - A[i] @ coef)
        assert leverage == pytest.approx(A[i] @ np.linalg.solve(gram, A[i]))


def test_the_ridge_has_the_most_evidence():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 60))
    y = X @ rng.normal(0, 0.15, 60) + rng.normal(size=200)
    ours = fit_ridge(np.c_[np.ones(200), X], 1, y, np.ones(200), 200).coef[1:]
    assert_allclose(ours, BayesianRidge().fit(X, y).coef_, atol=0.03)


@pytest.mark.parametrize("width", [5, 40, 80])
def test_a_free_column_of_rejected_rows_alone_drops_out(width):
    rng = np.random.default_rng(0)
    A, y, u = rng.normal(size=(300, width)), rng.normal(size=300), (np.arange(300) >= 3) * 1.0
    A[:, 2] = 1 - u
    B = np.delete(A, 2, axis=1)
    found, expected = (fit_ridge(M, M.shape[1], y, u, 297).held_out(M, y, u) for M in (A, B))
    assert_allclose(found, expected, atol=1e-9)
