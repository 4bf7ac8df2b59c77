"""Which terms matter, as a user meets it."""

import tracemalloc

import hard_cases
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from raw_tables import FAMILIES, raw_table, with_shuffled_columns
from responses import drawn, simulated

import robustsel as rs
from robustsel.evidence import ridge_fit


def normal_table(n, p, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(size=(n, p))).add_prefix("x"), rng


@pytest.mark.parametrize("family", FAMILIES)
def test_shuffled_columns_are_hardly_ever_selected(family):
    junk = 0
    for name in ("Auto", "CPS1985", "HousePrices", "Sacramento", "wage2"):
        data = with_shuffled_columns(raw_table(name, family, 1_000, 0), 20, 0)
        found = rs.fit("y ~ .", data, family=family).evidence()
        junk += found["selected"].filter(like="junk").sum()
        assert found["signal"].filter(like="x_").notna().any()
    assert junk <= 4


@pytest.mark.parametrize("method", ["awlasso", "lasso", "lad_lasso", "wlad_lasso", "sparse_lts"])
def test_every_linear_method_finds_the_true_terms(method):
    data = rs.datasets.contaminated(share=0 if method == "lasso" else 0.1, kind="vertical").data
    result = rs.fit("y ~ .", data, method)
    found = result.evidence()
    assert list(found) == ["probability", "selected", "signal"]
    assert list(found.index[found["signal"].notna()]) == ["x1", "x2", "x3", "x4"]
    assert list(found.index[found["selected"]]) == result.selected
    assert found["probability"][4:].max() < 0.5


@pytest.mark.parametrize("family", FAMILIES[1:])
@pytest.mark.parametrize("options", [{}, {"criterion": "bic"}, {"method": "lasso"}], ids=str)
def test_every_family_finds_the_true_terms(family, options):
    data, slopes, _ = simulated(family, 500, 10)
    found = rs.fit("y ~ .", data, family=family, **options).evidence()
    assert (found["probability"] > 0.9).equals(slopes != 0)


def test_near_copies_share_a_signal_and_the_summary_names_them():
    data, rng = normal_table(300, 40)
    for k in range(3):
        data[f"copy{k}"] = data.x0 + rng.normal(size=300) / 300
    result = rs.fit("y ~ .", data.assign(y=data.x0 + data.x1 + rng.normal(size=300)))
    found = result.evidence().loc[["x0", "copy0", "copy1", "copy2"]]
    assert found["signal"].nunique(dropna=False) == 1 and found["signal"].notna().all()
    assert found["probability"].between(0.12, 0.45).all() and found["selected"].sum() == 1
    assert " or " in str(result.summary()).partition("Terms")[2].partition("Intercept")[0]
    assert "one of these" in [text.get_text() for text in result.plot_evidence().texts]


