import numpy as np
import pytest
from numpy.testing import assert_allclose
from responses import drawn, simulated
from scipy import stats

import robustsel as rs
from robustsel.families import poisson
from robustsel.families.binomial import Proportions
from robustsel.families.gamma import Amounts
from robustsel.families.law import Outcomes
from robustsel.families.poisson import Counts
from robustsel.outliers.quantile_residuals import quantiles


def rows(y, eta, exposure=1.0):
    ones = np.ones(len(y))
    return Outcomes(y, eta * ones, 0 * ones, exposure * ones, ones)


def test_counts_are_negative_binomial_with_extra_zeros(monkeypatch):
    monkeypatch.setattr(poisson, "WIDER_COUNTS", 1)
    y, law = np.arange(400.0), Counts(np.array([np.log(0.5), -50, np.log(1 / 4), 0]))
    chances = 0.8 * stats.nbinom.pmf(y, 2, 2 / (2 + 6 / 0.8)) + 0.2 * (y == 0)
    low, high = law.tails(rows(y, np.log(6)))
    assert_allclose(np.exp(law.log_density(rows(y, np.log(6)))), chances, atol=1e-6)
    assert_allclose([low, high], [chances.cumsum(), chances[::-1].cumsum()[::-1]], atol=1e-6)
    ends = np.searchsorted(chances.cumsum(), [0.25, 0.75])
    assert_allclose(np.ravel(quantiles(law, np.log([6.0]), 0.25)), ends)


def test_proportions_are_beta_binomial():
    k, law = np.arange(31.0), Proportions(np.array([np.log(0.1), -50]))
    found = np.exp(law.log_density(rows(k / 30, np.log(1 / 3), 30)))
    assert_allclose(found, stats.betabinom.pmf(k, 30, 2.5, 7.5), atol=1e-5)


@pytest.mark.parametrize("skew", [-3, np.log(0.35), 1])
def test_the_density_of_amounts_adds_up_to_their_tails(skew):
    logs, step = np.linspace(-25, 25, 20_001, retstep=True)
    law, at = Amounts(np.array([-0.5, 0.3, 0.2, skew, 0, 1])), rows(np.exp(logs), 0.4)
    density = np.exp(law.log_density(at))
    low, high = law.tails(at)
    assert_allclose(low, (density.cumsum() - density / 2) * step, atol=1e-5)
    assert_allclose(low + high, 1)
    ends = np.interp([0.05, 0.95], low, logs)
    assert_allclose(np.log(np.ravel(quantiles(law, np.array([0.4]), 0.05))), ends, atol=1e-3)


@pytest.mark.parametrize(
    "family, kind", [("poisson", "overdispersed"), ("poisson", "inflated"), ("gamma", "leverage")]
)
def test_intervals_cover_clean_rows_at_every_size(family, kind):
    data, slopes, _ = simulated(family, 600, 6, kind)
    rng = np.random.default_rng(5)
    new = simulated(family, 6_000, 6, seed=5)[0].drop(columns="y")
    y = drawn(family, 1 + new @ slopes, rng, 0.5 * (kind == "overdispersed"))
    found = rs.fit("y ~ .", data, family=family, cv=4).predict(new, "prediction", 0.9)
    covered = ((found.lwr <= y) & (y <= found.upr)).groupby(found.fit.rank() // 2_001).mean()
    # Whole numbers cannot meet a level exactly, and so cover more.
    assert covered.between(0.86, 0.94 if family == "gamma" else 0.985).all()


def test_classes_have_no_prediction_interval():
    result = rs.fit("y ~ .", simulated("binomial", 99, 4)[0], family="binomial")
    with pytest.raises(rs.InputError, match="probability"):
        result.predict(interval="prediction")


@pytest.mark.parametrize("unit", [1e-8, 0.37, 1e4 / 3])
def test_amounts_with_zeros_fit_in_any_unit_and_have_intervals(unit):
    data, slopes, _ = simulated("gamma", 500, 6)
    y = unit * data.y * (data.index % 3 > 0)
    result = rs.fit("y ~ .", data.assign(y=y), family="poisson")
    assert (result.params[1:] - slopes).abs().max() < 0.2
    band = result.predict(interval="prediction")
    assert not band["lwr"].any() and 0.87 < (y <= band["upr"]).mean() < 0.93
