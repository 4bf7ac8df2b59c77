"""A fit's bad cells, under the data's own labels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ..cells.causes import CAUSES, BadCells
from ..cells.joint import LEARNING_ROWS, learning_rows
from ..core.scales import quantile
from ..design.design import Rows
from ..design.inputs import Inputs
from ..design.spec import DesignSpec
from ..families import family_of
from ..formula.columns import Label
from .fit import Fit
from .suspects import OffBand, Suspects, kept_ranges

GRAVE = 8.0  # the score from which a cell is worth a note


def all_inputs(spec: DesignSpec, rows: Rows, among: np.ndarray | slice = slice(None)) -> Inputs:
    """The columns that the formula reads, with their blanks, in the rows `among`."""
    sample = rows.sample
    direct = sample.X[among][:, spec.direct]
    if sample.blank is not None:
        direct[sample.blank[among][:, spec.direct]] = np.nan
    return replace(rows.inputs, values=rows.inputs.values[among]).joined(direct, spec.sources)


def numbers_behind(spec: DesignSpec, rows: Rows, columns: np.ndarray) -> tuple[list, np.ndarray]:
    """The labels and values of the data's numeric columns that these design `columns` need."""
    part, inputs = spec.only(columns), rows.inputs
    factors = [*(spec.factors[k] for p in part.products for k in p.factors), *spec.offsets]
    read = {*part.sources, *(c for factor in factors for c in factor.inputs.values())}
    direct = [k for k, c in enumerate(spec.sources) if c in read]
    others = [j for j, c in enumerate(inputs.labels) if c in read and inputs.roles[j] == "number"]
    labels = [spec.sources[k] for k in direct] + [inputs.labels[j] for j in others]
    return labels, np.hstack([rows.sample.X[:, spec.direct[direct]], inputs.values[:, others]])


def cell_table(index: pd.Index, labels: list[Label], cells: BadCells) -> pd.DataFrame:
    """Worst first, indexed by the position of the row."""
    cells = cells.worst_first()
    names = np.fromiter(labels, object, len(labels))[cells.columns]
    named = {"row": index.to_flat_index()[cells.rows], "column": pd.array(names, object)}
    numbers = {"value": cells.values, "expected": cells.expected, "score": cells.size}
    causes = {"cause": np.array(CAUSES, object)[cells.cause], "corrected": cells.corrected}
    return pd.DataFrame(named | numbers | causes, cells.rows)


def list_cells(
    spec: DesignSpec,
    rows: Rows,
    fit: Fit,
    fitted: np.ndarray,
    std_resid: np.ndarray,
    far: np.ndarray,
    off_band: OffBand,
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The `cell_table`, each row's suspect column or None, and whether it is flagged for its x.

    The `far` rows are those at a large distance in x.
    """
    inputs, sample, family = all_inputs(spec, rows), rows.sample, family_of(spec)
    cells = inputs.repaired or inputs.cell_model()[1]
    eta = sample.plus_offset(fit.predict(sample.X))
    miss = family.to_link_scale(sample.y, family.exposure(sample)) - eta
    # A row that is far out, or has a blank, may be wrong in ways that no one cell shows.
    unclear = far | np.isnan(inputs.values).any(axis=1)
    some = learning_rows(len(eta))
    typical = quantile(sample.X[some], sample.w[some])
    evidence = Suspects(spec, fit, sample.X, typical, inputs, miss, std_resid, off_band)
    kept = kept_ranges(inputs, fit.outliers) if fit.outliers.any() else None
    blamed = evidence.blamed((cells.rows, cells.columns), fit.outliers, kept, unclear)
    if (raw := inputs.response) is not None:
        column = inputs.roles.index("response")
        if inputs.repaired:
            mended = cells.take((cells.columns == column) & ~np.isnan(cells.corrected))
            raw = raw.copy()
            raw[mended.rows] = mended.corrected
        own = np.setdiff1d(np.flatnonzero(blamed == column), cells.rows[cells.columns == column])
        offset = 0 if rows.offset is None else rows.offset
        if (expected := _in_own_units(fitted[own], sample.y + offset, raw)) is not None:
            size = np.abs(std_resid[own])
            cells = cells.plus(
                BadCells.of_no_cause(own, blamed[own], raw[own], expected, 0 * size, size)
            )
    suspects = np.array([*inputs.labels, None], object)[blamed]
    odd_in_x = evidence.odd_in_x(blamed, fit.outliers)
    return cell_table(rows.index, inputs.labels, cells), suspects, odd_in_x


def may_have_grave_cells(spec: DesignSpec, rows: Rows) -> bool:
    """A quick look at a long table: at a sample, and the rows with a column's extremes."""
    if (n := len(rows.index)) <= 5 * LEARNING_ROWS:
        return True
    blocks = rows.sample.X, np.nan_to_num(rows.inputs.values)
    ends = [end(block, axis=0) for block in blocks for end in (np.argmin, np.argmax)]
    inputs = all_inputs(spec, rows, np.unique(np.concatenate([learning_rows(n), *ends])))
    return bool((inputs.cell_model()[1].size >= GRAVE).any())


def _in_own_units(fitted: np.ndarray, y: np.ndarray, raw: np.ndarray) -> np.ndarray | None:
    """Undo the left side's transform, which turned `raw` into `y`, if it is one to one."""
    if np.allclose(y, raw, 1e-9, 0):
        return fitted
    order = np.argsort(y)
    steps = np.diff(raw[order])
    distinct = np.count_nonzero(np.diff(y[order])) == np.count_nonzero(steps)
    monotone = distinct and ((steps >= 0).all() or (steps <= 0).all())
    return np.interp(fitted, y[order], raw[order]) if monotone else None
