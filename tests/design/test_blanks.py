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
    assert_allclose(result.params, rs.fit("y ~ .", table).params, atol=0.2)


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
