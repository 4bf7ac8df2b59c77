"""Prediction on new rows, which may lack columns, values or known levels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError, _warn
from ..formula.columns import Label, holds_numbers, plain
from ..formula.factors import BLANK, UNSEEN, Factor, blank_rows
from .frames import array_frame, as_frame, column_positions, numbers
from .spec import LARGEST, DesignSpec, in_range, take_column

_UNSEEN_ADVICE = "Recode those rows, or pass unseen='nan' or unseen='mean'."


def predict_rows(
    spec: DesignSpec,
    new: Any,
    needed: np.ndarray,
    predict: Callable[[np.ndarray], np.ndarray],
    unseen: str,
    linear: bool,
) -> pd.Series:
    """`predict` of the design of `new`, plus any offset. It only needs the `needed` columns."""
    frame, part = _frame(spec, new), spec.only(needed)
    positions, rows = column_positions(frame), len(frame)
    factors = {k: spec.factors[k] for product in part.products for k in product.factors}
    inputs = [c for factor in (*factors.values(), *spec.offsets) for c in factor.inputs.values()]
    if absent := [c for c in (*part.sources, *inputs) if c not in positions]:
        raise InputError(f"The new data lacks the column {absent[0]!r}, which the fit uses.")
    direct = _numeric(frame, np.array([positions[c] for c in part.sources], int))
    columns = {c: take_column(frame, positions[c]) for c in inputs}
    complete = ~blank_rows([direct, *columns.values()], rows)

    fillable, refused = ~complete, np.zeros(rows, bool)

    def encoded(factor: Factor) -> np.ndarray:
        every = factor.reading or spec.imputer
        found = factor.evaluate(columns, np.ones(rows, bool) if every else complete).values
        if spec.imputer and factor.reading and factor.reading.makes_blanks:
            fillable[blank_rows([found], rows)] = True
        codes = factor.encode(found)
        if unseen == "raise":
            factor.refuse_unseen(found, codes, _UNSEEN_ADVICE)
        elif unseen == "mean" and factor.shares is None:
            factor.refuse_unseen(found, codes, "For unseen='mean', fit and save the model again.")
        if unseen == "nan" and factor.levels is not None:
            refused[codes == UNSEEN], codes[codes == UNSEEN] = True, BLANK
        return codes

    values = {k: encoded(factor) for k, factor in factors.items()}
    offsets = {factor.label: encoded(factor)[:, 0] for factor in spec.offsets}
    X = part.assemble(direct, values, absorb=spec.imputer is not None)
    if spec.imputer and (gaps := np.isnan(X[:, needed]).any(axis=1) & fillable & ~refused).any():
        context = _context(spec, frame, positions)[gaps]
        filled = spec.imputer.fill(context, ~(np.abs(context) < LARGEST))[0]
        X[gaps] = np.where(np.isnan(X[gaps]), filled, X[gaps])
        complete[gaps] = False
    X[:, np.setdiff1d(np.arange(X.shape[1]), needed)] = 0
    fine = _computable(X, spec.labels, offsets, complete & ~refused, frame.index)
    predicted = np.full(rows, np.nan)
    predicted[fine] = predict(X if fine.all() else X[fine])
    if not linear:
        _average_over_levels(
            part, direct, values, np.flatnonzero(fine & ~fillable), predict, predicted
        )
    return pd.Series(predicted + np.where(fine, sum(offsets.values()), 0), frame.index, name="fit")


def _context(spec: DesignSpec, frame: pd.DataFrame, positions: dict[Label, int]) -> np.ndarray:
    """The whole design, for filling blanks. What is absent or unreadable in it is blank too."""
    rows, values = len(frame), {}
    direct = np.full((rows, len(spec.sources)), np.nan)
    present = [k for k, c in enumerate(spec.sources) if c in positions]
    plain_columns = frame.take([positions[spec.sources[k]] for k in present], axis=1)
    if not holds_numbers(plain_columns).all():
        plain_columns = plain_columns.apply(pd.to_numeric, errors="coerce")
    direct[:, present] = numbers(plain_columns, np.arange(len(present)))
    for k, factor in enumerate(spec.factors):
        values[k] = factor.encode(pd.Series(np.full(rows, np.nan)))
        if all(c in positions for c in factor.inputs.values()):
            columns = {c: take_column(frame, positions[c]) for c in factor.inputs.values()}
            with suppress(InputError):
                values[k] = factor.encode(factor.evaluate(columns, np.ones(rows, bool)).values)
    return spec.assemble(direct, values, absorb=True)


def _computable(
    X: np.ndarray,
    labels: list[Label],
    offsets: dict[Label, np.ndarray],
    complete: np.ndarray,
    index: pd.Index,
) -> np.ndarray:
    """The rows that are finite. Warns of those that are not, though their inputs are `complete`."""
    if not offsets and (not X.size or in_range(X)):
        return np.ones(len(X), bool)
    bad = np.column_stack([~(np.abs(block) < LARGEST) for block in [X, *offsets.values()]])
    failed = np.flatnonzero(bad.any(axis=1) & complete)
    if len(failed):
        label = [*labels, *offsets][bad[failed[0]].argmax()]
        _warn(
            f"The prediction is NaN in {len(failed):,} of {len(X):,} rows, where a term has no "
            f"finite value. The first is {label!r} in row {index[failed[0]]}."
        )
    return np.asarray(~bad.any(axis=1))


def _average_over_levels(
    spec: DesignSpec,
    direct: np.ndarray,
    values: dict[int, np.ndarray],
    rows: np.ndarray,
    predict: Callable[[np.ndarray], np.ndarray],
    predicted: np.ndarray,
) -> None:
    """A curved fit at the mean of the levels' columns is not its mean over the levels."""
    for k, codes in values.items():
        factor = spec.factors[k]
        if factor.levels is None or not (unseen := codes[rows] == UNSEEN).any():
            continue
        own, rows = rows[unseen], rows[~unseen]
        predicted[own] = 0
        for level, share in enumerate(np.asarray(factor.shares)):
            known = {j: v[own] for j, v in values.items()} | {k: np.full(len(own), level)}
            found = predict(spec.assemble(direct[own], known))
            _average_over_levels(spec, direct[own], known, np.arange(len(own)), predict, found)
            predicted[own] += share * found


def _frame(spec: DesignSpec, new: Any) -> pd.DataFrame:
    if spec.positional is None:
        return as_frame(new)
    frame = array_frame(new)
    if not isinstance(new, np.ndarray | list | tuple):
        return frame
    if frame.shape[1] != len(spec.positional):
        raise InputError(
            f"The new data has {frame.shape[1]} columns, but the fit had {len(spec.positional)}."
        )
    return frame.set_axis(spec.positional, axis=1)


def _numeric(frame: pd.DataFrame, positions: np.ndarray) -> np.ndarray:
    for j in positions[~holds_numbers(frame)[positions]]:
        present = plain(frame.iloc[:, j].dropna())
        if len(present) and present.dtype.kind not in "biuf":
            raise InputError(
                f"{frame.columns[j]!r} must be numeric, but holds {present.iloc[0]!r}."
            )
        frame = frame.copy(deep=False)
        frame.isetitem(j, frame.iloc[:, j].astype(object).astype("Float64"))
    return numbers(frame, positions)
