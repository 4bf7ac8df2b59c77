"""A user's table, of whatever kind. A column is converted only when it is read."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from scipy import sparse

from ..exceptions import InputError
from ..formula.columns import Label, holds_numbers

_SMALL, _PLAIN = 100_000, {np.dtype(float), np.dtype(np.int64)}


class Table:
    """A pandas frame."""

    def __init__(self, frame: pd.DataFrame):
        self.frame, self.index = frame, frame.index

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def positions(self) -> dict[Label, int]:
        return column_positions(self.frame)

    @cached_property
    def numeric(self) -> np.ndarray:
        """(columns,), which have a numeric dtype."""
        return holds_numbers(self._dtypes)

    def column(self, position: int) -> pd.Series:
        """Return one column, with its rows numbered from 0."""
        values = self.frame.iloc[:, position]
        if isinstance(values.dtype, pd.ArrowDtype):
            return _converted(nw.from_native(values.array.__arrow_array__(), series_only=True))
        if isinstance(values.dtype, pd.SparseDtype):
            values = _dense(values)
        return values.reset_index(drop=True)

    def numbers(self, positions: np.ndarray) -> np.ndarray:
        """Numeric columns as float64, with NaN where missing. May be a view."""
        if self.frame.size < _SMALL and self._kinds <= _PLAIN:  # taking columns is slow to set up
            return self.frame.to_numpy(float).T[positions].T
        is_run = len(positions) and (np.diff(positions) == 1).all()  # which needs no copy
        part = self.frame.iloc[:, slice(positions[0], positions[-1] + 1) if is_run else positions]
        if any(isinstance(d, pd.SparseDtype) and d.fill_value is pd.NA for d in self._kinds):
            part = pd.DataFrame({k: self.column(j) for k, j in enumerate(positions)})
        floats = set(part.dtypes.tolist()) == {np.dtype(float)}
        return (part if floats else part.astype(np.float64)).to_numpy()

    @cached_property
    def _dtypes(self) -> np.ndarray:
        return np.asarray(self.frame.dtypes)

    @cached_property
    def _kinds(self) -> set[Any]:
        return set(self._dtypes)

    def has_sparse(self, positions: np.ndarray) -> bool:
        kinds = set(filter(_stores_no_zero, self._kinds))
        return bool(kinds and kinds.intersection(self._dtypes[positions]))

    def sparse_numbers(self, positions: np.ndarray) -> sparse.csc_array:
        """As `numbers`, without the zeros."""
        rows, values = list[np.ndarray]([np.empty(0, np.int32)]), [np.empty(0)]
        for j, (_, column) in zip(positions, self.frame.take(positions, axis=1).items()):
            if _stores_no_zero(column.dtype):
                rows.append(column.array.sp_index.indices)
                values.append(column.array.sp_values)
            else:
                numbers = self.column(j).to_numpy(float, na_value=np.nan)
                rows.append(np.flatnonzero(numbers != 0))
                values.append(numbers[rows[-1]])
        stored = np.concatenate(values), np.concatenate(rows), np.cumsum([len(r) for r in rows])
        return compressed(sparse.csc_array(stored, (len(self), len(positions))))

    def readable(self, labels: list[Label]) -> np.ndarray:
        """These columns as float64. What is absent, or no number, is NaN."""
        places = np.array([self.positions.get(label, -1) for label in labels], int)
        if (numeric := np.r_[self.numeric, False][places]).all():
            return self.numbers(places)
        values = np.full((len(self), len(places)), np.nan, order="F")
        values[:, numeric] = self.numbers(places[numeric])
        for j in np.flatnonzero(~numeric & (places >= 0)):
            found = pd.to_numeric(self.column(places[j]).astype(object), errors="coerce")
            values[:, j] = found.to_numpy(float, na_value=np.nan)
        return values

    def to_pandas(self) -> pd.DataFrame:
        return self.frame


def _stores_no_zero(dtype: Any) -> bool:
    return isinstance(dtype, pd.SparseDtype) and pd.notna(dtype.fill_value) and not dtype.fill_value


def _dense(values: pd.Series) -> pd.Series:
    if values.dtype.fill_value is not pd.NA:
        return values.sparse.to_dense()
    stored = pd.Series(values.array.sp_values, values.array.sp_index.indices)
    return stored.reindex(range(len(values)))


class _OtherTable(Table):
    """A frame of another library, such as polars or Arrow."""

    def __init__(self, frame: nw.DataFrame):
        self.frame, self.index = frame, pd.RangeIndex(len(frame))
        self.names = frame.columns
        self.positions = column_positions(pd.DataFrame(columns=self.names))
        self.numeric = np.array([dtype.is_numeric() for dtype in frame.schema.dtypes()], bool)

    def has_sparse(self, positions: np.ndarray) -> bool:
        return False

    def sparse_numbers(self, positions: np.ndarray) -> sparse.csc_array:
        return compressed(self.numbers(positions))

    def column(self, position: int) -> pd.Series:
        return _converted(self.frame.get_column(self.names[position]))

    def numbers(self, positions: np.ndarray) -> np.ndarray:
        values = np.empty((len(self), len(positions)), order="F")
        for k, j in enumerate(positions):
            values[:, k] = self.column(j).to_numpy(float, na_value=np.nan)
        return values

    def to_pandas(self) -> pd.DataFrame:
        return pd.DataFrame({name: self.column(j) for j, name in enumerate(self.names)}, self.index)


class SparseTable(Table):
    """A scipy sparse matrix with these `labels`, and after its columns any `response`."""

    def __init__(self, X: Any, labels: list[Label], response: pd.Series | None = None):
        self.X, self.response, names = compressed(X), response, list(labels)
        self.index, self.numeric = pd.RangeIndex(X.shape[0]), np.ones(len(labels), bool)
        if response is not None:
            self.index, self.numeric = response.index, np.r_[self.numeric, False]
            names.append(str(response.name))
        self.positions = dict(zip(names, range(len(names))))

    def has_sparse(self, positions: np.ndarray) -> bool:
        return True

    def sparse_numbers(self, positions: np.ndarray) -> sparse.csc_array:
        return (
            self.X
            if np.array_equal(positions, np.arange(self.X.shape[1]))
            else self.X[:, positions]
        )

    def column(self, position: int) -> pd.Series:
        if self.response is not None and position == self.X.shape[1]:
            return self.response.reset_index(drop=True)
        return pd.Series(self.numbers(np.array([position]))[:, 0])

    def numbers(self, positions: np.ndarray) -> np.ndarray:
        return np.asarray(self.X[:, positions].toarray("F"))


def compressed(X: Any) -> sparse.csc_array:
    """A copy in compressed columns of float64, with no cell stored twice and no stored 0."""
    if X.dtype.kind == "c":
        raise InputError("X holds complex numbers; use their real part or modulus.")
    X = sparse.csc_array(X, dtype=float, copy=True)
    X.sum_duplicates()
    X.eliminate_zeros()
    # One type of index spares the kernels a second compilation.
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def as_table(data: Any) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.DataFrame):
        return Table(data)
    if isinstance(data, Mapping):
        try:
            return Table(pd.DataFrame(dict(data)))
        except ValueError as error:
            raise InputError(f"data must hold columns of one length: {error}") from error
    if is_dask(data):
        raise InputError(
            "A Dask frame goes with fit(formula, data) by 'awlasso' or 'lasso', and with predict "
            "and check. For the rest, take some into memory: data.sample(frac=0.01).compute()."
        )
    if nw.dependencies.is_into_dataframe(data):
        return _OtherTable(nw.from_native(data, eager_only=True))
    raise TypeError(
        "data must be a pandas, polars or Arrow frame, or a dict of columns, not "
        f"{type(data).__name__}."
    )


def _converted(column: nw.Series) -> pd.Series:
    """Without narwhals' own ``to_pandas``, for which polars needs pyarrow."""
    dtype = column.dtype
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(column.to_list(), dtype.categories, ordered=True))
    if dtype == nw.Categorical:
        # polars shares one list of categories, in no order, among all such columns.
        listed = len(column) > 0 and not column.implementation.is_polars()
        categories = column.cat.get_categories().drop_nulls().to_list() if listed else None
        ordered = listed and nw.is_ordered_categorical(column)
        return pd.Series(pd.Categorical(column.to_list(), categories, ordered))
    if dtype in (nw.Int128, nw.UInt128):  # which numpy lacks
        return pd.Series(column.to_list(), dtype=object)
    if dtype.is_integer() and column.null_count():
        return pd.Series(pd.array(column.to_list()))  # floats would round long codes
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        instants = pd.Series(
            column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        )
        return instants.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    if dtype == nw.Decimal:
        return pd.Series(column.to_list(), dtype=object).astype(float)
    if dtype.is_numeric() or dtype.is_temporal() or dtype == nw.Boolean:
        return pd.Series(column.to_numpy())
    return pd.Series(column.to_list(), dtype=object)


def array_frame(X: Any) -> pd.DataFrame:
    """The predictors of the array constructor as a frame; bare columns become x1, x2, ..."""
    if isinstance(X, pd.Series):
        return X.to_frame("x1" if X.name is None else X.name)
    if is_table(X):
        return as_table(X).to_pandas()
    if sparse.issparse(X):
        raise TypeError(
            "A sparse matrix goes with 'awlasso' and 'lasso', without missing='impute', repair, "
            "groups or time. Otherwise pass X.toarray()."
        )
    values = np.asarray(X)
    if values.ndim not in (1, 2):
        raise InputError(f"X must have one or two dimensions, not {values.ndim}.")
    frame = pd.DataFrame(values, copy=False)
    return frame.set_axis(array_labels(frame.shape[1]), axis=1)


def is_table(data: Any) -> bool:
    if sparse.issparse(data):  # one kind of sparse matrix is a dict
        return False
    known = isinstance(data, pd.DataFrame | Mapping | Table) or is_dask(data)
    return known or nw.dependencies.is_into_dataframe(data)


def is_dask(data: Any) -> bool:
    return nw.dependencies.is_dask_dataframe(data)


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
