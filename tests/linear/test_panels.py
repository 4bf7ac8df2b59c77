"""Absorbed factors give what dummies give, and errors can be clustered both ways."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.stats import t as student

import robustsel as rs
from robustsel.core.folds import make_folds
from robustsel.inference.refits import halves

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")


def ols(formula, data, **options):
    return rs.fit(formula, data, "lasso", lam=0, **options)


def panel(firms=40, years=6, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"firm": np.arange(firms).repeat(years), "year": [*range(years)] * firms})
    own = rng.normal(size=firms)[data.firm]
    data["x"] = 2 * own + rng.normal(size=len(data))
    return data.assign(y=data.x + 4 * own + rng.normal(size=len(data)), sector=data.firm // 5)


def test_r_squared_within_is_the_published_one(r_data):
    formula = "log(emp) ~ log(wage) + log(capital) + log(output) | firm + year"
    firms = r_data("plm", "EmplUK")
    full = smf.ols(
        "np.log(emp) ~ np.log(wage) + np.log(capital) + np.log(output) + C(firm) + C(year)", firms
    )
    levels = smf.ols("np.log(emp) ~ C(firm) + C(year)", firms)
    result = ols(formula, firms)
    assert result.rsquared == pytest.approx(1 - full.fit().ssr / levels.fit().ssr)
    assert "0.458 on the kept rows, 0.458 on all rows" in str(result.summary())


@pytest.mark.parametrize(
    "right, dummies",
    [
        ("firm + sector", "C(firm)"),
        ("sector + (firm + year)", "C(firm) + C(year)"),
        ("sector:year", "C(sector):C(year)"),
        ("firm + sector^year", "C(firm) + C(sector):C(year)"),
        ("floor(firm/10)", "C(firm // 10)"),
        ("big", "big"),
    ],
)
def test_as_with_dummies(tmp_path, right, dummies):
    data = panel().assign(big=lambda d: d.firm % 2 == 0, p=lambda d: np.exp(d.x))
    found, usual = ols(f"y ~ log(p) | {right}", data), smf.ols(f"y ~ x + {dummies}", data).fit()
    found.save(tmp_path / "m", data=False)
    for result in (found, rs.load(tmp_path / "m")):
        assert_allclose(result.predict(data), usual.fittedvalues, atol=1e-5)
        assert_allclose([result.df_resid, result.bic], [usual.df_resid, usual.bic])
    (line,) = found.effect().itertuples()
    assert (line.upr - line.coef) / line.se == pytest.approx(student.ppf(0.975, usual.df_resid))


def test_rows_that_are_alone_change_no_error():
    data = panel()
    more = pd.concat([data, panel(900, 1).assign(firm=lambda d: d.firm + 99)], ignore_index=True)
    found = ols("y ~ x | firm", more)
    assert_allclose(found.effect(), ols("y ~ x | firm", data).effect(), 1e-5)
    assert "say nothing of the slopes: 900" in " ".join(found.notes)


@pytest.mark.parametrize("moved", [0, 1, 20])
def test_clustered_errors_are_the_jackknife_however_the_levels_are_nested(moved):
    data = panel(80, 3).assign(
        state=lambda d: (d.firm // 2 + (d.index % 12 == 0) * (d.index < 12 * moved)) % 40
    )
    left_out = [ols("y ~ x | firm", data[data.state != k]).params["x"] for k in range(40)]
    found = ols("y ~ x | firm", data, groups="state").effect("x").se.item()
    assert found == pytest.approx(np.std(left_out) * 39**0.5, rel=0.08)


@pytest.mark.parametrize("method", ["awlasso", "lasso"])
@pytest.mark.parametrize("firms", [40, 150])
def test_small_steps_on_a_large_level(method, firms):
    data = panel(firms).assign(size=lambda d: np.sqrt(d.firm) + d.year / 7)
    data["t"] = 1.6e9 + 4e6 * data.firm + 100 * data.x
    found = rs.fit("y ~ t + size | firm + year", data, method)
    assert found.params["t"] == pytest.approx(0.01, rel=0.15) and len(found.outliers) < 3
    assert "left at 0: size" in " ".join(found.notes)


def test_levels_that_never_meet(tmp_path):
    data = panel().assign(year=lambda d: d.year + 6 * (d.firm >= 20))
    rs.fit("y ~ x | firm + year", data).save(tmp_path / "m")
    result, new = (
        rs.load(tmp_path / "m"),
        {"x": [0, 0], "firm": [0, 0], "year": [1, 7], "y": [0, 99]},
    )
    with pytest.raises(rs.InputError, match="Row 1 has firm = 0, year = 7.*unseen"):
        result.predict(new)
    assert result.predict(new, unseen="nan").isna().tolist() == [False, True]
    assert result.predict(new, unseen="mean")[1] == result.params["Intercept"]
    assert result.check(new).std_resid.isna().tolist() == [False, True]


@pytest.mark.parametrize("method", ["awlasso", "lasso"])
def test_a_column_under_which_every_count_is_zero(method):
    rng = np.random.default_rng(0)
    data = panel(40, 15).assign(shut=lambda d: rng.random(len(d)) < 0.1, x=rng.normal(size=600))
    data["y"] = rng.poisson(np.exp(1.5 + data.x / 2)) * ~data.shut
    result = rs.fit("y ~ x + shut | firm", data, method, family="poisson")
    assert result.fittedvalues[data.shut].mean() < 0.2 and "separated" in result.notes[0]
    found, rest = result.effect(), ols("y ~ x | firm", data[~data.shut], family="poisson")
    assert np.isnan(found.coef["shut[T.True]"])
    assert_allclose(found.loc["x", ["coef", "se"]], rest.effect().loc["x", ["coef", "se"]], 0.02)


@pytest.mark.parametrize("bar", ["", "| firm"])
def test_an_exposure_without_its_logarithm(bar):
    rng = np.random.default_rng(0)
    data = panel().assign(days=rng.uniform(1, 20, 240))
    data["y"] = rng.poisson(data.days)
    with pytest.raises(rs.InputError, match=r"offset\(1000 \* days\) runs from.*log"):
        rs.fit(f"y ~ x + offset(1000 * days) {bar}", data, family="poisson")
    with pytest.warns(rs.DataWarning, match=r"logarithm of offset\(days\) fits far better"):
        rs.Lasso.from_formula(f"y ~ x + offset(days) {bar}", data, family="poisson")
    assert not rs.fit(f"y ~ x + offset(log(days)) {bar}", data, family="poisson")._overview.cautions


@pytest.mark.parametrize("right", ["firm[year]", "firm * year", "firm > 0", "1"])
def test_what_cannot_be_absorbed_is_named(right):
    with pytest.raises(rs.InputError, match=right.replace("[", r"\[").replace("*", r"\*")):
        ols(f"y ~ x | {right}", panel())


def shocked(seed, columns=1):
    """Firms and years both have shocks, in every column and in the noise."""
    rng, data = np.random.default_rng(seed), panel(24, 24)[["firm", "year"]]
    firms, years = rng.normal(size=(2, 24, columns + 1))
    values = firms[data.firm] + years[data.year] + rng.normal(size=(576, columns + 1))
    return data.join(pd.DataFrame(values, columns=["y", *(f"x{k}" for k in range(columns))]))


@pytest.mark.parametrize("copies", [1, 2])
def test_two_way_errors_are_the_jackknifes_of_both_less_their_cells(copies):
    data = pd.concat([shocked(k) for k in range(copies)], ignore_index=True)
    data["cell"] = data.firm * 100 + data.year
    one, other, cell, both = (
        ols("y ~ x0", data, groups=groups).effect().se.item() ** 2
        for groups in ("firm", "year", "cell", ["firm", "year"])
    )
    assert both == pytest.approx(one + other - cell, 1e-3)
    assert ols("y ~ x0", data, groups=["year", "firm"]).effect().se.item() ** 2 == pytest.approx(
        both
    )


def test_folds_halves_and_evidence_respect_both(tmp_path):
    data = shocked(0, 3)
    rs.fit("y ~ .", data, groups=["firm", "year"]).save(tmp_path / "m")
    sample = rs.load(tmp_path / "m")._rows.sample
    assert sample.X.shape[1] == 3
    for a, b in make_folds(10, sample, 0) + halves(sample, 3, 0):
        assert all(not set(data[c][a]) & set(data[c][b]) for c in ("firm", "year"))
    # The shocks to years are all that these rows share.
    yearly = shocked(1, 12).assign(firm=np.arange(576) // 24)
    yearly.iloc[:, 2:] -= yearly.iloc[:, 2:].groupby(yearly.firm).transform("mean")
    both, one = (rs.fit("y ~ . - year", yearly, groups=g) for g in (["firm", "year"], "firm"))
    assert len(both.selected) <= 1 < len(one.selected)
    with pytest.raises(rs.InputError, match="one or two columns"):
        rs.fit("y ~ x0", data, groups=["firm", "year", "x1"])
