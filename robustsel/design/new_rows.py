"""Prediction on new rows, which may lack columns, values or known levels."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..exceptions import InputError, _warn
from ..formula.columns import Label, plain
from ..formula.factors import BLANK, PLACES, UNSEEN, Factor, blank_rows
from ..report.summary import listing
from .combinations import AliasedLevels
from .frames import SparseTable, Table, array_frame, as_table, is_table
from .spec import LARGEST, Blocks, DesignSpec, in_range

_UNSEEN_ADVICE = "Recode those rows, or pass unseen='nan' or unseen='mean'."


def predict_rows(
    spec: DesignSpec,
    new: Any,
    needed: np.ndarray,
    predict: Callable[[np.ndarray], np.ndarray],
    unseen: str,
    linear: bool,
    aliased: Sequence[AliasedLevels] = (),
) -> Any:
    """`predict` of the design of `new`, plus any offset. It only needs the `needed` columns."""
    frame, part = new_table(spec, new), spec.only(needed)
    positions, rows = frame.positions, len(frame)
    factors = {k: spec.factors[k] for product in part.products for k in product.factors}
    inputs = [c for factor in (*factors.values(), *spec.offsets) for c in factor.inputs.values()]
    if absent := [c for c in (*part.sources, *inputs) if c not in positions]:
        raise InputError(f"The new data lacks the column {absent[0]!r}, which the fit uses.")
    direct = _numeric(frame, np.array([positions[c] for c in part.sources], int))
    columns = {c: frame.column(positions[c]) for c in inputs}
    complete = ~blank_rows([direct, *columns.values()], rows)
    if spec.keys and any(factor.lags for factor in (*factors.values(), *spec.offsets)):
        columns[PLACES] = spec.keys.places(frame)

    fillable, refused = ~complete, np.zeros(rows, bool)

    def encoded(factor: Factor) -> np.ndarray:
        every = factor.reading or spec.imputer
        found = factor.evaluate(columns, np.ones(rows, bool) if every else complete).values
        if spec.imputer and factor.reading and factor.reading.makes_blanks:
            fillable[blank_rows([found], rows)] = True
        if spec.imputer and spec.keys and factor.reading and factor.reading.shifts:
            # What is blank even without blanks in the data lacks its neighbour.
            whole = {c: values.ffill().bfill() for c, values in columns.items()}
            refused[blank_rows([factor.evaluate(whole, np.ones(rows, bool)).values], rows)] = True
        codes = factor.encode(found)
        if unseen == "raise":
            factor.refuse_unseen(found, codes, _UNSEEN_ADVICE)
        elif unseen == "mean" and factor.shares is None:
            factor.refuse_unseen(found, codes, "For unseen='mean', fit and save the model again.")
        if unseen == "nan" and factor.levels is not None:
            refused[codes == UNSEEN], codes[codes == UNSEEN] = True, BLANK
        return codes

    values = {k: encoded(factor) for k, factor in factors.items()}
    levels = [encoded(factor) for factor in spec.offsets]
    for pair in spec.blocks:
        apart = _never_met(spec, pair, levels, frame.index, unseen)
        refused |= apart & (unseen == "nan")
        levels[pair.first][apart] = levels[pair.second][apart] = UNSEEN
    offsets = {factor.label: factor.as_offset(own) for factor, own in zip(spec.offsets, levels)}
    X = part.assemble(direct, values, absorb=spec.imputer is not None)
    for alias in aliased:
        unsettled = _unsettled(spec, alias, values, frame.index, unseen)
        X[np.ix_(unsettled, alias.columns)] = alias.mean
        refused |= unsettled & (unseen == "nan")
    if spec.imputer and (gaps := np.isnan(X[:, needed]).any(axis=1) & fillable & ~refused).any():
        context = whole_design(spec, frame)[0][gaps]
        filled = spec.imputer.fill(context, ~(np.abs(context) < LARGEST))[0]
        X[gaps] = np.where(np.isnan(X[gaps]), filled, X[gaps])
        complete[gaps] = False
    X[:, np.setdiff1d(np.arange(X.shape[1]), needed)] = 0
    fine = _computable(X, spec.labels, offsets, complete & ~refused, frame.index) & ~refused
    found = predict(X if fine.all() else X[fine])
    predicted = np.full((rows, *found.shape[1:]), np.nan)
    predicted[fine] = found
    if predicted.ndim == 2:  # several classes
        return pd.DataFrame(predicted, frame.index)
    if not linear:
        _average_over_levels(
            part, direct, values, np.flatnonzero(fine & ~fillable), predict, predicted
        )
    return pd.Series(predicted + np.where(fine, sum(offsets.values()), 0), frame.index, name="fit")


def predict_sparse(
    spec: DesignSpec, frame: Table, intercept: float, coef: np.ndarray, unseen: str, ceiling: float
) -> pd.Series:
    """A linear prediction that reads only the stored values of the plain columns."""
    used = np.flatnonzero(coef[spec.direct])
    labels = [spec.sources[k] for k in used]
    if absent := [c for c in labels if c not in frame.positions]:
        raise InputError(f"The new data lacks the column {absent[0]!r}, which the fit uses.")
    positions = np.array([frame.positions[c] for c in labels], int)
    direct = (
        frame.sparse_numbers(positions)
        if frame.numeric[positions].all()
        else _numeric(frame, positions)
    )
    rest, columns = spec.among(used[:0])
    own = coef[columns]
    found = predict_rows(
        rest, frame, np.flatnonzero(own), lambda X: intercept + X @ own, unseen, True
    )
    found += direct @ coef[spec.direct[used]]
    if ceiling == np.inf:
        return found
    offsets = predict_rows(rest, frame, used[:0], lambda X: np.zeros(len(X)), unseen, True)
    return found.clip(upper=ceiling + offsets)


def new_weights(spec: DesignSpec, new: Any, purpose: str) -> np.ndarray:
    """The sample weights of new rows. NaN unless above 0."""
    assert spec.keys
    weights = spec.keys.column("sample_weight", new_table(spec, new), purpose)
    values = pd.to_numeric(weights, errors="coerce").to_numpy(float, na_value=np.nan)
    return np.where((values > 0) & (values < np.inf), values, np.nan)


def _unsettled(
    spec: DesignSpec,
    alias: AliasedLevels,
    values: dict[int, np.ndarray],
    index: pd.Index,
    unseen: str,
) -> np.ndarray:
    """The rows whose levels are known one by one, but not together."""
    X = spec.only(alias.columns).assemble(np.empty((len(index), 0)), values)
    found = np.all([values[k] >= 0 for k in alias.factors], axis=0) & alias.unsettled(X)
    if unseen == "raise" and found.any():
        _refuse_combination([(spec.factors[k], values[k]) for k in alias.factors], found, index)
    return np.asarray(found)


def _never_met(
    spec: DesignSpec, pair: Blocks, levels: list[np.ndarray], index: pd.Index, unseen: str
) -> np.ndarray:
    """The same for a `pair` of absorbed factors."""
    found = pair.apart(levels)
    if unseen == "raise" and found.any():
        factors = [(spec.offsets[k], levels[k]) for k in (pair.first, pair.second)]
        _refuse_combination(factors, found, index)
    return found


def _refuse_combination(
    factors: list[tuple[Factor, np.ndarray]], rows: np.ndarray, index: pd.Index
) -> None:
    row = rows.argmax()
    levels = [f"{f.label} = {(f.levels or [])[codes[row]]!r}" for f, codes in factors]
    raise InputError(
        f"Row {index[row]} has {listing(levels)}: a combination of levels that the fitted rows "
        f"cannot settle. {_UNSEEN_ADVICE}"
    )


def whole_design(spec: DesignSpec, frame: Table) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Every column, and each factor's values. What is absent or unreadable is blank."""
    rows, positions, values = len(frame), frame.positions, {}
    for k, factor in enumerate(spec.factors):
        values[k] = np.full(rows, BLANK) if factor.levels else np.full((rows, factor.width), np.nan)
        if all(c in positions for c in factor.inputs.values()):
            columns = {c: frame.column(positions[c]) for c in factor.inputs.values()}
            with suppress(InputError):
                if spec.keys and factor.lags:
                    columns[PLACES] = spec.keys.places(frame)
                values[k] = factor.encode(factor.evaluate(columns, np.ones(rows, bool)).values)
    return spec.assemble(frame.readable(spec.sources), values, absorb=True), values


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


