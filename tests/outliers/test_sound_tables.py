"""Sound rows stay, whatever the noise is like, and errors among them still go."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import multivariate_t

import robustsel as rs
from robustsel.outliers.few_values import FewValues
from robustsel.outliers.ridge import RidgeBasis

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")


@given(st.integers(0, 10**6))
def test_the_evidence_for_more_rows_is_their_predictive_density(seed):
    rng = np.random.default_rng(seed)
    A, y = np.c_[np.ones(15), rng.normal(size=(15, 2))], rng.normal(size=(15, 1))
    some, every = (
        RidgeBasis.of(A[:n], 3, np.ones(n), n).log_evidence(A[:n], y[:n, 0], np.ones(n), 0, 1)
        for n in (12, 15)
    )
    coef, squares = np.linalg.lstsq(A[:12], y[:12, 0])[:2]
    shape = np.eye(3) + A[12:] @ np.linalg.inv(A[:12].T @ A[:12]) @ A[12:].T
    expected = multivariate_t(A[12:] @ coef, shape * squares[0] / 9, 9).logpdf(y[12:, 0])
    assert every - some == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "rows, sound",
    [
        ({1: 40, 2: 90, 3: 20, 4: 80, 5: 9, 9: 30}, [1, 2, 3, 4, 5]),
        ({0: 140, 1: 90, 2: 30, 3: 9, 4: 1, 99: 40}, [0, 1, 2, 3, 4]),
        ({0: 8, 1: 8, 3: 8, 10: 8, 30: 8, 100: 8}, [0, 1, 3, 10, 30, 100]),
        ({-9: 20, 1: 50, 2: 50, 3: 50}, [1, 2, 3]),
    ],
)
@pytest.mark.parametrize("unit", [1, 2.54])
def test_a_scale_holds_its_next_values_and_no_code(rows, sound, unit):
    y = np.repeat([*rows], [*rows.values()]) * unit
    assert FewValues.of(y, np.ones(len(y))).values / unit == pytest.approx(sound)


@pytest.mark.parametrize("method", ["awlasso", "gam", "bagged_svr"])
def test_a_rating_keeps_its_values_and_loses_its_codes(r_data, method):
    voters = r_data("carData", "BEPS")[:600].copy()
    voters.loc[:10, "Hague"] = 9
    assert list(rs.fit("Hague ~ .", voters, method).outliers) == list(range(1, 11))


@pytest.mark.parametrize("seed", range(3))
def test_rounding_is_no_error(seed):
    parts = np.random.default_rng(seed).uniform(0, 30, (300, 4))
    data = pd.DataFrame(parts.round(1)).add_prefix("x").assign(y=parts.sum(axis=1).round(1))
    data.loc[5, "y"] += 4
    assert list(rs.fit("y ~ .", data).outliers) == [5]


def test_a_small_experiment_keeps_its_rows_and_its_effect(r_data):
    plots = r_data("datasets", "npk").rename(columns={"yield": "y"})
    result = rs.fit("y ~ factor(block) + N + P + K", plots)
    assert not len(result.outliers) and "N" in result.selected
    rng, formula = np.random.default_rng(0), "y ~ factor(block) + N + P + K"
    draws = (2 * rng.normal(size=7)[plots.block] + rng.normal(size=24) for _ in range(60))
    assert np.mean([len(rs.fit(formula, plots.assign(y=y)).outliers) > 0 for y in draws]) < 0.15


@pytest.mark.parametrize("seed", range(4))
class TestRealEffects:
    def test_a_curve_through_three_doses(self, seed):
        means = np.repeat([0, 3, 0], 30)
        data = {"x": np.repeat([0, 1, 2], 30), "y": np.random.default_rng(seed).normal(means, 0.5)}
        assert np.abs(rs.fit("y ~ s(x)", data, "gam").fittedvalues - means).max() < 0.5

    @pytest.mark.parametrize("first", [0, 36])  # in draw 36, most of those rows are far out
    def test_a_column_that_is_rarely_above_zero(self, seed, first):
        rng = np.random.default_rng(first + seed)
        data = pd.DataFrame(rng.normal(size=(600, 4)), columns=list("abcy"))
        data["c"] = (rng.random(600) < 0.02) * rng.random(600)
        slope = rs.fit("y ~ .", data.assign(y=data.y + data.a + 10 * data.c)).params["c"]
        assert slope == pytest.approx(10, abs=2)

    def test_levels_that_hold_only_zeros(self, seed):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"g": rng.integers(40, size=800), "x": rng.normal(size=800)})
        data["y"] = rng.poisson(np.exp(0.5 + 0.5 * data.x)) * (data.g >= 8)
        result = rs.fit("y ~ x + factor(g)", data, family="poisson")
        assert result.evidence()["probability"].min() > 0.99
        assert result.fittedvalues[data.g < 8].mean() < 0.4

    def test_a_heap_of_wrong_counts_is_no_long_tail(self, seed):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame(rng.normal(size=(400, 2)), columns=["a", "b"])
        y = rng.poisson(np.exp(1 + 0.7 * data.a - 0.5 * data.b + 0.5 * rng.normal(size=400)))
        result = rs.fit("y ~ .", data.assign(y=y + 200 * (data.index < 20)), family="poisson")
        assert result.selected == ["a", "b"] and set(range(20)) <= set(result.outliers)

    def test_amounts_that_are_mostly_zero_keep_their_total(self, seed):
        rng = np.random.default_rng(seed)
        y = np.exp(6 + 1.3 * rng.normal(size=2000)).round() * (rng.random(2000) < 0.1)
        result = rs.AWLasso(y, rng.normal(size=(2000, 3)), family="poisson").fit()
        assert result.fittedvalues.sum() == pytest.approx(y.sum(), rel=0.1)


@pytest.mark.filterwarnings("ignore::robustsel.exceptions.ConvergenceWarning")
def test_a_response_that_spans_twenty_orders_of_magnitude(r_data):
    data = r_data("ggplot2", "faithfuld")
    for seed in range(4):
        assert len(rs.fit("density ~ .", data.sample(400, random_state=seed)).outliers) < 200


def test_the_calibration_plot_draws_the_fits_own_predictions(table):
    result = rs.fit("y ~ .", table)
    points = result.plot_calibration().containers[0].lines[0].get_xdata()
    assert np.mean(points) == pytest.approx(result.fittedvalues.mean(), abs=0.02)


def test_curves_do_not_reject_the_rows_that_the_line_took_back():
    def flagged(seed):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=40)
        data = pd.DataFrame({"x": x, "y": np.exp(x + 1.2 * rng.normal(size=40))})
        return [len(rs.fit("y ~ x", data, method).outliers) for method in ("awlasso", "gam")]

    line, curve = np.mean([flagged(seed) for seed in range(20)], axis=0)
    assert curve < line + 0.5


def test_a_heap_of_zeros_does_not_make_wrong_counts_a_long_tail():
    def found(seed):
        rng = np.random.default_rng(seed)
        X, wrong = rng.normal(size=(1_000, 3)), rng.random(1_000) < 0.08
        y = rng.poisson(np.exp(X[:, 0] / 2 - 0.5) * rng.gamma(0.7, 1 / 0.7, 1_000))
        y = np.where(wrong, (y + 1) * rng.integers(20, 50, 1_000), y)
        return np.mean(rs.AWLasso(y, X, family="poisson").fit().weights[wrong] == 0)

    assert np.mean([found(seed) for seed in range(8)]) > 0.9


def test_a_small_table_may_curve_in_a_long_tailed_column():
    def flagged(seed):
        rng = np.random.default_rng(seed)
        x = np.exp(1.5 * rng.normal(size=40))
        return len(rs.AWLasso(3 * np.log(x) + rng.normal(size=40) / 2, x).fit().outliers)

    assert np.mean([flagged(seed) for seed in range(12)]) < 1


def test_a_long_tail_in_x_whose_rows_cost_the_others_nothing_stays(r_data, tmp_path):
    """The largest states are far out in a dozen columns, which are nearly proportional."""
    roads = r_data("AER", "Fatalities").dropna().drop(columns=["state", "year"])
    result = rs.fit("emppopus ~ . - unempus - gsp", roads)
    assert len(result.outliers) <= 0.05 * len(roads)
    result.save(tmp_path / "model.npz")
    assert rs.load(tmp_path / "model.npz").check(roads).flagged.mean() <= 0.05


def test_the_highest_of_a_few_doses_is_no_wrong_cell(r_data):
    result = rs.fit("rate ~ .", r_data("datasets", "Puromycin"))
    assert not len(result.outliers) and len(result.selected) == 2


@pytest.mark.parametrize("seed", range(3))
def test_shares_that_add_up_to_their_fourth_decimal_hold_no_errors(seed):
    shares = np.random.default_rng(seed).dirichlet([4, 8, 8], 60).round(4)
    data = pd.DataFrame(shares, columns=["a", "b", "y"])
    assert (data.sum(axis=1) - 1).abs().gt(5e-5).sum() > 8
    assert not len(rs.fit("y ~ .", data).outliers)


@given(st.integers(0, 10**6), st.sampled_from([1e-4, 0.25, 2.54]))
def test_a_grid_is_found_however_sparse_the_values_are_on_it(seed, step):
    rng = np.random.default_rng(seed)
    assert FewValues.of(rng.integers(3_000, size=40) * step, np.ones(40)).step == pytest.approx(
        step
    )
    assert FewValues.of(rng.normal(size=40), np.ones(40)).step == 0


@pytest.mark.parametrize("seed", range(3))
def test_a_row_s_weight_never_rises_as_its_response_moves_away(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(30, 2))
    y, weights = X[:, 0] + rng.normal(size=30), []
    for miss in [*np.arange(2, 6, 0.2), 20]:
        y[0] = X[0, 0] + miss
        weights.append(np.asarray(rs.AWLasso(y, X).fit().weights)[0])
    assert weights[0] == 1 and weights[-1] == 0 and (np.diff(weights) <= 0).all()


def test_the_long_tail_of_ages_is_no_error_under_a_log_link(r_data):
    arrests = r_data("carData", "Arrests")
    for first in range(4):
        assert len(rs.fit("age ~ .", arrests[first::13], family="poisson").outliers) <= 8


def test_the_lives_at_the_lowest_voltage_are_no_batch_in_another_unit(r_data):
    assert not len(rs.fit("volt ~ time + cens", r_data("boot", "hirose")).outliers)


@pytest.mark.parametrize("seed", range(3))
def test_rows_with_a_tied_response_help_to_find_bad_leverage(seed):
    rng = np.random.default_rng(seed)
    X, wrong = rng.normal(size=(400, 4)), np.arange(400) < 60
    y = np.maximum(X[:, :3].sum(axis=1) / 3 + rng.normal(size=400) - 1, 0)
    X[wrong, :3] += rng.uniform(4, 8, (60, 3))
    y[wrong] -= y.std() * rng.uniform(2, 4, 60)
    flagged = np.isin(np.arange(400), rs.AWLasso(y, X).fit().outliers)
    assert flagged[wrong].mean() > 0.8 and flagged[~wrong].mean() < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_heap_alone_makes_no_coarse_grid(seed):
    """Half of the rates are 100, and a third of the others happen to be whole."""
    rng = np.random.default_rng(seed)
    y = np.r_[np.full(150, 100), rng.integers(1, 100, 50), rng.integers(10, 1_000, 100) / 10]
    assert FewValues.of(y, np.ones(300)).step == pytest.approx(0.1)


@pytest.mark.parametrize("rows", [slice(None), slice(1, None, 2), slice(400, None)])
def test_a_tight_heap_of_low_salaries_does_not_outvote_the_others(r_data, rows):
    data = r_data("openintro", "mlb")[rows]
    for seed in range(4):
        rounded = data.assign(salary=data.salary * (1 + seed * 1e-13))
        result = rs.fit("salary ~ position", rounded.sample(frac=1, random_state=seed))
        assert len(result.outliers) <= len(data) / 100


@pytest.mark.parametrize("floor", [0, 400])
def test_amounts_that_crowd_about_zero_are_no_heap_as_those_above_a_floor_are(floor):
    rng = np.random.default_rng(0)
    amounts = np.exp(5 * rng.normal(size=400))
    result = rs.fit("y ~ x", {"y": floor + amounts, "x": rng.normal(size=400)})
    assert (result._fit.outlier_model.tied is not None) == bool(floor)


@pytest.mark.parametrize("whole", [1, 100])
@pytest.mark.parametrize("seed", [0, 1, 3])
def test_shares_that_crowd_at_both_ends_keep_the_rows_between_them(whole, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(400, 6))).add_prefix("x")
    mean = 1 / (1 + np.exp(-(2**0.5) * (data.x0 + data.x1)))
    result = rs.fit("y ~ .", data.assign(y=whole * rng.beta(0.3 * mean, 0.3 * (1 - mean))))
    assert len(result.outliers) <= 4


@pytest.mark.parametrize("strays", [[8, 17], [-2, -44], [26]])
def test_one_stray_value_makes_no_room_on_a_scale_for_the_next(strays):
    y = np.r_[
        np.repeat([1.0, 2, 3, 6 if len(strays) == 1 else 4, 5][: 3 + len(strays)], 10), strays
    ]
    assert FewValues.of(y, np.ones(len(y))).holds(y)[[0, -len(strays) - 1, -1]].tolist() == [
        1,
        1,
        0,
    ]


def test_newcombs_two_bad_timings_of_light_are_flagged(r_data):
    data = r_data("MASS", "newcomb")
    result = rs.fit("dat ~ 1", data)
    assert sorted(data.dat[result.outliers]) == [-44, -2]
    assert result.params["Intercept"] == pytest.approx(27.75, abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_a_level_with_a_large_effect_is_no_leverage_cluster(seed):
    rng = np.random.default_rng(seed)
    level = rng.choice(list("abcde"), 600, p=[0.08, 0.23, 0.23, 0.23, 0.23])
    # Most rows of the first level are high, and the others are as low as any.
    high = (level == "a") & (rng.random(600) < 0.6)
    y = np.where(high, rng.normal(8, 2, 600), rng.normal(size=600))
    model = rs.fit("y ~ level", {"y": y, "level": level})._fit.outlier_model
    assert model.leverage.cluster is None


@pytest.mark.parametrize("decimals", [2, 3, 4, 5])
def test_a_rounded_sum_is_left_alone_in_single_precision(decimals):
    shares = np.random.default_rng(decimals).dirichlet([4, 8, 8, 3, 2], 400).round(decimals)
    for stored in (shares, shares.astype(np.float32)):
        assert len(rs.AWLasso(stored[:, 0], stored[:, 1:]).fit().outliers) <= 4


@pytest.mark.parametrize("seed", range(5))
def test_the_step_of_a_converted_amount_is_found_from_seven_digits(seed):
    whole = np.random.default_rng(seed).integers(1, 3_000, 400)
    y = (whole * 111 / 62).astype(np.float32).astype(float)
    found = FewValues.of(y, np.ones(400))
    assert found.step == pytest.approx(111 / 62, rel=1e-6)
    assert not found.is_off_grid(y).any()
