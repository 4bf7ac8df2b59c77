import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

import robustsel as rs


@given(st.integers(0, 999), st.sampled_from([0, 30]), st.floats(-1, 0.5), st.floats(0.1, 2))
def test_no_penalty_is_bounded_least_squares(seed, shared, low, width):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(40, 6)) + shared * rng.normal(size=(40, 1))) * rng.uniform(0.1, 10, 6)
    y = X @ rng.normal(size=6) + rng.normal(size=40)
    box = np.r_[-np.inf, [low] * 6], np.r_[np.inf, [low + width] * 6]
    expected = lsq_linear(np.c_[np.ones(40), X], y, box, "bvls", tol=1e-14).x
    params = rs.Lasso(y, X).fit(lam=0, bounds=(low, low + width)).params
    assert_allclose(params, expected, atol=1e-5)
    assert params[1:].between(low, low + width).all()


@pytest.mark.parametrize(
    "options", [{}, {"schedule": "paper"}, {"criterion": "cv"}, {"l1_ratio": 0}]
)
def test_bounds_by_term_hold_along_the_path(table, options, tmp_path):
    result = rs.fit(
        "y ~ .", table, bounds={"a": (None, 2), "g": (0, None), "c": (0.1, 1)}, **options
    )
    path = result.path.round(12)
    assert (
        (path.a <= 2).all() and (path.filter(like="g[") >= 0).all(axis=None) and path.c.min() >= 0.1
    )
    assert result.params["a"] == pytest.approx(2) and "At a bound: a" in " ".join(result.notes)
    result.save(tmp_path / "model")
    assert_allclose(rs.load(tmp_path / "model").model.fit().params, result.params, atol=1e-9)


def test_rows_are_not_blamed_for_a_bound_and_effects_keep_it(table):
    result = rs.fit("y ~ .", table, bounds=(0, 1), lam=0)
    assert not len(result.outliers) and result.effect("a").coef.item() == pytest.approx(1)


@pytest.mark.parametrize(
    "options, words",
    [
        ({"bounds": (1, 0)}, "1 is above 0"),
        ({"bounds": 3}, r"\(low, high\)"),
        ({"bounds": (0, "x")}, "must be a number"),
        ({"bounds": {"aa": (0, 1)}}, "Unknown bounds term"),
        ({"bounds": (0, 1), "penalty": "group"}, "group"),
        ({"bounds": (0, 1), "method": "lad_lasso"}, "option 'bounds'"),
    ],
)
def test_refusals(table, options, words):
    with pytest.raises(rs.InputError, match=words):
        rs.fit("y ~ .", table, **options)
