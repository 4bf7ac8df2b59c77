"""What every method in the method table must do."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from plotting import every_plot

import robustsel as rs
from robustsel.api import METHODS

# Settings that leave nothing to cross-validate, for the methods that would otherwise do so.
SVR_SETTINGS = {"C": 1, "gamma": 0.1, "epsilon": 0.05}
UNTUNED = {
    "causal": SVR_SETTINGS,
    "svr": SVR_SETTINGS,
    "bagged_svr": SVR_SETTINGS | {"subset_size": 3, "weighting": "svr"},
}


@pytest.fixture(params=METHODS)
def method(request):
    return request.param


@pytest.fixture
def fit(method):
    return partial(rs.fit, method=method)


def same_fit(left, right, atol=1e-8):
    assert_allclose(left.fittedvalues, right.fittedvalues, atol=atol)


def test_fits_numbers_and_factors(fit, table):
    result = fit("y ~ .", table)
    levels = {"g"} if hasattr(result, "terms") else {"g[T.lo]", "g[T.mid]"}
    assert {"a", "b", *levels} <= set(result.selected)
    assert result.converged and result.nobs == 90
    assert result.resid.std() < 1 and 0 < result.scale < 1.2
    assert_allclose(result.fittedvalues + result.resid, table.y)
    assert_allclose(result.predict(table), result.fittedvalues, atol=1e-9)
    assert "\n" not in repr(result) and "y ~ ." in repr(result)


def test_three_spellings_agree(fit, method, table):
    data = table.drop(columns="g")
    X, expected = data.drop(columns="y"), fit("y ~ .", data)
    same_fit(METHODS[method].from_formula("y ~ .", data).fit(), expected)
    from_arrays = METHODS[method](data.y.to_numpy(), X.to_numpy()).fit()
    assert_allclose(from_arrays.predict(X.to_numpy()), expected.fittedvalues, atol=1e-8)


def test_missing_rows_are_dropped_and_counted(fit, table):
    holed = table.assign(a=table.a.mask(table.index < 3), g=table.g.mask(table.index == 3))
    result = fit("y ~ .", holed)
    assert_series_equal(result.fittedvalues, fit("y ~ .", table[4:]).fittedvalues)
    assert "86 used, 4 dropped" in str(result.summary())
    assert result.predict(holed).isna().tolist() == [True] * 4 + [False] * 86
    assert result.predict(holed[:2]).isna().all()
    with pytest.raises(rs.InputError, match="'a'"):
        fit("y ~ .", holed, missing="raise")


def test_zero_weight_is_deletion(fit, table):
    weighted = table.assign(w=(table.index >= 7) * 1.0, y=table.y.mask(table.index < 7, 1e6))
    same_fit(fit("y ~ .", weighted, sample_weight="w"), fit("y ~ .", table[7:]))


def test_frequency_weights_are_repeats(fit, method, table):
    counts = np.resize([1, 2, 1, 3], len(table))
    table.loc[:3, "y"] += 25
    options = UNTUNED.get(method, {})
    weighted = fit("y ~ .", table, sample_weight=counts, weight_type="frequency", **options)
    repeated = fit("y ~ .", table.loc[table.index.repeat(counts)], **options)
    assert_allclose(weighted.predict(table), repeated.predict(table), atol=0.02)
    assert (
        np.abs(weighted.predict(table) - fit("y ~ .", table, **options).predict(table)).max() > 0.03
    )


def test_relative_weights_have_no_scale(fit, table):
    w = np.linspace(0.5, 1.5, len(table))
    same_fit(
        fit("y ~ .", table, sample_weight=w), fit("y ~ .", table, sample_weight=w / 1000), 0.02
    )


def test_constant_column_is_ignored_with_a_note(fit, table):
    result = fit("y ~ .", table.assign(k=0.1))
    assert "k" not in result.selected
    assert "Constant, so left at 0: k" in str(result.summary())
    same_fit(result, fit("y ~ .", table), 0.3)


def test_duplicated_and_collinear_columns(fit, table):
    result = fit("y ~ .", table.assign(twin=table.a, total=table.a - table.b))
    assert result.converged and result.resid.std() < 1.2


def test_more_columns_than_rows(fit):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(50, 120))).add_prefix("x")
    result = fit("y ~ .", data.assign(y=5 * data.x7 + rng.normal(size=50) / 2))
    assert "x7" in result.selected and result.resid.std() < 2.5


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ a", "y ~ g"])
def test_few_predictors(fit, table, formula):
    result = fit(formula, table)
    assert result.resid.std() <= table.y.std() * 1.05
    assert len(result.diagnostics()) == 90 and formula in str(result.summary())


def test_three_rows_fit_and_two_do_not(fit, table):
    assert np.isfinite(fit("y ~ a + b", table[:3]).predict(table)).all()
    with pytest.raises(rs.InputError, match="3 rows"):
        fit("y ~ a", table[:2])


def test_constant_response(fit, table):
    result = fit("y ~ .", table.assign(y=0.3))
    assert_allclose(result.predict(table), 0.3)
    assert set(result.diagnostics()["kind"]) <= {"regular", "good leverage"}
    assert "nan" not in str(result.summary())


def test_units_do_not_matter(fit, table):
    other = table.assign(y=table.y * 1e6 + 5, a=table.a * 1e-5, b=table.b * 1e4 + 1.7e12)
    first, second = fit("y ~ .", table), fit("y ~ .", other)
    assert first.selected == second.selected
    assert_allclose((second.fittedvalues - 5) / 1e6, first.fittedvalues, atol=0.01)


def test_same_call_same_result_on_any_number_of_jobs(fit, table):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    first = fit("y ~ .", table, seed=3)
    assert first.fittedvalues.equals(fit("y ~ .", table, seed=3).fittedvalues)
    same_fit(first, fit("y ~ .", table, seed=3, n_jobs=2))
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_pickles(fit, table):
    result = fit("y ~ center(a) + np.tanh(b) + C(g, Sum)", table)
    copy = pickle.loads(pickle.dumps(result))
    assert copy.predict(table).equals(result.predict(table))
    assert str(copy.summary()) == str(result.summary())


def test_input_and_result_are_independent(fit, method, table):
    before = table.copy(deep=True)
    fit("y ~ .", table).summary()
    assert_frame_equal(table, before)
    X, y = np.asfortranarray(table[["a", "b"]].to_numpy(copy=True)), table.y.to_numpy(copy=True)
    result = METHODS[method](y, X).fit()
    assert_allclose(np.c_[X, y], table[["a", "b", "y"]], rtol=0)
    resid = result.resid
    X[:], y[:] = 0, 0
    fitted = result.fittedvalues
    fitted.iloc[:] = 0
    assert_series_equal(result.resid, resid)
    assert result.diagnostics()["leverage"].max() > 1


def test_reports(fit, table):
    table = table.rename(columns={"a": r"<b>$\oops$_%"}).set_axis([f"$\\r{i}$" for i in range(90)])
    table.iloc[5, -1] += 30
    result = fit("y ~ .", table)
    columns = result.diagnostics().columns.drop("score", errors="ignore")
    assert list(columns) == ["weight", "std_resid", "leverage", "kind", "suspect"]
    assert result.diagnostics()["kind"].iloc[5] in ("vertical outlier", "bad leverage")
    assert "&lt;b&gt;" in result.summary().as_html() and "<b>" not in result.summary().as_html()
    assert r"\oops" not in result.summary().as_latex()
    for plot in every_plot(result):
        plot.figure.canvas.draw()


def test_unknown_option_names_the_nearest(fit, table):
    with pytest.raises(rs.InputError, match="'standardise'.*'standardize'"):
        fit("y ~ .", table, standardise=False)


def test_prediction_intervals_ignore_outliers(fit, table):
    table.loc[:8, "y"] += np.resize([40, -40], 9)
    result = fit("y ~ .", table, cv=4)
    wide, narrow = (result.predict(table[9:], "prediction", level) for level in (0.9, 0.5))
    assert list(wide) == ["fit", "lwr", "upr"] and wide["fit"].equals(result.predict(table[9:]))
    assert (wide["lwr"] < narrow["lwr"]).all() and (narrow["upr"] < wide["upr"]).all()
    assert table.y[9:].between(wide["lwr"], wide["upr"]).mean() > 0.85
    assert (wide["upr"] - wide["lwr"]).mean() < 20


def test_saves_and_loads(fit, table, tmp_path):
    table.loc[3, "y"] += 30
    result = fit("y ~ scale(a) + poly(b, 2) + g", table, cv=3)
    if hasattr(result, "hyperparameters"):
        with pytest.raises(rs.InputError, match="support vectors"):
            result.save(tmp_path / "model", data=False)
        assert not list(tmp_path.iterdir())
    for data in (hasattr(result, "hyperparameters"), True):
        result.save(tmp_path / "model", data=data)
        loaded = rs.load(tmp_path / "model")
        assert type(loaded) is type(result) and repr(loaded) == repr(result)
        assert_frame_equal(
            *(r.predict(table, "prediction") for r in (loaded, result)), check_exact=True
        )
        # Only the table of outliers needs the rows.
        before, _, after = str(loaded.summary()).partition("How it was fitted")
        assert str(result.summary()).startswith(before) and str(result.summary()).endswith(after)
        assert loaded.plot_tuning().figure.axes
    assert str(loaded.summary()) == str(result.summary())
    assert_frame_equal(loaded.diagnostics(), result.diagnostics())


def test_a_missing_value_code_in_the_response(fit, method, table):
    if method == "lasso":
        pytest.skip("the lasso is not robust")
    result = fit("y ~ .", table.assign(y=table.y.mask(table.index < 2, 9.99e30)))
    assert result.resid[2:].std() < 1.2


def test_cells_name_a_code_and_repair_mends_it(fit, table, tmp_path):
    spoiled = table.assign(a=table.a.mask(table.index == 7, 999))
    before = spoiled.copy()
    plain, mended = fit("y ~ .", spoiled, cv=3), fit("y ~ .", spoiled, repair=True, cv=3)
    mended.save(tmp_path / "model")
    for result in (plain, mended, rs.load(tmp_path / "model")):
        assert result.cells.iloc[0, :3].tolist() == [7, "a", 999]
        assert result.diagnostics()["suspect"][7] == "a"
    assert "Cells repaired: 1, most in 'a'" in str(mended.summary())
    assert mended.resid.drop(7).std() < 1 and spoiled.equals(before)
    assert mended.model.exog[7, 1] == mended.cells.expected[0]


def test_blanks_are_filled_in_fitting_and_in_prediction(fit, table, tmp_path):
    data = table.assign(twin=np.exp(table.a + table.c / 9), a=table.a.mask(table.index < 9))
    data = data.assign(g=data.g.mask(data.index == 20), y=data.y.mask(data.index == 89))
    result = fit("y ~ a + b + g + log(twin)", data, missing="impute", cv=3)
    assert result.nobs == 89 and result.resid[:9].std() < 1.3
    assert "Blanks filled in: 9, most in 'a'" in str(result.summary())
    result.save(tmp_path / "model", data=hasattr(result, "hyperparameters"))
    assert_allclose(rs.load(tmp_path / "model").predict(data)[:89], result.fittedvalues, atol=1e-8)
