"""The families' solver, against statsmodels and against its optimality conditions."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from family_tables import PEERS
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from responses import drawn, simulated

import robustsel as rs
from robustsel.families import FAMILIES
from robustsel.solvers import likelihood

families = pytest.mark.parametrize("family", PEERS)


@families
def test_no_penalty_is_statsmodels_glm(family):
    data = simulated(family, 200, 5)[0].assign(w=np.resize([1, 2, 3], 200))
    result = rs.fit(
        "y ~ . - x4 + offset(x4 / 5)",
        data,
        "lasso",
        family=family,
        lam=0,
        sample_weight="w",
        weight_type="frequency",
    )
    rows = data.loc[data.index.repeat(data.w)]
    model = sm.GLM(rows.y, sm.add_constant(rows.iloc[:, :4]), PEERS[family], offset=rows.x4 / 5)
    peer = model.fit(tol=1e-13)
    assert_allclose(result.params, peer.params, atol=1e-6)
    assert result.rsquared == pytest.approx(1 - peer.deviance / peer.null_deviance)
    assert result.scale**2 == pytest.approx(peer.pearson_chi2 / peer.df_resid)
    assert result.bic == pytest.approx(peer.bic_llf) and result.df_resid == peer.df_resid
    # statsmodels has no leverage correction for these, and that only adds a little.
    ratios = result.inference().se.to_numpy() / model.fit(cov_type="HC0").bse.to_numpy()
    assert ((ratios > 1) & (ratios < 1.08)).all()
    mean = result.predict(data, "confidence", 0.95)
    link = result.predict(data, "confidence", 0.95, which="linear")
    assert_allclose(FAMILIES[family].mean(link.to_numpy()), mean)
    assert_allclose(link.upr - link.fit, link.fit - link.lwr)


@given(
    st.sampled_from(list(PEERS)),
    st.sampled_from([(60, 4), (40, 60)]),
    st.sampled_from([1, 0.4]),
    st.sampled_from([(None, None), (0, None), (-0.2, 0.3)]),
    st.floats(0.02, 0.3),
    st.integers(0, 99),
)
def test_optimality(family, shape, l1_ratio, bounds, lam, seed):
    data = simulated(family, *shape, seed=seed)[0]
    options = dict(lam=lam, l1_ratio=l1_ratio, bounds=bounds, standardize=False)
    result = rs.fit("y ~ .", data, "lasso", family=family, **options)
    mean, b = result.fittedvalues, result.params.to_numpy()[1:]
    score = (data.y - mean) / (mean if family == "gamma" else 1)
    pull = data.drop(columns="y").T.to_numpy() @ score / len(data) - lam * (1 - l1_ratio) * b
    # A proximal step must go nowhere.
    moved = np.sign(b + pull) * np.maximum(np.abs(b + pull) - lam * l1_ratio, 0)
    low, high = (end if own is None else own for own, end in zip(bounds, (-np.inf, np.inf)))
    assert_allclose(moved.clip(low, high), b, atol=1e-6)
    assert score.mean() == pytest.approx(0, abs=1e-7)


@families
def test_a_kept_gram_matrix_gives_the_same_path(family, monkeypatch):
    data = simulated(family, 400, 12)[0]
    fresh = rs.fit("y ~ .", data, "lasso", family=family).path
    monkeypatch.setattr(likelihood, "_CHEAP_GRAM", 0)
    assert_allclose(rs.fit("y ~ .", data, "lasso", family=family).path[:40], fresh[:40], atol=3e-3)


def test_overdispersed_counts_are_negative_binomial():
    data = simulated("poisson", 600, 4, "overdispersed")[0]
    result = rs.fit("y ~ .", data, family="poisson", lam=0)
    alpha = result._fit.deviance.alpha
    peer = sm.GLM(
        data.y, sm.add_constant(data.iloc[:, :4]), sm.families.NegativeBinomial(alpha=alpha)
    )
    assert 0.25 < alpha < 1 and "the slopes allow for that" in " ".join(
        str(result.summary()).split()
    )
    assert_allclose(result.params[1:], peer.fit(tol=1e-12).params[1:], atol=1e-6)
    assert result.resid.sum() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("method", ["awlasso", "lasso"])
def test_proportions_and_rates_are_their_counts(method):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"a": rng.normal(size=80), "b": rng.normal(size=80), "n": rng.integers(5, 40, 80)}
    )
    data["k"] = rng.binomial(data.n, 1 / (1 + np.exp(1 - data.a)))
    X, options = sm.add_constant(data[["a", "b"]]), dict(sample_weight="n", lam=0)
    shares = rs.fit("I(k / n) ~ a + b", data, method, family="binomial", **options)
    peer = sm.GLM(np.c_[data.k, data.n - data.k], X, PEERS["binomial"]).fit()
    assert_allclose(shares.params, peer.params, atol=1e-6)
    assert shares.bic == pytest.approx(peer.bic_llf) and shares.notes == ()
    rates = rs.fit("I(k / n) ~ a + b", data, method, family="poisson", **options)
    peer = sm.GLM(data.k, X, PEERS["poisson"], exposure=data.n.to_numpy()).fit()
    assert_allclose(rates.params, peer.params, atol=1e-6)
    assert rates.bic == pytest.approx(peer.bic_llf)
    assert rs.fit("I(k / n) ~ .", data, method, family="binomial", sample_weight="n").selected == [
        "a"
    ]


def test_a_wrong_proportion_is_flagged_and_overdispersion_is_not():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(150, 6))).add_prefix("x").assign(n=200)
    data["y"] = (
        rng.binomial(200, 1 / (1 + np.exp(2 - data.x0 / 2 - rng.normal(size=150) / 3))) / 200
    )
    data.loc[:7, "y"] = 1 - data.y[:8]
    result = rs.fit("y ~ .", data, family="binomial", sample_weight="n", weight_type="frequency")
    assert set(range(8)) <= set(result.outliers) and len(result.outliers) <= 11
    assert result.selected == ["x0"]


@pytest.mark.parametrize(
    "options", [{}, {"lam": 0}, {"method": "lasso"}, {"method": "lasso", "lam": 0}]
)
def test_separated_classes(options):
    data = simulated("binomial", 100, 4)[0]
    result = rs.fit("y ~ x0 + x1", data.assign(y=data.x0 > 0), family="binomial", **options)
    assert "separated" in result.notes[0] and result.params["x0"] > 2
    assert result.params.abs().max() < (30 if result.lam == 0 else 300)
    with pytest.raises(rs.InputError, match="cannot be estimated"):
        result.effect("x0")


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_level_without_events_has_no_estimate(family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=200), "g": np.resize(list("abcd"), 200)})
    data["y"] = drawn(family, data.a, rng) * (data.g != "d")
    result = rs.fit("y ~ .", data, "lasso", family=family, lam=0)
    table, rest = (
        result.inference(),
        rs.fit("y ~ .", data[data.g != "d"], "lasso", family=family, lam=0),
    )
    assert -9 < result.params["g[T.d]"] < -3 and "separated" in result.notes[0]
    assert np.isnan(table.coef["g[T.d]"]) and table.pvalue["g[T.d]"] == 1
    assert_allclose(table.drop("g[T.d]").coef, rest.params, atol=1e-4)


def test_iteration_cap_warns(monkeypatch):
    monkeypatch.setattr(likelihood, "MAX_STEPS", 1)
    with pytest.warns(rs.ConvergenceWarning):
        assert not rs.fit(
            "y ~ .", simulated("poisson", 99, 4)[0], family="poisson", lam=0
        ).converged
