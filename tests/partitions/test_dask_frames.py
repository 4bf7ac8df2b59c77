"""Dask frames give what the same rows give in memory."""

import os
import pickle
from itertools import pairwise
from pathlib import Path

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from large_tables import SLOPES, readings
from numpy.testing import assert_allclose

import robustsel as rs
from robustsel.core.parallel import SERIAL
from robustsel.core.sample import Sample
from robustsel.design.design import DataOptions
from robustsel.families import FAMILIES
from robustsel.partitions import drawing, scan
from robustsel.partitions.moments import Moments

FAMILY_NAMES = ["gaussian", "binomial", "poisson", "gamma"]


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    """So that most rows are only seen by the later passes."""
    monkeypatch.setattr(drawing, "DRAWN_ROWS", 1500)
    with dask.config.set(scheduler="sync"):
        yield


def split(data, parts=5):
    return dd.from_pandas(data, npartitions=parts, sort=False)


def joined(*parts):
    return dd.from_delayed([dask.delayed(part) for part in parts], meta=parts[0][:0])


@given(st.integers(0, 10**6), st.integers(0, 4), st.booleans())
@settings(max_examples=25, derandomize=True, deadline=None)
def test_the_stand_in_has_the_sums_of_the_rows(seed, columns, collinear):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(60, columns)) * 10.0 ** rng.integers(-4, 5, columns) + 3
    X = np.c_[X, X.sum(axis=1)] if collinear else X
    y, w, p = rng.normal(size=60), rng.uniform(1, 3, 60), X.shape[1]
    sample, aim = Sample(X, y, w, np.arange(p), True), np.r_[0.3, np.zeros(p)]
    parts = [sample.take(rows) for rows in np.split(np.arange(60), [0, 7, 40])]
    centre, family = np.median(X, axis=0), FAMILIES["gaussian"]
    sums = [Moments.of(s, family, s.y * 0 + 0.3, s.y * 0 + 1, s.y > 9, centre) for s in parts]
    own = sum(sums[1:], sums[0]).stand_in(sample, centre, aim, 1.0)
    scale = np.r_[1, X.std(axis=0) + 1e-9, 1]
    A, B = (np.c_[np.ones(len(s.y)), s.X - centre, s.y] / scale for s in (own, sample))
    assert_allclose((A.T * own.w) @ A, (B.T * w) @ B, atol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_partition_is_read_in_pieces_of_a_bounded_size(family, monkeypatch):
    data = readings(6000, family=family)[0]
    data.loc[:700, "x1"] = np.nan  # a whole piece has no usable row
    options = dict(family=family, missing="drop")
    whole, cells, read = rs.fit("y ~ .", split(data, 2), **options), [], scan.Reader.__call__

    def counted(reader, part):
        cells.append((sample := read(reader, part)).X.size)
        return sample

    monkeypatch.setattr(scan, "_PIECE_CELLS", 5000)
    monkeypatch.setattr(scan.Reader, "__call__", counted)
    ours = rs.fit("y ~ .", split(data, 2), **options)
    assert (min(cells), max(cells) <= 5000) == (0, True)
    assert_allclose(ours.params, whole.params, atol=1e-8)
    assert (ours.nobs, ours.rsquared) == (5299, pytest.approx(whole.rsquared))


@pytest.mark.parametrize("family", FAMILY_NAMES)
@pytest.mark.parametrize("options", [{"lam": 0.02}, {"lam": 0.05, "l1_ratio": 0.5}, {"lam": 0.0}])
def test_the_lasso_is_the_one_in_memory(family, options):
    data = readings(6000, family=family, errors=0)[0].assign(w=np.resize([1, 2, 5], 6000))
    options = options | dict(family=family, sample_weight="w", bounds={"x0": (0, 0.48)})
    formula = "y ~ . + offset(x5 / 9)"
    ours, whole = (rs.fit(formula, d, "lasso", **options) for d in (split(data), data))
    assert_allclose(ours.params, whole.params, atol=2e-4)
    assert (ours.nobs, ours.converged) == (6000, True)
    assert ours.rsquared == pytest.approx(whole.rsquared, abs=0.005)


@pytest.mark.parametrize("family", FAMILY_NAMES)
def test_the_default_is_near_the_one_in_memory(family):
    data, bad = readings(12_000, family=family)
    data.loc[::97, "x0"] = 999
    ours, whole = (rs.fit("y ~ .", d, family=family) for d in (split(data), data))
    assert ours.selected == [*SLOPES, "site[T.b]", "site[T.c]"]
    assert_allclose(ours.params, whole.params, atol=0.015)
    assert ours.scale == pytest.approx(whole.scale, rel=0.02)
    assert ours.rsquared == pytest.approx(whole.rsquared, abs=0.01)
    assert ours.bic == pytest.approx(whole.bic, rel=0.02)
    flagged = ours.check(split(data))["flagged"].compute()
    assert flagged[bad].all() and flagged.sum() < 1.05 * len(whole.outliers) + 10
    assert f"{flagged.sum():,} flagged" in str(ours.summary())
    assert ours.evidence().query("probability > 0.9").index.tolist() == [*SLOPES, "site"]
    found, wanted = (r.effect(["x1", "site"]) for r in (ours, whole))
    assert_allclose(found["coef"], wanted["coef"], atol=0.015)
    assert_allclose(found["se"], wanted["se"], rtol=0.1)
    assert_allclose(found["coef_all"], wanted["coef_all"], atol=1e-3)


def test_effects_have_the_sandwich_errors_of_all_rows():
    data = readings(9000, errors=0)[0]
    data["y"] += (data.x0 + 3) * data.x1 + 2 * data.x0 * np.random.default_rng(1).normal(size=9000)
    found = rs.fit("y ~ x0 * x1 + x2", split(data), "lasso").effect(["x0", "x0:x1"])
    centred = data.assign(x1=data.x1 - data.x1.mean())
    wanted = smf.ols("y ~ x0 * x1 + x2", centred).fit(cov_type="HC3")
    assert_allclose(found["coef"], wanted.params[["x0", "x0:x1"]], rtol=1e-6)
    assert_allclose(found["se"], wanted.bse[["x0", "x0:x1"]], rtol=0.01)


def test_partitions_may_be_sorted_empty_corrupt_or_lack_levels():
    data = readings(20_000, errors=0)[0].sort_values("x0", ignore_index=True)
    data.loc[19_985:, "site"] = "rare"
    data.loc[19_985:, "y"] += 12
    corrupt = data[5000:6500].assign(y=999.0)
    blank = data[:300].assign(x1=np.nan)
    parts = data[:9000], data[:0], corrupt, blank, data[9000:19_000], data[19_000:]
    result = rs.fit("y ~ .", joined(*parts))
    assert_allclose(result.params[[*SLOPES]], [*SLOPES.values()], atol=0.03)
    assert result.params["site[T.rare]"] == pytest.approx(12.3, abs=1)
    assert result.nobs == 21_500
    assert "Rows dropped for missing values: 300, most in 'x1' (300 of 21800 rows)." in result.notes


def test_transforms_span_every_row():
    data = readings(8000, errors=0)[0].assign(code=np.r_[np.arange(7997) % 3, 7, 7, 7], id="a")
    formula = "y ~ bs(x0, df=4) + cut(x1, 3) + relevel(site, 'c') + factor(code) + . - id - code"
    formula += " - x0 - site"
    data = data.sort_values("site")
    ours, whole = (rs.fit(formula, d, "lasso", lam=0.0) for d in (split(data), data))
    assert (ours.nobs, list(ours.params.index)) == (8000, list(whole.params.index))
    assert_allclose(ours.predict(data), whole.predict(data), atol=0.02)


def test_a_rare_class_is_found():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(60_000, 3))).add_prefix("x")
    data["y"] = np.where(rng.random(60_000) < np.exp(data.x0 - 7), "yes", "no")
    ours = rs.fit("y ~ .", split(data), family="binomial")
    assert ours.converged and ours.selected == ["x0"]
    assert_allclose(ours.params[:2], rs.fit("y ~ .", data, family="binomial").params[:2], atol=0.05)


