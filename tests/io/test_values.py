import datetime as dt
import json
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dateutil import tz
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_index_equal

import robustsel as rs
from robustsel.io import schema

TIMES = pd.date_range("2024-10-26", periods=3, freq="15h", tz="UTC")
ZONES = [
    "Asia/Shanghai", "dateutil/Europe/Paris", "+05:30", tz.tzutc(), tz.tzoffset("x", -3600),
    dt.timezone(dt.timedelta(hours=1), "CET"),
]  # fmt: skip
FLAT = [
    pd.RangeIndex(3, name="row"),
    pd.Index([1.5, np.nan, np.inf], name=("a", 1)),
    pd.Index([2**63, 1, 1], dtype="uint64"),
    pd.Index([True, False, True]),
    pd.Index([1j, 2, 3]),
    pd.Index(["a", None, "温"]),
    pd.Index(["a", "b", "c"], dtype=object),
    pd.Index([1, "a", (2, 3)], tupleize_cols=False),
    pd.Index([dt.date(2020, 1, 1), dt.time(3, 4), pd.Timedelta(3)]),
    pd.Index([Decimal("1.10"), uuid.UUID(int=7), b"\xff"]),
    *(pd.Index([1, None, 0], dtype=t) for t in ("Int64", "Float32", "boolean", "int8[pyarrow]")),
    pd.Index([True, None, False], dtype="bool[pyarrow]"),
    pd.Index(["a", None, "b"], dtype="string"),
    pd.Index(TIMES, dtype=pd.ArrowDtype(pa.timestamp("us", "Europe/Paris"))),
    pd.DatetimeIndex(["2020", None, "1400"], dtype="M8[s]"),
    TIMES,
    *(TIMES.tz_convert(zone) for zone in ZONES),
    pd.PeriodIndex(["2020Q1", None, "2021Q3"], freq="Q-MAR"),
    pd.to_timedelta([1, None, 2], "h"),
    pd.interval_range(0, 3, closed="left"),
    pd.CategoricalIndex(["b", None, "a"], ["b", "a", "c"], ordered=True),
    pd.CategoricalIndex(pd.cut([1, 2, 3], 2)),
    pd.CategoricalIndex(TIMES.tz_convert(ZONES[1])),
]


def round_trip(value, kind=object):
    arrays = {}
    text = json.dumps(schema.write(kind, value, arrays), allow_nan=False)
    return schema.read(kind, json.loads(text), arrays)


def same_labels(left, right):
    assert pd.Series(0, left).equals(pd.Series(0, right)) and left.names == right.names
    assert list(map(str, left)) == list(map(str, right))


@pytest.mark.parametrize("index", FLAT, ids=lambda index: str(index.dtype))
def test_row_labels_survive(index):
    back = round_trip(index, pd.Index)
    if getattr(index, "tz", None) in ZONES[3:]:  # a fixed offset loses its class and its name
        index = index.tz_convert(dt.timezone(index.tz.utcoffset(None)))
    assert_index_equal(back, index, exact="equiv")
    same_labels(back, index)


@given(
    st.lists(st.sampled_from([i for i in FLAT if getattr(i, "tz", None) not in ZONES[3:]]),
             min_size=1, max_size=3),
    st.lists(st.integers(0, 2), min_size=1, max_size=6),
)  # fmt: skip
def test_any_rows_of_any_levels_survive(levels, rows):
    index = (levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels))[rows]
    same_labels(round_trip(index, pd.Index), index)


def test_a_frequency_survives():
    for index in (TIMES, pd.bdate_range("2024-01-01", periods=4), TIMES.tz_convert(ZONES[1])):
        assert round_trip(index, pd.Index).freq == index.freq


def test_a_dtype_without_a_name_keeps_its_labels():
    index = pd.Index([Decimal("1.25")], dtype=pd.ArrowDtype(pa.decimal128(5, 2)))
    assert list(round_trip(index, pd.Index)) == list(index)


def test_labels_that_cannot_come_back_are_refused_at_once(table, tmp_path):
    result = rs.fit("y ~ a", table.set_axis([object() for _ in range(90)]))
    with pytest.raises(rs.InputError, match="row labels.*data=False"):
        result.save(tmp_path / "m")
    assert not list(tmp_path.iterdir())
    result.save(tmp_path / "m", data=False)
    assert rs.load(tmp_path / "m").params.equals(result.params)


scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
    | st.dates() | st.times() | st.binary() | st.decimals(allow_nan=False)
)  # fmt: skip


@given(
    st.recursive(
        scalars,
        lambda s: st.lists(s) | st.tuples(s, s) | st.dictionaries(st.text(), s),
        max_leaves=8,
    )
)
def test_plain_values_survive(value):
    assert round_trip(value) == value
