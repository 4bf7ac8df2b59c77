import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad

import robustsel as rs
from robustsel.solvers.penalties import Penalty

SQUARED = ["awlasso", "lasso", "sparse_lts"]
LINEAR = [*SQUARED, "lad_lasso", "wlad_lasso"]


@pytest.mark.parametrize("method", LINEAR)
@pytest.mark.parametrize("penalty", ["adaptive", "scad", "mcp"])
def test_reweighted_penalties_leave_large_slopes_unshrunk(method, penalty):
    made = rs.datasets.contaminated(300, 20, 0.1 * (method != "lasso"), "vertical", seed=1)
    result = rs.fit("y ~ .", made.data, method, penalty=penalty)
    assert result.selected[:4] == ["x1", "x2", "x3", "x4"] and len(result.selected) <= 5
    assert_allclose(result.params[1:], made.coef, atol=0.3)


@pytest.mark.parametrize("method", LINEAR)
def test_forcing_ridge_and_cross_validation(table, method):
    forced = rs.fit("y ~ .", table, method, lam=1e3, penalty_factor={"c": 0, "g": 0})
    assert forced.selected == ["c", "g[T.lo]", "g[T.mid]"]
    ridge = rs.fit("y ~ .", table, method, l1_ratio=0)
    assert len(ridge.selected) == 5 and ridge.params["a"] == pytest.approx(3, abs=0.4)
    validated = rs.fit("y ~ .", table, method, l1_ratio=0.7, criterion="cv", cv=3)
    assert validated.params["a"] == pytest.approx(3, abs=0.4)


@pytest.mark.parametrize("method", SQUARED)
def test_groups_enter_whole(table, method):
    result = rs.fit("y ~ a + b + g + bs(c, df=4)", table, method, penalty="group")
    for term, width in (("g[", 2), ("bs(", 4)):
        assert set((result.path.filter(like=term) != 0).sum(axis=1)) == {0, width}
    assert result.selected[:4] == ["a", "b", "g[T.lo]", "g[T.mid]"]


@pytest.mark.parametrize("rows", [90, 9])
@pytest.mark.parametrize("l1_ratio", [1, 0.6])
def test_group_path_is_optimal(table, rows, l1_ratio):
    model = rs.Lasso.from_formula("y ~ a + g + bs(b, df=5) + poly(c, 3)", table[:rows])
    sample = model._design.sample
    for lam, params in model.fit(penalty="group", l1_ratio=l1_ratio).path.iterrows():
        sd, b = sample.X.std(axis=0), params.to_numpy()[1:]
        pull = (sample.y - params.iloc[0] - sample.X @ b) @ sample.X / sd / rows - lam * (
            1 - l1_ratio
        ) * b * sd
        for block in (np.flatnonzero(sample.term_of == term) for term in set(sample.term_of)):
            level, theta = lam * l1_ratio * np.sqrt(len(block)), (b * sd)[block]
            if theta.any():
                assert_allclose(pull[block], level * theta / np.linalg.norm(theta), atol=1e-3)
            else:
                assert np.linalg.norm(pull[block]) <= level + 1e-3


@pytest.mark.parametrize("method", ["lad_lasso", "wlad_lasso"])
def test_group_is_refused_for_absolute_loss(table, method):
    with pytest.raises(rs.InputError, match=f"'group'.*'{method}'"):
        rs.fit("y ~ .", table, method, penalty="group")


@given(st.sampled_from(["lasso", "scad", "mcp"]), st.floats(0, 5), st.floats(0.1, 2))
def test_value_is_the_integral_of_the_tangent(kind, size, lam):
    penalty = Penalty(kind, np.array([1.0]))
    area = quad(
        lambda b: penalty.tangent(np.array([b]), lam)[0],
        0,
        size,
        points=[lam, 1.5 * lam, 3.7 * lam],
    )[0]
    assert penalty.value(np.array([size]), lam) == pytest.approx(area, abs=1e-7)
