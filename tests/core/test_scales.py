import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import median_abs_deviation

import robustsel as rs
from robustsel.core.scales import quantile, spread
from robustsel.outliers.self_paced import self_paced


def size(x):
    return spread((x - np.median(x))[:, None], np.ones(len(x)))[0]


@given(
    st.integers(0, 999),
    st.sampled_from([7, 200, 5_000, 20_001]),
    st.sampled_from([0.001, 0.25, 0.5, 0.9]),
    st.booleans(),
)
def test_a_weighted_quantile_is_that_of_the_repeated_rows(seed, n, q, weighted):
    rng = np.random.default_rng(seed)
    x, rank = rng.normal(size=n), np.arange(n)
    # Ties, a dummy split in half, sorted rows, and a period that misleads a strided probe.
    X = np.c_[x, x.round(), rank % 2, np.sort(x), x + 9 * (rank % 20 == 0), np.ones(n)]
    counts = rng.integers(0, 4, n) + (rank == 0) if weighted else np.ones(n, int)
    expected = np.quantile(X.repeat(counts, axis=0), q, axis=0, method="averaged_inverted_cdf")
    assert quantile(X, counts.astype(float), q) == pytest.approx(expected, abs=1e-12)
    assert float(quantile(x, counts.astype(float), q)) == pytest.approx(expected[0], abs=1e-12)


@pytest.mark.parametrize("n", [9, 20_001])
def test_a_quantile_of_odd_columns_leaves_them_as_they_were(n):
    x = np.random.default_rng(0).normal(size=n)
    X = np.asfortranarray(np.c_[x, np.where(x > -1, np.inf, x), np.where(x > 1, x, -np.inf)])
    before, w = X.copy(), np.ones(n)
    assert quantile(X, w).tolist() == np.sort(before, axis=0)[n // 2].tolist()
    assert np.array_equal(X, before) and (w == 1).all()
    assert np.isnan(quantile(x, 0 * w)) and np.isnan(quantile(np.nan * x, w))


@given(st.integers(0, 999), st.integers(0, 80))
def test_without_ties_it_is_the_mad(seed, gross):
    x = np.random.default_rng(seed).lognormal(size=200)
    x[:gross] *= 1e20
    assert size(x) == pytest.approx(median_abs_deviation(x, scale="normal"))


@pytest.mark.parametrize("zeros", [0.35, 0.45, 0.499, 0.5, 0.501, 0.7, 0.9])
@pytest.mark.parametrize("power", [0, 1, 3])
def test_a_repeated_value_does_not_collapse_it(zeros, power):
    rise = np.linspace(-zeros, 1 - zeros, 1_000)
    x = (rise > 0) * rise**power
    assert 0.5 < size(x) / x.std() < 2
    assert size(7 - 3 * x) == pytest.approx(3 * size(x))
    assert size(np.r_[x, 1e30]) < 5 * x.std()


@pytest.mark.parametrize("method", ["lad_lasso", "wlad_lasso", "sparse_lts"])
def test_a_spline_basis_is_penalised_like_other_columns(table, method):
    path = rs.fit("y ~ a + b + bs(c, df=4)", table, method).path.drop(columns="Intercept")
    entry = (path != 0).idxmax()[(path != 0).any()]
    assert not path.iloc[0].any()
    assert entry["a"] == entry.max()


@given(st.floats(2, 50))
def test_a_row_on_its_limit_has_no_weight_at_all(limit):
    assert self_paced(np.array([limit]), 1 / np.array([limit]), 10.0) == 0
