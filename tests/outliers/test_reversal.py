"""A group of rows that is far out in correlated columns, with responses against the trend."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.outliers.settings import SETTINGS


def gauges(seed, rows=200, side=-1):
    """Four close readings of one quantity, and a mask of the rows that are far out in two."""
    rng = np.random.default_rng(seed)
    level, far = rng.normal(size=rows), np.arange(rows) % 7 == 0
    data = pd.DataFrame(level[:, None] + rng.normal(size=(rows, 4)) / 10, columns=list("abcd"))
    data["y"] = level + 1.5 * rng.normal(size=rows)
    data.loc[far, ["a", "b"]] += rng.uniform(4, 8, (far.sum(), 2))
    data.loc[far, "y"] += side * rng.uniform(2, 4, far.sum()) * data.y.std()
    return data.assign(site=np.resize(list("pqrs"), rows)), far


def sorts_out(result, far):
    flagged = np.isin(np.arange(len(far)), result.outliers)
    return flagged[far].mean() > 0.9 and flagged[~far].mean() < 0.02


@pytest.fixture
def missed_without_the_rule(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(SETTINGS, "reversed_trend", np.inf)
        return next(t for t in map(gauges, range(20)) if not sorts_out(rs.fit("y ~ .", t[0]), t[1]))


@pytest.mark.parametrize("seed", range(8))
def test_the_group_is_rejected_and_the_trend_survives(seed):
    data, far = gauges(seed)
    result = rs.fit("y ~ .", data)
    assert sorts_out(result, far)
    assert result.params[list("abcd")].sum() == pytest.approx(1, abs=0.35)


@pytest.mark.parametrize("seed", range(8))
def test_a_group_that_continues_the_trend_stays(seed):
    assert len(rs.fit("y ~ .", gauges(seed, side=1)[0]).outliers) <= 4


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ a + b + c + d | site"])
def test_a_whole_level_may_reverse_the_trend(missed_without_the_rule, formula):
    data, far = missed_without_the_rule
    assert len(rs.fit(formula, data.assign(site=data.site.mask(far, "abroad"))).outliers) <= 4


@pytest.mark.parametrize(
    "formula, options",
    [
        ("I(7 - y / 3) ~ .", {}),
        ("y ~ a + b + c + d | site", {}),
        ("y ~ .", {"groups": np.arange(200) // 2}),
        ("y ~ .", {"sample_weight": np.resize([1, 2, 0.5], 200)}),
        ("y ~ .", {"method": "gam"}),
        ("y ~ .", {"method": "bagged_svr"}),
    ],
)
def test_with_other_features(missed_without_the_rule, formula, options):
    data, far = missed_without_the_rule
    assert sorts_out(rs.fit(formula, data, **options), far)


def test_the_order_and_storage_of_the_columns_do_not_matter(missed_without_the_rule):
    data = missed_without_the_rule[0]
    first, sparse = rs.fit("y ~ .", data), data.astype({"a": pd.SparseDtype(float, 0)})
    for copy in data[data.columns[::-1]], sparse, dd.from_pandas(data, 3):
        assert_allclose(rs.fit("y ~ .", copy).predict(data), first.predict(data), atol=0.05)


def test_a_saved_model_rejects_new_rows_of_the_group(missed_without_the_rule, tmp_path):
    rs.fit("y ~ .", missed_without_the_rule[0]).save(tmp_path / "fit", data=False)
    new, far = gauges(99)
    flagged = rs.load(tmp_path / "fit").check(new).weight == 0
    assert flagged[far].mean() > 0.9 and flagged[~far].mean() < 0.02
