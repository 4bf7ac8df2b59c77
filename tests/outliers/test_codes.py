"""A code or a batch is set aside however common it is, in any family, and under a transform."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from raw_tables import distance

import robustsel as rs
from robustsel.core.scales import mid_median
from robustsel.outliers.units import Units

pytestmark = pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
TRANSFORMS = [np.log, np.log10, np.log2, np.sqrt, np.log1p]


def amounts(seed=0, n=300):
    rng = np.random.default_rng(seed)
    x, z = np.exp(rng.normal(4, 0.7, n)).clip(1, 400).round(1), rng.normal(size=n)
    y = 3 * x**0.6 * np.exp(0.2 * z + rng.normal(0, 0.5, n))
    return pd.DataFrame({"x": x, "z": z, "y": y.clip(1, 400).round(1)})


def with_code(data, column, code, count):
    return data.assign(**{column: data[column].mask(data.index < count, code)})


def assert_set_aside(formula, data, spoiled, count, **options):
    right, found = (rs.fit(formula, d, **options) for d in (data[count:], spoiled))
    assert np.isin(range(count), found.outliers).all()
    assert len(found.outliers) <= count + 5
    assert distance(right, found, data[count:]) < 0.2
    return found


@pytest.mark.parametrize("count", [30, 75, 120])
@pytest.mark.parametrize("column, code", [("x", 999), ("x", -9), ("y", 9_999_999), ("y", -9)])
def test_a_common_code(column, code, count):
    data = amounts()
    assert_set_aside("y ~ x + z", data, with_code(data, column, code, count), count)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", ["binomial", "tweedie"])
def test_a_common_code_beside_a_response_with_many_ties(family, seed):
    data = amounts(seed)
    if family == "binomial":
        data["y"] = data.y > data.y.quantile(0.55)
    else:
        data["y"] *= np.random.default_rng(seed).random(len(data)) > 0.3
    assert_set_aside("y ~ x + z", data, with_code(data, "x", 999, 60), 60, family=family)


def test_a_common_code_among_counts():
    data = amounts().assign(y=lambda d: (d.y / 8).round())
    assert_set_aside("y ~ log(x) + z", data, with_code(data, "y", 999, 90), 90, family="poisson")


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("name", ["log", "log10", "log2", "sqrt", "log1p"])
def test_a_code_under_a_transform(name, column):
    data = amounts()
    if name == "log1p":
        data.loc[299, ["x", "y"]] = 0
    assert_set_aside(f"{name}(y) ~ {name}(x) + z", data, with_code(data, column, 999, 45), 45)


def ages(n=400):
    rng = np.random.default_rng(0)
    x, z = rng.normal(45, 9, n).clip(18, 80).round(), rng.normal(size=n)
    return pd.DataFrame({"x": x, "z": z, "y": (x / 2 + 6 * z + rng.normal(20, 6, n)).round()})


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("term", ["scale({})", "I({} / 7)", "I({} - 45)", "I(2020 - {})"])
def test_a_code_is_judged_alike_on_any_scale(term, column, tmp_path):
    spoiled = with_code(ages(), column, -1, 80)
    plain = assert_set_aside("y ~ x + z", ages(), spoiled, 80)
    result = rs.fit("y ~ x + z".replace(column, term.format(column)), spoiled)
    assert_allclose(result.weights, plain.weights, atol=1e-6)
    result.save(tmp_path / "m", data=False)
    assert_array_equal(rs.load(tmp_path / "m").check(spoiled).flagged[:80], True)


@pytest.mark.parametrize("term", ["poly(x, 2)", "scale(log(x))", "log(x / 7)", "I(-sqrt(x))"])
def test_a_code_under_a_rescaled_transform(term, tmp_path):
    result = rs.fit(f"y ~ {term} + z", with_code(ages(), "x", 99, 40))
    assert set(range(40)) <= set(result.outliers) and len(result.outliers) < 43
    result.save(tmp_path / "m")
    own, loaded = (fit._rows.sample for fit in (result, rs.load(tmp_path / "m")))
    assert (loaded.rescalings, [*loaded.derived]) == (own.rescalings, [*own.derived]) != ({}, [])


def test_a_code_that_the_formula_replaces_is_no_error():
    assert (
        len(rs.fit("y ~ I(ifelse(x < 0, 45, x)) + z", with_code(ages(), "x", -1, 80)).outliers) < 3
    )


@pytest.mark.parametrize("options", [{}, {"method": "gam"}, {"family": "gamma"}])
def test_a_batch_under_a_logarithm_is_flagged_in_new_rows_too(options, tmp_path):
    data = amounts()
    spoiled = data.assign(x=data.x * np.where(data.index < 30, 1_000, 1))
    formula = "y ~ log(x) + z" if "family" in options else "log(y) ~ log(x) + z"
    assert_set_aside(formula, data, spoiled, 30, **options).save(tmp_path / "m", data=False)
    flagged = rs.load(tmp_path / "m").check(spoiled).flagged
    assert flagged[:30].all() and flagged[30:].sum() <= 5


def test_a_column_of_logarithms_is_judged_as_the_formula_is():
    data = with_code(amounts(), "x", 999, 45)
    logs = data.assign(x=np.log(data.x))
    assert_allclose(rs.fit("y ~ log(x) + z", data).weights, rs.fit("y ~ x + z", logs).weights)


def test_a_ceiling_of_a_thousand_is_no_code_under_a_logarithm():
    data = amounts().assign(y=lambda d: (d.y * 14).round().clip(upper=1_000))
    assert (data.y == 1_000).sum() > 30 and len(rs.fit("log(y) ~ log(x) + z", data).outliers) < 3


@pytest.mark.parametrize("levels", [(-1, 1), (-9, -3, 3, 9), (1, 3, 9), (9, 99, 999)])
def test_the_levels_of_an_experiment_are_no_codes(levels):
    rng = np.random.default_rng(0)
    X = rng.choice(levels, (80, 4)) * 1.0
    assert not len(rs.AWLasso(X[:, 0] / X.std() + rng.normal(size=80), X).fit().outliers)


@given(st.integers(0, 999), st.integers(1, 3))
def test_transforms_are_undone_and_plain_columns_are_left_alone(seed, decimals):
    rng = np.random.default_rng(seed)
    x = (1 + rng.lognormal(3, 1, 60)).round(decimals)
    plain = [x, rng.normal(size=60), rng.normal(170, 9, 60), np.arange(60.0), x > 20, x * 1e-9]
    X = np.column_stack([*(transform(x) for transform in TRANSFORMS[:4]), *plain])
    scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    units = Units.of(scaled, X.mean(axis=0), X.std(axis=0))
    assert_array_equal(units.transform, [1, 2, 3, 4, *[0] * len(plain)])
    written = units.written(scaled)
    assert_allclose(written[:, :5], np.tile(x[:, None], 5), 1e-9)
    assert_allclose(units.scaled(written[0]), scaled[0], atol=1e-4)


def test_a_long_code_is_printed_in_full():
    result = rs.fit("y ~ x + z", with_code(amounts(), "y", 9_999_999, 9))
    assert any("9 values are 9999999," in note for note in result.notes)


def test_the_mid_median_is_the_median_without_ties_and_the_mean_of_two_values():
    values = np.random.default_rng(0).normal(size=40)
    assert mid_median(values, np.ones(40)) == pytest.approx(np.median(values))
    assert mid_median(np.array([0.0, 1, 1]), np.array([3.0, 5, 2])) == pytest.approx(0.7)


@pytest.mark.parametrize("codes", [(998,), (997, 998, 999), (777, 888), (-7, -8, -9)])
@pytest.mark.parametrize("column", ["x", "y"])
def test_the_codes_of_a_survey(column, codes):
    data = amounts()
    spoiled = with_code(data, column, np.resize(codes, len(data)), 60)
    cells = assert_set_aside("y ~ x + z", data, spoiled, 60).cells
    assert (cells.cause[cells.row < 60] == "code").sum() == 60


@pytest.mark.parametrize("low", [-8, 20])
def test_values_that_run_up_to_the_codes_of_a_survey_are_none(low):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(low, 99, 900), "z": rng.normal(size=900)})
    result = rs.fit("y ~ .", data.assign(y=data.x / 30 + rng.normal(size=900)))
    assert data.x.max() == 98 and "code" not in set(result.cells.cause)


@pytest.mark.parametrize(
    "storage", ["float32", "dask", "absorbed", "sparse", "weights", "groups", "blanks"]
)
@pytest.mark.parametrize("mistake", ["code", "batch"])
def test_a_mistake_under_a_logarithm_beside_other_features(mistake, storage):
    data, formula, options = amounts(), "log(y) ~ log(x) + z", {}
    data = with_code(data, "x", 998 if mistake == "code" else data.x * 1_000, 90)
    data["g"], data["w"] = data.index % 30, 1 + data.index % 3
    if storage == "float32":
        data = data.astype({"x": np.float32, "y": np.float32})
    elif storage == "dask":
        data = pytest.importorskip("dask.dataframe").from_pandas(data, npartitions=3)
    elif storage == "absorbed":
        formula += " | g"
    elif storage == "sparse":
        data = data.astype({"z": pd.SparseDtype(float, 0)})
    elif storage == "blanks":
        data, options = data.assign(z=data.z.mask(data.g == 0)), {"missing": "impute"}
    else:
        options = {"sample_weight": "w"} if storage == "weights" else {"groups": "g"}
    result = rs.fit(formula, data, **options)
    flagged = result.check(data).flagged.compute() if storage == "dask" else result.weights == 0
    outliers = set(np.flatnonzero(flagged))
    assert set(range(90)) <= outliers and len(outliers) < 95


def survey(seed=0, n=400):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"agree": rng.integers(1, 6, n), "voted": rng.integers(0, 2, n)})
    liking = 0.5 * (data.agree - 3) + data.voted + 0.6 * rng.logistic(size=n)
    return data.assign(y=np.digitize(liking, [-1, 0, 1, 2]) + 1)


@pytest.mark.parametrize("count", [8, 60, 120])
@pytest.mark.parametrize("codes", [(9,), (8, 9), (99,), (-9,)])
@pytest.mark.parametrize("column", ["agree", "voted", "y"])
@pytest.mark.parametrize("family", ["gaussian", "ordinal"])
def test_codes_beside_a_scale(family, column, codes, count):
    data = survey()
    spoiled = with_code(data, column, np.resize(codes, len(data)), count)
    cells = assert_set_aside("y ~ .", data, spoiled, count, family=family).cells
    assert sorted(cells.row[cells.cause == "code"]) == list(range(count))


@pytest.mark.parametrize("method", ["awlasso", "gam"])
def test_a_coded_rating_is_never_predicted_and_is_flagged_in_new_rows(method, tmp_path):
    spoiled = with_code(survey(), "y", 9, 60)
    rs.fit("y ~ .", spoiled, method, family="ordinal").save(tmp_path / "m", data=False)
    loaded = rs.load(tmp_path / "m")
    assert loaded.predict(spoiled)[9].max() < 1e-6
    assert_array_equal(loaded.check(spoiled).flagged, spoiled.y == 9)


@pytest.mark.parametrize("levels", [(1, 2, 3, 9), (-1, 1, 2, 3, 4), (0, 33, 66, 99)])
@pytest.mark.parametrize("seed", range(3))
def test_a_level_that_looks_like_a_code_stays_if_the_responses_follow_it(levels, seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.choice(levels, 300), rng.normal(size=(300, 2))])
    y = 0.7 * X[:, 0] / X[:, 0].std() + rng.normal(size=300)
    assert len(rs.AWLasso(y, X).fit().outliers) < 3


def test_a_column_of_minus_one_and_one_is_judged_as_a_dummy_is(r_data):
    data = r_data("MASS", "Boston")
    scaled = (2 * (data - data.min()) / (data.max() - data.min()) - 1).assign(medv=data.medv)
    as_dummy = scaled.assign(chas=data.chas)
    assert_allclose(rs.fit("medv ~ .", scaled).weights, rs.fit("medv ~ .", as_dummy).weights)


def curved_ages(code, count, n=300):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"age": rng.integers(18, 81, n) * 1.0, "z": rng.normal(size=n)})
    data["y"] = np.exp(2 + np.sin(data.age / 15) + 0.3 * data.z + rng.normal(0, 0.2, n))
    data["g"] = rng.integers(5, size=n)
    return data.assign(age=data.age.mask(data.index < count, code))


@pytest.mark.parametrize("term", ["bs(age, df=5)", "ns(age, df=4)", "poly(age, 3)"])
@pytest.mark.parametrize(("code", "count"), [(999, 45), (-9, 8), (99, 30)])
def test_a_curve_does_not_hide_a_code(term, code, count, tmp_path):
    data = curved_ages(code, count)
    rs.fit(f"log(y) ~ {term} + z", data).save(tmp_path / "model", data=False)
    result, sound = rs.load(tmp_path / "model"), rs.fit(f"log(y) ~ {term} + z", data[count:])
    flagged = result.check(data)["flagged"]
    assert flagged[:count].all() and flagged[count:].mean() < 0.03
    assert np.std(result.predict(data[count:]) - sound.fittedvalues) < 0.05


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ {}", {"family": "gamma"}),
        ("log(y) ~ {} | g", {}),
        ("log(y) ~ {}", {"method": "gam"}),
        ("log(y) ~ {}", {"missing": "impute", "sample_weight": 1 + np.arange(300) % 3}),
    ],
)
def test_a_code_in_a_curve_is_rejected_beside_other_features(formula, options):
    data = curved_ages(-9, 20)
    data.loc[50, "age"] = np.nan
    flagged = set(rs.fit(formula.format("bs(age, df=5) + z"), data, **options).outliers)
    assert flagged >= set(range(20)) and len(flagged) < 24


def test_a_code_in_a_curve_is_rejected_in_a_dask_frame():
    frame = dd.from_pandas(data := curved_ages(-9, 20), 3)
    found, right = (rs.fit("log(y) ~ bs(age, df=5) + z", d) for d in (frame, data))
    assert_allclose(found.predict(data[20:]), right.predict(data[20:]), atol=0.02)


@pytest.mark.parametrize(
    ("term", "options"),
    [
        ("bs(pmin(age, 70), df=5)", {}),
        ("bs(age, df=5)", {"repair": True}),
        ("bs(age, df=5)", {"method": "lasso"}),
    ],
)
def test_a_code_in_a_curve_costs_no_sound_row(term, options):
    result = rs.fit(f"log(y) ~ {term} + z", curved_ages(999, 20), **options)
    assert np.mean(result.weights[20:] == 0) < 0.02
