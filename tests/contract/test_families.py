"""What classes, counts and amounts must do, by both methods that take a family."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from plotting import every_plot
from responses import drawn, simulated

import robustsel as rs
from robustsel.api import METHODS
from robustsel.families import FAMILIES


@pytest.fixture(params=["binomial", "poisson", "gamma"])
def family(request):
    return request.param


@pytest.fixture(params=["awlasso", "lasso"])
def method(request):
    return request.param


@pytest.fixture
def fit(method, family):
    return partial(rs.fit, method=method, family=family)


@pytest.fixture
def table(family):
    """The linear predictor is a - 0.8 b + 1.2 [g is hi], and twice that for classes."""
    rng = np.random.default_rng(11)
    data = pd.DataFrame(rng.normal(size=(300, 3)), columns=["a", "b", "c"])
    data["g"] = np.resize(["lo", "mid", "hi"], 300)
    return data.assign(y=drawn(family, truth(data, family), rng))


def truth(data, family):
    return (data.a - 0.8 * data.b + 1.2 * (data.g == "hi")) * (1 + (family == "binomial"))


def miss(result, data, family):
    """The root mean square error of the linear predictor, as a share of its spread."""
    eta = truth(data, family)
    return np.sqrt(np.mean((result.predict(data, which="linear") - eta) ** 2)) / eta.std()


def same_fit(left, right, atol=1e-6):
    assert_allclose(left.predict(which="linear"), right.predict(which="linear"), atol=atol)


def test_fits_numbers_and_factors(fit, table, family):
    result = fit("y ~ .", table)
    assert {"a", "b", "g[T.lo]", "g[T.mid]"} <= set(result.selected)
    assert result.converged and miss(result, table, family) < 0.3 and not len(result.outliers)
    assert_allclose(result.fittedvalues + result.resid, table.y, atol=1e-12)
    assert_allclose(result.predict(table), result.fittedvalues)
    assert_allclose(FAMILIES[family].link(result.predict()), result.predict(which="linear"))
    assert result.resid.sum() == pytest.approx(0, abs=0.07 * table.y.sum())
    assert 0.3 < result.rsquared < 1 and result.notes == ()


@pytest.mark.parametrize(
    "options",
    [{"penalty": penalty} for penalty in ("lasso", "adaptive", "scad", "mcp", "group")]
    + [{"l1_ratio": 0.5}, {"l1_ratio": 0}, {"criterion": "cv", "cv": 4}, {"standardize": False}],
    ids=str,
)
def test_every_penalty_and_criterion(fit, table, family, options):
    assert miss(fit("y ~ .", table, **options), table, family) < 0.35


def test_three_spellings_agree(fit, method, table, family):
    data = table.drop(columns="g")
    X, expected = data.drop(columns="y").to_numpy(), fit("y ~ .", data)
    same_fit(METHODS[method].from_formula("y ~ .", data, family=family).fit(), expected)
    same_fit(METHODS[method](data.y.to_numpy(), X, family=family).fit(), expected)
    same_fit(expected.model.fit(), expected)


def test_offset_is_a_slope_fixed_at_one(fit, table, family):
    with_offset = fit("y ~ b + g + offset(a)", table, lam=0)
    same_fit(with_offset, fit("y ~ b + g + a", table, lam=0, bounds={"a": (1, 1)}), 0.06)
    moved = with_offset.predict(table.assign(a=table.a + 1), which="linear")
    assert_allclose(moved - with_offset.predict(which="linear"), 1)


def test_weights_are_repeats_or_deletions(fit, table):
    counts = np.resize([1, 2, 0, 3], len(table))
    weighted = fit("y ~ .", table, sample_weight=counts, weight_type="frequency", lam=0.01)
    repeated = fit("y ~ .", table.loc[table.index.repeat(counts)], lam=0.01)
    assert_allclose(weighted.params, repeated.params, atol=1e-6)
    assert np.abs(weighted.params - fit("y ~ .", table, lam=0.01).params).max() > 0.02


@pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
@pytest.mark.parametrize("shape", [(30, 30), (60, 6), (200, 10)], ids=str)
def test_the_order_of_the_rows_changes_nothing(family, shape):
    for seed in range(8):
        data = simulated(family, *shape, "leverage" if seed % 2 else "clean", seed)[0]
        rng = np.random.default_rng(seed)
        data["w"] = rng.integers(1, 4, len(data))
        given, shuffled = (
            rs.fit("y ~ .", rows, family=family, sample_weight="w", weight_type="frequency")
            for rows in (data, data.iloc[rng.permutation(len(data))])
        )
        assert_allclose(given.params, shuffled.params, atol=1e-6)
        assert set(given.outliers) == set(shuffled.outliers)


@pytest.mark.parametrize("weight_type", [None, "precision", "sampling"])
def test_uneven_weights(fit, table, family, weight_type):
    w = np.linspace(0.5, 1.5, len(table))
    result = fit("y ~ .", table, sample_weight=w, weight_type=weight_type)
    assert miss(result, table, family) < 0.3 and len(result.outliers) < 3


def test_constant_duplicated_and_collinear_columns(fit, table, family):
    data = table.assign(k=0.1, twin=table.a, total=table.a - table.b)
    result = fit("y ~ .", data)
    assert result.converged and "k" not in result.selected and miss(result, data, family) < 0.3


def test_more_columns_than_rows(fit, family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(80, 200))).add_prefix("x")
    result = fit("y ~ .", data.assign(y=drawn(family, 1.8 * data.x7, rng)))
    assert "x7" in result.selected and len(result.selected) < 8


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ a", "y ~ g", "y ~ 0 + a + g"])
def test_few_predictors(fit, table, formula):
    result = fit(formula, table)
    assert np.isfinite(result.diagnostics()["std_resid"]).all() and formula in str(result.summary())
    assert result.fittedvalues.mean() == pytest.approx(table.y.mean(), rel=0.35)


def test_three_rows(fit, table):
    few = table.sort_values("y").iloc[[0, 150, -1]]
    assert np.isfinite(fit("y ~ a + b", few).predict(table)).all()


def test_units_and_order_do_not_matter(fit, table, family):
    factor = 1e-9 if family == "gamma" else 1
    other = table.assign(y=table.y * factor, a=table.a * 1e-5, b=table.b * 1e4 + 1.7e12)
    first, second = fit("y ~ .", table), fit("y ~ .", other.iloc[::-1, ::-1])
    assert set(first.selected) == set(second.selected)
    assert_allclose(second.fittedvalues[::-1] / factor, first.fittedvalues, rtol=0.01)


def test_a_missing_value_code(table, family):
    codes = {"a": table.a.mask(table.index == 7, 9.99e30)}
    codes |= {} if family == "binomial" else {"y": table.y.mask(table.index < 2, 9.99e30)}
    table.loc[7, "y"] = table.y.min()
    result = rs.fit("y ~ .", table.assign(**codes), family=family)
    assert miss(result, table, family) < 0.3 and 7 in result.outliers
    assert result.cells.set_index("row").column[7] == "a" and "nan" not in str(result.summary())


def test_reports(fit, table, family):
    table = table.rename(columns={"a": r"<b>$\oops$_%", "y": r"$\y$"})
    result = fit(r"`$\y$` ~ .", table, cv=3)
    text, scores = str(result.summary()), result.diagnostics()["std_resid"]
    assert all(word in text for word in (family, "Deviance", "Dispersion", FAMILIES[family].ratio))
    assert text.isascii() and "<b>" not in result.summary().as_html()
    assert abs(scores.mean()) < 0.2 and 0.8 < scores.std() < 1.15
    result.plot_coefficients(result.effect("b")).figure.canvas.draw()
    for plot in every_plot(result):
        plot.figure.canvas.draw()


def test_effect_inference_and_stability(fit, table, family):
    result, slope = fit("y ~ .", table), -0.8 * (1 + (family == "binomial"))
    for found in (result.effect("b"), result.inference(splits=5)):
        assert found.lwr["b"] < slope < found.upr["b"] < 0 and found.pvalue["b"] < 0.01
    stable = result.stability(pairs=4).selected
    assert {"a", "b"} <= set(stable) and "c" not in stable


def test_groups_widen_the_errors(fit, table):
    repeated = table.loc[table.index.repeat(4)].rename_axis("id").reset_index()
    grouped = fit("y ~ .", repeated, groups="id")
    assert grouped.effect("a").se.item() == pytest.approx(
        fit("y ~ .", table).effect("a").se.item(), rel=0.15
    )


def test_blanks_and_bad_cells(fit, table, family):
    data = table.assign(a=table.a.mask(table.index < 20), b=table.b.mask(table.index == 30, 999))
    result = fit("y ~ .", data, missing="impute", repair=True)
    assert result.nobs == 300 and result.cells.iloc[0, :3].tolist() == [30, "b", 999]
    assert miss(result, table, family) < 0.35 and np.isfinite(result.predict(data[:20])).all()
    assert fit("y ~ .", data).predict(data).isna().sum() == 20


def test_saves_loads_and_pickles(fit, table, family, tmp_path):
    result = fit("y ~ scale(a) + poly(b, 2) + g + offset(c / 9)", table, cv=3)
    interval = None if family == "binomial" else "prediction"
    for data in (False, True):
        result.save(tmp_path / "model", data=data)
        loaded = rs.load(tmp_path / "model")
        assert type(loaded) is type(result) and loaded.bic == result.bic
        assert loaded.predict(table, interval).equals(result.predict(table, interval))
        assert str(loaded.summary()) == str(result.summary())
    assert_frame_equal(loaded.diagnostics(), result.diagnostics())
    assert_frame_equal(loaded.effect("g"), result.effect("g"))
    assert_series_equal(pickle.loads(pickle.dumps(result)).predict(table), result.predict(table))


def test_compare_prefers_the_robust_fit_under_errors(table, family):
    wrong = table.index < 20
    spoiled = table.assign(a=table.a.mask(wrong, -8), y=table.y.mask(wrong, table.y.max()))
    found = rs.compare("y ~ .", spoiled, family=family, cv=3)
    assert list(found.results) == ["awlasso", "lasso", "gam"] and "deviance" in str(found)
    assert found.table["robust_error"].idxmin() != "lasso"


@pytest.mark.parametrize("other", sorted(set(METHODS) - {"awlasso", "lasso", "gam"}))
def test_other_methods_refuse(table, family, other):
    with pytest.raises(rs.InputError, match="'awlasso', 'lasso' and 'gam'"):
        rs.fit("y ~ .", table, other, family=family)
    with pytest.raises(rs.InputError, match="'awlasso', 'lasso' and 'gam'"):
        rs.compare("y ~ .", table, ["lasso", other], family=family)
