import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.stats import multivariate_t, norm

import robustsel as rs
from robustsel.cells.causes import totals
from robustsel.cells.learning import learn_cells
from robustsel.cells.noise import log_anything, log_t, row_spread


def people(seed=0, n=300):
    rng = np.random.default_rng(seed)
    height = rng.normal(170, 9, n)
    weight = 0.8 * (height - 170) + rng.normal(70, 6, n)
    shoe, pulse = height / 4 + rng.normal(0, 1, n), rng.normal(65, 7, n)
    y = 0.5 * weight + 0.3 * height + rng.normal(0, 1.5, n)
    return pd.DataFrame(dict(height=height, weight=weight, shoe=shoe, pulse=pulse, y=y)).round(1)


def listed(result):
    return result.cells.set_index(["row", "column"])


def test_the_densities_integrate_to_one():
    for density in (lambda z: log_anything(z, 0.3), lambda z: log_t(z, np.array(3.0))):
        assert 2 * quad(lambda z, f=density: np.exp(f(z)), 0, np.inf)[0] == pytest.approx(1)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(
    st.integers(0, 299),
    st.sampled_from([(10, "decimal"), (0.01, "decimal"), (-1, "sign"), (1 / 2.54, "unit")]),
)
def test_a_factor_is_named_and_undone(row, mistake):
    data, (factor, cause) = people(), mistake
    wrong = data.assign(height=data.height.mask(data.index == row, data.height * factor))
    before, found = wrong.copy(), listed(rs.audit(wrong))
    assert found.index.tolist() == [(row, "height")] and found.cause.item() == cause
    assert found.corrected.item() == pytest.approx(data.height[row])
    assert wrong.equals(before)


@pytest.mark.parametrize("code", [0, -9, 999])
def test_a_code_has_no_correction_and_is_told_once_for_its_column(code):
    data = people()
    data.loc[:7, "weight"] = code
    for result in (rs.audit(data), rs.fit("y ~ .", data)):
        found = result.cells.query("column == 'weight'")
        assert set(found.row) == set(range(8)) and set(found.cause) == {"code"}
        assert found.corrected.isna().all()
        assert str(result.summary()).count("a code for a missing value") == 1


def test_a_swap_is_told_with_both_values():
    data = people()
    right = data.loc[12, ["height", "weight"]].tolist()
    data.loc[12, ["weight", "height"]] = right
    result = rs.fit("y ~ .", data)
    assert_allclose(listed(result).loc[12].corrected[["height", "weight"]], right)
    assert 12 in result.outliers and "swapped" in str(result.summary())
    assert "swapped" in " ".join(t.get_text() for t in result.plot_cells().get_legend().texts)


@pytest.mark.parametrize("sparse", [False, True])
def test_a_batch_is_flagged_only_where_its_column_matters(sparse):
    for column, flagged in (("weight", 30), ("pulse", 0)):
        data = people()
        data.loc[:29, column] *= 2.2046
        result = rs.fit("y ~ .", data.astype({"shoe": "Sparse[float]"}) if sparse else data)
        assert np.isin(range(30), result.outliers).sum() == pytest.approx(flagged, abs=1)
        assert result.params["weight"] == pytest.approx(0.5, abs=0.05)
        if not sparse:
            assert result.cells.query("cause == 'unit'").row.nunique() == 30
            assert f"In {column!r}, 30 values" in " ".join(str(result.summary()).split())


def test_a_row_of_totals_is_rejected_even_though_it_lies_on_the_line():
    data = people()
    data["y"] = data.weight / 2 + np.random.default_rng(1).normal(size=300)
    data.loc["all"] = data.sum()
    result = rs.fit("y ~ .", data)
    assert result.outliers.tolist() == ["all"] and result.check(data).flagged["all"]
    assert set(listed(result).loc["all"].cause) == {"total"}


