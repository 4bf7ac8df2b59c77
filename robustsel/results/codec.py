"""Records as JSON values and plain arrays, and back.

The keys of `RECORDS` and the field names of their classes are the saved format. Renaming or
removing one needs a new format version and a migration in `storage`; so does a new field, unless
its default suits older files.
"""

import datetime
from collections.abc import Mapping
from dataclasses import fields
from math import isfinite
from typing import Any

import numpy as np
import pandas as pd

from ..design.build import Overview
from ..design.factors import Factor
from ..design.functions import Imported
from ..design.spec import Product, Spec
from ..inference.prediction import Calibration
from ..solvers.causal import Separation
from ..solvers.kernel_matrix import Kernel
from ..solvers.machine import Coordinates, Machine, Member, Setting
from ..solvers.sample import Sample
from ..tuning.bagging import BaggedFit
from ..tuning.lam import LinearFit, Path, Stages
from ..tuning.selection import CausalFit, Selection
from ..tuning.svr import KernelFit, Tuned

RECORDS: dict[str, Any] = {
    "bagged_fit": BaggedFit,
    "calibration": Calibration,
    "causal_fit": CausalFit,
    "coordinates": Coordinates,
    "factor": Factor,
    "imported": Imported,
    "kernel": Kernel,
    "kernel_fit": KernelFit,
    "linear_fit": LinearFit,
    "machine": Machine,
    "member": Member,
    "overview": Overview,
    "path": Path,
    "product": Product,
    "sample": Sample,
    "selection": Selection,
    "separation": Separation,
    "setting": Setting,
    "spec": Spec,
    "stages": Stages,
    "tuned": Tuned,
}
_TAGS = {record: tag for tag, record in RECORDS.items()}
_TIMES = {"timestamp": pd.Timestamp, "date": datetime.date}


def field_values(record: Any) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(record)}


def encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON, in which an object has one key, for its type. Arrays go to `arrays`."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not isfinite(value):
        return {"float": repr(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and value.dtype != object:
        name = f"a{len(arrays)}"
        arrays[name] = value
        return {"array": name}
    if isinstance(value, list | np.ndarray):
        return [encode(item, arrays) for item in value]
    if isinstance(value, tuple):
        return {"tuple": encode(list(value), arrays)}
    if isinstance(value, dict):
        return {"dict": [encode(list(pair), arrays) for pair in value.items()]}
    if isinstance(value, datetime.date):
        return {"timestamp" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
    if isinstance(value, pd.Index):
        return {"index": encode(_index_parts(value), arrays)}
    if type(value) in _TAGS:
        return {_TAGS[type(value)]: {k: encode(v, arrays) for k, v in field_values(value).items()}}
    raise TypeError(f"a {type(value).__name__} is not plain data")


def decode(value: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "array":
        return arrays[content]
    if tag in _TIMES:
        return _TIMES[tag].fromisoformat(content)
    if tag in RECORDS:
        return RECORDS[tag](**{k: decode(v, arrays) for k, v in content.items()})
    builders: dict[str, Any] = {"float": float, "tuple": tuple, "dict": dict, "index": _index}
    return builders[tag](decode(content, arrays))


def _index_parts(index: pd.Index) -> list[Any]:
    if isinstance(index, pd.MultiIndex):
        return ["multi", None, [index.get_level_values(k) for k in range(index.nlevels)]]
    if isinstance(index, pd.CategoricalIndex):
        return ["categorical", index.name, index.codes, index.categories, index.ordered]
    if isinstance(index, pd.IntervalIndex):
        return ["interval", index.name, index.left, index.right, index.closed]
    if isinstance(index, pd.DatetimeIndex) and index.tz is not None:
        return ["zoned", index.name, index.tz_convert(None).to_numpy(), str(index.tz)]
    if isinstance(index.dtype, np.dtype) and index.dtype != object:
        return ["typed", index.name, index.to_numpy(), str(index.dtype)]
    plain = (str, int, float, tuple, datetime.date, np.number)
    labels = [v if isinstance(v, plain) else None if pd.isna(v) else str(v) for v in index]
    return ["typed", index.name, labels, str(index.dtype)]


def _index(parts: list[Any]) -> pd.Index:
    kind, name, values, *rest = parts
    if kind == "multi":
        return pd.MultiIndex.from_arrays(values)
    if kind == "categorical":
        return pd.CategoricalIndex(pd.Categorical.from_codes(values, *rest), name=name)
    if kind == "interval":
        return pd.IntervalIndex.from_arrays(values, *rest, name=name)
    if kind == "zoned":
        return pd.DatetimeIndex(values, name=name, tz="UTC").tz_convert(rest[0])
    return pd.Index(values, dtype=rest[0], name=name, tupleize_cols=False)
