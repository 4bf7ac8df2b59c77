"""The learned outlier model, and its loop."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from responses import simulated

import robustsel as rs
from robustsel.core.parallel import SERIAL
from robustsel.core.ties import near_ties_merged
from robustsel.outliers.learn import learn_outliers
from robustsel.outliers.residual_noise import ResidualNoise
from robustsel.outliers.self_paced import SCALED
from robustsel.outliers.storage import Storage
from robustsel.solvers.standardize import standardize_sample


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "gamma"])
def test_it_weighs_rows_that_it_never_saw_in_blocks_of_any_size(family):
    if family == "gaussian":
        made = rs.datasets.contaminated(1_200, share=0.1)
        data, wrong = made.data, made.data.index.isin(made.outliers)
    else:
        data, _, wrong = simulated(family, 1_200, 8, "leverage")
    data.loc[[1, 3], "x2"], wrong[[1, 3]] = 999, True
    sample = rs.AWLasso.from_formula("y ~ .", data, family=family)._design.sample
    whole = standardize_sample(sample, True, True)
    half = replace(whole, sample=whole.sample.take(np.arange(0, 1_200, 2)))
    saved = pickle.dumps(learn_outliers(Storage(half, np.ones(8)), SCALED, SERIAL.track).model)
    model, new = pickle.loads(saved), sample.take(np.arange(1, 1_200, 2))
    found = model.weigh(new)
    assert len(saved) < 20_000 and found.outliers[:2].all()
    assert found.outliers[wrong[1::2]].mean() > 0.9 and found.outliers[~wrong[1::2]].mean() < 0.01
    for rows in (np.array([0]), np.array([5]), np.arange(40, 90)):
        part = model.weigh(new.take(rows))
        assert_allclose([part.v, part.score], [found.v[rows], found.score[rows]], 1e-7, 1e-9)


def test_the_first_fits_are_given_in_the_users_coding(table):
    result = rs.fit("y ~ a + b + C(g, Helmert)", table[5:])
    stages = result._fit.stages
    fitted = stages.intercepts[-1] + result.model.exog[:, 1 + stages.columns] @ stages.slopes[-1]
    assert_allclose(fitted, result.fittedvalues, atol=0.4)


def test_a_loop_that_does_not_settle_says_so(monkeypatch):
    judge, rng = ResidualNoise.judge, np.random.default_rng(0)

    def fickle(self, block, held):
        scores, half = judge(self, block, held), rng.random(len(held.y)) < 0.4
        return replace(scores, inlier_log_odds=np.where(half, -5, scores.inlier_log_odds))

    monkeypatch.setattr(ResidualNoise, "judge", fickle)
    with pytest.warns(rs.ConvergenceWarning, match="did not settle"):
        result = rs.fit("y ~ .", rs.datasets.contaminated(share=0).data)
    assert not result.converged and "did not settle" in str(result.summary())


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
def test_copies_of_a_row_are_no_evidence_that_the_noise_is_small(r_data, family):
    cars = r_data("datasets", "mtcars")
    once = rs.fit("mpg ~ .", cars, family=family)
    counted = rs.fit(
        "mpg ~ .", cars, family=family, sample_weight=[3] * 32, weight_type="frequency"
    )
    written = rs.fit("mpg ~ .", cars.loc[cars.index.repeat(3)], family=family)
    assert set(counted.outliers) == set(written.outliers) == set(once.outliers)


@given(st.integers(0, 10**6), st.sampled_from([0, 1e12, -1e30]))
def test_only_rounding_noise_is_merged(seed, code):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.integers(0, 4, 200), rng.normal(size=200), 1.7e12 + rng.permutation(200)]
    X[0] = code or X[0]
    merged = near_ties_merged(X + np.c_[1e-10 * rng.normal(size=200), np.zeros((200, 2))])
    assert len(np.unique(merged[1:, 0])) == 4 and np.array_equal(merged[:, 1:], X[:, 1:])


def test_levels_that_are_far_out_whole_are_no_cluster(r_data):
    roads = r_data("AER", "Fatalities")
    formula = "I(1e4 * fatal / pop) ~ beertax + factor(state) + factor(year)"
    # Stock and Watson's two-way fixed effects estimate.
    assert_allclose(rs.fit(formula, roads).effect("beertax").coef, -0.64, atol=0.1)


def test_few_clean_rows_are_seldom_flagged():
    draws = (rs.datasets.contaminated(20, share=0, seed=seed).data for seed in range(40))
    assert np.mean([len(rs.fit("y ~ .", data).outliers) for data in draws]) < 0.8
