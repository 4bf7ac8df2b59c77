"""Plain values as JSON, and back. Whatever JSON lacks is an object with one key, for its type."""

import datetime as dt
import re
from decimal import Decimal
from math import isfinite
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
from pandas.tseries.frequencies import to_offset
from scipy.sparse import csc_array

from ..formula.functions import Imported

Arrays = dict[str, np.ndarray]

_NUMPY_TIME = np.datetime64 | np.timedelta64
# A name in the time zone database, or an offset. Given a path, dateutil would open that file.
_ZONE = re.compile(r"[\w+-][\w+:-]*(/[\w+-]+)*")
_ODD_DTYPE = re.compile(r"dateutil|tzfile|\d{3}")  # a time zone again, or a width

# tag: the type, the plain parts of a value, and the value from those parts. Subtypes come first.
_TAGS: dict[str, tuple[Any, Any, Any]] = {
    "float": (float, repr, float),
    "numpy_time": (_NUMPY_TIME, np.asarray, lambda array: array[()]),
    "tuple": (tuple, list, tuple),
    "dict": (dict, lambda v: [list(pair) for pair in v.items()], dict),
    "timestamp": (dt.datetime, lambda v: v.isoformat(), pd.Timestamp),
    "date": (dt.date, str, dt.date.fromisoformat),
    "time": (dt.time, str, dt.time.fromisoformat),
    "timedelta": (dt.timedelta, str, pd.Timedelta),
    "period": (pd.Period, lambda v: [v.ordinal, v.freqstr], lambda p: _period(*p)),
    "interval": (pd.Interval, lambda v: [v.left, v.right, v.closed], lambda p: pd.Interval(*p)),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "sparse": (csc_array, lambda v: [v.data, v.indices, v.indptr, *v.shape], lambda p: _sparse(*p)),
    "imported": (Imported, lambda v: [v.module, v.name], lambda p: Imported(*p)),
}


def encode(value: Any, arrays: Arrays, name: str = "array") -> Any:
    """`value` as JSON, with its arrays in `arrays` under this `name`. It must be plain data."""
    if isinstance(value, np.generic) and not isinstance(value, _NUMPY_TIME):
        value = value.item()
    if (
        value is None
        or isinstance(value, str | int)
        or isinstance(value, float)
        and isfinite(value)
    ):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        name = f"{name}.{len(arrays)}" if name in arrays else name
        arrays[name] = value
        return {"array": name}
    if isinstance(value, list | np.ndarray):
        return [encode(item, arrays, name) for item in value]
    for tag, (kind, parts, _) in _TAGS.items():
        if isinstance(value, kind):
            return {tag: encode(parts(value), arrays, name)}
    raise TypeError(f"a {type(value).__name__} is not plain data")


def decode(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, parts),) = value.items()
    return arrays[parts] if tag == "array" else _TAGS[tag][2](decode(parts, arrays))


def _sparse(values: np.ndarray, rows: np.ndarray, starts: np.ndarray, *shape: int) -> csc_array:
    """The kernels trust these indices, and scipy's own check lets some wrong ones pass."""
    whole = rows.dtype.kind == starts.dtype.kind == "i" and len(starts) == shape[1] + 1
    rising = whole and starts[0] == 0 and (starts[:-1] <= starts[1:]).all()
    if not (
        rising
        and starts[-1] == len(rows) == len(values)
        and ((rows >= 0) & (rows < shape[0])).all()
    ):
        raise ValueError("a sparse matrix points outside itself")
    return csc_array((values, rows, starts), shape)


def _period(ordinal: int, freq: str) -> pd.Period:
    return pd.Period(ordinal=ordinal, freq=freq)


def index_parts(index: pd.Index) -> list[Any]:
    """Row labels as plain values: their kind, their name, and the parts of that kind."""
    dtype = index.dtype
    if isinstance(index, pd.MultiIndex):
        return [
            "multi",
            None,
            [index_parts(index.get_level_values(k)) for k in range(index.nlevels)],
        ]
    if isinstance(index, pd.CategoricalIndex):
        return [
            "categorical",
            index.name,
            index.codes,
            index_parts(index.categories),
            index.ordered,
        ]
    if isinstance(index, pd.IntervalIndex):
        return ["interval", index.name, *map(index_parts, (index.left, index.right)), index.closed]
    if isinstance(index, pd.DatetimeIndex):
        zone, freq = index.tz and _zone_name(index.tz), index.freqstr
        # The name of a custom calendar does not give its holidays.
        freq = freq if freq and to_offset(freq) == index.freq else None
        return ["time", index.name, index.to_numpy(f"M8[{index.unit}]"), zone, freq]
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return ["typed", index.name, index.to_numpy(), None]
    labels = [None if pd.isna(label) is True else label for label in index]
    try:
        pd.Index(labels[:1], dtype=str(dtype), tupleize_cols=False)
    except (TypeError, ValueError, NotImplementedError):  # pandas cannot read every dtype's name
        dtype = "object"
    return ["typed", index.name, labels, str(dtype)]


def index_from(parts: list[Any]) -> pd.Index:
    kind, name, values, *rest = parts
    if kind == "multi":
        return pd.MultiIndex.from_arrays([index_from(level) for level in values])
    if kind == "categorical":
        return pd.Index(pd.Categorical.from_codes(values, index_from(rest[0]), rest[1]), name=name)
    if kind == "interval":
        return pd.IntervalIndex.from_arrays(index_from(values), index_from(rest[0]), rest[1], name)
    if kind == "time":
        zone = rest[0] if isinstance(rest[0], str | None) else dt.timezone(rest[0])
        if isinstance(zone, str) and not _ZONE.fullmatch(zone):
            zone = "UTC"
        times = pd.DatetimeIndex(values, tz=zone and "UTC")
        times = times.tz_convert(zone) if zone else times
        return pd.DatetimeIndex(times, freq=rest[1], name=name)
    if rest[0] and (odd := _ODD_DTYPE.search(rest[0])):
        raise ValueError(f"the labels' dtype holds {odd[0]!r}")
    # Before pandas 3, the dtype "str" would turn a missing label into text.
    return pd.Index(values, None if rest[0] == "str" else rest[0], name=name, tupleize_cols=False)


def _zone_name(zone: dt.tzinfo) -> str | dt.timedelta:
    """A name that pandas knows a time zone by, or else its fixed offset."""
    if name := dateutil_zone(str(zone)) or getattr(zone, "key", getattr(zone, "zone", None)):
        if not _ZONE.fullmatch(name):
            raise TypeError(f"the time zone {zone} is a file, and has no name")
        return name
    if (offset := zone.utcoffset(None)) is None:
        raise TypeError(f"the time zone {zone} has no name")
    return offset if offset else "UTC"


def dateutil_zone(text: str) -> str | None:
    match = re.fullmatch(r"tzfile\('(?:.*zoneinfo/)?(.*)'\)", text)
    return match and f"dateutil/{match[1]}"
