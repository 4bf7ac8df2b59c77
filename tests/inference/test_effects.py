import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from confounded import EFFECT, confounded
from numpy.testing import assert_allclose
from scipy.stats import norm
from sklearn.model_selection import GroupKFold

import robustsel as rs
from robustsel.api import METHODS
from robustsel.core.folds import make_folds
from robustsel.inference import effects
from robustsel.inference.refits import halves


@pytest.fixture
def roads(r_data):
    return r_data("AER", "Fatalities").assign(rate=lambda d: 1e4 * d.fatal / d["pop"])


def test_without_a_penalty_it_is_the_usual_table(table):
    w = np.linspace(0.5, 2, 90)
    ours = rs.fit("y ~ g + a", table, "lasso", lam=0, sample_weight=w, weight_type="precision")
    peer = smf.wls("y ~ g + a", table, weights=w).fit(cov_type="HC3", use_t=True)
    expected = np.c_[peer.params, peer.conf_int(0.1), peer.pvalues, peer.bse]
    assert_allclose(ours.inference(0.9), expected, rtol=1e-5)
    assert_allclose(ours.effect("g")["se"], peer.bse[1:3])
    band = ours.predict(table[:5], "confidence")
    assert_allclose(band[["lwr", "upr"]], peer.get_prediction(table[:5]).conf_int(alpha=0.1))
    assert_allclose(ours.predict(None, "confidence")[:5], band)


def test_counts_give_the_errors_of_repeated_rows(table):
    counts = np.resize([1, 3, 2, 1], 90)
    weighted = rs.fit("y ~ .", table, "lasso", lam=0, sample_weight=counts, weight_type="frequency")
    repeated = rs.fit("y ~ .", table.loc[table.index.repeat(counts)], "lasso", lam=0)
    assert_allclose(weighted.inference(), repeated.inference(), atol=1e-7)


def test_clustered_errors_are_the_jackknife_over_groups(roads):
    formula = "rate ~ beertax + unemp + C(state)"
    found = rs.fit(formula, roads, "lasso", lam=0, groups="state").inference()
    names = ["beertax", "unemp"]
    moves = [
        smf.ols(formula, roads[roads.state != s]).fit().params[names] for s in set(roads.state)
    ]
    moves = np.array(moves) - found.coef[names].to_numpy()
    assert_allclose(found.se[names], np.sqrt(47 / 48 * (moves**2).sum(axis=0)), rtol=1e-4)
    assert found.se.filter(like="state").isna().all()


@pytest.mark.parametrize("quantile", [0.5, 0.9])
def test_quantile_errors_reach_their_textbook_value(quantile):
    x, y = np.random.default_rng(0).normal(size=(2, 20_000))
    found = rs.LADLasso(y, x).fit(lam=0, quantile=quantile).inference()
    expected = np.sqrt(quantile * (1 - quantile) / len(y)) / norm.pdf(norm.ppf(quantile))
    assert_allclose(found["se"], expected, rtol=0.1)


@pytest.mark.parametrize("method", ["awlasso", "lad_lasso", "wlad_lasso", "sparse_lts"])
def test_errors_are_the_spread_of_the_estimates(method):
    """Under heavy tails, weights that follow the residuals add to it."""
    found = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(300, 3))
        found.append(METHODS[method](rng.standard_t(3, 300), X).fit(lam=0).inference()[1:])
    found = pd.concat(found)
    assert 0.85 < (found.coef / found.se).std() < 1.2


def coverage(seeds, *settings, **options):
    covered = []
    for seed in seeds:
        data, groups = confounded(*settings, seed, **options)
        row = rs.fit("y ~ .", data, groups=groups).effect("d").loc["d"]
        covered.append(row.lwr <= EFFECT <= row.upr)
    return np.mean(covered)


@pytest.mark.parametrize("groups", [None, 30])
def test_intervals_cover_under_confounding_and_bad_leverage(groups):
    assert coverage(range(20), 200, 60, 0.1, groups) >= 0.85


def test_weak_confounders_are_controlled_for(monkeypatch):
    def mean_effect():
        tables = (confounded(200, 100, 0, None, seed, 0.2)[0] for seed in range(25))
        return np.mean([rs.fit("y ~ .", t, "lasso").effect("d").coef["d"] for t in tables])

    with_them = mean_effect()
    monkeypatch.setattr(effects, "NEXT_COLUMNS", 0)
    assert with_them < mean_effect() - 0.02


def test_with_many_rows_every_column_is_a_control(monkeypatch):
    data = confounded(200, 15, 0, None, 0)[0]
    result, full = rs.fit("y ~ .", data), rs.fit("y ~ .", data, lam=0).params["d"]
    assert result.effect("d").coef["d"] == pytest.approx(full, abs=0.003)
    monkeypatch.setattr(effects, "ROWS_TO_KEEP_ALL", np.inf)
    assert result.effect("d").coef["d"] != pytest.approx(full, abs=0.003)


