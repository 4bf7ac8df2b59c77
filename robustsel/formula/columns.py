"""What a column holds: numbers, levels, or something to refuse. And how a formula names it."""

import re
from collections.abc import Hashable
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError

Label = str | int

_NUMBER_LIKE = re.compile(r"\s*[-+(]?[$€£¥]?\s*[-+]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%$€£)]?\s*")
_DATE_LIKE = re.compile(r"\s*\d{1,4}([-/.])(\d{1,2}|[A-Za-z]{3})\1\d{1,4}([ T].*)?")
_BLANK_LIKE = re.compile(
    r"\W*(n\W?[ad]|nan|null|none|missing|unknown|div/0|value)?\W*", re.IGNORECASE
)
_FEW_LABELS = 12
_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_TIME_OBJECTS = {"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"}


def holds_numbers(dtypes: np.ndarray) -> np.ndarray:
    """Which of these dtypes are numeric. Sparse booleans count, as they are dummies already."""
    # Wide frames have long runs of one dtype, and groupby passes over a run without Python.
    runs = [(is_numeric(dtype), len(list(run))) for dtype, run in groupby(dtypes)]
    return np.repeat(*np.array(runs, int).reshape(-1, 2).T).astype(bool)


def is_numeric(dtype: Any) -> bool:
    return bool(dtype.kind in "iuf" or dtype.kind == "b" and isinstance(dtype, pd.SparseDtype))


def beyond_floats(values: Any) -> bool:
    """Whether `values` are integers that float64 would merge."""
    if getattr(getattr(values, "dtype", None), "kind", "") not in ("i", "u"):
        return False
    present = np.asarray(values if isinstance(values.dtype, np.dtype) else values[pd.notna(values)])
    return len(present) > 0 and max(int(present.max()), -int(present.min())) > 2**53


def plain(values: pd.Series) -> pd.Series:
    """Convert a column to float64 or booleans, if it holds those and nothing is lost."""
    inferred = pd.api.types.infer_dtype(values) if values.dtype == object else ""
    if inferred == "integer":
        values = values.convert_dtypes()
    if beyond_floats(values):
        return values
    if values.dtype == np.float64:
        return values
    if values.dtype.kind in "iuf" or inferred in _NUMERIC_OBJECTS:
        return pd.Series(values.to_numpy(np.float64, na_value=np.nan), values.index, copy=False)
    if values.dtype.kind == "b" or inferred == "boolean":
        return values.astype("boolean" if values.hasnans else bool)
    return values


def refuse_containers(values: pd.Series, label: Label) -> None:
    arrow_type = getattr(values.dtype, "pyarrow_dtype", None)
    if values.dtype == object or getattr(arrow_type, "num_fields", 0):
        for kind in dict.fromkeys(map(type, values.tolist())):
            if not issubclass(kind, Hashable):
                raise InputError(
                    f"{label!r} holds a {kind.__name__} in a cell. Give each part a column "
                    f"of its own, or drop it with '- {quoted(label)}'."
                )


def refuse_misread(values: pd.Series, label: Label) -> None:
    """Raise if a column that is about to become dummies holds dates, numbers or lists."""
    refuse_containers(values, label)
    if message := misreading(values.dropna(), label):
        raise InputError(message)


def misreading(values: pd.Series, label: Label) -> str | None:
    """Say why these `values`, which have no blank, are no factor's levels; or return None."""
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind in "biuf" or values.empty:
        return None
    if values.dtype.kind == "c":
        return f"{label!r} holds complex numbers; use their real part or modulus."
    distinct = pd.Series(values.unique())
    text = [str(v) for v in distinct]
    timed = values.dtype.kind in "mM" or pd.api.types.infer_dtype(distinct) in _TIME_OBJECTS
    if timed or 2 * sum(bool(_DATE_LIKE.fullmatch(v)) for v in text) > len(text):
        return (
            f"{label!r} holds dates or times, such as {text[0]!r}. Convert them to numbers, as in "
            f"(day - day.min()).dt.days, or drop the column with '- {quoted(label)}'."
        )
    if not are_numbers_as_text(text, len(values)):
        return None
    unreadable = pd.to_numeric(pd.Series(text), errors="coerce").isna().to_numpy()
    return (
        f"{label!r} holds numbers as text, such as {text[unreadable.argmax()]!r}. Convert it "
        "with pandas.to_numeric (or read_csv's decimal, thousands and na_values), or give it "
        "the 'category' dtype if these are levels."
    )


def are_numbers_as_text(distinct: list[str], rows: int) -> bool:
    """Whether text holds numbers. A few repeated labels such as 0, 1 and 2+ are levels instead."""
    others = [v for v in distinct if not _NUMBER_LIKE.fullmatch(v)]
    few = len(distinct) <= min(_FEW_LABELS, rows / 3)
    if few and not all(map(_BLANK_LIKE.fullmatch, others)):
        return False
    return 2 * len(others) <= len(distinct)


def unused_name(name: str, taken: Any) -> str:
    while name in taken:
        name += "_"
    return name


def quoted(label: Label) -> str:
    """A column label as it is written in a formula."""
    text = str(label)
    return text if text.replace(".", "_").isidentifier() else "`" + text.replace("`", "``") + "`"
