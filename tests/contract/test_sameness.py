"""How the data is stored does not change the answer, and a fit agrees with its own check."""

import pickle

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from large_tables import documents, readings, wages
from scipy import sparse

import robustsel as rs
from robustsel.outliers import learn, storage
from robustsel.storage import absorbed
from robustsel.storage import sparse as sparse_storage

FAMILIES = ["gaussian", "poisson"]


@pytest.fixture(params=["small", "large"])
def size(request, monkeypatch):
    """With "large", small tables take the way of those that cannot be made dense."""
    if request.param == "large":
        monkeypatch.setattr(absorbed, "FEW_LEVELS", (0, 0))
        monkeypatch.setattr(sparse_storage, "ALL_DENSE", (0, 0))
        monkeypatch.setattr(storage, "_BLOCK_ROWS", 700)
    return request.param


def assert_same(ours, dense, size):
    flags = [result.weights.to_numpy() == 0 for result in (ours, dense)]
    moved = (ours.fittedvalues - dense.fittedvalues).to_numpy()[~flags[1]]
    assert np.mean(flags[0] != flags[1]) <= (0.01 if size == "large" else 0)
    assert np.sqrt(np.mean(moved**2)) < 0.1 * dense.fittedvalues[~flags[1]].std()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("levels", [2, 5, 60])
def test_an_absorbed_factor_is_its_unpenalised_dummies(size, family, levels):
    data = wages(1000, levels, 3, family=family, seed=levels)[0].drop(columns="firm")
    data.loc[:9, "x0"] = 999
    data["worker"] = data.worker.astype("category")
    ours = rs.fit("y ~ . | worker", data, family=family)
    assert_same(ours, rs.fit("y ~ .", data, family=family, penalty_factor={"worker": 0}), size)
    assert (ours.check(data)["flagged"] != (ours.weights == 0)).sum() <= 3


def test_two_absorbed_levels_of_a_real_table(size, r_data):
    result = rs.fit("log(wage) ~ education + experience | gender", r_data("AER", "CPS1985"))
    assert len(result.outliers) <= 4


def test_a_column_that_equals_two_absorbed_levels_is_left_at_zero(size):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"a": rng.normal(size=300), "f": rng.integers(2, size=300)})
    data = data.assign(h=data.f, y=data.a + 2 * data.f + rng.normal(size=300))
    result = rs.fit("y ~ a + h | f", data)
    assert result.selected == ["a"] and "left at 0: h" in str(result.notes)


@pytest.mark.parametrize("family", [*FAMILIES, "gamma"])
def test_sparse_columns_are_their_dense_copy(size, family):
    X, y, _, _ = documents(1000, 150, family, length=8, true=6)
    ours = rs.AWLasso(y, X, family=family).fit()
    assert_same(ours, rs.AWLasso(y, X.toarray(), family=family).fit(), size)
    new = pd.DataFrame(X.toarray(), columns=ours.params.index[1:]).assign(y=y)
    assert (ours.check(new)["flagged"] != (ours.weights == 0)).sum() <= 3
    assert (ours.check(new[[*ours.selected, "y"]])["flagged"] != (ours.weights == 0)).sum() <= 5


@pytest.mark.parametrize("seed", range(3))
def test_sparse_columns_resist_bad_leverage(size, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 10)) * (rng.random((1000, 10)) < 0.3)
    y = 2 * X[:, 0] + rng.normal(size=1000)
    X[:20, 0] = rng.normal(8, 0.5, 20)
    result = rs.AWLasso(y, sparse.csr_array(X)).fit()
    assert result.params["x1"] == pytest.approx(2, abs=0.25)
    assert set(range(20)) <= set(result.outliers)


def test_a_dask_frame_with_a_column_that_only_errors_have():
    data, bad = readings(600)
    data["only"] = bad * np.arange(600.0)
    data.loc[bad, "x0"] = 999
    with dask.config.set(scheduler="sync"):
        ours = rs.fit("y ~ .", dd.from_pandas(data, npartitions=3))
    np.testing.assert_allclose(ours.params, rs.fit("y ~ .", data).params, atol=0.02)


@pytest.fixture(scope="module")
def series():
    rng, n = np.random.default_rng(0), 600
    drift = pd.Series(0.3 * rng.normal(size=n)).ewm(alpha=0.03, adjust=False).mean() / 0.03
    drift -= drift[0] * 0.97 ** np.arange(n)
    data = pd.DataFrame({"x": rng.normal(size=n), "t": range(n), "g": rng.integers(40, size=n)})
    data["w"], data["spike"], data["half"] = (
        rng.uniform(1, 3, n),
        rng.random(n) < 0.03,
        data.t // 300,
    )
    y = data.x + rng.normal(size=n) + 9 * data.spike
    return data.assign(y=y, drifting=data.x + drift + 3 * data.spike)


@pytest.mark.parametrize(
    "formula, method, options",
    [
        ("drifting ~ x", "awlasso", {"time": "t"}),
        ("drifting ~ x | half", "awlasso", {"time": "t", "groups": "half"}),
        ("y ~ x | g", "awlasso", {}),
        ("y ~ x", "awlasso", {"groups": "g", "sample_weight": "w"}),
        ("y ~ x + w", "gam", {}),
        ("y ~ x + w", "bagged_svr", {}),
        ("round(exp(y / 2)) ~ x", "awlasso", {"family": "poisson"}),
    ],
)
@pytest.mark.filterwarnings("ignore::robustsel.DataWarning")
def test_a_fit_agrees_with_its_check(series, formula, method, options, tmp_path, monkeypatch):
    result = rs.fit(formula, series, method, **options)
    flagged = series.index.isin(result.outliers)
    assert flagged[series.spike].mean() > 0.9
    result.save(tmp_path / "model")
    monkeypatch.setattr(learn, "_learn", None)  # nothing learns the model again
    for own in (result, rs.load(tmp_path / "model")):
        assert (own.check(series)["flagged"] != flagged).sum() <= 3


def test_rows_without_neighbours_are_judged_against_the_whole_drift(series):
    result, sound = rs.fit("drifting ~ x", series, time="t"), series[~series.spike]
    for new in (sound[::40], sound.drop(columns="t"), sound[:1], sound[:0]):
        assert result.check(new)["flagged"].sum() <= 0.01 * len(new)
    assert result.check(sound[:1].assign(drifting=30.0))["flagged"].item()


def test_groups_that_are_absorbed_move_no_weight(r_data):
    firms, formula = r_data("plm", "EmplUK"), "log(emp) ~ log(wage) + log(capital) | firm + year"
    assert rs.fit(formula, firms, groups="firm").weights.equals(rs.fit(formula, firms).weights)


@pytest.mark.parametrize(
    "formula, method", [(".", "awlasso"), (". | site", "awlasso"), (".", "gam")]
)
def test_workers_never_get_the_training_rows(formula, method):
    data = readings(3000)[0]
    result, frame = rs.fit(f"y ~ {formula}", data, method, cv=2), dd.from_pandas(data[:5], 1)
    for lazy in (result.predict(frame), result.check(frame)):
        sent = pickle.dumps(dict(lazy.dask))
        assert sum(value.tobytes() in sent for value in data.x0.to_numpy()[5:]) < 30
