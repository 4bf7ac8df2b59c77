from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import quad
from scipy.optimize import minimize

from robustsel.outliers.residual_shape import Residuals, Shape, _free

ends = [(-1, 1)] * 6 + [(-4, 0), (-1, 1), (0.01, 0.33), (-1, 1)]
thetas = st.tuples(*(st.floats(*pair) for pair in ends)).map(np.array)


def rows_of(resid, position=0.7, log_weight=-0.3):
    n = len(resid := np.atleast_1d(resid) * 1.0)
    return Residuals.of(resid, *(np.ones(n) * v for v in (position, log_weight, -np.log(100), 1)))


def noise_at(theta):
    return replace(Shape.normal(2.0, 1e-9, 0.1, 0, 1e4), theta=theta)


def density(noise, resid):
    score, peak = noise.scores(rows_of(resid))
    return np.exp(peak - score**2 / 2)


@given(thetas)
def test_the_noise_is_a_density(theta):
    noise, centre = noise_at(theta), 2 * (theta[0] + 0.7 * theta[1] - 0.51 * theta[2])
    sides = (-np.inf, centre), (centre, np.inf)
    assert sum(quad(lambda r: density(noise, r)[0], *s)[0] for s in sides) == pytest.approx(1, 1e-5)


def test_without_skew_it_is_students_t():
    theta, resid = np.zeros(10), np.linspace(-30, 30, 9)
    theta[8] = 1 / 4
    assert_allclose(density(noise_at(theta), resid), stats.t.pdf(resid, 4, scale=2))


@pytest.mark.parametrize("floor", [1e-9, 1.7])
@given(thetas)
def test_the_gradient_matches_finite_differences(floor, theta):
    rng = np.random.default_rng(0)
    rows = rows_of(5 * rng.normal(size=30), *rng.normal(size=(2, 30)))

    def at(theta):
        noise, system = replace(noise_at(theta), floor=floor), np.empty((10, 11))
        return noise._evaluated(theta, rows, system)[0], system[:, -1]

    ahead, behind = (np.array([at(theta + h * e)[0] for e in np.eye(10)]) for h in (1e-6, -1e-6))
    assert_allclose(at(theta)[1], (ahead - behind) / 2e-6, 1e-4, 1e-4)


# Uniform noise has no peak to place, so the likelihood has a long ridge. A trait costs 3.1 here.
@pytest.mark.parametrize(
    ("draw", "short"), [("uniform", 2), ("exponential", 0.5), ("standard_normal", 0.5)]
)
def test_the_search_ends_near_another_solvers_optimum(draw, short):
    rng = np.random.default_rng(0)
    position = rng.normal(size=500)
    rows = rows_of(getattr(rng, draw)(size=500) * np.exp(position / 2), position, 0)
    noise = Shape.normal(1, 1e-9, 0.01, 0, 500).fitted_to(rows, least_gain=0.01)
    free, system = _free(noise.traits), np.empty((10, 11))

    def cost(values):
        theta = noise.theta.copy()
        theta[free] = values
        return -noise._evaluated(theta, rows, system)[0]

    best = minimize(cost, noise.theta[free], method="L-BFGS-B", bounds=noise.limits[:2, free].T)
    assert cost(noise.theta[free]) - best.fun < short


def test_without_errors_or_traits_it_finds_the_mean_and_sd():
    resid = np.random.default_rng(0).normal(3, 5, 5_000)
    rows = Residuals.of(resid, 0 * resid, 0 * resid, 0 * resid - 50, 0 * resid + 1)
    centre, *widths = Shape.normal(1, 1e-9, 0.01, 0, 5e3).fitted_to(rows).shape(np.zeros(1))
    assert_allclose(np.ravel([centre, *widths]), [resid.mean(), resid.std(), resid.std()], 0.01)


@pytest.mark.parametrize("trait", [None, "curved", "fanning", "skewed", "spread by weight"])
def test_it_gains_only_the_trait_that_is_there_and_finds_the_share_of_errors(trait):
    rng = np.random.default_rng(1)
    e, position, log_weight = rng.normal(size=(3, 3_000))
    resid = {
        None: e,
        "curved": e + position**2 / 2,
        "fanning": e * np.exp(position / 2),
        "skewed": stats.skewnorm.rvs(5, size=3_000, random_state=rng),
        "spread by weight": e * np.exp(-log_weight / 2),
    }[trait]
    resid[:300] = rng.uniform(-50, 50, 300)
    noise = Shape.normal(1, 1e-9, 0.01, 0, 3e3).fitted_to(rows_of(resid, position, log_weight))
    assert noise.traits == ((trait,) if trait else ())
    assert 1 / (1 + np.exp(-noise.error_odds)) == pytest.approx(0.1, abs=0.015)
