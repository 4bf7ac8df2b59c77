import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mutual_info_score

import robustsel as rs

PARENTS = ["x2", "x3", "x4"]
SELECTORS = ["causal", "blanket", "mrmr", "migs"]


@pytest.mark.parametrize("method", ["causal", "blanket"])
def test_finds_the_parents(method):
    found = [
        rs.select("y ~ .", rs.datasets.causal_network(400, 5, seed=s), method) for s in range(12)
    ]
    assert sum(result.selected == PARENTS for result in found) >= 9


def test_says_why_the_strongest_proxy_was_dropped():
    rng = np.random.default_rng(0)
    a, b, other, e, f = rng.normal(size=(5, 500))
    data = pd.DataFrame(
        {"proxy": a + b + e / 2, "a": a, "b": b, "other": other, "y": a + b + f / 2}
    )
    result = rs.select("y ~ .", data)
    assert data.corr().y.drop("y").idxmax() == "proxy" and result.selected == ["a", "b"]
    assert result.dropped["given"].to_dict() == {"proxy": ["a", "b"], "other": []}
    assert result.dropped["pvalue"]["proxy"] == pytest.approx(
        rs.kci_test(data.proxy, data.y, data[["a", "b"]]).pvalue
    )
    assert "a, b" in str(result.summary()).split("proxy")[1]
    assert {"y", "a", "b", "proxy"} <= {text.get_text() for text in result.plot().texts}
    tight = rs.select("y ~ .", data, search="paper", max_sets=1)
    assert tight.selected == ["a", "b"] and "budget" not in str(result.summary())


@pytest.mark.parametrize("most", [63, 64, 65])
def test_a_budget_needs_the_papers_search(most):
    with pytest.raises(rs.InputError, match="search='paper'"):
        rs.select("y ~ .", rs.datasets.causal_network(), max_sets=most)


def test_a_budget_that_binds_is_reported():
    assert "max_sets=2 was reached" in str(
        rs.select("y ~ .", rs.datasets.causal_network(), search="paper", max_sets=2).summary()
    )


@pytest.mark.parametrize("method", SELECTORS)
def test_column_order_and_contrasts_do_not_matter(table, method):
    data = table.assign(twin=table.a, k=1.0)
    first = rs.select("y ~ .", data, method).selected
    assert {"a", "g"} <= set(first) and "k" not in first
    assert set(rs.select("y ~ .", data.iloc[:, ::-1], method).selected) == set(first)
    recoded = data.assign(g=pd.Categorical(data.g, ["mid", "lo", "hi"]))
    assert rs.select("y ~ .", recoded, method).selected == first


def test_rankings_follow_their_definitions():
    rng = np.random.default_rng(0)
    a, b, flip = rng.integers(2, size=(3, 20_000))
    data = pd.DataFrame({"a": a, "copy": np.where(rng.random(20_000) < 0.02, flip, a), "b": b})
    data["y"] = a * 2 + b * (rng.random(20_000) < 0.7)
    relevance = mutual_info_score(data.y, a)
    given_a = sum(np.mean(a == k) * mutual_info_score(data.y[a == k], b[a == k]) for k in (0, 1))
    for method, second in (
        ("mrmr", mutual_info_score(data.y, b) - mutual_info_score(a, b)),
        ("migs", given_a),
    ):
        result = rs.select("y ~ .", data, method, n_features=2)
        assert result.selected == ["a", "b"]
        assert result._selection.scores == pytest.approx([relevance, second], abs=1e-3)


@pytest.mark.parametrize("selector", SELECTORS)
def test_fit_uses_the_selector(selector):
    data = rs.datasets.causal_network(200, 3)
    result = rs.fit("y ~ .", data, "causal", selector=selector, cv=3)
    assert set(result.selected) == set(rs.select("y ~ .", data, selector, cv=3).selected)
    assert result.resid.std() < 0.4


def test_empty_selection_is_a_constant(table):
    result = rs.fit("y ~ c", table, "causal")
    assert result.selected == [] and result.predict(table).nunique() == 1
    assert "the model is a constant" in str(result.summary())


def test_validated_error_is_not_flattered_by_selection():
    rng = np.random.default_rng(0)
    y = rng.normal(size=60)
    result = rs.CausalSVR(y, rng.normal(size=(60, 300))).fit(selector="mrmr", n_features=8)
    assert result.tuning["rmse"].min() > 0.95 * y.std()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"method": "casual"}, "'causal'"),
        ({"method": "mrmr", "alpha": 0.1}, "alpha is not an option"),
        ({"n_features": 2}, "n_features is not an option"),
        ({"method": "migs", "n_features": 9}, "at most 4"),
        ({"order": [0]}, "option 'order'"),
        ({"approximation": "exact", "sample_weight": np.arange(90) / 7}, "whole weights"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.select("y ~ .", table, **options)
