"""A few wild values, or a change too small to see, must not move the default fit."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hard_cases import swapped_responses
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from raw_tables import FAMILIES, TUNING, WILD_KINDS, distance, raw_table, with_wild_values
from responses import simulated

import robustsel as rs
from robustsel.outliers.far_rows import Box
from robustsel.outliers.levers import Levers

tables, families = st.sampled_from(list(TUNING)), st.sampled_from(FAMILIES)
# A slipped decimal can pass for a sound value, so those are held to a rate.
CODES = [kind for kind in WILD_KINDS if kind != "slipped decimals"]


@settings(max_examples=30)
@given(tables, families, st.sampled_from(CODES), st.integers(0, 99))
def test_the_fit_is_near_the_one_without_the_wild_rows(name, family, kind, seed):
    data = raw_table(name, family, 250, seed)
    spoiled, count = with_wild_values(data, kind)
    right, found = (rs.fit("y ~ .", d, family=family) for d in (data[count:], spoiled))
    assert distance(right, found, data[count:]) < 0.35


@settings(max_examples=40)
@given(tables, families, st.integers(0, 10**6))
def test_no_wild_value_raises_anything_but_an_input_error(name, family, seed):
    rng = np.random.default_rng(seed)
    data = raw_table(name, family, rng.choice([12, 40, 150]), seed)
    numbers = data.select_dtypes("number").astype(float)
    for column in rng.choice(numbers.columns, rng.integers(1, 4)):
        rows = rng.choice(len(data), rng.choice([1, 2, 5]))
        numbers.loc[rows, column] = rng.choice([999, -999, 9999999, 1e30, 0, 1e-30])
    with warnings.catch_warnings(action="ignore", category=rs.DataWarning):
        try:
            result = rs.fit("y ~ .", data.assign(**numbers), family=family)
        except rs.InputError:
            return
    assert np.isfinite(result.params).all() and result.weights.any()


@pytest.mark.parametrize(
    "package, name, formula, column, value, rows, family",
    [
        ("causaldata", "nhefs", "wt82 ~ wt71 + age + sex + ht + qsmk", "age", 999, 5, "gaussian"),
        ("datasets", "airquality", "Ozone ~ Temp + Wind", "Temp", 9999, 1, "poisson"),
        ("datasets", "airquality", "Ozone ~ Temp + Wind", "Wind", -99, 3, "gamma"),
        ("MASS", "Pima.tr", "type ~ glu + bmi + age", "glu", 9999, 4, "binomial"),
    ],
)
def test_codes_are_flagged_and_leave_no_trace(
    r_data, package, name, formula, column, value, rows, family
):
    data = r_data(package, name).astype({column: float})
    wild = data.assign(**{column: data[column].mask(data.index <= rows, value)})
    right, found = (rs.fit(formula, d, family=family) for d in (data[rows:], wild))
    assert set(found.outliers) == {*right.outliers, *range(1, rows + 1)}
    assert_allclose(found.params, right.params, 1e-3, 1e-3)


@pytest.mark.parametrize("method", ["svr", "bagged_svr"])
def test_no_kernel_explains_a_code(method):
    data = raw_table("Auto", "gaussian", 200, 0)
    spoiled, count = with_wild_values(data, "five codes")
    right, found = (rs.fit("y ~ .", d, method) for d in (data[count:], spoiled))
    assert set(range(count)) <= set(found.outliers) and distance(right, found, data[count:]) < 0.2


def test_far_rows_on_the_line_stay_but_do_not_outweigh_the_rest():
    rng = np.random.default_rng(0)
    x = np.r_[rng.normal(size=197), 60, 80, -70]
    result = rs.fit("y ~ x", {"x": x, "y": x + rng.normal(size=200)})
    information = result.weights * x**2
    assert result.weights[197:].all()
    assert information[197:].sum() == pytest.approx(information[:197].sum(), rel=0.05)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["HousePrices", "CPS1985"])
def test_rounding_noise_and_reference_levels_change_nothing(name, family):
    data, rng = raw_table(name, family, 300, 0), np.random.default_rng(0)
    numbers, text = (
        data.iloc[:, :-1].select_dtypes("number"),
        data.select_dtypes(exclude=["number", "bool"]),
    )
    jittered = numbers + 1e-9 * numbers.std().to_numpy() * rng.normal(size=numbers.shape)
    relevelled = {c: pd.Categorical(text[c], sorted(set(text[c]))[::-1]) for c in text}
    first = rs.fit("y ~ .", data, family=family)
    for change in (jittered, relevelled):
        other = rs.fit("y ~ .", data.assign(**change), family=family)
        assert other.outliers.equals(first.outliers)
        # A term on the edge of the list may fall on either side.
        chances = [fit.evidence()["probability"] for fit in (first, other)]
        assert (chances[0] - chances[1]).abs().max() < 0.05
        assert distance(first, other, data) < (0.02 if other.selected == first.selected else 0.1)


@pytest.mark.parametrize("level", ["CAN", "UK"])
def test_counts_with_a_long_tailed_column_do_not_collapse(r_data, level):
    formula = f"interlocks ~ assets + sector + relevel(nation, '{level}')"
    result = rs.fit(formula, r_data("carData", "Ornstein"), family="poisson")
    assert result.rsquared > 0.45 and len(result.outliers) < 5


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_long_tail_keeps_its_total_and_codes_beyond_it_go(r_data, family):
    costs = r_data("sampleSelection", "RandHIE")[::3]
    codes = np.arange(len(costs)) % 100 == 0
    data = costs.assign(meddol=costs.meddol.mask(codes, 999_999))
    result = rs.fit("meddol ~ coins + xage + female + disea", data, family=family, cv=2)
    assert result.fittedvalues.mean() == pytest.approx(costs.meddol.mean(), rel=0.07)
    assert set(costs.index[codes]) <= set(result.outliers)
    assert any("of the total" in note for note in result.notes)
    assert "off the scale" in result.plot_calibration().get_legend_handles_labels()[1][0]


@pytest.mark.parametrize("sign", [1, -1])
def test_errors_beside_a_response_that_is_mostly_one_value(sign):
    rng = np.random.default_rng(1)
    x, wrong = rng.normal(size=1_200), rng.random(1_200) < 0.15
    y = np.clip(13 + 4 * x + 4 * rng.normal(size=1_200), 0, 10)
    y += wrong * y.std() * rng.uniform(4, 10, 1_200)
    with pytest.warns(rs.DataWarning, match="no one line"):
        flagged = rs.fit("y ~ x", {"x": x, "y": sign * y}).weights == 0
    assert flagged[wrong].mean() > 0.95 and flagged[~wrong].mean() < 0.01


@pytest.mark.parametrize(
    "options", [{}, {"family": "gamma"}, {"family": "poisson"}, {"method": "svr"}], ids=str
)
def test_the_score_divides_the_flagged_rows_from_the_rest_and_orders_them(options):
    data = raw_table("Hitters", "gaussian", 300, 0)
    data.loc[:5, "y"] *= [20, 90, 40, 60, 30, 50]
    result = rs.fit("y ~ .", data, **options)
    score = result.diagnostics()["score"]
    assert len(result.outliers) >= 5 and score.index[score >= 0].equals(result.outliers)
    lines = str(result.summary()).partition("worst first")[2].splitlines()[3:6]
    assert [int(line.split()[0]) for line in lines] == list(score.nlargest(3).index)


def test_slipped_decimals_seldom_move_the_fit():
    moved = []
    for seed, name in enumerate(TUNING):
        data = raw_table(name, FAMILIES[seed % len(FAMILIES)], 250, seed)
        spoiled, count = with_wild_values(data, "slipped decimals")
        family = FAMILIES[seed % len(FAMILIES)]
        right, found = (rs.fit("y ~ .", d, family=family) for d in (data[count:], spoiled))
        moved.append(distance(right, found, data[count:]) > 0.35)
    assert np.mean(moved) <= 0.2


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_code_is_flagged_only_if_its_column_matters(family):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(5, 1, (300, 3)), columns=["a", "b", "idle"])
    data["y"] = rng.poisson(np.exp(1 + 0.3 * data.a + 0.2 * data.b))
    data.loc[[0, 1], "a"], data.loc[[2, 3], "idle"] = 999, 999
    result = rs.fit("y ~ .", data, family=family)
    assert list(result.outliers.intersection(range(4))) == [0, 1]
    assert set(result.cells.row) >= {0, 1, 2, 3} and result.selected == ["a", "b"]
    assert list(result.check(data[:4]).flagged) == [True, True, False, False]
    # A fit that has a slope for every column cannot keep them.
    assert set(rs.fit("y ~ .", data, family=family, lam=0).outliers) >= {0, 1, 2, 3}


@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ a + b + idle", {"sample_weight": "w"}),
        ("y ~ a + b + idle", {"groups": "site"}),
        ("y ~ a + b + idle", {"time": "day"}),
        ("y ~ a + gappy + idle", {"missing": "impute"}),
        ("y ~ a + b + idle | site", {}),
    ],
)
def test_a_code_in_an_idle_column_keeps_its_row_with_other_features(formula, options, tmp_path):
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(5, 1, (300, 3)), columns=["a", "b", "idle"])
    data = data.assign(y=data.a + data.b + rng.normal(size=300), w=rng.uniform(1, 2, 300))
    data = data.assign(site=data.index % 30, day=data.index, gappy=data.b.mask(data.index > 280))
    data.loc[[0, 1], "a"], data.loc[[2, 3], "idle"] = 999, 999
    result = rs.fit(formula, data, **options)
    assert list(result.outliers) == [0, 1] and "idle" not in result.selected
    result.save(tmp_path / "model")
    assert list(rs.load(tmp_path / "model").check(data).flagged[:4]) == [True, True, False, False]


def test_an_impossible_value_is_flagged_unless_its_response_bears_it_out():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 200)
    result = rs.fit("y ~ x", {"x": x, "y": 2 * x + rng.normal(size=200)})
    new = pd.DataFrame({"x": [-3.0, -3.0, -3.0], "y": [-6.0, 10.0, np.nan]})
    assert list(result.check(new).flagged) == [False, True, True]


@pytest.mark.parametrize("rows, columns", [(300, 3), (90, 15)])
def test_a_code_that_is_only_listed_does_not_narrow_an_interval(rows, columns):
    rng = np.random.default_rng(2)
    data = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    data["y"] = 2 * data.x0 + rng.normal(size=rows)
    coded = rs.fit("y ~ .", data.assign(x1=data.x1.mask(data.index < 2, 999)))
    assert not {0, 1} & set(coded.outliers)
    right = rs.fit("y ~ .", data[2:]).effect().se["x1"]
    assert coded.effect().se["x1"] == pytest.approx(right, rel=0.1)
    assert coded.effect("x1").se["x1"] == pytest.approx(right, rel=0.2)


@pytest.mark.parametrize("jitter", [0, 1e-9])
@pytest.mark.parametrize("code", [0, -1, -9])
def test_a_code_with_no_wide_gap_before_it_is_flagged(code, jitter):
    rng = np.random.default_rng(3)
    x = rng.uniform(25, 45, 400).round()
    y = 0.15 * x + rng.normal(size=400) * 2
    x[:6] = code
    result = rs.fit("y ~ x", {"x": x + jitter * rng.normal(size=400), "y": y})
    assert list(result.outliers) == list(range(6))


@pytest.mark.parametrize("seed", range(4))
def test_a_tail_in_which_the_line_levels_off_is_kept(seed):
    rng = np.random.default_rng(seed)
    x = rng.exponential(size=400) ** 1.5
    result = rs.fit("y ~ x", {"x": x, "y": np.minimum(x, 2) + 0.3 * rng.normal(size=400)})
    assert len(result.outliers) <= 4


@pytest.mark.parametrize("seed", range(4))
def test_far_rows_with_the_commoner_class_are_no_tail(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(500, 6))
    y = rng.random(500) < 1 / (1 + np.exp(-0.5 - 1.5 * X[:, :4].sum(axis=1)))
    X[:50, :4], y[:50] = X[:50, :4] - 3, True
    result = rs.AWLasso(y, X, family="binomial").fit()
    assert np.isin(range(50), result.outliers).mean() > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_curve_takes_back_no_swapped_response(seed):
    assert swapped_responses(seed, "gam")


@pytest.mark.parametrize("seed", range(4))
def test_repeated_samples_in_a_wide_table_do_not_make_errors_predictable(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 12)) @ rng.normal(size=(12, 400)) / 3 + rng.normal(size=(150, 400))
    X[-8:] = X[-16:-8]
    y = X[:, :15].sum(axis=1) / 4 + rng.normal(size=150)
    y[:18] += rng.uniform(15, 25, 18)
    assert set(range(18)) <= set(rs.AWLasso(y, X).fit().outliers)


@pytest.mark.parametrize("seed", range(4))
def test_a_column_that_only_sets_the_tied_responses_apart_still_matters(seed):
    rng = np.random.default_rng(seed)
    X = np.c_[rng.lognormal(-0.7, 0.8, 300), rng.normal(size=300)]
    at_limit = np.log(X[:, 0]) + rng.normal(size=300) / 2 > -0.7
    y = np.where(at_limit, 100, 70 + 5 * X[:, 1] + 5 * rng.normal(size=300))
    row = np.argmin(at_limit)
    right = rs.AWLasso(np.delete(y, row), np.delete(X, row, 0)).fit().params["x1"]
    X[row, 0] = 80
    assert rs.AWLasso(y, X).fit().params["x1"] > right / 2 > 1


def test_a_lever_has_an_extreme_prediction_and_an_ordinary_response():
    rule = Levers(np.ones(1), predicted=0, observed=0, reach=4, move=0.5)
    x, y = np.array([[6, 0], [-6, 1], [6, 5], [6, -8], [2, 0]], float).T
    block = SimpleNamespace(sample=SimpleNamespace(X=x[:, None], y=y))
    assert rule.holds(block).tolist() == [True, True, False, False, False]


def test_amounts_that_are_ten_times_too_large_do_not_pass_for_a_tail():
    draws = (simulated("gamma", 300, 4, "slipped", seed) for seed in range(40, 120))
    found = [
        len(rs.fit("y ~ .", data, family="gamma").outliers) > wrong.sum() / 5
        for data, _, wrong in draws
    ]
    assert np.mean(found) > 0.88


@given(st.integers(0, 999), st.sampled_from([2, 5]))
def test_a_box_finds_the_same_cells_with_and_without_their_gaps(seed, columns):
    X = np.random.default_rng(seed).standard_t(2, (60, 5)) * [1, 0, 1, 10, 1]
    box = Box.around(X, np.arange(columns), np.ones(60), 1.5)
    assert np.array_equal(box.outside(X), box.gaps(X).T > 1) and box.outside(X).any()