def test_the_order_of_rows_and_columns_does_not_matter():
    data = raw_table("Hitters", "gaussian", 300, 0)
    first, second = (rs.fit("y ~ .", d).evidence() for d in (data, data.iloc[::-1, ::-1]))
    pd.testing.assert_frame_equal(second.loc[first.index], first, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_a_factor_comes_and_goes_whole_under_any_coding(family):
    data, rng = normal_table(400, 3)
    data = data.assign(g=rng.choice(list("abcde"), 400), h=rng.choice(list("uvw"), 400))
    eta = data.x0 / 2 + 1.5 * (data.g == "c")
    data["y"] = eta + rng.normal(size=400) if family == "gaussian" else drawn(family, eta, rng)
    fits = [
        rs.fit(f"y ~ x0 + x1 + x2 + h + {coded}", data, family=family)
        for coded in ("g", "relevel(g, 'c')", "C(g, Sum)")
    ]
    for fit in fits:
        assert len(fit.selected) == 5 and np.count_nonzero(fit.params[1:]) == 5
        assert_allclose(fit.fittedvalues, fits[0].fittedvalues, 1e-5, 1e-5)
        assert_allclose(fit.evidence()["probability"], fits[0].evidence()["probability"], atol=1e-6)
    assert str(fits[0].summary()).count("\ng") == 5


def test_a_dense_truth_gets_a_dense_fit_and_weak_terms_are_marked():
    data, rng = normal_table(100, 50)
    strong = rs.fit("y ~ .", data.assign(y=data.iloc[:, :40].sum(axis=1) + rng.normal(size=100)))
    assert (strong.params[1:41] > 0.4).all()
    data, rng = normal_table(200, 100)
    weak = rs.fit("y ~ .", data.assign(y=data.sum(axis=1) / 9 + rng.normal(size=200)))
    assert weak.lam < 1 and "for prediction" in str(weak.summary(max_rows=None))
    assert len(weak.selected) > (weak.evidence()["probability"] > 2 / 3).sum() + 10


def test_the_path_starts_empty_and_holds_the_fit(table):
    result = rs.fit("y ~ .", table)
    path = result.path
    assert not path.iloc[0, 1:].any() and path.index.is_monotonic_decreasing
    assert_allclose(path.loc[result.lam], result.params)
    assert result.tuning["selected"].is_monotonic_increasing


@pytest.mark.parametrize("family", FAMILIES)
def test_each_slope_is_the_likelihoods_own_but_for_a_light_ridge(family):
    data, slopes, _ = simulated("poisson" if family == "gaussian" else family, 4_000, 6)
    if family == "gaussian":
        data["y"] = data.iloc[:, :6] @ slopes + np.random.default_rng(1).normal(size=4_000)
    result = rs.fit("y ~ .", data, family=family)
    free = rs.fit("y ~ .", data[[*result.selected, "y"]], family=family, lam=0)
    assert_allclose(result.params[free.params.index], free.params, 0.01, 0.003)


def test_a_penalty_factor_forces_a_term_in_or_raises_its_bar(table):
    result = rs.fit("y ~ .", table, penalty_factor={"c": 0, "b": 1e3})
    assert result.evidence().loc[["c", "b"], "probability"].tolist() == [1, 0]
    assert "c" in result.selected and "b" not in result.selected
    assert "forced in" in str(result.summary())


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_bounds_hold_and_slack_ones_change_nothing(family):
    data, slopes, _ = simulated("poisson", 400, 8)
    free, slack = (rs.fit("y ~ .", data, family=family, bounds=b) for b in (None, (-50, 50)))
    assert_allclose(slack.params, free.params)
    null = slopes.index[slopes == 0][0]
    bounds = dict.fromkeys(slopes.index, (0, 0.3)) | {null: (0.1, None)}
    held = rs.fit("y ~ .", data, family=family, bounds=bounds)
    assert set(held.selected) == {*free.params[1:].index[free.params[1:] > 0], null}
    assert held.params[slopes.idxmax()] == pytest.approx(0.3)
    assert 0.1 - 1e-9 < held.params[null] < 0.2


def test_near_copies_in_a_group_select_no_more_junk_than_one_row_each():
    counts = []
    for seed in range(30):
        rng, subject = np.random.default_rng(seed), np.repeat(np.arange(40), 5)
        own = rng.normal(size=(40, 31))
        rows = own[subject] + 0.1 * rng.normal(size=(200, 31))
        fits = (
            rs.AWLasso(rows[:, 0], rows[:, 1:], groups=subject),
            rs.AWLasso(own[:, 0], own[:, 1:]),
        )
        counts.append([len(model.fit().selected) for model in fits])
    grouped, single = np.mean(counts, axis=0)
    assert grouped <= single + 0.5


def test_groups_and_uneven_noise_make_no_false_signals():
    false = {"groups": 0, "uneven": 0}
    for seed in range(6):
        data, rng = normal_table(40, 11, seed)
        subject = np.arange(40).repeat(8)
        data = data.iloc[subject] + rng.normal(size=(320, 11)) / 5
        false["groups"] += rs.fit("x0 ~ .", data, groups=subject).evidence()["signal"].count()
        data, rng = normal_table(500, 10, seed)
        data["y"] = data.x0**2 * rng.normal(size=500)
        false["uneven"] += rs.fit("y ~ .", data, "lasso").evidence()["signal"].count()
    assert max(false.values()) <= 1


def test_repeats_are_evidence_only_as_frequencies():
    data, rng = normal_table(200, 6)
    data["y"] = 0.15 * data.x0 + rng.normal(size=200)
    plain, scaled, counted = (
        rs.fit("y ~ .", data, **options).evidence()["probability"]
        for options in (
            {},
            dict(sample_weight=[20] * 200),
            dict(sample_weight=[20] * 200, weight_type="frequency"),
        )
    )
    assert plain.equals(scaled) and plain["x0"] < 0.9 < counted["x0"]


def test_a_wide_table_needs_no_matrix_of_all_its_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 6_000))
    y = X[:, [7, 3_000, 5_999]] @ [2, -2, 2] + rng.normal(size=80)
    rs.AWLasso(y, X[:, :20]).fit()  # compiling is not the fit's memory
    tracemalloc.start()
    found = rs.AWLasso(y, X).fit().evidence()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(found.index[found["signal"].notna()]) == ["x8", "x3001", "x6000"]
    assert peak < 8 * 6_000**2 / 4 and found["probability"].min() > 0


