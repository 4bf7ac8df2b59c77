"""The default fit on tables as analysts have them."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from real_tables import numeric_table, split, spoiled
from sklearn.linear_model import LassoCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import robustsel as rs


@pytest.mark.parametrize("kind", ["untouched", "responses", "leverage"])
def test_as_accurate_as_a_lasso_on_the_untouched_rows(kind):
    ratios = []
    for name in ("HousePrices", "Griliches", "concrete", "Sacramento", "wage2"):
        train, test = split(name, 0)
        peer = make_pipeline(StandardScaler(), LassoCV()).fit(train.iloc[:, :-1], train.y)
        ours = rs.fit("y ~ .", spoiled(train, kind, 0)[0]).predict(test)
        ratios.append(
            np.linalg.norm(ours - test.y) / np.linalg.norm(peer.predict(test.iloc[:, :-1]) - test.y)
        )
    assert np.mean(ratios) < 1.04


def test_a_skewed_response_keeps_its_mean(r_data):
    data = r_data("Ecdat", "MedExp")
    assert rs.fit("med ~ .", data).fittedvalues.mean() == pytest.approx(data.med.mean(), rel=0.05)


@pytest.mark.parametrize("kind", ["untouched", "responses"])
@pytest.mark.parametrize("name", ["Hitters", "Boston", "barro", "wage2"])
def test_order_and_seed_do_not_matter(name, kind):
    data = spoiled(numeric_table(name), kind, 0)[0]
    result, other = rs.fit("y ~ .", data), rs.fit("y ~ .", data.iloc[::-1, ::-1], seed=5)
    assert other.lam == pytest.approx(result.lam, rel=1e-6)
    assert_allclose(other.fittedvalues[::-1], result.fittedvalues, atol=1e-6 * data.y.std())


@pytest.mark.parametrize("options", [{"penalty": "scad"}, {"penalty": "lasso"}], ids=str)
def test_on_a_given_penaltys_path_auto_is_sparse_or_dense_as_the_truth_is(options):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(100, 50)), rng.normal(size=100)
    models = [rs.AWLasso(X[:, :k].sum(axis=1) + noise, X, **options) for k in (3, 40)]
    sparse, dense = (model.fit(criterion="auto") for model in models)
    assert (sparse.params[1:4] > 0.6).all() and len(sparse.selected) < 10
    assert (dense.params[1:41] > 0.4).all() and "by the evidence" in str(dense.summary())
    assert dense.plot_tuning().get_ylabel().startswith("Excess")
    assert_allclose(models[1].fit(lam=dense.lam).params, dense.params, atol=1e-6)


@pytest.mark.parametrize("options", [{"method": "lad_lasso"}, {"schedule": "paper"}], ids=str)
def test_auto_is_refused_where_it_does_not_apply(table, options):
    with pytest.raises(rs.InputError, match="criterion='auto' needs"):
        rs.fit("y ~ .", table, criterion="auto", **options)


@pytest.mark.parametrize("method", ["awlasso", "sparse_lts"])
def test_two_crossed_factors(method):
    rng = np.random.default_rng(0)
    state, year = np.indices((30, 7)).reshape(2, -1)
    x, wrong = rng.normal(size=210), (state + 3 * year) % 14 == 0
    mean = rng.normal(0, 10, 30)[state] + rng.normal(0, 5, 7)[year] + 2 * x
    data = {"state": state, "year": year, "x": x, "y": mean + rng.normal(size=210) + 25 * wrong}
    result = rs.fit("y ~ x + factor(state) + factor(year)", data, method)
    assert (result.fittedvalues - mean).std() < 0.6
    assert len(result.outliers.symmetric_difference(np.flatnonzero(wrong))) <= 3


@pytest.mark.parametrize("method", ["awlasso", "lasso", "lad_lasso", "sparse_lts"])
def test_raw_powers_that_only_matter_together(method):
    year = np.arange(1950, 1990).repeat(3)
    mean = ((year - 1970) / 8) ** 3
    data = {"year": year, "y": mean + np.random.default_rng(0).normal(size=120)}
    assert (
        rs.fit("y ~ year + I(year^2) + I(year^3)", data, method).fittedvalues - mean
    ).std() < 0.4


@pytest.mark.parametrize("column", ["x1", "x8"])
def test_lad_keeps_its_other_columns_beside_a_gross_cell(column):
    data = rs.datasets.contaminated(share=0).data
    data.loc[3, column] = 1e12
    assert {"x2", "x3", "x4"} <= set(rs.fit("y ~ .", data, "lad_lasso").selected)


def test_cross_validation_goes_past_the_edge_of_its_grid():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 150))
    y = X @ rng.choice([-1, 1], 150) / 10 + rng.normal(size=300) / 2
    by_bic, by_cv = (rs.Lasso(y, X).fit(criterion=c, cv=5).tuning for c in ("bic", "cv"))
    assert by_cv.index[-1] < by_cv["cv"].idxmin() < by_bic.index[-1]


def test_rows_beyond_those_that_are_searched_get_the_same_judgement():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(12_000, 3)), columns=list("abc")).assign(g="usual")
    data.loc[:3, "g"] = "rare"
    data["y"] = data.a + rng.normal(size=12_000) * np.exp(data.a / 3) + 40 * (data.g == "rare")
    data.loc[100:699, "y"] += 60
    flagged = rs.fit("y ~ .", data).outliers
    assert len(flagged.symmetric_difference(range(100, 700))) < 10 and flagged.min() > 3