@pytest.mark.parametrize("largest", [250, 5000])
def test_the_sample_is_even_though_the_partitions_are_not(largest):
    data = readings(largest + 19 * 250)[0]
    starts = [0, *range(largest, len(data) + 1, 250)]
    frame = joined(*(data[start:end] for start, end in pairwise(starts)))
    design = drawing.draw_design("y ~ .", frame, {}, DataOptions(), SERIAL)
    drawn = design.rows.index[design.at_random]
    assert len(drawn) == 1500
    assert np.mean(drawn < largest) == pytest.approx(largest / len(data), abs=0.04)


def test_it_reads_the_rows_twice():
    data, reads = readings(5000)[0], []

    def counted(part):
        reads.append(len(part))
        return part

    frame = split(data).map_partitions(counted, meta=data[:0])
    result = rs.fit("y ~ .", frame)
    result.summary(), result.evidence(), result.path
    lazy = result.predict(frame), result.predict(frame, "prediction"), result.check(frame)
    assert sum(reads) == 2 * 5000
    pd.testing.assert_series_equal(lazy[0].compute(), result.predict(data))
    pd.testing.assert_frame_equal(lazy[1].compute(), result.predict(data, "prediction"))
    pd.testing.assert_frame_equal(
        lazy[2].compute(), result.check(data).astype({"suspect": "string"})
    )