def new_table(spec: DesignSpec, new: Any) -> Table:
    if spec.positional is None or is_table(new):
        return as_table(new)
    if sparse.issparse(new) and new.ndim == 1:  # one row of a sparse array
        new = new.reshape(1, -1)
    frame = new if sparse.issparse(new) else array_frame(new)
    if not isinstance(new, np.ndarray | list | tuple) and not sparse.issparse(new):
        return Table(frame)
    if frame.shape[1] != len(spec.positional):
        raise InputError(
            f"The new data has {frame.shape[1]} columns, but the fit had {len(spec.positional)}."
        )
    if sparse.issparse(new):
        return SparseTable(new, spec.positional)
    return Table(frame.set_axis(spec.positional, axis=1))


def _numeric(frame: Table, positions: np.ndarray) -> np.ndarray:
    numeric = frame.numeric[positions]
    if numeric.all():
        return frame.numbers(positions)
    values = np.empty((len(frame), len(positions)), order="F")
    values[:, numeric] = frame.numbers(positions[numeric])
    for k in np.flatnonzero(~numeric):
        column = frame.column(positions[k])
        present = plain(column.dropna())
        if len(present) and present.dtype.kind not in "biuf":
            label = list(frame.positions)[positions[k]]
            raise InputError(f"{label!r} must be numeric, but holds {present.iloc[0]!r}.")
        values[:, k] = column.astype(object).to_numpy(float, na_value=np.nan)
    return values
