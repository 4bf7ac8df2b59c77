"""Cases that come out right on nearly every draw. The ablation benchmark has them too."""

from math import inf

import numpy as np
import pytest
import real_tables
from hard_cases import CASES, local_errors, tips_with_levers
from responses import simulated

import robustsel as rs
from robustsel.outliers.settings import SETTINGS

GAMBLES = ("shaped weights",)  # its errors hold half of the weight


def mostly_holds(case):
    seeds = range(3, 19 if case.startswith("clean") else 7)
    return sum(bool(CASES[case](seed)) for seed in seeds) >= 0.75 * len(seeds)


@pytest.mark.parametrize("case", [case for case in CASES if case not in GAMBLES])
def test_it_comes_out_right_on_most_draws(case):
    assert mostly_holds(case)


@pytest.mark.parametrize(
    "options", [{"family": "gamma"}, {"method": "gam"}, {"method": "svr"}], ids=str
)
def test_local_errors_are_found_by_the_other_fits_too(options):
    assert all(local_errors("site", seed, **options) for seed in (4, 5))


@pytest.mark.parametrize(
    "case, rule, off",
    [
        ("rare_level", "agreeing_rows", inf),
        ("good_leverage", "harmless", -inf),
        ("sparse_leverage", "beside_middle", 0),
        ("bystanders", "bystander_harm", -inf),
        ("simulated 100 300 4 cells 0.25", "kept_shares", (0.5,)),
        ("long_tail", "tail_price", 1e9),
        ("error_in_a_regime", "regime_price", 1e9),
        ("code_for_one_group", "regime_reach", inf),
        ("local_errors site", "local_share", 0),
        ("cluster_of_errors 2 1", "cluster_shifts", (inf, inf)),
        ("cluster_of_errors 5 0.2", "cluster_shifts", (inf, inf)),
        ("step band", "step_crowd", inf),
        ("blurred_cells 25", "ordinary_responses", (0, 1)),
        ("unit_at_one_site 25 0.4", "harm_beyond_a_gap", inf),
        ("lagged_errors", "random_part", (inf, 0)),
        ("responders", "local_place", 1),
        ("noisy_level", "local_ratios", (0, 0)),
        ("deciding_slip", "slip", (inf, inf)),
        ("deciding_slip", "code_odds", (-inf, -inf)),
        ("crowd_of_slips", "tail_gap", inf),
        ("far_group", "following_errors", inf),
        ("amounts_beside_a_heap", "amount_spread", inf),
        ("responses_in_thousands", "predicted_batch", -inf),
        ("strays_beside_a_curve", "gap_price", 0),
        ("errors_in_a_tail", "harm_in_tail", inf),
        ("levers", "lever_harm", inf),
        ("precise 45 6", "narrow_span", 1e30),
        ("shifted_in_x precise", "precise_fit", inf),
        ("two_kinds_of_error", "two_causes", inf),
        ("simulated 400 8 2 shifted 0.2", "cluster_share", inf),
        ("simulated 200 8 4 cluster 0.35", "voting_reach", 1e9),
        ("simulated 200 8 4 correlated 0.3", "beyond_kept", inf),
        ("simulated 200 20 10 shifted 0.35", "followed", 0),
        ("simulated 100 300 6 shifted 0.2", "kept_shares", (0.5,)),
    ],
)
def test_it_fails_without_its_rule(case, rule, off, monkeypatch):
    assert mostly_holds(case)
    monkeypatch.setattr(SETTINGS, rule, off)
    assert not mostly_holds(case)


def test_a_far_value_that_many_rows_share_is_a_level(r_data, monkeypatch):
    """A tenth of the anglers have the same high catch rate, and most of them take a charter."""
    data = r_data("Ecdat", "Fishing")
    formula = "I(mode == 'charter') ~ pbeach + pboat + cbeach + cboat + income"
    assert len(rs.fit(formula, data, family="binomial").outliers) < 5
    monkeypatch.setattr(SETTINGS, "level_share", 1.0)
    assert len(rs.fit(formula, data, family="binomial").outliers) > 50