@pytest.mark.parametrize("method", ["lad_lasso", "gam", "svr"])
def test_any_fit_answers_lazily(method):
    data = readings(150)[0]
    result = rs.fit("y ~ .", data, method)
    assert_allclose(result.predict(joined(data[:70], data[:0], data[70:])), result.predict(data))
    assert result.check(split(data))["flagged"].compute().equals(result.check(data)["flagged"])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_it_saves_without_rows(family, tmp_path):
    data = readings(4000, family=family)[0]
    result = rs.fit("y ~ .", split(data), family=family, cv=2)
    result.save(tmp_path / "m.npz")
    for loaded in rs.load(tmp_path / "m.npz"), pickle.loads(pickle.dumps(result)):
        assert loaded.predict(data, "prediction").equals(result.predict(data, "prediction"))
        assert loaded.check(data).equals(result.check(data))
        assert (loaded.nobs, loaded.notes, loaded.bic) == (4000, result.notes, result.bic)
    assert result.plot_path() and result.plot_evidence()


@pytest.mark.parametrize(
    "formula, options, message",
    [
        ("y ~ lag(x0)", {}, "another partition"),
        ("y ~ x0 | site", {}, "cannot absorb"),
        ("y ~ .", {"method": "gam"}, "'awlasso' or 'lasso'"),
        ("y ~ .", {"criterion": "cv"}, "'auto' or 'bic'"),
        ("y ~ .", {"schedule": "paper"}, "in memory"),
        ("y ~ .", {"groups": "site"}, "groups needs the rows in memory"),
        ("y ~ .", {"missing": "impute"}, "needs the rows in memory"),
        ("y ~ .", {"sample_weight": np.ones(99)}, "name of a column"),
        ("y ~ x9", {}, "Unknown column"),
    ],
)
def test_what_cannot_work_is_refused_before_any_read(formula, options, message):
    data = readings(99)[0]
    unreadable = split(data).map_partitions(lambda part: 1 / 0, meta=data[:0])
    with pytest.raises(rs.InputError, match=message):
        rs.fit(formula, unreadable, **options)


@pytest.mark.parametrize(
    "formula, options, message",
    [
        ("y ~ I(x0 - x0.mean())", {}, "other rows"),
        ("y ~ x0.rank()", {}, "other rows"),
        ("y ~ x0 + name", {}, "too many for a Dask frame"),
        ("y ~ I(1 / (row - 3000))", {}, "is inf in row 3000"),
        ("y ~ hole", {"missing": "raise"}, r"'hole' \(1 of 6000 rows\)"),
        ("I((row % 2) + 2 * (row == 3000)) ~ x0", {"family": "binomial"}, "2 classes"),
    ],
)
def test_a_fault_in_any_row_is_named(formula, options, message):
    data = readings(6000)[0].assign(row=np.arange(6000), name=np.arange(6000).astype(str))
    data["hole"] = data.x0.mask(data.row == 5)
    with pytest.raises(rs.InputError, match=message):
        rs.fit(formula, split(data, 2), **options)


def test_rows_are_not_to_be_had():
    result = rs.fit("y ~ .", split(readings(300)[0]))
    asks = [result.diagnostics, result.predict, result.inference, result.plot_diagnostics]
    asks += [lambda: result.outliers, lambda: result.resid, lambda: result.cells]
    for ask in asks:
        with pytest.raises(rs.InputError, match=r"check\(data\)"):
            ask()
    with pytest.raises(rs.InputError, match="partitions"):
        result.model.exog  # noqa: B018


def test_a_pass_shows_its_progress(capsys):
    rs.fit("y ~ .", split(readings(300)[0]), progress=True)
    shown = capsys.readouterr().err
    assert "sample: " in shown and "rows: " in shown and "/5" in shown


def test_a_missing_file_is_an_error(tmp_path):
    split(readings(300)[0]).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = rs.AWLasso.from_formula("y ~ .", frame)
    (tmp_path / "part.3.parquet").unlink()
    with pytest.raises(FileNotFoundError):
        model.fit()


def test_a_cluster_gives_the_same_answer_though_a_worker_dies(tmp_path, monkeypatch):
    from distributed import Client

    monkeypatch.setattr(drawing, "DRAWN_ROWS", 20_000)  # as in the workers
    data, armed = readings(30_000)[0], str(tmp_path / "armed")

    def dies_once(part):
        if 20_000 in part.index and Path(armed).exists():
            Path(armed).unlink()
            os._exit(1)
        return part

    frame = split(data, 12).map_partitions(dies_once, meta=data[:0])
    alone = rs.fit("y ~ .", frame)
    options = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with Client(**options, silence_logs=50):
        model = rs.AWLasso.from_formula("y ~ .", frame)
        Path(armed).touch()
        result = model.fit()
    assert not Path(armed).exists()
    assert result.nobs == 30_000 and result.params.equals(alone.params)
