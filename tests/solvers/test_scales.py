import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import median_abs_deviation

import robustsel as rs
from robustsel.solvers.scales import spread


def size(x):
    return spread((x - np.median(x))[:, None], np.ones(len(x)))[0]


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
