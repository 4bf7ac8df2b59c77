import datetime
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import log1p  # noqa: F401  (used in a formula)
from numpy.testing import assert_allclose
from pandas.testing import assert_index_equal

import robustsel as rs
from robustsel.api import METHODS
from robustsel.results import storage
from robustsel.results.codec import decode, encode

SAVED = sorted((Path(__file__).parent / "saved").glob("*/*.npz"))


@pytest.fixture
def file(table, tmp_path):
    rs.fit("y ~ .", table).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def test_every_method_has_a_fixture_in_the_current_format():
    assert set(METHODS) <= {p.stem for p in SAVED if p.parent.name == f"format{storage.FORMAT}"}


@pytest.mark.parametrize("path", SAVED, ids=lambda p: f"{p.parent.name}-{p.stem}")
def test_earlier_files_open_whole(path):
    result, expected = rs.load(path), json.loads(path.with_suffix(".json").read_text())
    band = result.predict(expected["new"], "prediction")
    assert_allclose(band["fit"], expected["predicted"], rtol=1e-9)
    assert (result.selected, result.scale) == (expected["selected"], expected["scale"])
    assert "60 used" in str(result.summary())
    if expected["resid"]:
        assert_allclose(result.resid, expected["resid"], atol=1e-8)
        for name in dir(result):
            if name.startswith("plot_"):
                getattr(result, name)()


def test_without_data_no_row_remains(table, tmp_path):
    table = table.set_axis([f"secret{i}" for i in range(90)])
    rs.fit("y ~ .", table).save(tmp_path / "m", data=False)
    with np.load(tmp_path / "m", allow_pickle=False) as archive:
        assert b"secret" not in archive["robustsel.json"]
        numbers = np.concatenate([archive[k].ravel() for k in archive if k != "robustsel.json"])
    assert not np.isin(table[["a", "y"]], numbers).any()
    loaded = rs.load(tmp_path / "m")
    for call in (
        loaded.diagnostics,
        loaded.inference,
        lambda: loaded.outliers,
        lambda: loaded.weights,
    ):
        with pytest.raises(rs.InputError, match="data=False"):
            call()


def test_damaged_and_foreign_files(file):
    whole = file.read_bytes()
    flipped = whole[:200] + bytes([whole[200] ^ 255]) + whole[201:]
    for content in (b"", b"a,b\n1,2\n", whole[: len(whole) // 2], whole[:-5], flipped):
        file.write_bytes(content)
        with pytest.raises(rs.InputError, match="not a robustsel model, or is damaged"):
            rs.load(file)
    np.savez(file, x=np.arange(3))
    with pytest.raises(rs.InputError, match="not a robustsel model"):
        rs.load(file)


def test_newer_format(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("robustsel.json", json.dumps({"format": storage.FORMAT + 1}))
    with pytest.raises(rs.InputError, match="newer format.*Upgrade"):
        rs.load(file)


def test_a_failed_save_leaves_the_old_file(file, table, monkeypatch):
    def full_disk(*args, **kwargs):
        raise OSError("no space")

    before = file.read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="no space"):
        rs.fit("y ~ a", table).save(file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def test_callers_constants_save_but_their_functions_do_not(table, file):
    knots, double = [-0.5, 0.5], lambda x: 2 * x  # noqa: F841
    result = rs.fit("y ~ bs(a, knots=knots) + log1p(np.abs(b))", table, "lasso")
    result.save(file)
    assert rs.load(file).predict(table).equals(result.predict(table))
    with pytest.raises(rs.InputError, match=r"'double\(a\)' uses your own 'double'"):
        rs.fit("y ~ double(a)", table).save(file)


def round_trip(value):
    arrays = {}
    return decode(json.loads(json.dumps(encode(value, arrays), allow_nan=False)), arrays)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(3, name="row"),
        pd.Index(["a", None, "温"]),
        pd.Index([1, "a", (2, 3), datetime.date(2020, 1, 1)], tupleize_cols=False),
        pd.Index([1, None], dtype="Int64"),
        pd.date_range("2020", periods=3),
        pd.date_range("2020", periods=3, tz="Asia/Shanghai"),
        pd.period_range("2020", periods=3, freq="Q"),
        pd.to_timedelta([1, 2], "h"),
        pd.interval_range(0, 3),
        pd.CategoricalIndex(["b", "a"], ["b", "a", "c"], ordered=True),
        pd.MultiIndex.from_product(
            [["a", "b"], pd.date_range("2020", periods=2)], names=["k", None]
        ),
    ],
    ids=lambda index: str(index.dtype),
)
def test_row_labels_survive(index):
    assert_index_equal(round_trip(index), index, exact="equiv", check_freq=False)


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()


@given(
    st.recursive(
        scalars,
        lambda s: st.lists(s) | st.tuples(s, s) | st.dictionaries(st.text(), s),
        max_leaves=8,
    )
)
def test_plain_values_survive(value):
    assert round_trip(value) == value
