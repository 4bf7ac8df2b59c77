"""The recipe that turns a frame into a design matrix, for training rows and new rows alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError
from .factors import Factor
from .frames import Label, array_frame, as_frame, column_positions, holds_numbers, numbers, plain

_LARGEST = 1e100


@dataclass(frozen=True)
class Product:
    """Adjacent design columns: the row-wise product of some factors, the first varying fastest."""

    start: int
    factors: list[int]
    contrasts: list[np.ndarray | None]


@dataclass(frozen=True)
class DesignSpec:
    """Column labels, the term of each column, and how to compute each."""

    formula: str
    response: Label
    intercept: bool
    labels: list[Label]
    terms: list[Label]
    term_of: np.ndarray
    direct: np.ndarray  # design columns that are copies of the frame columns with their labels
    sources: list[Label]  # those frame columns
    factors: list[Factor]
    products: list[Product]
    positional: list[Label] | None  # the columns of X, for a model built from arrays

    @property
    def intercept_label(self) -> str:
        return "(Intercept)" if "Intercept" in self.labels else "Intercept"

    def levels(self, term: Label) -> tuple[list[Any], np.ndarray] | None:
        """The levels of a term that is one factor, and the design columns' values at each."""
        for product in self.products:
            factor, contrast = self.factors[product.factors[0]], product.contrasts[0]
            if len(product.factors) == 1 and factor.label == term and contrast is not None:
                return list(factor.levels or ()), contrast
        return None

    def assemble(self, direct: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
        """The design matrix, in Fortran order, from its plain columns and its factors' values."""
        if not self.products:
            return np.require(direct, requirements=["F", "W", "O"])
        X = np.empty((len(direct), len(self.labels)), order="F")
        X[:, self.direct] = direct
        for product in self.products:
            block = np.ones((len(X), 1))
            for k, contrast in zip(product.factors, product.contrasts):
                part = values[k] if contrast is None else contrast[values[k]]
                with np.errstate(over="ignore", invalid="ignore"):
                    block = (part[:, :, None] * block[:, None, :]).reshape(len(X), -1)
            X[:, product.start : product.start + block.shape[1]] = block
        return X

    def transform(self, new: Any) -> tuple[np.ndarray, np.ndarray, pd.Index]:
        """The design of the complete rows of `new`, which rows those are, and all row labels."""
        frame = self._frame(new)
        positions = column_positions(frame)
        inputs = list(dict.fromkeys(c for f in self.factors for c in f.inputs.values()))
        absent = [c for c in (*self.sources, *inputs) if c not in positions]
        if absent:
            raise InputError(f"The new data lacks the column {absent[0]!r}, which the fit used.")
        sources = np.array([positions[c] for c in self.sources], int)
        for j in sources[~holds_numbers(frame)[sources]]:
            present = plain(frame.iloc[:, j].dropna())
            if len(present) and present.dtype not in (float, bool):
                raise InputError(
                    f"{frame.columns[j]!r} must be numeric, but holds {present.iloc[0]!r}."
                )
            frame = frame.copy(deep=False)
            frame.isetitem(j, frame.iloc[:, j].astype(object).astype("Float64"))
        direct = numbers(frame, sources)
        others = frame.iloc[:, [positions[c] for c in inputs]]
        complete = ~np.isnan(direct).any(axis=1) & others.notna().all(axis=1).to_numpy()
        rows = int(complete.sum())
        if not rows:
            return np.empty((0, len(self.labels))), complete, frame.index
        columns = {c: take_column(frame, positions[c], complete) for c in inputs}
        values = [factor.values(columns, rows) for factor in self.factors]
        X = self.assemble(direct if rows == len(frame) else direct[complete], values)
        refuse_non_finite(X, self.labels, frame.index[complete])
        return X, complete, frame.index

    def _frame(self, new: Any) -> pd.DataFrame:
        if self.positional is None:
            return as_frame(new)
        frame = array_frame(new)
        if not isinstance(new, np.ndarray | list | tuple):
            return frame
        if frame.shape[1] != len(self.positional):
            raise InputError(
                f"The new data has {frame.shape[1]} columns, but the fit had "
                f"{len(self.positional)}."
            )
        return frame.set_axis(self.positional, axis=1)


def take_column(frame: pd.DataFrame, position: int, rows: np.ndarray) -> pd.Series:
    column = frame.iloc[:, position]
    return plain(pd.Series(column.array[rows], dtype=column.dtype))


def in_range(values: np.ndarray) -> bool:
    """Whether all values are finite, and small enough to square."""
    # One pass settles all but the rarest data.
    flat = values.ravel("K")
    if np.vdot(flat, flat) < _LARGEST**2 / 2:
        return True
    return bool(values.min() > -_LARGEST and values.max() < _LARGEST)


def refuse_non_finite(X: np.ndarray, labels: list[Label], index: pd.Index) -> None:
    if not in_range(X):
        column, row = np.argwhere(~(np.abs(X.T) < _LARGEST))[0]
        raise InputError(
            f"{labels[column]!r} is {X[row, column]} in row {index[row]}. Drop such rows, or "
            f"change the term so that it is finite and below {_LARGEST:g}."
        )
