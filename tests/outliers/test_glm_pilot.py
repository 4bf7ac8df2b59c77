"""The pilot for a family."""

import numpy as np
import pytest

from robustsel.core.sample import Sample
from robustsel.families import family_of
from robustsel.outliers.glm_pilot import GLMPilot
from robustsel.outliers.parts import Block


@pytest.mark.parametrize("seed", range(4))
def test_the_first_step_estimates_the_overdispersion(seed):
    rng, ones = np.random.default_rng(seed), np.ones(4_000)
    x = rng.normal(size=4_000)
    y = rng.poisson(np.exp(1 + x) * rng.gamma(4, 0.25, 4_000)) * 1.0
    sample = Sample(x[:, None], y, ones, np.arange(1), True, family="poisson")
    block = Block.of(sample, np.c_[ones, x], 0.0, np.zeros(1))
    pilot = GLMPilot(family_of(sample), 2).stepped(block, y, ones, ones)
    assert 0.12 < pilot.alpha < 0.4
