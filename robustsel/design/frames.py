"""A user's table, of whatever kind, as a pandas frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError
from ..formula.columns import Label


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


def numbers(frame: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
    """Numeric columns as float64, with NaN where missing. May be a view."""
    part = frame.take(positions, axis=1)
    floats = set(part.dtypes.tolist()) == {np.dtype(float)}
    return (part if floats else part.astype(np.float64)).to_numpy()
