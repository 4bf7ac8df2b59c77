"""A fit's bad cells, under the data's own labels."""

import numpy as np
import pandas as pd

from ..design.design import Rows
from ..design.inputs import Inputs
from ..design.spec import DesignSpec


def all_inputs(spec: DesignSpec, rows: Rows) -> Inputs:
    """The columns that the formula reads, with their blanks."""
    sample = rows.sample
    direct = sample.X[:, spec.direct]
    if sample.blank is not None:
        direct[sample.blank[:, spec.direct]] = np.nan
    return rows.inputs.joined(direct, spec.sources)


def list_cells(
    spec: DesignSpec, rows: Rows, fitted: np.ndarray, misses: np.ndarray, vertical: np.ndarray
) -> pd.DataFrame:
    """Worst first, indexed by the position of the row.

    A `vertical` outlier whose predictors are all present and sound has its response to blame.
    """
    inputs = all_inputs(spec, rows)
    cells = inputs.repaired or inputs.bad_cells()
    parts = [cells.rows, cells.columns, cells.values, cells.expected, cells.size]
    if (raw := inputs.response) is not None and vertical.any():
        blamed = np.setdiff1d(np.flatnonzero(vertical), cells.rows)
        blamed = blamed[~np.isnan(inputs.values[blamed]).any(axis=1)]
        offset = 0 if rows.offset is None else rows.offset
        expected = _in_own_units(fitted[blamed], rows.sample.y + offset, raw)
        if expected is not None:
            column = np.full(len(blamed), inputs.roles.index("response"))
            more = blamed, column, raw[blamed], expected, misses[blamed]
            parts = [np.concatenate(pair) for pair in zip(parts, more)]
    at, columns, values, expected, _ = (a[np.argsort(-parts[-1], kind="stable")] for a in parts)
    labels = np.fromiter(inputs.labels, object, len(inputs.labels))[columns]
    named = {"row": rows.index.to_flat_index()[at], "column": pd.array(labels, object)}
    return pd.DataFrame(named | {"value": values, "expected": expected}, at)


def _in_own_units(fitted: np.ndarray, y: np.ndarray, raw: np.ndarray) -> np.ndarray | None:
    """Undo the left side's transform, which turned `raw` into `y`, if it is one to one."""
    if np.allclose(y, raw, 1e-9, 0):
        return fitted
    order = np.argsort(y)
    steps = np.diff(raw[order])
    distinct = np.count_nonzero(np.diff(y[order])) == np.count_nonzero(steps)
    monotone = distinct and ((steps >= 0).all() or (steps <= 0).all())
    return np.interp(fitted, y[order], raw[order]) if monotone else None
