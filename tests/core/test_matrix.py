import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.core.matrix import DenseMatrix


@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([0, 1e6]))
def test_the_operations_are_those_of_a_centred_copy(seed, even, shift):
    rng = np.random.default_rng(seed)
    X = np.asfortranarray(rng.normal(size=(30, 5)) + shift)
    u, coef = np.ones(30) if even else rng.random(30), rng.normal(size=5) * (rng.random(5) < 0.4)
    matrix, mean = DenseMatrix(X), u @ X / u.sum()
    gram = np.cov(X.T, aweights=u, bias=True) * u.sum()
    assert_allclose(matrix.gram(u, mean), gram, atol=1e-7)
    assert_allclose(matrix.gram_diagonal(u, mean), gram.diagonal())
    assert_allclose(
        matrix.columns(np.array([3, 1])).gram(u, mean[[3, 1]]), gram[3::-2, 3::-2], atol=1e-7
    )
    assert_allclose(u @ matrix.times(coef), matrix.transposed_times(u) @ coef, atol=1e-6)
    assert np.array_equal(matrix.rows(np.array([4, 2])), X[[4, 2]])


def test_a_factor_carries_its_codes_through_subsets_and_saving(table, tmp_path):
    table.loc[3, "g"] = None
    result = rs.fit("y ~ a + C(g, Helmert) + b:g", table, missing="impute")
    result.save(tmp_path / "m")
    expected = table.g.astype("category").cat.codes.to_numpy()
    for sample in (result._rows.sample, rs.load(tmp_path / "m")._rows.sample):
        ((term, codes),) = sample.take(np.arange(2, 9)).codes.items()
        assert np.array_equal(codes, expected[2:9])
        assert not sample.columns(np.flatnonzero(sample.groups == term)[:1]).codes
