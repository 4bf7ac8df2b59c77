"""The migration from format 1, which tagged each record and held patsy's private attributes."""

import re
from typing import Any

import numpy as np
import pandas as pd

from .values import Arrays, dateutil_zone, decode, encode

_VALUE_TAGS = ("array", "float", "tuple", "dict", "timestamp", "date")
_CALL = re.compile(r"_patsy_stobj\d+__(\w+)__\.transform")
_OFFSET = re.compile(r"(?:tzoffset\(.*, (-?\d+)\)|pytz\.FixedOffset\((-?\d+)\))")


def to_format_2(model: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The same model as a format 2 document. New arrays are added to `arrays`."""
    ((kind, _),) = model["fit"].items()
    parts = {name: _untagged(value) for name, value in model.items()}
    for factor in parts["spec"]["factors"]:
        _rebuild_transforms(factor, arrays)
    rows = None
    if "sample" in parts:
        index = _index(decode(parts["index"], arrays))
        rows = {"sample": parts["sample"], "index": encode(index, arrays)}
    return {
        **{name: parts[name] for name in ("method", "options", "overview", "calibration")},
        "design": parts["spec"],
        "fit": {"svr_fit" if kind == "kernel_fit" else kind: parts["fit"]},
        "rows": rows,
    }


def _untagged(value: Any) -> Any:
    if isinstance(value, list):
        return [_untagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    ((tag, content),) = value.items()
    if tag == "imported":
        return {tag: [content["module"], content["name"]]}
    if tag == "index":
        return _untagged(content)
    if tag in _VALUE_TAGS:
        return {tag: _untagged(content)}
    return {name: _untagged(part) for name, part in content.items()}


def _rebuild_transforms(factor: dict[str, Any], arrays: Arrays) -> None:
    states = decode(factor.pop("states"), arrays)
    factor["transforms"] = []

    def renamed(call: re.Match[str]) -> str:
        state = _state(call[1], states[call[0].removesuffix(".transform")])
        factor["transforms"].append({"kind": call[1], "state": encode(state, arrays)})
        return f"_t{len(factor['transforms']) - 1}_"

    factor["code"] = _CALL.sub(renamed, factor["code"])


def _state(kind: str, old: dict[str, Any]) -> dict[str, Any]:
    if kind == "center":
        return {"mean": np.squeeze(old["_sum"]) / old["_count"]}
    if kind == "standardize":
        mean, squares = np.squeeze(old["current_mean"]), np.squeeze(old["current_M2"])
        return {"mean": mean[()], "variance": squares / old["current_n"], "rows": old["current_n"]}
    if kind == "bs":
        knots, repeats = old["_all_knots"], int(old["_degree"])
        return {"knots": knots[repeats : len(knots) - repeats]}
    if kind in ("cr", "cc"):
        return {"knots": old["_all_knots"], "constraints": old["_constraints"]}
    return {"constraints": old["_constraints"]} if kind == "te" else old


def _index(parts: list[Any]) -> list[Any]:
    kind, name, values, *rest = parts
    if kind == "multi":
        return [kind, name, [_index(level) for level in values]]
    if kind == "categorical":
        return [kind, name, values, _index(rest[0]), rest[1]]
    if kind == "interval":
        return [kind, name, _index(values), _index(rest[0]), rest[1]]
    if kind == "zoned":
        return ["time", name, values, _zone(rest[0]), None]
    if rest[0] in ("boolean", "bool[pyarrow]"):  # their labels were written as text
        values = [v if v is None else v in (True, "True") for v in values]
    try:
        pd.Index(values, dtype=rest[0], tupleize_cols=False)
    except (TypeError, ValueError, NotImplementedError):
        rest[0] = "object"
    return [kind, name, values, rest[0]]


def _zone(text: str) -> Any:
    """Format 1 kept ``str(zone)``. Where that names no zone, the instants come back in UTC."""
    if offset := _OFFSET.fullmatch(text):
        return pd.Timedelta(seconds=int(offset[1] or 0) + 60 * int(offset[2] or 0))
    try:
        pd.Timestamp(0, tz=(name := dateutil_zone(text) or text))
    except (KeyError, ValueError):
        return "UTC"
    return name
