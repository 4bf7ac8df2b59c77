"""The sampler against a sum over every model."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import gammaln, softmax

from robustsel.evidence import contest as engine
from robustsel.evidence.contest import Contest, sample_posterior
from robustsel.evidence.signals import Evidence
from robustsel.evidence.terms import Terms


def enumerated(X, y, sizes, widths, forced):
    """Each term's probability and the mean slopes, from the response's marginal covariance."""
    n, free, slabs = len(y), len(sizes) - forced, len(widths) - 2
    models, values, slopes = list(product(range(slabs + 1), repeat=free)), [], []
    for levels in models:
        prior = np.repeat([1e6] * forced + [widths[level] for level in levels], sizes)
        covariance = np.eye(n) + (X * prior) @ X.T
        solved, inside = np.linalg.solve(covariance, y), np.count_nonzero(levels)
        counts = np.bincount(levels, minlength=slabs + 1)[1:]
        value = -np.linalg.slogdet(covariance)[1] / 2 - n / 2 * np.log(y @ solved)
        value += sum(np.log(min((k + 1) / (free - k), engine.MOST_ODDS)) for k in range(inside))
        value += gammaln(counts + engine.CONCENTRATION).sum()
        values.append(value - gammaln(inside + engine.CONCENTRATION * slabs))
        slopes.append(prior * (solved @ X))
    chances = softmax(values)
    return chances @ (np.array(models) > 0), chances @ np.array(slopes)


@pytest.mark.parametrize("sizes, forced", [([1, 1, 1, 1], 0), ([1, 3, 1, 2], 0), ([2, 1, 1, 1], 1)])
@pytest.mark.parametrize("seed", range(2))
def test_probabilities_and_slopes_are_those_of_all_models(monkeypatch, sizes, forced, seed):
    monkeypatch.setattr(engine, "_SWEEPS", (20_000, 20_000))
    rng, p = np.random.default_rng(seed), sum(sizes)
    X = rng.normal(size=(25, p)) + 1.5 * rng.normal(size=(25, 1))
    X /= np.linalg.norm(X, axis=0)
    y = 3 * X[:, -1] - 2 * X[:, 1] + rng.normal(size=25)
    terms, log_prior = Terms(np.r_[0, np.cumsum(sizes)], np.ones(p), {}), np.zeros(4)
    log_prior[:forced] = np.inf
    contest = Contest(terms, X.T @ X, y @ X, float(y @ y), 25.0, np.ones(4), log_prior)
    found = sample_posterior(contest, np.zeros(4), 25.0)
    chances, slopes = enumerated(X, y, sizes, found.widths, forced)
    assert_allclose(1 - found.chances[forced:, 0], chances, atol=0.015)
    assert_allclose(found.draws[:, forced:].mean(axis=0), chances, atol=0.03)
    assert_allclose(found.mean, slopes, atol=0.12)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.floats(0.55, 0.99))
def test_every_signal_is_in_enough_draws_and_its_terms_stand_in_for_each_other(seed, level):
    rng = np.random.default_rng(seed)
    draws = rng.random((200, 8)) < np.sort(rng.uniform(0.1, 0.95, 8))[::-1]
    near = np.triu(rng.random((8, 8)) < 0.6, 1)
    evidence = Evidence(draws.mean(axis=0), np.arange(8), np.arange(8), draws, np.argwhere(near))
    signals = evidence.signals(level)
    assert (signals[evidence.probability >= level] > 0).all()
    for number in range(1, signals.max() + 1):
        own = np.flatnonzero(signals == number)
        assert draws[:, own].any(axis=1).mean() >= level
        assert (near | near.T | np.eye(8, dtype=bool))[np.ix_(own, own)].all()
