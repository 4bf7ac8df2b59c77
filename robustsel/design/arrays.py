"""The design of a separate response and predictors: ``y ~ .`` without a formula."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.sample import Sample
from ..exceptions import InputError
from ..families import FAMILIES
from ..formula.columns import Label, quoted, unused_name
from ..formula.factors import Factor
from ..formula.terms import check_size
from ..formula.tokens import alias
from .build import build_design
from .design import DataOptions, Design, Rows
from .frames import SparseTable, array_frame, array_labels, column_positions
from .inputs import Inputs
from .response import prepared
from .row_keys import RowKeys
from .rows import MIN_ROWS
from .spec import DesignSpec, in_range, refuse_tiny_response


def design_from_arrays(y: Any, X: Any, options: DataOptions, takes_sparse: bool) -> Design:
    if isinstance(X, SparseTable):
        return _sparse(y, X.X, list(X.positions), options)
    if sparse.issparse(X) and takes_sparse and options.allow_sparse:
        return _sparse(y, X, array_labels(X.shape[1]), options)
    by_row = any(v is not None for v in (options.sample_weight, options.groups, options.time))
    plain = not (by_row or options.repair or options.missing == "impute")
    reads = FAMILIES[options.family].reads
    plain &= reads in ("numbers", "classes") and options.power is None
    if plain and reads == "classes":
        plain = _clean(y, 1) and np.array_equal(np.unique(y), [0, 1])
    if plain and _clean(y, 1) and _clean(X, 2) and len(X) == len(y):
        return _direct(y, X, options)
    frame = array_frame(X)
    y, name = _response(y, len(frame))
    if not isinstance(y, pd.Series):
        y = pd.Series(np.asarray(y).ravel(), frame.index)
    elif not isinstance(X, pd.DataFrame | pd.Series):
        frame = frame.set_axis(y.index)
    elif not y.index.equals(frame.index):
        raise InputError("y and X have different row labels; align them, or pass arrays.")
    columns = column_positions(frame)
    name = unused_name(name, columns)
    table = pd.concat([frame, y.rename(name)], axis=1)
    # The caller has chosen these columns, so none is left out as an identifier.
    design = build_design(f"{quoted(name)} ~ .", table, {}, options, takes_sparse, identifiers=[])
    return replace(design, spec=replace(design.spec, positional=list(columns)))


def _response(y: Any, rows: int) -> tuple[Any, str]:
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if np.shape(y) not in ((rows,), (rows, 1)):
        raise InputError(
            f"y must have one value for each of the {rows} rows of X, but has shape {np.shape(y)}."
        )
    return y, y.name if isinstance(getattr(y, "name", None), str) and y.name else "y"


def _sparse(y: Any, X: Any, labels: list[Label], options: DataOptions) -> Design:
    y, name = _response(y, X.shape[0])
    y = y if isinstance(y, pd.Series) else pd.Series(np.asarray(y).ravel())
    name = unused_name(name, set(labels))
    table = SparseTable(X, labels, y.rename(name))
    design = build_design(f"{quoted(name)} ~ .", table, {}, options, True, identifiers=[])
    return replace(design, spec=replace(design.spec, positional=labels))


def _clean(values: Any, dimensions: int) -> bool:
    floats = type(values) is np.ndarray and values.dtype == float and values.ndim == dimensions
    return floats and len(values) >= MIN_ROWS and in_range(values)


def _direct(y: np.ndarray, X: np.ndarray, options: DataOptions) -> Design:
    """Finite float arrays need no frame, which would cost as much as a small fit."""
    n, p = X.shape
    check_size(n, p, options.max_cells)
    refuse_tiny_response(y, "y")
    labels, columns = array_labels(p), np.arange(p)
    spec = DesignSpec("y ~ .", "y", True, labels, labels, columns, columns, labels, [], [], labels)
    family = FAMILIES[options.family]
    family.check_response(y, "y", pd.RangeIndex(n))
    own: dict[str, Any] = {"family": family.name, "learned": prepared(family, y, np.ones(n), "y")}
    sample = Sample(X.copy("F"), y.copy(), np.ones(n), columns, True, **own)
    classes = [0, 1] if family.reads == "classes" else None
    spec = replace(spec, classes=classes, keys=RowKeys({}, False, np.inf), **own)
    spec = replace(spec, outcome=Factor("y", alias(p), {alias(p): "y"}, {}, []))
    inputs = Inputs(["y"], sample.y[:, None], ["response"])
    return Design(spec, Rows(sample, pd.RangeIndex(n), None, inputs), np.ones(n, bool), [])
