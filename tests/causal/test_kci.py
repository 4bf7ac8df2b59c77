import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import gamma, zscore

import robustsel as rs

APPROXIMATIONS = ["auto", "exact", "low_rank"]


def triple(n, d, link, seed):
    rng = np.random.default_rng(seed)
    z, (e, f) = rng.normal(size=(n, d)), rng.normal(size=(2, n))
    return np.cos(z).sum(axis=1) + e / 2, z[:, 0] * z[:, -1] + (f + link * e) / 2, z


def centred_kernel(points, width):
    H = np.eye(len(points)) - 1 / len(points)
    return H @ np.exp(-cdist(points, points, "sqeuclidean") / 2 / width**2) @ H


@pytest.mark.parametrize("n, width", [(60, 1.2), (210, 0.7)])
def test_exact_matches_the_papers_eigendecomposition(n, width):
    x, y, z = (zscore(v, ddof=1).reshape(n, -1) for v in triple(n, 2, 0.1, 0))
    Kx, Ky, Kz = (centred_kernel(v, width * np.sqrt(2)) for v in (np.c_[x, z / 2], y, z))
    R = 1e-3 * np.linalg.inv(Kz + 1e-3 * np.eye(n))
    Kx, Ky = R @ Kx @ R, R @ Ky @ R
    u, v = (vectors * np.sqrt(values.clip(0)) for values, vectors in map(np.linalg.eigh, (Kx, Ky)))
    products = (u[:, :, None] * v[:, None, -30:]).reshape(n, -1)
    null = np.linalg.eigvalsh(products @ products.T)
    scale = 2 * (null**2).sum() / null.sum()
    result = rs.kci_test(x, y, z, "exact")
    assert result.statistic == pytest.approx(np.trace(Kx @ Ky))
    assert result.pvalue == pytest.approx(
        gamma.sf(result.statistic, null.sum() / scale, scale=scale), abs=1e-6
    )


@pytest.mark.parametrize("approximation", ["exact", "low_rank"])
def test_marginal_pvalue_is_close_to_a_permutation_test(approximation):
    rng = np.random.default_rng(3)
    x, y = rng.normal(size=(2, 80))
    y += 0.25 * x
    result = rs.kci_test(x, y, approximation=approximation)
    null = [
        rs.kci_test(rng.permutation(x), y, approximation=approximation).statistic
        for _ in range(400)
    ]
    assert result.pvalue == pytest.approx(np.mean(np.array(null) > result.statistic), abs=0.05)


@pytest.mark.parametrize("d", [1, 3])
def test_low_rank_size_and_power(d):
    size, power = (
        np.mean([rs.kci_test(*triple(300, d, link, s)).pvalue < 0.05 for s in range(count)])
        for link, count in ((0, 120), (0.5, 20))
    )
    assert size < 0.1 and power > 0.9


@pytest.mark.parametrize("approximation", APPROXIMATIONS)
def test_factors_ties_and_constants(approximation):
    rng = np.random.default_rng(1)
    g = rng.integers(3, size=300)
    x, y = (g == 1) + rng.integers(2, size=300), 2 * (g == 1) + rng.normal(size=300)
    names = pd.Series(g).map(dict(enumerate("abc")))

    def pvalue(*columns):
        return rs.kci_test(*columns, approximation=approximation).pvalue

    assert (
        max(pvalue(x, y), pvalue(names, y))
        < 1e-4
        < 0.05
        < min(pvalue(x, y, names), pvalue(x, y, g))
    )
    assert pvalue(np.ones(300), y) == pvalue(x, np.ones(300), g) == 1
    assert pvalue(x, y, np.ones(300)) < 1e-4


def test_heavy_tails_keep_their_power():
    x, e = np.random.default_rng(0).normal(size=(2, 200))
    assert rs.kci_test(np.exp(6 * x), np.exp(6 * (x / 2 + e))).pvalue < 1e-4


@given(st.integers(0, 99), st.floats(1e-6, 1e6), st.sampled_from(APPROXIMATIONS))
def test_units_and_row_order_do_not_matter(seed, unit, approximation):
    x, y, z = triple(50, 2, 0.2, seed)
    moved = rs.kci_test(-unit * x[::-1], y[::-1] + 100, z[::-1] * [unit, 1], approximation)
    assert moved.pvalue == pytest.approx(rs.kci_test(x, y, z, approximation).pvalue, abs=2e-3)


def test_missing_rows_and_refusals():
    x, y, z = triple(40, 1, 0, 0)
    assert rs.kci_test(np.r_[np.nan, x[1:]], y, z) == rs.kci_test(x[1:], y[1:], z[1:])
    for arguments, message in (
        ((x, y[1:]), "same number of rows"),
        ((x[:3], y[:3]), "at least 5"),
        ((x, y, z + np.inf), "z has infinite"),
        ((np.arange(600), [f"id{i}" for i in range(600)]), "y has 600 levels"),
        ((x, y, z, "fast"), "approximation"),
        ((np.arange(6_000), np.arange(6_000), None, "exact"), "at most 5,000"),
    ):
        with pytest.raises(rs.InputError, match=message):
            rs.kci_test(*arguments)