@pytest.mark.parametrize(
    "family, kind",
    [(f, "leverage") for f in ("binomial", "poisson", "gamma")] + [("poisson", "inflated")],
)
@pytest.mark.parametrize("rows", [500, 9_000])
def test_the_default_finds_the_columns_and_the_rows(family, kind, rows):
    data, slopes, wrong = simulated(family, rows, 12, kind, seed=4)
    result = rs.fit("y ~ .", data, family=family)
    flagged = data.index.isin(result.outliers)
    assert set(result.selected) >= set(slopes.index[slopes != 0])
    assert (result.evidence()["probability"] > 0.9).equals(slopes != 0)
    assert flagged[wrong].mean() > 0.9 and flagged[~wrong].mean() < 0.01
    oracle = rs.fit(
        "y ~ .", data.loc[~wrong, [*result.selected, "y"]], "lasso", family=family, lam=0
    )
    gaps = (result.params[oracle.params.index] - oracle.params) / oracle.inference().se
    assert (gaps.drop(slopes.index[slopes == 0], errors="ignore").abs() < 1).all()


def test_flipped_labels_are_counted_though_few_can_be_named():
    data, slopes, wrong = simulated("binomial", 3_000, 6, "flipped")
    result = rs.fit("y ~ .", data, family="binomial")
    assert (result.params[1:] - slopes).abs().max() < 0.3 and "labels flipped" in str(
        result.summary()
    )
    assert 0.1 < data.index[wrong].isin(result.outliers).mean() < 0.5


def test_responses_that_are_ten_times_larger_at_one_level_are_no_batch(r_data, monkeypatch):
    """One of the seven specimens has far more of the substance."""
    data = r_data("MASS", "coop")
    assert len(rs.fit("Conc ~ .", data).outliers) < 5
    monkeypatch.setattr(SETTINGS, "predicted_batch", inf)
    assert len(rs.fit("Conc ~ .", data).outliers) > 30


@pytest.mark.parametrize("method", ["awlasso", "gam"])
def test_errors_that_pass_for_another_unit_do_not_hide_the_others(method):
    """Some shifted responses are 2.54 times their expected value, and x says which those are."""
    for seed in range(6, 10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1000, 3))
        y = (70 + 20 * X[:, 0] + 3 * rng.normal(size=1000)).round(2)
        y[:150] += y.std() * rng.uniform(4, 10, 150)
        result = rs.fit("y ~ a + b + c", dict(zip("abcy", [*X.T, y])), method)
        assert not result.weights[:150].any()


def test_a_batch_is_found_whatever_its_share():
    for count in range(12, 70, 7):
        rng = np.random.default_rng(count)
        X = 170 * np.exp(0.1 * rng.normal(size=(400, 3)))
        y = X[:, 0] + 30 * rng.normal(size=400)
        X[:count, 0] /= 2.54
        assert (rs.AWLasso(y, X).fit().weights[:count] == 0).mean() > 0.9


def test_levers_are_judged_alike_by_the_fit_and_by_its_saved_check(tmp_path):
    data, wrong = tips_with_levers(0)
    result, right = (rs.fit("tip ~ .", own) for own in (data, data.drop(wrong)))
    assert (result.fittedvalues - right.fittedvalues).std() < 0.05 * data.tip.std()
    result.save(tmp_path / "model", data=False)
    generous = data.loc[wrong].assign(tip=10.0)  # as large a bill, with a tip that follows it
    for model in (result, rs.load(tmp_path / "model")):
        assert not model.check(data.loc[wrong])["weight"].any()
        assert model.check(generous)["weight"].all()


@pytest.mark.parametrize("signal", [1, 30, 1000])
def test_errors_are_found_however_strong_the_signal(signal):
    for seed, errors in enumerate([1, 3, 15, 60]):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 3))
        y = signal * X[:, 0] + rng.normal(size=400)
        y[:errors] += rng.uniform(10, 40, errors) * rng.choice([-1, 1], errors)
        assert list(rs.AWLasso(y, X).fit().outliers) == list(range(errors))


@pytest.mark.parametrize("name, fold", [("Guns", 0), ("Crime", 1), ("Boston", 1)])
def test_a_large_cluster_is_not_taken_for_a_bystander(name, fold):
    """These tables have a genuine far group, which can cost a fit more for each of its rows."""
    for seed in (1, 6, 12):
        data, wrong = real_tables.spoiled(real_tables.split(name, fold)[0], "leverage", seed)
        assert (rs.fit("y ~ .", data).weights[wrong] == 0).mean() > 0.9
