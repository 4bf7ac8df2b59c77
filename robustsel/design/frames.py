"""What a user's table and its columns hold: numbers, levels, or something to refuse."""

import re
from collections.abc import Hashable, Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError

Label = str | int

_NUMBER_LIKE = re.compile(r"\s*[-+(]?[$€£¥]?\s*[-+]?[.,]?\d[\d.,'\s]*([eE][-+]?\d+)?\s*[%$€£)]?\s*")
_DATE_LIKE = re.compile(r"\s*\d{1,4}([-/.])(\d{1,2}|[A-Za-z]{3})\1\d{1,4}([ T].*)?")
_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "empty"}
_TIME_OBJECTS = {"date", "datetime", "datetime64", "time", "timedelta", "timedelta64", "period"}


def as_frame(data: Any) -> pd.DataFrame:
    """`data` as a pandas frame, sharing its memory where possible."""
    if isinstance(data, pd.DataFrame):
        return data
    if hasattr(data, "get_columns"):
        return pd.DataFrame({c.name: _from_polars(c) for c in data.get_columns()})
    if isinstance(data, Mapping):
        try:
            return pd.DataFrame(dict(data))
        except ValueError as error:
            raise InputError(f"data must hold columns of one length: {error}") from error
    raise TypeError(
        f"data must be a pandas or polars frame or a dict of columns, not {type(data).__name__}."
    )


def _from_polars(column: Any) -> Any:
    # Column by column, since polars' own to_pandas needs pyarrow.
    values = column.to_numpy()
    kind = type(column.dtype).__name__
    if kind == "Enum":
        return pd.Categorical(values, column.dtype.categories.to_list())
    if column.dtype.is_integer() and column.null_count():
        return pd.array(column.to_list())  # to_numpy would round long codes
    return pd.Categorical(values) if kind == "Categorical" else values


def array_frame(X: Any) -> pd.DataFrame:
    """The predictors of the array constructor as a frame; bare columns become x1, x2, ..."""
    if isinstance(X, pd.Series):
        return X.to_frame("x1" if X.name is None else X.name)
    if isinstance(X, pd.DataFrame | Mapping) or hasattr(X, "get_columns"):
        return as_frame(X)
    if hasattr(X, "toarray"):
        raise TypeError("X is a sparse matrix; pass X.toarray().")
    values = np.asarray(X)
    if values.ndim not in (1, 2):
        raise InputError(f"X must have one or two dimensions, not {values.ndim}.")
    frame = pd.DataFrame(values, copy=False)
    return frame.set_axis(array_labels(frame.shape[1]), axis=1)


def array_labels(count: int) -> list[Label]:
    return [f"x{j + 1}" for j in range(count)]


def column_positions(frame: pd.DataFrame) -> dict[Label, int]:
    """Each column's label and position. Labels other than text and integers become text."""
    labels = frame.columns.tolist()
    if frame.columns.inferred_type not in ("string", "integer"):
        labels = [c if type(c) in (str, int) else str(c) for c in labels]
    positions = dict(zip(labels, range(len(labels))))
    if len(positions) < len(labels):
        twice = next(c for j, c in enumerate(labels) if positions[c] != j)
        raise InputError(f"Column name {twice!r} is duplicated; rename or drop one of them.")
    return positions


def holds_numbers(frame: pd.DataFrame) -> np.ndarray:
    """Which columns have a numeric dtype."""
    # Wide frames have long runs of one dtype, and groupby passes over a run without Python.
    runs = [(dtype.kind in "iuf", len(list(run))) for dtype, run in groupby(frame.dtypes.tolist())]
    return np.repeat(*np.array(runs, int).reshape(-1, 2).T).astype(bool)


def numbers(frame: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
    """Numeric columns as float64, with NaN where missing. May be a view."""
    part = frame.take(positions, axis=1)
    floats = set(part.dtypes.tolist()) == {np.dtype(float)}
    return (part if floats else part.astype(np.float64)).to_numpy()


def beyond_floats(values: Any) -> bool:
    """Whether `values` are integers that float64 would merge."""
    if getattr(getattr(values, "dtype", None), "kind", "") not in ("i", "u"):
        return False
    present = pd.Series(values).dropna()
    return len(present) > 0 and max(int(present.max()), -int(present.min())) > 2**53


def plain(values: pd.Series) -> pd.Series:
    """A column as float64 or booleans, if that is what it holds and nothing is lost."""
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
        for value in values:
            if not isinstance(value, Hashable):
                raise InputError(
                    f"{label!r} holds a {type(value).__name__} in a cell. Give each part a column "
                    f"of its own, or drop it with '- {quoted(label)}'."
                )


def refuse_misread(values: pd.Series, label: Label) -> None:
    """Raise if a column that is about to become dummies holds dates, numbers or lists."""
    values = values.dropna()
    if isinstance(values.dtype, pd.CategoricalDtype) or values.dtype.kind in "biuf" or values.empty:
        return
    refuse_containers(values, label)
    if values.dtype.kind == "c":
        raise InputError(f"{label!r} holds complex numbers; use their real part or modulus.")
    distinct = pd.Series(values.unique())
    text = [str(v) for v in distinct]
    timed = values.dtype.kind in "mM" or pd.api.types.infer_dtype(distinct) in _TIME_OBJECTS
    if timed or 2 * sum(bool(_DATE_LIKE.fullmatch(v)) for v in text) > len(text):
        raise InputError(
            f"{label!r} holds dates or times, such as {text[0]!r}. Convert them to numbers, as in "
            f"(day - day.min()).dt.days, or drop the column with '- {quoted(label)}'."
        )
    if 2 * sum(bool(_NUMBER_LIKE.fullmatch(v)) for v in text) >= len(text):
        unreadable = pd.to_numeric(pd.Series(text), errors="coerce").isna().to_numpy()
        raise InputError(
            f"{label!r} holds numbers as text, such as {text[unreadable.argmax()]!r}. Convert it "
            "with pandas.to_numeric (or read_csv's decimal, thousands and na_values), or give it "
            "the 'category' dtype if these are levels."
        )


def unused_name(name: str, taken: Any) -> str:
    while name in taken:
        name += "_"
    return name


def quoted(label: Label) -> str:
    """A column label as it is written in a formula."""
    text = str(label)
    return text if text.replace(".", "_").isidentifier() else "`" + text.replace("`", "``") + "`"
