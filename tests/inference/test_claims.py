"""Effects that keep the effect, average effects, few groups, and intervals under weights."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import robustsel as rs


def trial(seed, errors, size=8):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=1_000), "t": rng.integers(0, 2, 1_000)})
    jump = size * (rng.random(1_000) < 0.1)
    return data.assign(y=data.x + rng.normal(size=1_000) + (jump if errors else jump * data.t))


def test_flags_that_follow_the_term_widen_its_interval():
    data = trial(0, False, size=40)
    with pytest.warns(rs.DataWarning, match="flagged depends on t"):
        found = rs.fit("y ~ .", data).effect("t").iloc[0]
    assert found["coef_all"] == pytest.approx(smf.ols("y ~ x + t", data).fit().params["t"])
    assert found["lwr"] < min(0, found["coef"]) and found["upr"] > max(0.8, found["coef_all"])


def test_a_large_effect_on_some_of_the_treated_is_no_error():
    data = trial(0, False)
    result = rs.fit("y ~ .", data)
    expected = smf.ols("y ~ x + t", data).fit().params["t"]
    assert len(result.outliers) < 5
    with pytest.warns(rs.DataWarning, match=r"If they are errors, the estimate is -?0\.0"):
        assert result.effect("t")["coef"].iloc[0] == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("seed", range(5))
def test_errors_in_both_arms_or_in_x_cost_no_width(seed):
    data = trial(seed, True)
    data.loc[:29, "x"] += 30
    found = rs.fit("y ~ .", data).effect(["t", "x"])
    assert (found["upr"] - found["lwr"]).max() < 0.33


def test_an_effect_follows_the_method_and_its_bounds():
    data = trial(0, False)
    for method, peer in (("lasso", smf.ols), ("lad_lasso", smf.quantreg)):
        found = rs.fit("y ~ .", data, method).effect("t")["coef"].iloc[0]
        assert found == pytest.approx(peer("y ~ x + t", data).fit().params["t"], abs=1e-4)
    bounded = rs.fit("y ~ .", data, "lasso", bounds={"x": (0, 0.5)})
    assert_allclose(bounded.effect("x")[["coef", "upr"]], 0.5)
    assert bounded.inference(splits=3).loc["x", "upr"] == pytest.approx(0.5)


@pytest.fixture
def crossed():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(1, 5, 300), "t": rng.integers(0, 2, 300)})
    data["g"] = rng.choice(["a", "b", "c & d"], 300)
    return data.assign(y=data.x * (data.g == "b") + np.log(data.x) * data.t + rng.normal(size=300))


@pytest.mark.parametrize(
    "terms", ["x * g + log(x) * t", "ns(x, 3) * g + factor(t) * I(x^2)", "x:g + t:log(x)"]
)
def test_an_average_effect_is_the_mean_change_in_the_prediction(crossed, terms, tmp_path):
    rs.fit(f"y ~ {terms}", crossed, "lasso", lam=0).save(tmp_path / "model")
    result = rs.load(tmp_path / "model")

    def change(after, before):
        return (
            result.predict(crossed.assign(**after)) - result.predict(crossed.assign(**before))
        ).mean()

    expected = [
        change({"x": crossed.x + 1e-7}, {}) / 1e-7,
        change({"t": 1}, {"t": 0}),
        change({"g": "b"}, {"g": "a"}),
        change({"g": "c & d"}, {"g": "a"}),
    ]
    table = result.effect(["x", "t", "g"])
    assert_allclose(table["coef"], expected, atol=1e-4)
    assert r"c \& d" in table.round(2).to_latex() and "c &amp; d" in table.to_html()
    assert len(result.plot_coefficients(table).get_yticklabels()) == 4


def test_an_average_effects_error_is_that_of_the_centred_model(crossed):
    found = rs.fit("y ~ t * x", crossed, "lasso", lam=0).effect("t")
    peer = smf.ols("y ~ t * center(x)", crossed).fit(cov_type="HC3")
    assert_allclose(found[["coef", "se"]].iloc[0], [peer.params["t"], peer.bse["t"]])


@pytest.mark.parametrize("rare", ["_first", "z"])
def test_a_rare_level_loses_only_its_own_line(crossed, rare):
    crossed.loc[0, "g"] = rare
    with pytest.warns(rs.DataWarning, match=f"settle g\\[T.{rare}"):
        table = rs.fit("y ~ x + g", crossed).effect("g")
    assert table["coef"].notna().sum() == 2


def test_a_selected_slope_without_an_interval_is_still_drawn(crossed):
    result = rs.fit("y ~ x + t + g", crossed)
    table = result.inference(splits=3)
    table.loc["x"] = np.nan, -np.inf, np.inf, 1, np.nan
    assert "x" in [label.get_text() for label in result.plot_coefficients(table).get_yticklabels()]


@pytest.mark.parametrize("treated", [2, 5, 20])
def test_the_degrees_of_freedom_are_satterthwaites(treated):
    rng, g = np.random.default_rng(0), np.arange(120) // 3
    data = pd.DataFrame({"t": 1.0 * (g < treated), "x": rng.normal(size=120), "g": g})
    data["y"] = rng.normal(size=120)
    found = rs.fit("y ~ t + x", data, "lasso", groups="g").effect("t").iloc[0]
    X = sm.add_constant(data[["t", "x"]]).to_numpy()
    pull, rest = np.linalg.pinv(X)[1], np.eye(120) - X @ np.linalg.pinv(X)
    G = [
        rest[:, g == k] @ np.linalg.solve(rest[g == k][:, g == k], pull[g == k]) for k in range(40)
    ]
    values = np.linalg.eigvalsh(np.array(G) @ np.array(G).T)
    df = values.sum() ** 2 / (values @ values)
    assert (found["upr"] - found["coef"]) / found["se"] == pytest.approx(stats.t.ppf(0.975, df))


@pytest.mark.parametrize("kind", ["precision", "unstated", "poisson", "binomial", "gamma"])
def test_an_interval_reads_the_new_rows_weight(kind, tmp_path):
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=2_500), np.exp(rng.uniform(2, 6, 2_500)).round()
    y, options = {
        "precision": (x + 9 * rng.normal(size=2_500) / w**0.5, {"weight_type": "precision"}),
        "unstated": (x + 9 * rng.normal(size=2_500) / w**0.5, {}),
        "poisson": (rng.poisson(w * np.exp(x / 2)) / w, {"family": kind}),
        "binomial": (rng.binomial(w.astype(int), 1 / (1 + np.exp(-x))) / w, {"family": kind}),
        "gamma": (rng.gamma(w, np.exp(x) / w), {"family": kind, "weight_type": "precision"}),
    }[kind]
    old, new = (
        pd.DataFrame({"x": x, "w": w, "y": y})[rows] for rows in (slice(600), slice(600, None))
    )
    rs.fit("y ~ .", old, sample_weight="w", cv=3, **options).save(tmp_path / "model", data=False)
    result = rs.load(tmp_path / "model")
    band = result.predict(new, "prediction")
    covered = (
        new.y.between(band["lwr"], band["upr"]).groupby(pd.qcut(new.w, 3), observed=True).mean()
    )
    assert covered.between(0.84, 0.96).all()
    with pytest.raises(rs.InputError, match="needs the column 'w'"):
        result.predict(new[["x"]], "prediction")
    with pytest.raises(rs.InputError, match="as an array"):
        rs.fit("y ~ x", old, sample_weight=old.w, cv=3, **options).predict(new, "prediction")


def test_a_log_link_that_runs_away_gets_a_ceiling_or_a_note(tmp_path):
    rng = np.random.default_rng(0)
    size = np.exp(1.2 * rng.normal(size=600))
    data = pd.DataFrame({"size": size, "y": size * rng.gamma(5, 0.2, 600)})
    result = rs.fit("y ~ size", data, family="gamma")
    assert result.fittedvalues.sum() == pytest.approx(data.y.sum(), rel=0.1)
    assert "Where size is far out" in str(result.notes)
    result.save(tmp_path / "model", data=False)
    assert_allclose(rs.load(tmp_path / "model").predict(data), result.fittedvalues)

    result = rs.fit("y ~ size", data, "lasso", family="gamma")
    ratio = result.fittedvalues.sum() / data.y.sum()
    assert ratio > 2 and f"{ratio:.3g} times the total" in str(result.notes)
    assert "where size is far out" in str(result.notes)
    assert not rs.fit("y ~ log(size)", data, family="gamma").notes
