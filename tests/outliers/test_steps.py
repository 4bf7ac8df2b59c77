"""Rows that x predicts are errors if they are a cluster or have wrong cells, and else sound."""

import numpy as np
import pandas as pd
import pytest
from hard_cases import CASES, blurred_table, clustered_table, stepped_table
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.outliers import residual_shape
from robustsel.outliers.steps import AlikeRows

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")


def frame(y, X, _):
    return pd.DataFrame(X).add_prefix("x").assign(y=y)


@pytest.mark.parametrize("distance, width", [(2, 1), (5, 0.2)])
def test_a_cluster_leaves_the_slopes_of_the_sound_rows(distance, width):
    y, X, _ = clustered_table(distance, width, 4)
    line = np.linalg.lstsq(np.c_[np.ones(360), X[40:, :3]], y[40:])[0]
    assert_allclose(rs.AWLasso(y, X).fit().params[:4], line, atol=0.05)


def variants(data):
    rng = np.random.default_rng(0)
    site = rng.integers(20, size=len(data))
    yield "y ~ .", data.assign(w=rng.uniform(0.5, 2, len(data))), {"sample_weight": "w"}
    yield "y ~ .", data.assign(site=site), {"groups": "site"}
    yield "y ~ . | site", data.assign(site=site, y=data.y + site / 5), {}
    yield "y ~ .", data.assign(z=np.where(site < 3, np.nan, site)), {"missing": "impute"}
    yield "y ~ .", data.assign(z=pd.arrays.SparseArray(1.0 * (site < 2), fill_value=0.0)), {}


def test_a_cluster_and_a_step_are_told_apart_beside_the_other_features():
    for formula, data, options in variants(frame(*clustered_table(5, 0.2, 4))):
        flagged = rs.fit(formula, data, **options).outliers
        assert np.sum(flagged < 40) == 40 and len(flagged) <= 44, options
    for formula, data, options in variants(stepped_table("corner", 4)):
        assert len(rs.fit(formula, data, **options).outliers) <= 4, options


def test_a_saved_model_judges_such_rows_as_the_fit_did(tmp_path):
    tables = frame(*clustered_table(2, 1, 4)), frame(*blurred_table(25, 4))
    for data in (*tables, stepped_table("band", 4)):
        result = rs.fit("y ~ .", data)
        result.save(tmp_path / "model", data=False)
        rejected = data.index[rs.load(tmp_path / "model").check(data)["weight"] == 0]
        assert len(set(rejected) ^ set(result.outliers)) <= 2


def test_a_spread_that_may_widen_at_both_ends_would_hide_wrong_cells(monkeypatch):
    def held():
        return sum(CASES["blurred_cells 3"](seed) for seed in range(8))

    assert held() >= 7
    high = residual_shape._HIGH.copy()
    high[5] = np.inf
    monkeypatch.setattr(residual_shape, "_HIGH", high)
    assert held() <= 4


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.integers(0, 10_000), st.floats(0.08, 0.25), st.sampled_from([-1, 1]))
def test_a_threshold_is_a_step_and_a_random_set_is_neither(seed, share, side):
    rng = np.random.default_rng(seed)
    X, noise = rng.random((600, 4)), rng.normal(size=600)

    def alike(rows):
        return AlikeRows.of(X, noise + 20 * side * rows, rows * 1.0, ~rows * 1.0)

    beyond = np.abs(X[:, seed % 4] - (side > 0)) < share
    assert alike(beyond).step_evidence() > 20
    scattered = alike(rng.permutation(beyond))
    assert scattered.step_evidence() is None and not scattered.is_cluster()


def test_the_order_of_many_columns_does_not_decide_a_regime():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(400, 16))).add_prefix("x")
        rise = (data.x0.abs() > 1.6) * rng.uniform(8, 30, 400)
        data["y"] = data.sum(axis=1) + 2 * data.x0 + rise + rng.normal(size=400)
        first, last = (rs.fit("y ~ .", own).outliers for own in (data, data.iloc[:, ::-1]))
        assert first.equals(last) and len(first) <= 4
