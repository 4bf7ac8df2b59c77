"""The migration from format 2, in which some options chose others, and `log` was less exact."""

import ast
from typing import Any

from .values import Arrays, decode, encode


def to_format_3(model: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The same model as a format 3 document. New arrays are added to `arrays`."""
    ((kind, fit),) = model["fit"].items()
    options = decode(model["options"], arrays)
    if kind == "linear_fit":
        # A `choice` between a sparse and a dense fit names the penalty of the one that won.
        if choice := fit.pop("choice", None):
            fit["penalty"] = choice["penalty"]
    else:
        options["robust"] = fit.get("noise") is not None
    if kind == "bagged_fit" and options["weighting"] == "learned" and _draws(options):
        options["weighting"] = "relevance"
    if kind == "causal_fit":
        by_search = options["selector"] == "causal"
        options["search"] = fit["selection"].get("search", "paper") if by_search else None
        if options["search"] != "paper":
            options["max_sets"] = None
    for factor in (*model["design"]["factors"], *model["design"].get("offsets", ())):
        if "log" in factor["code"] and "log" not in decode(factor["captured"], arrays):
            tree = _LogAsQuotient().visit(ast.parse(factor["code"], mode="eval"))
            factor["code"] = ast.unparse(tree)
    return model | {"options": encode(options, arrays)}


def _draws(options: dict[str, Any]) -> bool:
    """Whether an option was given that asked for the paper's ensemble."""
    given = [options[name] is not None for name in ("subset_size", "C", "gamma", "epsilon")]
    other = options["kernel"] != "rbf" or options["bootstrap"] or not options["standardize"]
    return any(given) or other


class _LogAsQuotient(ast.NodeTransformer):
    """The last digit of ``log(x, 10)`` can decide a ``floor``, or a ``cut``."""

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        given: dict[Any, ast.expr] = dict(zip(("x", "base"), node.args))
        given |= {word.arg: word.value for word in node.keywords}
        if getattr(node.func, "id", "") != "log" or given.keys() != {"x", "base"}:
            return node
        if ast.unparse(given["base"]) in ("None", "NULL"):
            return node
        x, base = (ast.Call(node.func, [given[name]], []) for name in ("x", "base"))
        return ast.BinOp(x, ast.Div(), base)
