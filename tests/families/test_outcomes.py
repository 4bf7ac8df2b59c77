"""Ratings, several classes, times to an event and costs: against other solvers, and in use."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from outcomes import KINDS, fit_outcome, outcome_table
from plotting import has_marks
from scipy import stats
from statsmodels.miscmodels.ordinal_model import OrderedModel

import robustsel as rs
from robustsel.exceptions import InputError
from robustsel.families.cox import concordance
from robustsel.families.tweedie import Tweedie
from robustsel.partitions import drawing

ONE_PREDICTOR = ["ordinal", "cox", "tweedie"]


def plain(kind, data, right="x0 + x1 + x2", **options):
    options |= {"power": 1.5} if kind == "tweedie" else {}
    return fit_outcome(kind, data, "lasso", right, lam=0, **options)


def by_statsmodels(kind, data):
    """Its slopes and their standard errors."""
    X = data[["x0", "x1", "x2"]]
    if kind == "ordinal":
        found = OrderedModel(data.y, X, distr="logit").fit(method="newton", disp=0)
        return found.params[:3], found.bse[:3]
    if kind == "multinomial":
        found = sm.MNLogit(data.y, sm.add_constant(X)).fit(disp=0)
    elif kind == "cox":
        found = sm.PHReg(data.y, X, data.event * 1, ties="efron").fit()
    else:
        found = sm.GLM(data.y, sm.add_constant(X), sm.families.Tweedie(var_power=1.5)).fit()
    return found.params, found.bse


@pytest.mark.parametrize("kind", KINDS)
def test_without_a_penalty_it_is_statsmodels(kind):
    data = outcome_table(kind, 1500)
    result, (params, se) = plain(kind, data), by_statsmodels(kind, data)
    assert_allclose(result.params, params, atol=1e-5)
    assert_allclose(result.inference()["se"], np.ravel(se), rtol=0.15)  # ours are a sandwich's


@pytest.mark.parametrize("kind", KINDS)
def test_the_default_finds_the_terms_and_the_codes(kind):
    data = outcome_table(kind, 500)
    sound = fit_outcome(kind, data)
    assert list(sound.evidence().query("selected").sort_index().index) == ["g", "x0", "x1"]
    assert len(sound.outliers) <= 2
    data.loc[:2, "x0"] = 999
    result = fit_outcome(kind, data)
    assert {0, 1, 2} <= set(result.outliers)
    assert_allclose(result.params, sound.params, atol=0.12)
    assert set(result.cells.query("column == 'x0'")["row"]) >= {0, 1, 2}
    assert list(result.check(data[:6])["flagged"]) == [True] * 3 + [False] * 3


@pytest.mark.parametrize("right", ["x0 + x1 + g", "x0 + x1 + strata(g)"])
@pytest.mark.parametrize("count", [1, 5, 40])
def test_a_code_among_times_is_rejected(count, right, tmp_path):
    data = outcome_table("cox", 300)
    data.loc[0, "event"] = True
    coded = data.assign(y=data.y.mask(data.index < count, 9_999))
    fit_outcome("cox", coded, right=right).save(tmp_path / "model")
    result, sound = rs.load(tmp_path / "model"), fit_outcome("cox", data[count:], right=right)
    assert list(result.outliers.sort_values()) == list(range(count))
    assert f"9999 seems to be a code for an unknown time. Such rows: {count}." in result.notes[0]
    assert_allclose(result.params, sound.params, atol=0.02)
    times = data.y.quantile([0.5, 0.9])
    assert_allclose(result.survival(data[:5], times), sound.survival(data[:5], times), atol=0.01)
    assert list(result.check(coded[: count + 3])["flagged"]) == [True] * count + [False] * 3
    assert result.plot_survival(data[:2]).get_xlim()[1] < 2 * data.y.max()


@pytest.mark.parametrize("share", [0.6, 0.7, 0.8])
def test_times_after_a_large_first_heap_are_not_errors(share):
    data = outcome_table("cox", 400)
    result = fit_outcome("cox", data.assign(y=data.y.clip(data.y.quantile(share))))
    assert len(result.outliers) <= 4 and "x0" in result.selected


@pytest.mark.parametrize("events", [0, 1])
def test_a_code_at_which_nearly_all_are_censored_means_never(events):
    data = outcome_table("cox", 300).sort_values("y", ascending=False, ignore_index=True)
    data.loc[:59, "event"] = np.arange(60) < events
    coded = fit_outcome("cox", data.assign(y=data.y.mask(data.index < 60, 9_999)))
    assert_allclose(coded.params, fit_outcome("cox", data[events:]).params, atol=0.01)
    assert list(coded.outliers) == list(range(events))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["awlasso", "lasso"])
def test_frequencies_are_repeated_rows(kind, method):
    data = outcome_table(kind, 150)
    counts = np.resize([1, 2, 3], 150)
    weighted = fit_outcome(kind, data, method, sample_weight=counts, weight_type="frequency")
    repeated = fit_outcome(kind, data.loc[data.index.repeat(counts)].reset_index(drop=True), method)
    assert_allclose(weighted.params, repeated.params, atol=0.02)


@pytest.mark.parametrize("kind", KINDS)
def test_copies_in_a_group_do_not_narrow_an_interval(kind):
    data = outcome_table(kind, 200)
    copies = pd.concat([data] * 4).rename_axis("who").reset_index()
    se = plain(kind, copies, groups="who").effect("x0")["se"]
    assert_allclose(se, plain(kind, data).effect("x0")["se"], rtol=0.15)
    assert {"x0", "x1"} <= set(fit_outcome(kind, copies, groups="who").selected)


@pytest.mark.parametrize("kind", KINDS)
def test_blanks(kind):
    data = outcome_table(kind)
    holed = data.assign(x2=data.x2.mask(data.index % 10 == 0), y=data.y.mask(data.index == 1))
    assert_allclose(fit_outcome(kind, holed).params, fit_outcome(kind, holed.dropna()).params)
    filled = fit_outcome(kind, holed, missing="impute")
    assert filled.nobs == 299
    assert np.isfinite(np.asarray(filled.predict(holed))).all()
    assert_allclose(filled.params, fit_outcome(kind, data).params, atol=0.1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{"criterion": "cv", "cv": 3}, {"penalty": "mcp"}])
def test_other_ways_to_tune(kind, options):
    result = fit_outcome(kind, outcome_table(kind, 200), **options)
    assert {"x0", "x1"} <= set(result.selected)
    assert result.converged


@pytest.mark.parametrize("kind", KINDS)
def test_the_reports(kind, tmp_path):
    data = outcome_table(kind, 200)
    result = fit_outcome(kind, data)
    assert kind in str(result.summary())
    for plot in ("path", "tuning", "evidence", "weights", "diagnostics", "calibration"):
        assert has_marks(getattr(result, f"plot_{plot}")()), plot
    assert_allclose(result.effect()["ratio"], np.exp(result.effect()["coef"]))
    assert len(result.path) == len(result.tuning)
    for with_rows in (True, False):
        result.save(tmp_path / "model", data=with_rows)
        again = rs.load(tmp_path / "model")
        assert_allclose(again.predict(data), result.predict(data))
        pd.testing.assert_frame_equal(again.check(data), result.check(data))
        assert not with_rows or str(again.summary()) == str(result.summary())


@pytest.mark.parametrize("kind", KINDS)
def test_refits(kind):
    data = outcome_table(kind, 300, 3)
    assert fit_outcome(kind, data).stability(pairs=2).frequencies["x0"] == 1
    left = "Surv(y, event)" if kind == "cox" else "y"
    found = rs.compare(f"{left} ~ .", data, ["awlasso", "lasso"], family=kind, cv=3)
    assert np.isfinite(found.table.select_dtypes("number").to_numpy()).all()


@pytest.mark.parametrize("kind", ONE_PREDICTOR)
def test_gam_finds_a_curve(kind):
    data = outcome_table(kind, 600, 3)
    data["x0"] = np.sqrt(data.x0 - data.x0.min()) * np.resize([1, -1], 600)  # the effect is even
    new = data[:3].assign(x0=[-2, 0.9, 2], x1=0, x2=0, g="a")
    left, middle, right = fit_outcome(kind, data, "gam").predict(new, which="linear")
    assert min(left, right) - middle > 1.5


@pytest.mark.parametrize("kind", KINDS)
def test_sparse_columns(kind):
    data = outcome_table(kind, 400, 20)
    data.iloc[:, 2:20] *= data.iloc[:, 2:20].abs() > 1.3
    sparse = data.astype({f"x{k}": pd.SparseDtype(float, 0) for k in range(2, 20)})
    for options in ({}, {"method": "lasso", "lam": 0.03}):
        ours, dense = (fit_outcome(kind, d, **options).params for d in (sparse, data))
        assert_allclose(ours, dense, atol=0.03)


@pytest.mark.parametrize("kind", ["ordinal", "tweedie"])
def test_dask_frames(kind, monkeypatch):
    monkeypatch.setattr(drawing, "DRAWN_ROWS", 800)
    data = outcome_table(kind, 4000)
    with dask.config.set(scheduler="sync"):
        ours, whole = (plain(kind, d) for d in (dd.from_pandas(data, 3), data))
        assert_allclose(ours.params, whole.params, atol=1e-4)
        assert_allclose(ours.predict(data), whole.predict(data), rtol=2e-3)
        assert_allclose(ours.effect("x0")["se"], whole.effect("x0")["se"], rtol=0.02)
        assert ours.rsquared == pytest.approx(whole.rsquared, abs=0.003)
        data.loc[::97, "x0"] = 999
        ours, whole = (fit_outcome(kind, d) for d in (dd.from_pandas(data, 3), data))
        assert_allclose(ours.params, whole.params, atol=0.04)
        assert_allclose(ours.effect("x1")["coef"], whole.effect("x1")["coef"], atol=0.03)


def test_ratings_in_words():
    data, words = outcome_table("ordinal"), ["poor", "fair", "good", "best"]
    text = data.assign(y=np.array(words)[data.y - 1])
    result = plain("ordinal", text.astype({"y": pd.CategoricalDtype(words, ordered=True)}))
    other = OrderedModel(data.y, data[["x0", "x1", "x2"]], distr="logit").fit(disp=0, method="bfgs")
    assert_allclose(result.predict(data), other.predict(data[["x0", "x1", "x2"]]), atol=1e-4)
    cuts = other.model.transform_threshold_params(other.params)[1:-1]
    assert_allclose(result.thresholds, cuts, atol=1e-3)
    assert list(result.predict(data)) == words
    assert list(result.predict(data, which="class")) == list(result.predict(data).idxmax(axis=1))


@pytest.mark.parametrize("method", ["awlasso", "lasso"])
def test_no_answer_depends_on_the_first_class(method):
    data = outcome_table("multinomial")
    first = fit_outcome("multinomial", data, method)
    other = fit_outcome("multinomial", data.replace({"y": {"train": "a train"}}), method)
    assert_allclose(other.predict(data).iloc[:, [1, 2, 0]], first.predict(data), atol=5e-3)
    assert list(first.selected) == list(other.selected)
    assert ((first.params != 0).nunique(axis=1) == 1).all()


def test_strata_and_survival_curves():
    data = outcome_table("cox", 400)
    result = plain("cox", data, "x0 + x1 + strata(g)")
    other = sm.PHReg(data.y, data[["x0", "x1"]], data.event * 1, strata=data.g, ties="efron")
    assert_allclose(result.params, other.fit().params, atol=1e-5)
    for level, rows in data.groupby("g"):
        curve = sm.SurvfuncRight(rows.y, rows.event * 1)
        right = curve.surv_prob[curve.surv_times.searchsorted([5, 20], "right") - 1]
        assert_allclose(result.survival(rows, [5, 20]).mean(), right, atol=0.04, err_msg=level)
    assert len(result.plot_survival(data[:3]).lines) == 3


@given(st.integers(0, 10**6))
def test_concordance_counts_the_comparable_pairs(seed):
    rng = np.random.default_rng(seed)
    slot, event, strata, eta = (rng.integers(0, k, 30) for k in (9, 2, 2, 6))
    w, later = rng.uniform(1, 2, 30), slot + 0.5 * (1 - event)
    pairs = np.outer(w * event, w) * (later[:, None] < later) * (strata[:, None] == strata)
    right = np.average((1 + np.sign(eta[:, None] - eta)) / 2, weights=pairs)
    assert concordance((slot + 1) * (2 * event - 1), strata, eta, w) == pytest.approx(right)


@pytest.mark.parametrize("power", [1.2, 1.5, 1.85])
def test_tweedie_density_is_a_poisson_sum_of_gammas(power):
    y, dispersion, parts = np.array([0.05, 1, 30]), 0.7, np.arange(1, 400)[:, None]
    shape, scale = (2 - power) / (power - 1), dispersion * (power - 1) * y ** (power - 1)
    chances = stats.poisson.pmf(parts, y ** (2 - power) / (2 - power) / dispersion)
    right = np.log((chances * stats.gamma.pdf(y, parts * shape, scale=scale)).sum(axis=0))
    family = Tweedie(learned={"power": np.array([power])})
    assert_allclose(family.best_loglik(y, np.ones(3), dispersion), right, atol=1e-4)


def test_tweedie_power_exposure_and_intervals():
    data = outcome_table("tweedie", 2000)
    result = fit_outcome("tweedie", data)
    assert result.power == pytest.approx(1.5, abs=0.05)
    new = outcome_table("tweedie", 2000, seed=1)
    ends = result.predict(new, interval="prediction", level=0.9)
    assert 0.88 < new.y.between(ends.lwr, ends.upr).mean() < 0.97
    # A total with an offset is a rate whose weight is the exposure to the power 2 - 1.5.
    years = np.resize([0.5, 1, 3], 2000)
    totals = plain("tweedie", data.assign(y=data.y * years, t=years), "x0 + offset(log(t))")
    assert_allclose(totals.params, plain("tweedie", data, "x0", sample_weight=years**0.5).params)


@pytest.mark.parametrize("kind", ["ordinal", "cox"])
def test_a_note_when_effects_are_not_proportional(kind):
    data, rng = outcome_table(kind, 1000), np.random.default_rng(1)
    assert "proportional" not in " ".join(fit_outcome(kind, data).notes)
    spread = rng.logistic(size=1000) * np.exp(0.8 * data.x0)
    data["y"] = np.digitize(spread, [-1, 0, 1]) if kind == "ordinal" else np.exp(spread / 9)
    result = fit_outcome(kind, data, penalty_factor={"x0": 0})
    assert "not proportional: the effect of x0" in " ".join(result.notes)


@pytest.mark.parametrize("kind", ["ordinal", "multinomial", "cox"])
@pytest.mark.parametrize("options", [{}, {"method": "lasso", "lam": 0}])
def test_separation_gives_finite_slopes_and_a_note(kind, options):
    data = outcome_table(kind, 120, 3)
    if kind == "cox":  # a small group that dies first
        data.loc[:2, ["y", "event"]] = 0.0, True
        data["x2"] = 1.0 * (data.index < 3)
    else:
        data["y"] = np.digitize(data.x0, [-0.5, 0.5])
    with pytest.warns(UserWarning, match="separated"):
        result = fit_outcome(kind, data, **options)
    assert 1 < np.abs(np.asarray(result.params)).max() < 1e4


def test_a_rare_class_gets_a_note():
    data = outcome_table("multinomial")
    data.loc[:1, "y"] = "walk"
    with pytest.warns(UserWarning, match="separated"):  # neither row is in some level
        result = fit_outcome("multinomial", data)
    assert np.abs(result.params.to_numpy()).max() < 20
    assert "'walk'" in " ".join(result.notes)
    assert not {0, 1} & set(result.outliers)


@pytest.mark.parametrize(
    ("kind", "change", "options", "message"),
    [
        ("cox", {"y": lambda d: d.y - 5}, {}, "times of 0 or more"),
        ("cox", {"event": False}, {}, "no event"),
        ("cox", {"event": lambda d: d.index % 3}, {}, "events coded"),
        ("cox", {}, {"time": "x0"}, "already holds the time"),
        ("cox", {}, {"method": "lad-lasso"}, "lad-lasso"),
        ("tweedie", {"y": lambda d: d.y - 1}, {}, "amounts of 0 or more"),
        ("tweedie", {}, {"power": 2.5}, "power"),
        ("ordinal", {"y": lambda d: d.g}, {"right": "x0"}, "levels in order"),
        ("ordinal", {}, {"right": "x0 | g"}, "after '|'"),
        ("ordinal", {}, {"power": 1.5}, "power"),
        ("multinomial", {"y": lambda d: d.y.mask(d.index == 0, "walk")}, {}, "'walk'.*one row"),
        ("multinomial", {}, {"method": "gam"}, "multinomial"),
        ("multinomial", {}, {"right": "x0 + offset(x1)"}, "offset"),
        ("multinomial", {}, {"bounds": {"x0": (0, 1)}}, "bounds"),
    ],
)
def test_refusals(kind, change, options, message):
    with pytest.raises(InputError, match=message):
        fit_outcome(kind, outcome_table(kind, 60).assign(**change), **options)


def test_pointers_to_the_right_family():
    with pytest.raises(InputError, match="'multinomial'.*'ordinal'"):
        rs.fit("y ~ .", outcome_table("multinomial", 60))
    data = outcome_table("cox", 60)
    with pytest.raises(InputError, match="(?i)start"):
        rs.fit("Surv(x0, y, event) ~ x1", data)
    assert "Surv(" in " ".join(rs.fit("event ~ x0", data, family="binomial", time="y").notes)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("method", ["awlasso", "lasso"])
@pytest.mark.filterwarnings("ignore::robustsel.exceptions.DataWarning")
def test_awkward_tables(kind, method):
    data = outcome_table(kind, 120, 3)
    right = fit_outcome(kind, data, method).predict(data)
    other = data.assign(x0=data.x0 * 1e-5, x1=data.x1 * 1e4 + 1.7e12)
    assert_allclose(fit_outcome(kind, other[::-1], method).predict(other), right, 0.01, 1e-3)
    padded = data.assign(one=1, copy=data.x0)
    assert_allclose(fit_outcome(kind, padded, method).predict(padded), right, 0.3, 0.08)
    assert np.ptp(np.asarray(fit_outcome(kind, data, method, "1").predict(data)), axis=0).max() == 0
    assert np.isfinite(np.asarray(fit_outcome(kind, data[:12], method).predict(data))).all()
    wide = fit_outcome(kind, outcome_table(kind, 150, 200), method)
    assert "x1" in wide.selected and len(wide.selected) < 25


@pytest.mark.parametrize("kind", ["ordinal", "multinomial", "tweedie"])
def test_rows_in_time(kind):
    data = outcome_table(kind, 200).assign(day=np.arange(200))
    timed, alone = (fit_outcome(kind, data, right=". - day", **o) for o in ({"time": "day"}, {}))
    assert_allclose(timed.params, alone.params, atol=0.1)
    assert_allclose(timed.effect("x0")["se"], alone.effect("x0")["se"], rtol=0.4)
