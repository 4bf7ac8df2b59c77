"""What a result does differently for sparse columns, of which only a few can be made dense."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from ..core.sample import Sample
from ..design.frames import Table
from ..design.new_rows import predict_sparse
from ..design.spec import LARGEST, DesignSpec
from ..outliers.view import View

_MOST_COLUMNS, _MOST_CELLS = 500, 1e8  # that are selected, for a dense copy of just those


def dense_part(spec: DesignSpec, fit: Any, rows: int) -> tuple[DesignSpec, Any, Any]:
    """The design and the fit on the columns that can be dense, and the places of those.

    Of a sparse design, they are the computed columns, and the selected ones if those are few.
    """
    if not spec.sparse:
        return spec, fit, slice(None)
    few = len(fit.selected) <= _MOST_COLUMNS and len(fit.selected) * rows <= _MOST_CELLS
    narrow, columns = spec.among(fit.selected[: None if few else 0])
    return narrow, replace(fit, coef=fit.coef[columns]), columns


def predict_wide(
    spec: DesignSpec, fit: Any, dense_fit: Any, new: Table, unseen: str
) -> pd.Series | None:
    """From the stored values alone, if a dense copy of the selected columns would be too large."""
    count = len(fit.selected)
    if spec.sparse and (len(dense_fit.selected) < count or len(new) * count > _MOST_CELLS):
        return predict_sparse(spec, new, fit.intercept, fit.coef, unseen, fit.ceiling)
    return None


def widened(
    narrow: Sample, columns: np.ndarray, spec: DesignSpec, new: Table, view: View
) -> Sample:
    """New rows with their dense `columns`, and the others that the outlier model reads.

    Of those, what is absent or blank takes its typical value.
    """
    p = len(spec.labels)
    seen, typical = np.arange(p) if view.columns is None else view.columns, np.zeros(p)
    typical[seen] = view.centre
    wanted = np.union1d(seen, view.effects.columns if view.effects else seen)
    wanted = np.setdiff1d(wanted, columns)
    places = np.array([new.positions.get(spec.labels[j], -1) for j in wanted], int)
    is_read = np.r_[new.numeric, False][places]
    values = sparse.coo_array(new.sparse_numbers(places[is_read]))
    fills = typical[wanted[is_read]][values.col]
    values.data = np.where(np.abs(values.data) < LARGEST, values.data, fills)
    ones = sparse.csc_array(np.ones((len(new), 1)))
    absent = ones @ sparse.csc_array(typical[wanted[~is_read]][None])
    X = sparse.hstack([sparse.csc_array(narrow.X), values, absent], "coo")
    at = np.r_[columns, wanted[is_read], wanted[~is_read]][X.col]
    X = sparse.csc_array((X.data, (X.row, at)), (len(new), p))
    return replace(narrow, X=X, term_of=spec.term_of)
