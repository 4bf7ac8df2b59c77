"""Looks through a table that has no response."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..cells.learning import FEWEST_ROWS
from ..design.frames import as_table
from ..design.identifiers import has_identifier_name, is_identifier
from ..design.inputs import Inputs, level_codes
from ..formula.columns import Label, are_numbers_as_text, misreading, plain
from ..results.audit import AuditResult
from ..results.cells import GRAVE, cell_table

_RARER = 0.1  # a spelling with at most this share of the commonest one's rows is a slip
_MOST_LEVELS = 30  # of a text column that helps to judge the numbers
_DAY, _FAR_DAY = pd.Timedelta(days=1), 1e7


def audit(data: Any) -> AuditResult:
    """List the values and rows of a table that should be checked against their source.

    Parameters
    ----------
    data : DataFrame or dict
        A raw table: it may hold text, dates, identifiers and blanks. It is never changed.

    Returns
    -------
    AuditResult
        With ``cells``, ``duplicates``, ``unjudged``, ``summary()`` and ``plot_cells()``.

    Examples
    --------
    >>> import robustsel as rs
    >>> data = rs.datasets.stackloss()
    >>> data.loc[5, "water_temp"] = 220
    >>> rs.audit(data).cells[["row", "column", "value", "cause", "corrected"]]
       row      column  value    cause  corrected
    0    5  water_temp  220.0  decimal       22.0
    """
    table = as_table(data)
    columns = {label: _hashable(plain(table.column(j))) for label, j in table.positions.items()}
    read = {label: _read(label, values) for label, values in columns.items()}
    found, unjudged = _numbers(table.index, read)
    texts = [_text_cells(table.index, c, columns[c], own) for c, own in read.items() if own.parsed]
    spellings = [
        _spellings(table.index, c, columns[c]) for c, own in read.items() if not own.parsed
    ]
    cells = pd.concat([found, *(part for part in texts + spellings if part is not None)])
    frame = pd.DataFrame(columns, pd.RangeIndex(len(table)))
    repeats = frame.duplicated().to_numpy() if columns else np.zeros(len(table), bool)
    cells = cells.sort_values("score", ascending=False, kind="stable")
    return AuditResult(cells, table.index[repeats], frame.isna().set_axis(table.index), unjudged)


@dataclass(frozen=True)
class _Column:
    """A column as numbers, or the reason why it cannot be judged as such."""

    values: np.ndarray | None = None
    role: str = "number"
    reason: str = ""
    parsed: bool = False  # the numbers came as text
    dated: bool = False
    restore: Callable[[Any], Any] | None = None  # turns the numbers back into dates or durations


def _read(label: Label, values: pd.Series) -> _Column:
    present, kind = values.dropna(), values.dtype.kind
    if present.empty:
        return _Column(reason="blank throughout")
    if has_identifier_name(label) and is_identifier(label, values):
        return _Column(reason="identifiers")
    if kind == "M":
        # Far from zero, so that no date has a sign or a unit to be judged by.
        first = present.min()
        days = ((values - first) / _DAY + _FAR_DAY).to_numpy(float)
        return _Column(
            days,
            dated=True,
            restore=lambda d: first + pd.to_timedelta(d - _FAR_DAY, "D").round("s"),
        )
    if kind == "m":
        seconds = values.dt.total_seconds().to_numpy(float)
        return _Column(seconds, restore=lambda s: pd.to_timedelta(s, "s"))
    if kind in "fiu":
        return _Column(values.to_numpy(float, na_value=np.nan))
    distinct = [str(value) for value in present.unique()]
    if kind != "b" and not isinstance(values.dtype, pd.CategoricalDtype):
        numbers = (
            pd.to_numeric(values.astype(object), errors="coerce") if kind != "c" else present[:0]
        )
        labels = len(distinct) <= _MOST_LEVELS and not are_numbers_as_text(distinct, len(present))
        if 2 * numbers.count() >= len(present) and not labels:
            return _Column(numbers.to_numpy(float, na_value=np.nan), parsed=True)
        if misreading(present, label):
            return _Column(reason="numbers or dates that must be converted first")
    if len(distinct) > _MOST_LEVELS:
        return _Column(reason="text of many values, so only case and spaces were checked")
    return _Column(level_codes(values)[0], "level")


def _hashable(values: pd.Series) -> pd.Series:
    if values.dtype != object or pd.api.types.infer_dtype(values) == "string":
        return values
    if pd.api.types.infer_dtype(values) in ("date", "datetime"):
        return pd.to_datetime(values, utc=True, errors="coerce").dt.tz_localize(None)
    return values.map(str, na_action="ignore")


def _numbers(
    index: pd.Index, columns: dict[Label, _Column]
) -> tuple[pd.DataFrame, dict[Label, str]]:
    """The bad cells among the numbers, dates and durations; and why any column was not judged."""
    read = {label: own for label, own in columns.items() if own.values is not None}
    roles = [own.role for own in read.values()]
    values = np.array([own.values for own in read.values()], float).reshape(len(read), len(index)).T
    model, found = Inputs(list(read), values, roles).cell_model()
    numeric = [label for label, own in read.items() if own.role == "number"]
    reasons = dict.fromkeys(numeric, f"numbers in under {FEWEST_ROWS} rows")
    if model:
        reasons = {c: "one or two values" for c, judged in zip(numeric, model.judged) if not judged}
    # A date has no sign, unit or decimal point to get wrong.
    dated = np.array([own.dated for own in read.values()], bool)[found.columns]
    found = replace(
        found, cause=found.cause * ~dated, corrected=np.where(dated, np.nan, found.corrected)
    )
    cells = cell_table(index, list(read), found)
    for label in set(cells["column"]):
        if restore := read[label].restore:
            own = (cells["column"] == label).to_numpy()
            for name in ("value", "expected", "corrected"):
                restored = restore(cells.loc[own, name].to_numpy(float)).tolist()
                cells[name] = cells[name].astype(object)
                cells.loc[own, name] = restored
    unjudged = {label: reasons.get(label, own.reason) for label, own in columns.items()}
    return cells, {label: reason for label, reason in unjudged.items() if reason}


def _text_cells(
    index: pd.Index, label: Label, values: pd.Series, read: _Column
) -> pd.DataFrame | None:
    """Those that are no number, in a column of numbers."""
    rows = np.flatnonzero(values.notna() & pd.isna(np.asarray(read.values)))
    return _of_text(index, label, rows, values.to_numpy(object)[rows], np.nan, "text")


def _of_text(
    index: pd.Index, label: Label, rows: np.ndarray, values: np.ndarray, expected: Any, cause: str
) -> pd.DataFrame | None:
    named = {"row": index.to_flat_index()[rows], "column": pd.array([label] * len(rows), object)}
    found = pd.DataFrame(named | {"value": values, "expected": expected, "score": GRAVE}, rows)
    found = found.astype({"value": object, "expected": object}).assign(cause=cause)
    return found.assign(corrected=found["expected"]) if len(rows) else None


def _spellings(index: pd.Index, label: Label, values: pd.Series) -> pd.DataFrame | None:
    """Rare levels that are a common one in another case, or with stray spaces."""
    if values.dtype.kind != "O":
        return None
    codes, levels = pd.factorize(values)
    counts = pd.Series(np.bincount(codes[codes >= 0], minlength=len(levels)))
    if counts.max() < 1 / _RARER or not len(levels):
        return None
    keys = [" ".join(str(level).split()).casefold() for level in levels]
    usual = counts.groupby(keys).transform("idxmax").to_numpy()
    slips = np.flatnonzero(np.r_[counts <= _RARER * counts.to_numpy()[usual], False][codes])
    levels = np.asarray(levels, object)
    return _of_text(
        index, label, slips, levels[codes[slips]], levels[usual[codes[slips]]], "spelling"
    )
