"""Says in words what went wrong in a table of cells."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..report.summary import cell, listing

MANY = 5  # cells of one column with the same mistake, from which that is a finding about the column
_SEEMS = {
    "decimal": "seems to have a slipped decimal point",
    "unit": "seems to be in another unit",
    "sign": "seems to have the wrong sign",
    "code": "seems to be a code for a missing value",
    "text": "is no number",
    "spelling": "seems to be misspelt",
    "other": "looks wrong",
}


def findings(cells: pd.DataFrame) -> tuple[list[str], np.ndarray]:
    """A sentence for each mistake that recurs in a column; and which `cells` those cover."""
    found, covered = [], np.zeros(len(cells), bool)
    alike: dict[tuple[Any, ...], list[int]] = {}
    for k, own in enumerate(cells.itertuples()):
        if own.cause in ("decimal", "unit", "sign"):
            factor = float(f"{own.value / own.corrected:.3g}")
            alike.setdefault((own.column, own.cause, factor), []).append(k)
        elif own.cause in ("code", "text"):
            alike.setdefault((own.column, own.cause, own.cause == "code" and own.value), []).append(
                k
            )
    for (column, cause, detail), places in alike.items():
        if len(places) < MANY:
            continue
        covered[places] = True
        if cause == "code":
            what = f"are {_shown(detail)}, which {_SEEMS[cause]}"
        elif cause == "text":
            what = f"are no numbers, such as {_shown(cells['value'].iloc[places[0]])}"
        elif cause == "sign":
            what = "seem to have the wrong sign"
        else:
            size = (
                f"{detail:g} times too large" if detail > 1 else f"{1 / detail:.3g} times too small"
            )
            what = f"seem to be in another unit, and {size}"
        rows = listing(list(cells["row"].iloc[places].sort_index()), 3)
        found.append(f"In {column!r}, {len(places):,} values {what} (rows {rows}).")
    return found, covered


def sentences(cells: pd.DataFrame) -> Iterator[str]:
    """One for each cell, but that a swap or a row of totals has one for all of its cells."""
    told = set()
    for own in cells.itertuples():
        if own.cause not in ("swap", "total"):
            fix = "" if pd.isna(own.corrected) else f": it should be {_shown(own.corrected)}"
            value = f"{_shown(own.value)} for {own.column!r}"
            yield f"In row {own.row}, {value} {_SEEMS[own.cause]}{fix}."
        elif own.Index not in told:
            told.add(own.Index)
            both = cells[(cells.index == own.Index) & (cells["cause"] == "swap")]
            if own.cause == "total":
                yield f"Row {own.row} holds the totals of other rows."
            else:
                columns = " and ".join(map(repr, both["column"]))
                values = " and ".join(map(_shown, both["corrected"]))
                yield f"In row {own.row}, {columns} seem to be swapped: they should be {values}."


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10g}" if value.is_integer() else f"{value:.6g}"
    return repr(value) if isinstance(value, str) else cell(value)
