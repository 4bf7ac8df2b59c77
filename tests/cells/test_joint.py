import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from robustsel.cells.joint import JointNormal
from robustsel.cells.marginals import Marginals


def correlated(n, p, rng):
    return (rng.normal(size=(n, 2)) @ rng.normal(size=(2, p)) + rng.normal(size=(n, p)) / 2) / 1.5


@given(st.sampled_from([(60, 5), (30, 40)]), st.integers(0, 99))
def test_fills_are_the_textbook_conditional_normal(shape, seed):
    rng = np.random.default_rng(seed)
    Z, hidden = correlated(*shape, rng), rng.random(shape) < 0.3
    model = JointNormal.fit(Z, hidden)
    precision = (np.eye(shape[1]) - model.loadings @ model.loadings.T) / model.noise
    cov = np.linalg.inv(precision) * np.outer(model.sd, model.sd)
    for z, m, filled, doubt in zip(Z, hidden, *model.fill(Z, hidden)):
        gain = np.linalg.solve(cov[np.ix_(~m, ~m)], cov[np.ix_(~m, m)]).T
        assert_allclose(filled[m], model.centre[m] + gain @ (z - model.centre)[~m], atol=1e-7)
        left = cov[np.ix_(m, m)] - gain @ cov[np.ix_(~m, m)]
        assert_allclose(doubt[m] ** 2, left.diagonal(), atol=1e-7)


@pytest.mark.parametrize("shape", [(500, 8), (80, 300)])
def test_the_doubt_is_the_size_of_the_misses(shape):
    rng = np.random.default_rng(0)
    Z, hidden = correlated(*shape, rng), rng.random(shape) < 0.15
    filled, doubt = JointNormal.fit(Z, hidden).fill(Z, hidden)
    assert 0.85 < ((Z - filled)[hidden] / doubt[hidden]).std() < 1.2
    assert (Z - filled)[hidden].std() < 0.65 * Z.std()


@given(st.floats(0, 1.2), st.sampled_from([-1, 1]), st.integers(0, 99))
def test_scores_straighten_a_lognormal_and_invert(skew, side, seed):
    z = np.random.default_rng(seed).normal(size=3_000)
    x = side * (np.exp(skew * z) if skew > 0.01 else z)
    marginals = Marginals.of(x[:, None])
    scores = marginals.scores(x[:, None])[:, 0]
    assert_allclose(marginals.values(scores, np.zeros(len(x), int)), x, atol=1e-4)
    assert_allclose(np.abs(scores[z > 1]), z[z > 1], rtol=0.25)
