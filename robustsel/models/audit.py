"""Looks through a table that has no response."""

from typing import Any

import numpy as np
import pandas as pd

from ..design.frames import as_table
from ..design.inputs import Inputs, level_codes
from ..formula.columns import Label, plain
from ..results.audit import AuditResult
from ..results.cells import GRAVE, cell_table

_RARER = 0.1  # a spelling with at most this share of the commonest one's rows is a slip
_MOST_LEVELS = 30  # of a text column that helps to judge the numbers
_PATTERN_ROWS, _PATTERN_SHARE = 25, 0.002
_DAY = pd.Timedelta(days=1)


def audit(data: Any) -> AuditResult:
    """List the values and rows of a table that should be checked against their source.

    Parameters
    ----------
    data : DataFrame or dict
        A raw table: it may hold text, dates, identifiers and blanks. It is never changed.

    Returns
    -------
    AuditResult
        With ``cells``, ``duplicates``, ``summary()`` and ``plot_cells()``.

    Examples
    --------
    >>> import robustsel as rs
    >>> data = rs.datasets.stackloss()
    >>> data.loc[5, "water_temp"] = 220
    >>> rs.audit(data).cells[["row", "column", "value"]]
       row      column  value
    0    5  water_temp  220.0
    """
    table = as_table(data)
    columns = {label: _hashable(plain(table.column(j))) for label, j in table.positions.items()}
    found = [_numbers(table.index, columns)]
    found += [_spellings(table.index, label, values) for label, values in columns.items()]
    cells = pd.concat([found[0], *(part for part in found[1:] if part is not None)])
    frame = pd.DataFrame(columns, pd.RangeIndex(len(table)))
    repeats = frame.duplicated().to_numpy() if columns else np.zeros(len(table), bool)
    cells = cells.sort_values("score", ascending=False, kind="stable")
    return AuditResult(cells, table.index[repeats], frame.isna().set_axis(table.index))


def _hashable(values: pd.Series) -> pd.Series:
    if values.dtype != object or pd.api.types.infer_dtype(values) == "string":
        return values
    if pd.api.types.infer_dtype(values) in ("date", "datetime"):
        return pd.to_datetime(values, utc=True, errors="coerce").dt.tz_localize(None)
    return values.map(str, na_action="ignore")


def _numbers(index: pd.Index, columns: dict[Label, pd.Series]) -> pd.DataFrame:
    """The bad cells among the numbers and the dates."""
    read, roles, first = {}, [], {}
    for label, values in columns.items():
        if values.dtype.kind == "M":
            first[label] = values.dropna().sort_values().iloc[:1]
            if len(first[label]):
                # Far from zero, so that no date has a sign or a unit to be judged by.
                read[label] = ((values - first[label].iloc[0]) / _DAY + 1e7).to_numpy(float)
                roles.append("number")
        elif values.dtype == float and not _is_identifier(values):
            read[label] = values.to_numpy()
            roles.append("number")
        elif values.dtype != float and values.nunique() <= _MOST_LEVELS:
            read[label] = level_codes(values)[0]
            roles.append("level")
    values = np.array(list(read.values()), float).reshape(len(read), len(index)).T
    model, found = Inputs(list(read), values, roles).cell_model()
    if model:
        # Many values that are in range, and odd only beside their rows, are a pattern and no slips.
        places = np.cumsum(np.array(roles) == "number")[found.columns] - 1
        usual = (model.low[places] <= found.values) & (found.values <= model.high[places])
        counts = np.bincount(found.columns, usual, len(roles))[found.columns]
        found = found.take(~usual | (counts <= max(_PATTERN_ROWS, _PATTERN_SHARE * len(index))))
    cells = cell_table(index, list(read), found)
    for label in set(first) & set(cells["column"]):
        cells, own = cells.astype({"value": object, "expected": object}), cells["column"] == label
        days = cells.loc[own, "expected"].astype(float).round() - 1e7
        cells.loc[own, "value"] = columns[label].iloc[cells.index[own]].tolist()
        cells.loc[own, "expected"] = (first[label].iloc[0] + days * _DAY).tolist()
    return cells


def _is_identifier(values: pd.Series) -> bool:
    """Whole numbers that rise from row to row, but for a repeated row or two."""
    return not (values % 1).any() and bool((np.diff(values) > 0).sum() > 0.98 * len(values) - 2 > 9)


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
    if not len(slips):
        return None
    levels = np.asarray(levels, object)
    named = {"row": index.to_flat_index()[slips], "column": pd.array([label] * len(slips), object)}
    spelt = {"value": levels[codes[slips]], "expected": levels[usual[codes[slips]]]}
    return pd.DataFrame(named | spelt | {"score": GRAVE}, slips).astype(
        dict.fromkeys(spelt, object)
    )