@pytest.mark.parametrize("family", ["gaussian", "gamma"])
@pytest.mark.parametrize(("groups", "grand"), [(2, False), (6, True), (30, False)])
def test_subtotals_are_rejected_wherever_they_stand(groups, grand, family):
    data = people()
    sums = data.groupby(data.index % groups).sum().rename(index="part {}".format)
    if grand:
        sums.loc["all"] = data.sum()
    both = pd.concat([data, sums.round()]).sample(frac=1, random_state=0)
    result, clean = (rs.fit("y ~ .", frame, family=family) for frame in (both, data))
    assert set(result.outliers) - set(clean.outliers) == set(sums.index)
    assert set(result.check(both).query("flagged").index) >= set(sums.index)
    assert set(result.cells.query("cause == 'total'").row) == set(sums.index)
    assert_allclose(result.predict(data), clean.predict(data), rtol=0.03)


def test_subtotals_of_losses_are_rejected_too():
    data = -people()
    both = pd.concat([data, data.groupby(data.index % 5).sum()], ignore_index=True)
    assert sorted(rs.fit("y ~ .", both).outliers) == list(range(300, 305))


@given(st.integers(0, 10**6))
@settings(max_examples=50, derandomize=True, deadline=None)
def test_long_tailed_counts_do_not_pass_for_totals(seed):
    rng = np.random.default_rng(seed)
    size = rng.lognormal(1, 1.5, (40, 1))
    assert not len(totals(rng.poisson(size * [1, 2, 5]) * 1.0, np.ones(3, bool))[0])


