import numpy as np
import pytest
from numpy.testing import assert_array_equal

from robustsel.core.sample import Sample
from robustsel.solvers.standardize import standardize_sample


@pytest.mark.parametrize("robust", [False, True])
def test_scaling_is_in_place_only_on_request(robust):
    rng = np.random.default_rng(0)
    X = np.asfortranarray(rng.normal(5, 2, size=(40, 3)))
    X[:, 1] = rng.choice([0.3, 0.1 + 0.2], 40)  # constant, but it would vary once centred
    sample = Sample(X.copy("F"), rng.normal(size=40), np.ones(40), np.arange(3), True)
    copied = standardize_sample(sample, True, robust).sample
    assert_array_equal(sample.X, X)

    in_place = standardize_sample(sample, True, robust, overwrite_x=True).sample
    assert in_place.X is sample.X
    assert_array_equal(in_place.X, copied.X)
    assert not in_place.X[:, 1].any()
