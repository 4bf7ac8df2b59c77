"""The default test with many conditioners, and the features that keep its size."""

import numpy as np
import pandas as pd
import pytest
from networks import null
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.causal import low_rank, regression
from robustsel.causal.cache import CITestCache
from robustsel.causal.variables import factor, numeric


def rejected(draws):
    return np.mean([rs.kci_test(*draw).pvalue < 0.05 for draw in draws])


@pytest.mark.parametrize("kind", ["one direction", "additive", "products"])
def test_size_with_ten_conditioners(kind):
    assert rejected(null(kind, 400, 10, seed) for seed in range(25)) <= 0.16


def test_power_with_eight_conditioners():
    assert rejected(null("one direction", 500, 8, seed, link=0.25) for seed in range(15)) > 0.85


def test_a_link_that_no_correlation_shows():
    x, y, z = null("additive", 500, 3, 0)
    assert rs.kci_test(x, y + np.cos(1.5 * x) / 2, z).pvalue < 0.001


@pytest.mark.parametrize(
    "name, off, kind",
    [("PURSUIT_STEPS", 1, "three directions"), ("DIRECTIONS", 1, "three directions")]
    + [("TENSORS", 0, "products"), ("OUTER_KNOTS", 1, "radial"), ("UNDERSMOOTH", 30, "additive")],
)
def test_each_kind_of_feature_earns_its_place(monkeypatch, name, off, kind):
    draws = [null(kind, 1_000, 8, seed) for seed in range(8)]
    with_it = rejected(draws)
    monkeypatch.setattr(regression, name, off)
    assert rejected(draws) >= with_it + 0.25


def test_the_means_get_a_share_of_their_own(monkeypatch):
    draws = [null("additive", 200, 3, seed, link=0.25) for seed in range(15)]
    with_it = rejected(draws)
    monkeypatch.setattr(low_rank, "MEANS_SHARE", 1e-9)
    assert rejected(draws) < with_it - 0.3


@pytest.mark.parametrize("weights", ["none", "uneven"])
def test_size_with_factors_and_weights(weights):
    pvalues = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        z, g = rng.normal(size=(300, 2)), rng.integers(6, size=300)
        shared = np.sin(z[:, 0]) * (g % 2) + g / 3 + z[:, 1]
        x, y = (
            pd.qcut(shared + rng.normal(size=300), 4, labels=False),
            shared**2 / 3 + rng.normal(size=300),
        )
        w = rng.gamma(2, 0.5, 300) if weights == "uneven" else np.ones(300)
        variables = [factor(x), factor(g), *(numeric(c[:, None], w) for c in z.T)]
        pvalues.append(
            CITestCache(numeric(y[:, None], w), variables, w, "auto")(0, [1, 2, 3]).pvalue
        )
    assert np.mean(np.array(pvalues) < 0.05) <= 0.125 and 0.3 < np.mean(pvalues) < 0.7


def test_overlap_is_the_exact_variance_of_a_product_of_residuals():
    rng, w = np.random.default_rng(0), np.ones(60)
    given = regression.Conditioners(rng.normal(size=(60, 3)), w)
    first, second = (
        given.smoother(rng.normal(size=(60, 1)) + given.Z[:, [k]] ** 2) for k in (0, 1)
    )
    A, B = first.residuals(np.eye(60)), second.residuals(np.eye(60))
    expected = np.sum((A.T @ B) ** 2) * 60 / np.sum(A**2) / np.sum(B**2)
    assert_allclose(first.overlap(second, 60), expected)