@pytest.mark.parametrize("factor", [1e3, 1e-3])
def test_rows_that_are_wholly_in_another_unit_are_rejected(factor):
    data = people()
    data.loc[:23, ["weight", "y"]] *= factor
    result = rs.fit("y ~ .", data)
    assert sorted(result.outliers) == list(range(24))
    assert result.params["weight"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("column", ["weight", "y"])
def test_a_corrected_row_keeps_its_full_weight(column):
    data = people()
    wrong = data.assign(**{column: data[column].mask(data.index == 4, data[column] * 100)})
    result, clean = (rs.fit("y ~ .", frame, repair=True) for frame in (wrong, data))
    assert_allclose(result.params, clean.params, atol=1e-6)
    assert result.weights[4] == pytest.approx(clean.weights[4]) and result.weights[4] > 0.9


@pytest.mark.parametrize("seed", range(3))
def test_a_sound_table_has_no_wrong_cell(seed):
    assert rs.audit(people(seed)).cells.empty


def test_among_many_errors_a_high_one_is_no_tail(r_data, monkeypatch):
    data = r_data("openintro", "babies")[["bwt", "gestation", "age", "height", "weight"]].dropna()
    rng = np.random.default_rng(0)
    shifts = (rng.random(data.shape) < 0.03) * rng.choice([-1, 1], data.shape)
    wrong = data + shifts * rng.uniform(5, 15, data.shape) * data.std().to_numpy()
    rows, columns = np.nonzero(shifts > 0)
    high = set(zip(data.index[rows], data.columns[columns]))

    def missed():
        cells = rs.audit(wrong).cells
        return len(high - set(zip(cells["row"], cells["column"]))) / len(high)

    share = missed()
    monkeypatch.setattr("robustsel.cells.learning.RIDDLED", 1e9)
    assert share < min(0.25, missed() / 2)


def test_a_tail_that_goes_on_through_zero_is_possible(r_data):
    """Scaled to lie from -1 to 1, this column has a few values near each end."""
    data = r_data("MASS", "Boston")
    data["black"] = 2 * data.black / data.black.max() - 1
    assert len(rs.fit("medv ~ .", data).outliers) < 10


def test_a_level_that_many_rows_share_is_no_batch():
    """Eighteen years of schooling are about 1.6 times the usual eleven."""
    data = people(n=400)
    years = np.random.default_rng(0).choice([9, 10, 11, 12, 18], 400, p=[0.2, 0.3, 0.3, 0.12, 0.08])
    assert "unit" not in set(rs.audit(data.assign(years=years)).cells.cause)


@pytest.mark.parametrize("table", ["AER Affairs", "wooldridge beauty", "KMsurv pneumon"])
def test_a_scale_with_a_few_steps_gets_no_corrections_or_codes(r_data, table):
    cells = rs.audit(r_data(*table.split()).head(400)).cells
    assert not cells.cause.isin(["unit", "decimal", "code"]).any()


def test_zeros_at_the_end_of_a_column_that_runs_down_to_them_are_sound():
    share = (np.random.default_rng(0).lognormal(2, 1.5, 300) - 0.35).clip(0).round(3)
    assert 5 <= np.sum(share == 0) <= 10
    assert "code" not in set(rs.audit(people().assign(share=share)).cells.cause)


@pytest.mark.parametrize("seed", range(6))
def test_a_lone_zero_in_such_a_column_is_a_code_only_if_its_row_is_against_it(seed):
    rng = np.random.default_rng(seed)
    size = np.sort(rng.normal(size=300))
    debt = (-3_000 * norm.logsf(size + 0.2 * rng.normal(size=300))).round(2)  # exponential
    data = pd.DataFrame({"size": size, "debt": debt})
    for row, causes in ((0, []), (280, ["code"])):
        cells = rs.audit(data.assign(debt=data.debt.mask(data.index == row, 0))).cells
        assert cells.cause[cells.value == 0].tolist() == causes


def test_no_correction_is_negative_in_a_column_of_amounts(r_data):
    data = r_data("openintro", "reddit_finance").select_dtypes("number").iloc[:600, 1:]
    cells = rs.audit(data).cells
    assert len(cells) and not ((cells.value > 0) & (cells.corrected < 0)).any()


def test_a_negative_value_is_never_likely_in_a_column_on_a_log_scale():
    pay = 1000 * np.exp(np.random.default_rng(0).normal(3, 1, (400, 1))).round().clip(1)
    model = learn_cells(pay, np.ones(1, bool))[0]
    assert model.marginals.logged[0] and model.habits.floor[0] < -500
    model.alone[1] = model.beside[1] = 1.5  # degrees of freedom: tails that reach far
    values = np.array([-500.0, 1000.0])
    negative, lowest = model._log_density(values, np.zeros(2, int), np.zeros(2), np.ones(2))
    assert negative < lowest - 20


def test_values_that_add_up_by_chance_are_no_total():
    sign = np.r_[[1.0] * 10, [-1.0] * 8, [0.0] * 3]
    assert rs.audit({"a": sign, "b": -sign[::-1], "c": sign}).cells.empty


def overlapping_batch(seed=0, n=400):
    """A tenth of the weights are in pounds, and lie among those of larger animals."""
    rng = np.random.default_rng(seed)
    length = np.exp(rng.normal(4, 0.25, n))
    weight = (length / 20) ** 3 * np.exp(rng.normal(0, 0.08, n))
    data = pd.DataFrame(dict(length=length, weight=weight, y=weight + rng.normal(0, 6, n))).round(1)
    return data.assign(weight=data.weight * np.where(np.arange(n) < n // 10, 2.2046, 1))


@pytest.mark.parametrize("method", ["awlasso", "gam", "svr"])
def test_a_batch_within_the_range_of_its_column_is_flagged_in_new_rows_too(method, tmp_path):
    result = rs.fit("y ~ .", overlapping_batch(), method)
    result.save(tmp_path / "model", data=method == "svr")
    new = overlapping_batch(seed=1)
    checked = rs.load(tmp_path / "model").check(new)
    assert checked.equals(result.check(new))
    for flagged in (np.isin(range(400), result.outliers), checked.flagged):
        assert flagged[:40].mean() > 0.9 and flagged[40:].mean() < 0.01
    unanswered = result.check(new.drop(columns="y")).flagged
    assert unanswered[:40].mean() > 0.6 and unanswered[40:].mean() < 0.01


def test_a_zero_next_to_the_lowest_value_is_a_code_only_if_its_row_is_against_it():
    data = people().sort_values("y", ignore_index=True).assign(rank=np.arange(2.0, 302) // 2)
    for row, causes in ((200, ["code"]), (0, [])):
        wrong = data.assign(rank=data["rank"].mask(data.index == row, 0))
        assert rs.audit(wrong).cells.cause.tolist() == causes


@pytest.mark.parametrize(
    "formula, options",
    [
        ("y ~ length + weight", {"sample_weight": "count", "weight_type": "frequency"}),
        ("y ~ length + weight", {"sample_weight": "count"}),
        ("y ~ length + weight", {"groups": "site"}),
        ("y ~ length + weight", {"time": "day"}),
        ("y ~ length + weight + gappy", {"missing": "impute"}),
        ("y ~ length + weight + sparse", {}),
        ("y ~ length + weight | site", {}),
        ("I(y + 50) ~ length + weight", {"family": "gamma"}),
        ("np.round(y + 50) ~ length + weight", {"family": "poisson"}),
    ],
    ids=str,
)
def test_a_batch_is_flagged_beside_other_features(formula, options):
    rng = np.random.default_rng(0)
    data = overlapping_batch().assign(
        count=rng.integers(1, 4, 400),
        site=rng.choice(list("abcdefghijklmnopqrstuvwxy"), 400),
        day=rng.permutation(400),
        gappy=np.where(rng.random(400) < 0.1, np.nan, rng.normal(size=400)),
        sparse=pd.arrays.SparseArray(rng.poisson(0.3, 400) * 1.0, fill_value=0),
    )
    result = rs.fit(formula, data, **options)
    flagged = np.isin(range(400), result.outliers)
    assert flagged[:40].mean() > 0.8 and flagged[40:].mean() < 0.02
    assert result.check(data).flagged[:40].mean() > 0.8


def test_a_batch_is_flagged_beyond_the_rows_that_teach_the_model():
    dd, data = pytest.importorskip("dask.dataframe"), overlapping_batch(n=30_000)
    for frame in (data, dd.from_pandas(data, npartitions=3)):
        assert rs.fit("y ~ weight + length", frame).params["weight"] == pytest.approx(1, abs=0.03)


def survey(n, seed, family="gaussian"):
    rng = np.random.default_rng(seed)
    height, rating = rng.normal(size=n), rng.integers(1, 6, n)
    weight, income = np.exp(0.12 * height + rng.normal(0, 0.13, n)), rng.lognormal(0, 0.7, n)
    effect = (height + 5.5 * (weight - 1) + income / 2 + 0.7 * (rating - 3)) / 2.6
    data = pd.DataFrame({"height": (170 + 9 * height).round(), "weight": (70 * weight).round(1)})
    y = {
        "gaussian": 50 + 10 * effect + rng.normal(0, 8, n),
        "poisson": rng.poisson(np.exp(1.4 + 0.4 * effect)),
    }
    return data.assign(income=(22_000 * income).round(), rating=rating, y=y[family]), rng


def test_codes_beside_a_scale_are_known_in_new_rows_and_beyond_the_teaching_rows(tmp_path):
    data, rng = survey(20_000, 0)
    coded = rng.random(len(data)) < 0.2
    data.loc[coded, "rating"] = rng.choice([8, 9], coded.sum())
    assert data.index[coded].isin(rs.fit("y ~ .", data).outliers).all()
    rs.fit("y ~ .", data[:300]).save(tmp_path / "model.npz", data=False)
    checked = rs.load(tmp_path / "model.npz").check(data[300:900].drop(columns="y"))
    assert checked.flagged.tolist() == coded[300:900].tolist()


@pytest.mark.parametrize("n", [1_500, 12_000])
@pytest.mark.parametrize("seed", range(3))
def test_many_swaps_are_flagged_though_their_effects_nearly_cancel(n, seed):
    data, _ = survey(n, seed)
    data.loc[:39, ["height", "weight"]] = np.array(data.loc[:39, ["weight", "height"]])
    assert data.height[:40].max() < data.weight[:40].min()
    assert data.index[:40].isin(rs.fit("y ~ .", data).outliers).mean() > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_wrong_signs_are_flagged_even_if_one_is_the_smallest_amount(seed):
    data, rng = survey(1_000, seed)
    wrong = (rng.random(1_000) < 0.05) | (data.income == data.income.min())
    data.loc[wrong, "income"] *= -1
    assert data.index[wrong].isin(rs.fit("y ~ .", data).outliers).all()


@pytest.mark.parametrize("seed", range(3))
def test_rare_codes_among_many_counts_do_not_pass_for_a_tail(seed):
    data, _ = survey(30_000, seed, "poisson")
    data.loc[:59, "y"] = 99
    assert data.index[:60].isin(rs.fit("y ~ .", data, family="poisson").outliers).all()


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
@pytest.mark.parametrize("count", [200, 350])
@pytest.mark.parametrize("seed", range(2))
def test_a_large_batch_of_pounds_is_found_though_it_overlaps_the_kilograms(family, count, seed):
    data, _ = survey(1_000, seed, family)
    right = rs.fit("y ~ .", data[count:], family=family).params["weight"]
    data.loc[: count - 1, "weight"] = (data.weight[:count] * 2.2046).round(1)
    result = rs.fit("y ~ .", data, family=family)
    assert data.index[:count].isin(result.outliers).mean() > 0.98
    assert result.params["weight"] == pytest.approx(right, rel=0.3)  # with all rows, it is a tenth
    assert (result.cells.cause == "unit").sum() == pytest.approx(count, rel=0.05)


def test_two_overlapping_populations_that_the_response_tells_apart_are_no_batch():
    data, _ = survey(1_000, 0)
    heavier = (data.weight[:300] * 1.2046).round(1)
    data.loc[:299, "weight"] += heavier
    data.loc[:299, "y"] += heavier * 0.3
    result = rs.fit("y ~ .", data)
    assert len(result.outliers) <= 3 and len(result.cells) <= 3


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_of_the_response_changes_no_verdict(unit):
    data = overlapping_batch()
    first, second = (rs.fit("y ~ .", data.assign(y=data.y * c)) for c in (1, unit))
    assert first.outliers.equals(second.outliers)


@pytest.mark.parametrize("column", ["income", "y"])
def test_a_negative_code_among_amounts_is_flagged_though_it_is_not_far_out(column):
    rng = np.random.default_rng(0)
    income = np.exp(rng.normal(7, 1, 300)).round()
    data = pd.DataFrame({"income": income, "y": (income * np.exp(rng.normal(0, 0.5, 300))).round()})
    data.loc[:2, column] = -9
    assert {0, 1, 2} <= set(rs.fit("y ~ income", data).outliers)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("seed", range(3))
def test_mistakes_in_nearly_every_row_leave_rows_to_fit(family, seed):
    rng = np.random.default_rng(seed)
    X = np.exp(rng.normal(4, 0.3, (30, 25))).round(1)
    y = X.sum(axis=1) if family == "gaussian" else np.arange(30) % 2
    X[rng.random(X.shape) < 0.25] = -9
    assert len(rs.AWLasso(y, X, family=family).fit().outliers) <= 15


@pytest.mark.parametrize("seed", range(12))
def test_slips_in_every_row_of_a_tiny_wide_table_leave_rows_to_fit(seed):
    rng = np.random.default_rng(seed)
    X = np.exp(rng.normal(4, 0.1, (16, 60))).round(1)
    y = X.sum(axis=1)
    X[rng.random(X.shape) < 0.1] *= 10
    assert rs.AWLasso(y, X, family="gamma").fit().weights.any()


def test_a_code_in_most_of_the_rows_is_a_level():
    data = people().assign(pulse=lambda d: d.pulse.mask(d.index < 200, 999))
    data.loc[299, "height"] = 9999
    assert list(rs.fit("y ~ .", data.assign(y=data.y + data.pulse / 200)).outliers) == [299]


@pytest.mark.parametrize("seed", range(3))
def test_the_sizes_of_errors_are_learned(seed):
    rng = np.random.default_rng(seed)
    X, wrong = rng.normal(size=(300, 20)), rng.random((300, 20)) < 0.08
    typical = rng.choice([-1, 1], X.shape) * rng.uniform(5, 15, X.shape)
    models = [
        learn_cells(X + wrong * errors, np.ones(20, bool))[0]
        for errors in (0, typical, typical * np.exp(rng.normal(0, 2, X.shape)))
    ]
    assert models[0].any_size == models[2].any_size > 3 * models[1].any_size


@pytest.mark.parametrize("seed", range(8))
def test_rows_that_are_unusual_throughout_do_not_excuse_a_gap_in_an_ordinary_row(seed):
    rng = np.random.default_rng(seed)
    own = rng.normal(size=(400, 12))
    own[1:31] *= 4
    own[0] = np.r_[13, own[0, 1:] / 2]
    cells = learn_cells(50 + 2 * rng.normal(size=(400, 1)) + own, np.ones(12, bool))[1]
    assert cells.columns[cells.rows == 0].tolist() == [0]


def test_the_spread_of_a_cell_is_that_of_a_multivariate_t():
    rest, z = np.array([2.0, -3.0, 0.5]), np.linspace(-9, 9, 7)
    whole = multivariate_t(np.zeros(4), df=6).logpdf([np.r_[rest, value] for value in z])
    given = whole - multivariate_t(np.zeros(3), df=6).logpdf(rest)
    spread = row_spread(rest @ rest, 3, 6)
    assert_allclose(log_t(z / spread, np.array(6.0 + 3)) - np.log(spread), given)


@pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
@pytest.mark.parametrize("count", [75, 105, 135])
@pytest.mark.parametrize("column, factor", [("weight", 1_000), ("height", 1 / 2.54), ("y", 0.01)])
def test_a_batch_of_nearly_half_of_the_rows_is_flagged_and_repaired(column, factor, count):
    data = people()
    spoiled = data.assign(**{column: data[column] * np.where(data.index < count, factor, 1)})
    assert set(rs.fit("y ~ .", spoiled).outliers) == set(range(count))
    right, found = rs.fit("y ~ .", data), rs.fit("y ~ .", spoiled, repair=True)
    assert_allclose(found.fittedvalues, right.fittedvalues, atol=0.1)


def test_two_populations_that_another_column_tells_apart_are_no_batch():
    data = people().assign(adult=lambda d: d.index >= 100)
    data.loc[~data.adult, ["weight", "y"]] /= 10
    result = rs.fit("y ~ weight + adult", data)
    assert len(result.outliers) < 3 and len(result.cells) < 3


@pytest.mark.parametrize("seed", range(3))
def test_a_few_heights_in_inches_are_flagged(seed):
    data, _ = survey(1_500, seed)
    data.loc[:9, "height"] = (data.height[:10] / 2.54).round()
    assert set(rs.fit("y ~ .", data).outliers) >= set(range(10))


@pytest.mark.parametrize("seed", [3, 4])
def test_wrong_signs_are_flagged_though_they_hide_their_column_from_the_start(seed):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(120, 12))
    data = pd.DataFrame(50 * np.exp(0.3 * Z)).add_prefix("x").round(1)
    data["y"] = 0.4 * Z[:, 0] + Z[:, 1] + rng.normal(size=120)
    data.loc[:4, "x0"] *= -1
    result = rs.fit("y ~ .", data)
    assert set(result.outliers) >= set(range(5)) and "x0" in result.selected
