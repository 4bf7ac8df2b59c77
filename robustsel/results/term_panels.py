"""What `plot_terms` draws of each part, in the data's units."""

import numpy as np

from ..additive.basis import Axis
from ..additive.model import Part
from ..design.design import Rows
from ..design.spec import DesignSpec
from ..formula.columns import Label
from ..report.term_plots import Panel, Side

_GRID, _MAP_GRID, _MOST_POINTS = 200, 40, 1_500


def panel_of(
    label: Label,
    part: Part,
    spec: DesignSpec,
    rows: Rows | None,
    resid: np.ndarray | None,
    flagged: np.ndarray,
) -> Panel:
    """`resid` is on the link's scale. Without `rows`, the part is drawn alone."""
    shown = np.empty(0, int)
    if rows:
        order = np.random.default_rng(0).permutation(len(flagged))
        shown = np.r_[
            order[~flagged[order]][:_MOST_POINTS], order[flagged[order]][: _MOST_POINTS // 5]
        ]
    X = rows.sample.matrix.rows(shown) if rows else np.empty((0, len(spec.labels)))
    sides, grids = zip(
        *(_side(axis, len(part.axes), spec, rows, X, shown, part) for axis in part.axes)
    )
    cells = np.indices([len(grid) for grid in grids]).reshape(len(grids), -1)
    at = np.zeros((cells.shape[1], max(axis.columns.max() for axis in part.axes) + 1))
    for axis, grid, own in zip(part.axes, grids, cells):
        at[:, axis.columns] = grid[own]
    shape = [len(grid) for grid in grids]
    partial = part.values(X) + (0 if resid is None else resid[shown])
    values, errors = part.values(at).reshape(shape), part.errors(at).reshape(shape)
    return Panel(label, list(sides), values, errors, partial, flagged[shown])


def _side(
    axis: Axis,
    count: int,
    spec: DesignSpec,
    rows: Rows | None,
    X: np.ndarray,
    shown: np.ndarray,
    part: Part,
) -> tuple[Side, np.ndarray]:
    """One of a part's `count` axes, and the design's columns at each point along it."""
    name = spec.terms[axis.term]
    if coded := spec.levels(name):
        codes = rows.sample.codes[axis.term][shown] if rows else shown
        return Side(
            name, np.arange(len(coded[0])), np.where(codes < 0, np.nan, codes), coded[0]
        ), coded[1]
    low, high = axis.extent
    if len(axis.columns) == 1:
        size = _GRID if count == 1 else _MAP_GRID
        if not len(axis.knots):
            return Side(name, np.r_[low, high], X[:, axis.columns[0]], None), np.array([low, high])
        grid = np.unique(np.interp(np.linspace(0, 1, size), axis.places, axis.knots))
        return Side(name, grid, X[:, axis.columns[0]], None), grid[:, None]
    # Several columns, as of a spline, are drawn at the rows: against their one input, if any.
    x, own = part.values(X), [p for p in spec.products if spec.term_of[p.start] == axis.term]
    read = {c for p in own for k in p.factors for c in spec.factors[k].inputs.values()}
    if rows and len(read) == 1:
        (name,) = read
        if name in spec.sources:
            x = X[:, spec.direct[spec.sources.index(name)]]
        else:
            x = rows.inputs.values[shown, rows.inputs.labels.index(name)]
    order = np.argsort(x)
    return Side(name, x[order], x, None), X[np.ix_(order, axis.columns)]
