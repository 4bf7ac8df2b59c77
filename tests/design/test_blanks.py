"""missing="impute"."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.cells import imputation
from robustsel.cells.imputation import Imputer
from robustsel.sklearn import RobustRegressor


def fit(formula, data, method="awlasso", **options):
    return rs.fit(formula, data, method, missing="impute", **options)


@pytest.fixture
def holed(table):
    return table.assign(a=table.a.mask(table.index % 6 == 0), g=table.g.mask(table.index % 11 == 0))


def test_complete_rows_give_the_plain_fit_and_new_blanks_are_filled(table):
    data = table.assign(twin=table.a + np.sin(9 * table.c) / 3)
    result, plain = fit("y ~ .", data), rs.fit("y ~ .", data)
    assert_allclose(result.params, plain.params)
    assert "twin" not in result.selected and not result.notes
    assert (result.predict(data.assign(a=np.nan)) - plain.fittedvalues).std() < 1
    alone = data.assign(a=np.nan).drop(columns=["twin", "c"])
    for new in (alone, alone.assign(twin="?", c=np.inf)):
        assert_allclose(result.predict(new), result.predict(alone.assign(twin=np.nan)))


@pytest.mark.parametrize("method", ["awlasso", "lasso", "lad_lasso", "sparse_lts"])
def test_a_filled_row_is_not_called_an_error(holed, method):
    result = fit("y ~ .", holed, method)
    assert not len(result.outliers.intersection(holed.index[holed.isna().any(axis=1)]))


def test_filled_rows_count_for_what_they_know(holed, table):
    result = fit("y ~ .", holed)
    assert result.weights[holed.a.isna()].max() < 0.1 and result.scale < 0.7
    assert_allclose(result.params.drop("g[T.<NA>]"), rs.fit("y ~ .", table).params, atol=0.2)


def test_the_response_has_no_part_in_a_fill(holed):
    first, second = (fit("y ~ .", d).model.exog for d in (holed, holed.assign(y=holed.c**3)))
    assert_allclose(first, second)


def test_a_code_does_not_sway_the_fills(monkeypatch, table):
    data = table.assign(twin=table.a.mask(table.index == 50, 999), a=table.a.mask(table.index < 9))

    def miss():
        return np.abs(fit("y ~ a + twin", data).model.exog[:9, 1] - table.a[:9]).max()

    assert miss() < 0.5
    monkeypatch.setattr(imputation, "WILD", np.inf)
    assert miss() > 1


def test_terms_that_are_built_on_a_blank(holed):
    X = pd.DataFrame(fit("y ~ g:a + ns(a, 2) + lag(b) + cut(a, 2)", holed).model.exog)
    assert len(X) == 90 and np.isfinite(X).all(axis=None)
    model = fit("y ~ 0 + g:a", holed).model
    assert (model.exog[6] != 0).tolist() == [name == "g[lo]:a" for name in model.exog_names]
    with pytest.raises(rs.InputError, match=r"'sqrt\(b\)' is nan"):
        fit("y ~ a + sqrt(b)", holed)
    with pytest.raises(rs.InputError, match="'never' has no value"):
        fit("y ~ a + never", holed.assign(never=None))


@pytest.mark.parametrize(
    "call",
    [
        lambda d: fit("y ~ .", d, "lasso", criterion="cv", cv=3),
        lambda d: fit("y ~ .", d, "svr", cv=3),
        lambda d: fit("y ~ .", d, "bagged_svr", cv=3, n_estimators=2),
        lambda d: fit("y ~ .", d, "causal", cv=3),
        lambda d: fit("y ~ .", d, cv=3).predict(d, "prediction"),
        lambda d: fit("y ~ .", d).stability(pairs=2),
        lambda d: fit("y ~ .", d).inference(splits=3),
        lambda d: rs.compare("y ~ .", d, ["lasso"], missing="impute", cv=3),
    ],
)
def test_folds_and_splits_learn_their_own_fills(monkeypatch, holed, call):
    sizes, learn = [], Imputer.of
    monkeypatch.setattr(Imputer, "of", lambda X, blank: sizes.append(len(X)) or learn(X, blank))
    call(holed)
    assert sizes[0] == 90 and len(sizes) > 3 and max(sizes[1:]) <= 60


def test_the_adapter_takes_blanks_only_when_asked(holed):
    X, model = holed[["a", "b"]], RobustRegressor(options={"missing": "impute"})
    assert_allclose(model.fit(X, holed.y).predict(X), fit("y ~ a + b", holed).fittedvalues)
    with pytest.raises(ValueError, match="NaN"):
        RobustRegressor().fit(X, holed.y)


def test_the_warning_on_lost_rows_suggests_it(holed):
    with pytest.warns(rs.DataWarning, match="missing='impute'"):
        rs.fit("y ~ .", holed)


@pytest.fixture
def homes():
    rng = np.random.default_rng(0)
    pool = rng.choice(["small", "large", None], 400, p=[0.1, 0.1, 0.8])
    area, age = rng.uniform(1, 3, 400), rng.normal(size=400)
    data = pd.DataFrame({"pool": pool, "garage": area, "age": age})
    data = data.assign(garage=data.garage.mask(data.index % 4 == 0))
    y = 3 * (pool == "small") + 9 * (pool == "large") + 2 * data.garage.fillna(0) + age
    return data.assign(y=y + rng.normal(size=400) / 2, age=data.age.mask(data.index % 7 == 0))


def test_a_blank_that_means_none_is_a_level_with_its_full_weight(homes):
    result = fit("y ~ pool + garage", homes)
    assert_allclose(result.params[["pool[T.small]", "pool[T.<NA>]"]], [-6, -9], atol=0.6)
    assert result.weights[homes.pool.isna() & homes.garage.notna()].median() == 1
    assert "A blank is a level of its own in pool." in result.notes


@pytest.mark.parametrize("garage", ["garage", "I(garage^1)"])
def test_a_blank_number_has_an_effect_only_where_the_data_shows_one(homes, garage, tmp_path):
    result = fit(f"y ~ pool + {garage} + age", homes)
    assert result.params["is.na(garage)"] == pytest.approx(-4, abs=0.3)
    assert "is.na(age)" not in result.params
    result.save(tmp_path / "model", data=False)
    assert_allclose(rs.load(tmp_path / "model").predict(homes), result.fittedvalues, atol=1e-8)
    assert "is.na(garage)" not in fit("y ~ . + is.na(garage)", homes).params


def test_the_adapters_slopes_stay_one_for_each_column(homes):
    X = homes[["garage", "age"]]
    model = RobustRegressor(options={"missing": "impute"}).fit(X, homes.y)
    assert "is.na(garage)" in model.result_.selected and model.coef_.shape == (2,)


def test_blanks_may_cost_over_half_the_rows_only_if_asked(homes):
    with pytest.raises(rs.InputError, match="of 400 rows.*'pool'.*'impute'.*'drop'"):
        rs.fit("y ~ .", homes)
    with pytest.warns(rs.DataWarning, match="pool"):
        assert rs.fit("y ~ .", homes, missing="drop").nobs == len(homes.dropna())
