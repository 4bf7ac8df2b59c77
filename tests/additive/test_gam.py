"""The additive model finds shapes, keeps its parts apart, and resists spoiled rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.datasets import make_friedman1

import robustsel as rs
from robustsel.additive import fit as fitting
from robustsel.additive import search
from robustsel.additive.basis import Axis
from robustsel.sklearn import RobustSelector


def friedman(n, p, seed=0):
    X, y = make_friedman1(n, p, noise=1, random_state=seed)
    return pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(p)]).assign(y=y)


def error(result, data):
    return np.sqrt(np.mean((result.predict(data) - data.y) ** 2))


@pytest.fixture(scope="module")
def spoiled():
    data = friedman(600, 10)
    return rs.fit("y ~ .", data.assign(y=data.y + 30 * (data.index < 60)), "gam", cv=3)


def test_it_finds_lines_curves_and_pairs_among_spoiled_rows(spoiled):
    shapes = spoiled.terms["shape"]
    assert shapes[["x1:x2", "x3", "x4"]].tolist() == ["pair", "curve", "line"]
    assert spoiled.selected == ["x1", "x2", "x3", "x4", "x5"]
    assert spoiled.terms["size"].is_monotonic_decreasing
    assert set(spoiled.outliers) == set(range(60)) and error(spoiled, friedman(999, 10, 1)) < 1.2
    assert (spoiled.evidence()["probability"] > 0.9).tolist() == [True] * 5 + [False] * 5


def test_parts_average_zero_add_up_and_a_pair_holds_only_its_own(spoiled):
    parts = spoiled.predict(which="terms")
    assert_allclose(parts.sum(axis=1), spoiled.fittedvalues)
    kept, data = parts[60:].drop(columns="Intercept"), friedman(600, 10)[60:]
    assert_allclose(kept.mean(), 0, atol=1e-9)
    assert_allclose(kept.std(ddof=0), spoiled.terms["size"])
    for column in ("x1", "x2"):
        trend = np.polyval(np.polyfit(data[column], kept["x1:x2"], 4), data[column])
        assert trend.std() < 0.1 * kept["x1:x2"].std()
    assert_frame_equal(spoiled.predict(data, which="terms"), parts[60:])


def test_no_curve_runs_away_and_check_covers_those_rows(spoiled, tmp_path):
    spoiled.save(tmp_path / "model", data=False)
    result, new = rs.load(tmp_path / "model"), friedman(3, 10, 2).assign(x3=[0.5, 50, 1e9])
    with pytest.warns(rs.DataWarning, match="'x3'"):
        assert result.predict(new).between(0, 35).all()
    assert result.check(new.drop(columns="y"))["flagged"].tolist() == [False, True, True]
    assert_frame_equal(result.evidence(), spoiled.evidence())
    assert len(result.plot_terms(["x3", "x1:x2"]).axes) == 3


def test_the_band_covers_the_true_curve():
    covered = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        x = rng.uniform(0, 6, 300)
        result = rs.GAM(np.sin(x) + rng.normal(size=300) / 2, x).fit()
        part, X = result._fit.parts[0], x[:, None]
        covered.append(
            np.abs(part.values(X) - np.sin(x) + np.sin(x).mean()) < 1.96 * part.errors(X)
        )
    assert 0.85 < np.mean(covered) < 0.995


@pytest.mark.parametrize("seed", range(4))
def test_a_straight_truth_gives_a_straight_fit(seed):
    made = rs.datasets.contaminated(400, 8, 0.1, seed=seed)
    result = rs.fit("y ~ .", made.data, "gam")
    bends = result.terms.query("shape != 'line'")["size"]
    assert bends.sum() < 0.3 or len(bends) == 0
    assert (result.fittedvalues - rs.fit("y ~ .", made.data).fittedvalues)[
        result.weights > 0
    ].std() < 0.25


def test_many_weak_slopes_are_predicted_nearly_as_well_as_by_the_linear_default():
    ratios = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(1150, 10))).add_prefix("x")
        data["y"] = data.sum(axis=1) / 6
        train, test = data[:150].assign(y=data.y[:150] + rng.normal(size=150)), data[150:]
        curved, line = (error(rs.fit("y ~ .", train, m), test) for m in ("gam", "awlasso"))
        ratios.append(curved / line)
    assert np.mean(ratios) < 1.27


def test_a_pair_that_the_rows_cannot_show_does_not_run_away(monkeypatch):
    """b is only true where a is, so their product is b again."""
    monkeypatch.setattr(search, "_gain", lambda *_: 1.0)  # so that every pair is offered
    monkeypatch.setattr(search, "LEAST_CHANCE", 0)
    rng = np.random.default_rng(0)
    a = rng.random(200) < 0.6
    b = a & (rng.random(200) < 0.5)
    data = pd.DataFrame({"a": a * 1, "b": b * 1, "y": 2 * a + 2 * b + rng.normal(size=200)})
    assert abs(rs.fit("y ~ .", data, "gam").predict({"a": [0], "b": [1]}).item() - 2) < 1


def test_a_wide_table_gets_the_linear_default():
    data = rs.datasets.contaminated(60, 100, 0).data
    result = rs.fit("y ~ .", data, "gam")
    assert_allclose(result.fittedvalues, rs.fit("y ~ .", data).fittedvalues)
    assert set(result.terms["shape"]) == {"line"} and "every term is a line" in str(
        result.summary()
    )


def test_s_asks_for_a_curve(table):
    result = rs.fit("y ~ . + s(c)", table, "gam")
    assert result.terms["shape"]["s(c)"] == "curve" and "c" not in result.selected
    with pytest.raises(rs.InputError, match="method='gam'"):
        rs.fit("y ~ s(c)", table)
    for formula in ("y ~ s(c, k=4)", "y ~ s(g)", "y ~ s(a):g", "y ~ a - 1"):
        with pytest.raises(rs.InputError, match="gam"):
            rs.fit(formula, table, "gam")


@pytest.mark.parametrize("family, most", [("binomial", 0.3), ("poisson", 0.12), ("gamma", 0.1)])
def test_families_with_an_offset(family, most):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.uniform(-1, 1, (1_500, 4)), columns=["a", "b", "c", "z"])
    eta, wrong = 1 + np.sin(4 * data.a) + data.b + data.z, rng.random(1_500) < 0.05
    data["y"] = {
        "binomial": rng.random(1_500) < 1 / (1 + np.exp(-eta)),
        "poisson": rng.poisson(np.exp(eta)) + 300 * wrong,
        "gamma": rng.gamma(5, np.exp(eta) / 5) * 500.0**wrong,
    }[family]
    result = rs.fit("y ~ a + b + c + offset(z)", data, "gam", family=family)
    assert (result.predict(data, which="linear") - eta).std() < most
    assert_allclose(result.predict(data, which="terms").sum(axis=1), result.predict(which="linear"))
    assert result.terms["shape"]["a"] == "curve" and len(result.plot_terms().axes) >= 2


def test_a_factors_reference_level_changes_nothing_and_it_can_pair():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(0, 3, 500), "g": rng.choice(["$a$", "b", "c"], 500)})
    data["y"] = np.sin(2 * data.x) * (data.g == "b") + (data.g == "c") + rng.normal(size=500) / 4
    result = rs.fit("y ~ .", data, "gam")
    other = rs.fit("y ~ .", data.assign(g=pd.Categorical(data.g, ["c", "b", "$a$"])), "gam")
    assert result.terms["shape"][["g", "x:g"]].tolist() == ["factor", "pair"]
    assert (result.fittedvalues - other.fittedvalues).std() < 0.02
    result.plot_terms().canvas.draw()


def test_a_term_of_several_columns_is_drawn_against_its_input(table):
    result = rs.fit("y ~ ns(a, 3) + b:g", table, "gam")
    assert "a" in [ax.get_xlabel() for ax in result.plot_terms().axes]


def test_tall_data_is_searched_in_part_and_fitted_in_full(monkeypatch):
    monkeypatch.setattr(fitting, "_SEARCHED_ROWS", 700)
    data = friedman(5_000, 6)
    result = rs.fit("y ~ .", data.assign(y=data.y + 30 * (data.index % 20 == 0)), "gam")
    assert set(result.outliers) >= set(range(0, 5_000, 20)) and len(result.outliers) < 265
    assert error(result, friedman(2_000, 6, 1)) < 1.07


def test_the_adapter_and_compare_take_it():
    data = friedman(300, 7)
    support = RobustSelector("gam").fit(data.drop(columns="y"), data.y).get_support(True)
    assert set(support) >= set(range(5))
    assert "Curves or interactions matter: gam" in str(
        rs.compare("y ~ .", data, ["lasso", "gam"], cv=2)
    )


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.floats(-1e6, 1e6).map(round), min_size=4, max_size=300, unique=True))
def test_features_are_cosines_of_a_rising_place_and_stay_bounded(values):
    X = np.sort(values)[:, None] * 1.0
    axis = Axis.of(0, np.arange(1), X, np.ones(len(X)))
    features, place = axis.features(X), np.interp(X[:, 0], axis.knots, axis.places)
    assert (np.diff(place) > 0).all() and place[0] == 0 and place[-1] == pytest.approx(1)
    assert_allclose(
        features[:, 1:], np.cos(np.pi * np.outer(place, 1 + np.arange(axis.cosines))), atol=1e-9
    )
    assert np.abs(axis.features(np.array([[-1e99], [1e99]]))).max() <= 1.5


@pytest.mark.parametrize("seed", range(3))
def test_an_exact_law_is_found_beside_a_column_that_sums_two_others(seed):
    data = pd.DataFrame(np.random.default_rng(seed).normal(size=(150, 6))).add_prefix("x")
    data = data.assign(total=data.x0 + data.x1, y=data.x0 - data.x1)
    assert_allclose(rs.fit("y ~ .", data, "gam").fittedvalues, data.y, atol=1e-5)


def test_a_gamma_curve_is_kept_when_it_can_pass_through_every_row():
    data = pd.DataFrame(np.random.default_rng(0).integers(1, 9, (150, 6))).add_prefix("x")
    result = rs.fit("y ~ .", data.assign(y=data.x0**2), "gam", family="gamma")
    assert result.selected == ["x0"]
    assert_allclose(result.fittedvalues, data.x0**2, rtol=1e-2)


@pytest.mark.parametrize("seed", range(3))
def test_a_pair_does_not_run_away_between_or_beyond_a_few_doses(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"dose": rng.choice([0, 0.001, 0.005, 0.05, 0.1, 0.2, 0.4, 0.75], 150)})
    data["treated"] = rng.integers(2, size=150)
    data["y"] = 10 * np.sqrt(data.dose) * (1 + data.treated) + rng.normal(size=150)
    new = pd.DataFrame({"dose": np.linspace(0, 1, 21).repeat(2), "treated": [0, 1] * 21})
    predicted = rs.fit("y ~ .", data, "gam").predict(new)
    assert_allclose(predicted, 10 * np.sqrt(new.dose) * (1 + new.treated), atol=8)