@pytest.mark.parametrize("rows", [True, False])
def test_it_survives_saving(table, tmp_path, rows):
    result = rs.fit("y ~ . + I(a + c / 99)", table)
    result.save(tmp_path / "m", data=rows)
    assert rs.load(tmp_path / "m").evidence(0.8).equals(result.evidence(0.8))


def test_a_fit_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr(ridge_fit, "MAX_STEPS", 1)
    with pytest.warns(rs.ConvergenceWarning):
        result = rs.fit("y ~ .", simulated("poisson", 200, 5)[0], family="poisson")
    assert "Converged  NO" in str(result.summary())


def test_refusals(table):
    with pytest.raises(rs.InputError, match="level must"):
        rs.fit("y ~ .", table).evidence(1)
    with pytest.raises(rs.InputError, match="quantile=0.5"):
        rs.fit("y ~ .", table, "lad_lasso", quantile=0.9).evidence()


def test_a_wide_tables_noise_does_not_pass_for_many_small_effects():
    draws = (rs.datasets.contaminated(100, 500, 0.2, "vertical", seed=seed) for seed in range(15))
    counts = [len(rs.fit("y ~ .", made.data).selected) for made in draws]
    assert max(counts) <= 8 and np.median(counts) == 4


@pytest.mark.parametrize("seed", range(3))
def test_one_row_alone_is_no_evidence(seed):
    y, X = hard_cases.lone_row(seed)
    assert rs.AWLasso(y, X).fit().evidence().loc["x3", "probability"] < 2 / 3
    X[:, 2] = np.r_[60, np.random.default_rng(seed).normal(size=299)]
    y = y - np.r_[9, np.zeros(299)] + X[:, 2]
    assert rs.Lasso(y, X).fit().evidence().loc["x3", "probability"] > 0.99


def test_one_row_alone_does_not_bring_its_column_in_by_the_fit_that_it_gains():
    assert not any(
        "x3" in rs.AWLasso(*hard_cases.lone_row(seed)).fit().selected for seed in range(25)
    )


def test_strong_slopes_that_nearly_separate_few_classes_are_selected():
    """Their Wald statistic at the maximum likelihood fit is a third of the likelihood ratio."""
    found = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(100, 10))
        y = X[:, :4] @ [2, -1.5, 1.5, -1.5] + rng.logistic(size=100) > 0
        found.append(rs.AWLasso(y, X, family="binomial").fit().params[1:] != 0)
    assert np.mean(found, axis=0)[:4].mean() > 0.9 and np.mean(found, axis=0)[4:].mean() < 0.15