def test_a_large_factor_is_always_a_control(monkeypatch):
    data = confounded(120, 30, 0, None, 0)[0].assign(g=np.resize(list("abcdefgh"), 120))

    def controls():
        sample = rs.Lasso.from_formula("y ~ .", data)._design.sample
        return effects.double_selection(sample, np.array([30]), np.zeros(38, bool), True)

    monkeypatch.setattr(effects, "NEXT_COLUMNS", 0)
    assert set(range(31, 38)) <= set(controls())
    monkeypatch.setattr(effects, "FIXED_EFFECTS", 99)
    assert not set(range(31, 38)) & set(controls())


def test_the_beer_tax_keeps_its_sign(roads):
    """Least squares with these fixed effects gives -0.64, and lmrob -0.48."""
    formula = "rate ~ beertax + factor(state) + factor(year)"
    result = rs.fit(formula, roads, groups="state", penalty_factor={"beertax": 0})
    effect = result.effect("beertax").loc["beertax"]
    assert -0.7 < effect.coef < -0.3 and effect.lwr < -0.64 and 0.15 < effect.se < 0.45
    assert_allclose(
        result.inference(splits=3).loc["beertax"], effect[result.inference(splits=1).columns]
    )
    shrunk = rs.fit(formula, roads, penalty_factor={"beertax": 0}, lam=0.2)
    assert shrunk.params["beertax"] > 0 and "effect('beertax') finds -0." in " ".join(shrunk.notes)


def test_a_factor_stays_whole(r_data):
    result = rs.fit("wage ~ age + education", r_data("ISLR", "Wage"), criterion="bic")
    tables = result.inference(splits=5), result.effect("education")
    for found in tables:
        assert found.coef.filter(like="education").between(9, 70).all()
    assert len(tables[1]) == 4 and tables[1].term_pvalue.iloc[0] < 1e-50


def test_the_test_of_a_whole_factor_keeps_its_size():
    pvalues = []
    for seed in range(150):
        rng, groups = np.random.default_rng(seed), np.arange(150) % 30
        y = rng.normal(size=150) + rng.normal(size=30)[groups]
        result = rs.fit("y ~ factor(g)", {"y": y, "g": groups % 4}, "lasso", lam=0, groups=groups)
        pvalues.append(result.effect("factor(g)").term_pvalue.iloc[0])
    assert 0.01 <= np.mean(np.array(pvalues) < 0.05) <= 0.08


@pytest.mark.parametrize("cv", [4, "loo", 0.3, GroupKFold(3)], ids=str)
def test_folds_and_halves_keep_groups_whole(table, cv):
    data = table.assign(who=[f"p{i % 23}" for i in range(90)]).assign(
        y=table.y.mask(table.index < 3)
    )
    result = rs.fit("y ~ .", data, groups="who", cv=cv)
    sample, who = result._rows.sample, data.who[3:].to_numpy()
    assert not result.params.filter(like="who").size
    for first, second in [*make_folds(result._options.cv, sample, 0), *halves(sample, 3, 0)]:
        assert len(first) + len(second) == 87 and not set(who[first]) & set(who[second])


def test_groups_as_people_give_them(table, tmp_path):
    who = pd.Series(np.arange(90) % 30)
    expected = rs.fit("y ~ .", table.assign(who=who), groups="who")
    expected.save(tmp_path / "model")
    for result in (rs.fit("y ~ .", table, groups=who[::-1]), rs.load(tmp_path / "model")):
        assert_allclose(result.effect("a"), expected.effect("a"))
    assert rs.fit("y ~ .", table, groups=who.mask(who == 0)).nobs == 87
    with pytest.warns(rs.DataWarning, match="only 3 groups"):
        few = rs.fit("y ~ a", table, groups="g")
    for call, message in (
        (few.inference, "groups in half"),
        (lambda: rs.fit("y ~ a", table, groups=[1, 2]), "groups must have one value for each"),
        (lambda: rs.fit("y ~ a", table, groups=[1] * 90), "single value"),
        (lambda: rs.fit("y ~ a", table, groups="gg"), "groups column 'gg'"),
        (lambda: expected.effect("aa"), "term 'aa'.*'a'"),
        (lambda: rs.fit("y ~ .", table.assign(twin=table.a)).effect("a"), "other terms determine"),
    ):
        with pytest.raises(rs.InputError, match=message):
            call()


def test_the_coefficient_plot_is_in_standard_deviations(table):
    result = rs.fit("y ~ .", table.assign(a=table.a * 1e3), "lasso", lam=0)
    ax = result.plot_coefficients(result.effect("a"))
    assert ax.collections[1].get_offsets()[0, 0] == pytest.approx(3 * table.a.std(), rel=0.05)
    assert len(result.plot_coefficients().get_yticks()) == 5
