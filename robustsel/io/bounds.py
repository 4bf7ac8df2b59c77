"""Keeps the cost of a file that is not trusted in proportion to its size, and to the new rows."""

import ast
from dataclasses import replace
from math import prod

import numpy as np

from ..formula.factors import Factor
from .schema import SavedModel

_MOST_COSINES = 100
_GROWING = (ast.Mult, ast.Mod, ast.Pow)
GROWING_CALLS = [
    "cumprod",
    "cumsum",
    "fmod",
    "mod",
    "mul",
    "multiply",
    "pow",
    "power",
    "remainder",
    "square",
]


def bounded(model: SavedModel) -> SavedModel:
    """With arithmetic that only takes numbers. Raises ValueError for a size that cannot be."""
    _refuse_sizes(model)
    spec = model.spec
    factors, offsets = ([_on_numbers(f) for f in own] for own in (spec.factors, spec.offsets))
    outcome = spec.outcome and _on_numbers(spec.outcome)
    return replace(model, spec=replace(spec, factors=factors, offsets=offsets, outcome=outcome))


def _refuse_sizes(model: SavedModel) -> None:
    """A count in the header costs the file nothing, so each is set against what it counts."""
    spec, fit, columns = model.spec, model.fit, len(model.spec.labels)
    widths = [f.width for f in (*spec.factors, *spec.offsets, *filter(None, [spec.outcome]))]
    for product in spec.products:
        parts = zip(product.factors, product.contrasts)
        widths.append(prod(spec.factors[k].width if c is None else c.shape[1] for k, c in parts))
    axes = [axis for part in getattr(fit, "parts", ()) for axis in part.axes]
    wrong = max(widths, default=0) > max(columns, 1)
    for own in filter(None, [fit.outlier_model, *getattr(fit, "class_models", ())]):
        axes += getattr(own.features, "axes", [])
        wrong |= sum(np.abs(own.view.dummies)) > len(own.view.centre) + len(own.view.dummies)
    wrong |= any(axis.cosines > _MOST_COSINES for axis in axes)
    if model.rows:
        wrong |= model.rows.sample.X.shape != (len(model.rows.sample.y), columns)
    if wrong:
        raise ValueError("its sizes do not agree")


def _on_numbers(factor: Factor) -> Factor:
    """Text times a number is that many copies of it, and Python's whole numbers have no limit."""
    guard = _Guard()
    tree = guard.visit(ast.parse(factor.code, mode="eval"))
    return replace(factor, code=ast.unparse(tree)) if guard.added else factor


class _Guard(ast.NodeTransformer):
    added = False

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if isinstance(node.op, _GROWING):
            power = isinstance(node.op, ast.Pow)
            node.left, node.right = self._guarded(node.left, power), self._guarded(node.right)
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        if getattr(node.func, "attr", getattr(node.func, "id", "")) in GROWING_CALLS:
            node.args = [self._guarded(argument) for argument in node.args]
            if isinstance(node.func, ast.Attribute):
                node.func.value = self._guarded(node.func.value)
        return node

    def _guarded(self, node: ast.expr, as_float: bool = False) -> ast.expr:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "_bounded_":
            node = node.args[0]  # the model was loaded and saved before
        self.added = True
        return ast.Call(ast.Name("_bounded_"), [node, ast.Constant(as_float)], [])
