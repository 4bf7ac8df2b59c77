"""What a saved formula may do without being trusted: compute columns, and nothing else.

Everything here is a list of what is allowed. A module is never a value, so each use of one is
checked under its full name. No listed function runs text, imports, or calls a method by its name.
"""

import ast
import math
from collections.abc import Iterator
from importlib import import_module
from typing import Any

import numpy as np

from ..design.spec import DesignSpec
from ..formula.factors import Factor
from ..formula.functions import BUILT_IN, Imported
from ..formula.tokens import ALIAS

_PYTHON = "abs bool float int len list max min pow range round slice str sum tuple"
_PATSY = "C ContrastMatrix Diff Helmert I Poly Sum Treatment bs cc center cr scale standardize te"
# Each module's names, beside its ufuncs.
_MODULES = {
    "math": " ".join(name for name in dir(math) if name[0] != "_"),
    "numpy": (
        "arange around array asarray clip column_stack cumprod cumsum datetime64 diff digitize e "
        "fix float32 float64 inf int32 int64 interp isclose isin linspace max mean median min nan "
        "nan_to_num nanmax nanmean nanmedian nanmin nanstd newaxis ones_like percentile pi polyval "
        "quantile roll round searchsorted select sinc std sum timedelta64 var where zeros_like"
    ),
    "pandas": "NA Timedelta Timestamp cut isna isnull notna notnull qcut to_datetime to_numeric",
    "patsy": _PATSY,
    "patsy.builtins": _PATSY,
    "scipy": "",
    "scipy.special": "polygamma sinc",
    "scipy.stats": "boxcox rankdata yeojohnson zscore",
    "scipy.stats.norm": "cdf logcdf logpdf pdf ppf sf",
}
_OF_COLUMNS = (
    "abs add astype between bfill clip cummax cummin cumprod cumsum diff div eq ffill fillna ge gt "
    "interpolate isin isna isnull le lt map mask mod mul ne notna notnull pct_change pow rank "
    "replace round shift sub to_numpy values where "
    "count ewm expanding groupby max mean median min quantile rolling std sum var "
    "cat codes str contains endswith len lower slice split startswith strip upper "
    "dt day day_name day_of_week day_of_year dayofweek dayofyear days hour minute month month_name "
    "quarter second total_seconds weekday year"
)
_SYNTAX = (
    ast.BinOp, ast.BoolOp, ast.Call, ast.Compare, ast.Constant, ast.IfExp, ast.List, ast.Load,
    ast.Set, ast.Slice, ast.Subscript, ast.Tuple, ast.UnaryOp, ast.boolop, ast.cmpop, ast.keyword,
    ast.operator, ast.unaryop,
)  # fmt: skip


def first_risk(spec: DesignSpec) -> str | None:
    """In words, the first thing in the formula's code that is not on the lists."""
    for factor in (*spec.factors, *spec.offsets, *filter(None, [spec.outcome])):
        for risk in risks(factor):
            return f"the term {factor.label!r} uses {risk}"
    return None


def risks(factor: Factor) -> Iterator[str]:
    yield from (f"the name {name!r}" for name in factor.inputs if not ALIAS.fullmatch(name))
    libraries = {"np": "numpy"}  # what each name stands for, where it is no data
    for name, value in factor.captured.items():
        libraries.pop(name, None)
        if not isinstance(value, Imported):
            if not _is_plain(value):
                yield f"the nested value {name!r}"
            continue
        libraries[name] = value.module if value.name is None else f"{value.module}.{value.name}"
        if value.module not in _MODULES or not (value.name is None or _is_listed(libraries[name])):
            yield libraries[name]
    stored = [*factor.orders.values(), *(v for t in factor.transforms for v in t.state.values())]
    if not _is_plain(stored):
        yield "a nested value"
    own = {*factor.inputs, *(f"_t{k}_" for k in range(len(factor.transforms)))}
    yield from (f"the name {name!r} twice" for name in own & libraries.keys())
    names = {*BUILT_IN, *_PYTHON.split(), *factor.captured, *own}
    yield from _risks_in(ast.parse(factor.code, mode="eval").body, names, libraries)


def _risks_in(tree: ast.AST, names: set[str], libraries: dict[str, str]) -> Iterator[str]:
    stack = [tree]
    while stack:
        node = stack.pop()
        if (path := _path(node, libraries)) is not None:
            if not _is_listed(path):
                yield path
            continue
        if isinstance(node, ast.Subscript) and _path(node.value, libraries) == "numpy.c_":
            # Given one text and not a tuple, numpy looks it up among the caller's variables.
            if not isinstance(node.slice, ast.Tuple):
                yield "numpy.c_"
            stack.append(node.slice)
            continue
        if isinstance(node, ast.Name):
            if node.id not in names:
                yield node.id
        elif isinstance(node, ast.Attribute):
            if node.attr not in _OF_COLUMNS.split():
                yield f".{node.attr}"
        elif isinstance(node, ast.Dict):
            if None in node.keys or not all(map(_is_scalar, node.values)):
                yield "a nested dict"
        elif not isinstance(node, _SYNTAX):
            yield f"Python's {type(node).__name__}"
        stack += ast.iter_child_nodes(node)


def _path(node: ast.AST, libraries: dict[str, str]) -> str | None:
    """The full name, if `node` is a library's name followed by any attributes."""
    if isinstance(node, ast.Attribute):
        start = _path(node.value, libraries)
        return start and f"{start}.{node.attr}"
    return libraries.get(node.id) if isinstance(node, ast.Name) else None


def _is_listed(path: str) -> bool:
    module, _, name = path.rpartition(".")
    if name in _MODULES.get(module, "").split():
        return True
    has_ufuncs = module in ("numpy", "scipy.special")
    return has_ufuncs and isinstance(vars(import_module(module)).get(name), np.ufunc)


def _is_scalar(node: ast.expr) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _is_plain(value: Any) -> bool:
    """A dict may only map to single values: a nested one can describe raw memory to numpy."""
    if isinstance(value, dict):
        return not any(isinstance(v, dict | list | tuple | Imported) for v in value.values())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return not isinstance(value, Imported)
