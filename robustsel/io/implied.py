"""Completes a model that was read, with what its file implies but does not hold."""

import ast
from dataclasses import replace

import numpy as np
import pandas as pd

from ..design.design import Rows
from ..design.inputs import Inputs, level_codes
from ..design.rescaling import with_sources
from ..design.spec import DesignSpec
from ..formula.factors import Factor
from ..formula.r_functions import ARITHMETIC
from .schema import SavedModel

# In the code of a factor that was saved without a `reading`, these names were numpy's functions.
_NUMPY_NAMES = {name: name for name in ARITHMETIC if isinstance(getattr(np, name, 0), np.ufunc)}
_NUMPY_NAMES |= dict(round="round", ceiling="ceil", pmin="minimum", pmax="maximum", ifelse="where")
del _NUMPY_NAMES["log"]  # it always took a base


def completed(model: SavedModel) -> SavedModel:
    spec = replace(model.spec, factors=[_in_todays_words(f) for f in model.spec.factors])
    model = _with_sparse_view(model)
    return replace(model, spec=spec, rows=model.rows and _completed_rows(model.rows, spec))


def _with_sparse_view(model: SavedModel) -> SavedModel:
    """In format 3, the outlier model of sparse columns saw the computed and the selected ones."""
    own = model.fit.outlier_model
    if not own or own.view.columns is not None or len(own.view.centre) >= len(model.spec.labels):
        return model
    view = replace(own.view, columns=model.spec.among(model.fit.selected)[1])
    return replace(model, fit=replace(model.fit, outlier_model=replace(own, view=view)))


def _completed_rows(rows: Rows, spec: DesignSpec) -> Rows:
    """With all that is known by term. A file without `inputs` only has the plain columns."""
    sample, codes = rows.sample, {}
    for term, (_, contrast) in spec.factor_terms().items():
        columns = np.flatnonzero(sample.term_of == term)
        # Adding zero turns -0.0 into 0.0, whose bytes differ.
        level_of = {(values + 0.0).tobytes(): k for k, values in enumerate(contrast)}
        codes[term] = np.array(
            [level_of.get(x.tobytes(), -1) for x in sample.columns(columns).dense().X + 0.0]
        )
        if sample.blank is not None:
            codes[term][sample.blank[:, columns].any(axis=1)] = -1
    inputs = _with_levels(rows.inputs or Inputs([], sample.X[:, :0], []))
    sample = with_sources(spec, replace(sample, codes=codes), inputs)
    return replace(rows, sample=sample, inputs=inputs)


def _with_levels(inputs: Inputs) -> Inputs:
    """Without `levels`, the codes are in no order, and new rows cannot be matched to them."""
    values, levels = inputs.values.copy(), dict(inputs.levels)
    for j, label in enumerate(inputs.labels):
        if inputs.roles[j] == "level" and label not in levels:
            values[:, j], names = level_codes(pd.Series(values[:, j]))
            levels[label] = [""] * len(names)
    return replace(inputs, values=values, levels=levels)


def _in_todays_words(factor: Factor) -> Factor:
    if factor.reading or factor.code in factor.inputs:
        return factor
    tree = _Translation(factor).visit(ast.parse(factor.code, mode="eval"))
    return replace(factor, code=ast.unparse(tree))


class _Translation(ast.NodeTransformer):
    """Spells out the names whose meaning has since become R's."""

    def __init__(self, factor: Factor):
        self.callers = factor.captured

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in _NUMPY_NAMES and node.id not in self.callers:
            return ast.Attribute(ast.Name("np"), _NUMPY_NAMES[node.id])
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.func, ast.Name) or node.func.id in self.callers:
            return node
        if node.func.id == "c":
            return ast.List(node.args)
        if node.func.id in ("factor", "relevel"):  # the order of the levels is saved
            values = node.args[:1] or [word.value for word in node.keywords if word.arg == "x"]
            return ast.Call(ast.Name("C"), values, [])
        return node
