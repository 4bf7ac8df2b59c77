"""What a saved formula may do without being trusted: compute columns, at a bounded cost.

Everything here is a list of what is allowed. No function or module is ever a value, so each use of
one is checked under its full name, with its arguments. No listed function runs text, imports, calls
a method by its name, or takes a size, a dtype or a time zone that is not checked.
"""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design.spec import DesignSpec
from ..formula.factors import Factor
from ..formula.functions import BUILT_IN, Imported
from ..formula.splines import MOST_COLUMNS
from ..formula.tokens import ALIAS
from ..formula.transforms import TRANSFORMS
from .bounds import GROWING_CALLS

_ANY = 99
# Each maps a number of positional arguments to the functions that may have so many. A further one
# would often be a dtype, a window or a regular expression.
_LIBRARIES = {
    "builtins": {1: "abs bool float int len", _ANY: "max min"},
    "math": {2: "acos asin atan atan2 ceil cos cosh erf exp expm1 fabs floor hypot lgamma log "
                "log10 log1p log2 pow sin sinh sqrt tan tanh trunc"},
    "numpy": {
        1: "array asarray cumprod cumsum diff fix float32 float64 int32 int64 max mean median min "
           "nan_to_num nanmax nanmean nanmedian nanmin nanstd ones_like sinc std sum var "
           "zeros_like",
        2: "around datetime64 isin percentile quantile roll round timedelta64",
        3: "clip digitize isclose searchsorted select where",
        5: "interp",
    },
    "pandas": {
        1: "Timestamp isna isnull notna notnull to_datetime to_numeric", 2: "Timedelta cut qcut",
    },
    "scipy.special": {2: "beta betaln boxcox boxcox1p digamma erf erfc erfinv expit gamma gammaln "
                         "log_expit log_ndtr logit ndtr ndtri sinc xlog1py xlogy"},
    "scipy.stats": {1: "rankdata zscore", 2: "boxcox yeojohnson"},
    "scipy.stats.norm": {3: "cdf logcdf logpdf pdf ppf sf"},
    "method": {
        0: "abs bfill count cummax cummin cumprod cumsum day_name expanding ffill interpolate isna "
           "isnull len lower max mean median min month_name notna notnull rank std sum to_numpy "
           "total_seconds upper var",
        1: "add astype contains diff div endswith eq ewm fillna ge groupby gt isin le lt map mod "
           "mul ne pct_change pow quantile round shift startswith strip sub",
        2: "clip mask replace rolling slice split where",
        3: "between",
    },
}  # fmt: skip
_FUNCTIONS = {
    f"{library}.{name}": most
    for library, listed in _LIBRARIES.items()
    for most, names in listed.items()
    for name in names.split()
} | {
    f"numpy.{name}": f.nin
    for name, f in vars(np).items()
    if isinstance(f, np.ufunc)
    and f.nout == 1
    and not f.signature
    and not re.search("shift|lcm", name)
}
_KEYWORDS = (
    "a_max a_min adjust alpha append ascending bins case center com dayfirst days ddof decimals "
    "default duplicates errors fill_value format halflife hours include_lowest inclusive labels "
    "limit lmbda loc lower min_periods minutes na nan other pct periods prepend q right scale "
    "seconds span unit upper utc value weeks window"
)
_FIELDS = (
    "cat codes day day_of_week day_of_year dayofweek dayofyear days dt hour minute month quarter "
    "second str values weekday year"
)
_CONSTANTS = "math.e math.inf math.nan math.pi numpy.e numpy.inf numpy.nan numpy.pi pandas.NA"
_DTYPES = "bool category float float32 float64 int int32 int64 str"
_CONTRASTS = "ContrastMatrix Diff Helmert Poly Sum Treatment"
_MODULES = {*_LIBRARIES, "scipy", "patsy", "patsy.builtins"} - {"builtins", "method"}
_MATRICES, _TAKE_MATRICES = "Surv bs cc cr ns poly te", "C I center scale standardize te"
_SYNTAX = (
    ast.BinOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Load, ast.Slice, ast.UnaryOp, ast.boolop,
    ast.cmpop, ast.unaryop, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow,
    ast.BitAnd, ast.BitOr, ast.BitXor, ast.RShift,
)  # fmt: skip
_LONGEST_RANGE = 10_000
_PLAIN_PATTERN = re.compile(r"[^*+?{(]*")  # with no repeat or group, a search cannot backtrack far


def first_risk(spec: DesignSpec) -> str | None:
    """In words, the first thing in the formula's code that is not on the lists."""
    for factor in (*spec.factors, *spec.offsets, *filter(None, [spec.outcome, spec.strata])):
        for risk in risks(factor):
            return f"the term {factor.label!r} uses {risk}"
    return None


def risks(factor: Factor) -> Iterator[str]:
    yield from (f"the name {name!r}" for name in factor.inputs if not ALIAS.fullmatch(name))
    paths = {"np": "numpy"} | {name: f"own.{name}" for name in BUILT_IN if name != "np"}
    values = {
        name: value for name, value in BUILT_IN.items() if name != "np" and not callable(value)
    }
    for name, value in factor.captured.items():
        values.pop(name, None)
        if not isinstance(value, Imported):
            values[name] = value
            if not _is_plain(value):
                yield f"the nested value {name!r}"
            continue
        paths[name] = value.module if value.name is None else f"{value.module}.{value.name}"
        renamed = value.name not in (None, name) and value.name in GROWING_CALLS
        if value.module not in _MODULES or value.name and not _is_listed(paths[name]) or renamed:
            yield paths[name]
    stored = [*factor.orders.values(), *(v for t in factor.transforms for v in t.state.values())]
    if not _is_plain(stored):
        yield "a nested value"
    for k, transform in enumerate(factor.transforms):
        paths[f"_t{k}_"], state = f"learned.{transform.kind}", transform.state
        unlearned = not state and transform.kind in ("cc", "cr", "cut")
        if (
            unlearned
            or max(np.size(state.get("knots", 0)), state.get("idle", 0)) > 2 * MOST_COLUMNS
        ):
            yield f"{transform.kind}() of no bounded size"
    own = {*factor.inputs, *(f"_t{k}_" for k in range(len(factor.transforms))), "_bounded_"}
    yield from (f"the name {name!r} twice" for name in own & factor.captured.keys())
    code = _Code(set(factor.inputs), paths, values)
    yield from code.risks(ast.parse(factor.code, mode="eval").body, matrix=True)


@dataclass(frozen=True)
class _Code:
    columns: set[str]
    paths: dict[str, str]  # the full name of each function or module
    values: dict[str, Any]  # the constants

    def risks(self, node: ast.AST, matrix: bool = False) -> Iterator[str]:
        """Only where `matrix` is set may the value have two dimensions, so none can broadcast."""
        if (path := self._path(node)) is not None:
            if path not in _CONSTANTS.split() and not (
                matrix and _own_name(path) in _CONTRASTS.split()
            ):
                yield path.removeprefix("own.").removeprefix("builtins.")
        elif isinstance(node, ast.Name):
            if np.ndim(np.array(self.values.get(node.id), object)) > 1 + matrix:
                yield f"the matrix {node.id!r}"
        elif isinstance(node, ast.Call):
            yield from self._of_call(node, matrix)
        elif isinstance(node, ast.Subscript):
            yield from self._of_subscript(node, matrix)
        elif isinstance(node, ast.Attribute):
            if node.attr not in _FIELDS.split():
                yield f".{node.attr}"
            yield from self.risks(node.value)
        elif isinstance(node, ast.Dict):
            if not all(map(_is_scalar, [*node.keys, *node.values])):
                yield "a nested dict"
        elif isinstance(node, ast.List | ast.Tuple | ast.Set):
            for item in node.elts:
                if not matrix and isinstance(item, ast.List | ast.Tuple):
                    yield "a nested list"
                yield from self.risks(item)
        elif isinstance(node, ast.Constant):
            if not _is_plain(node.value):
                yield "a whole number beyond 64 bits"
        elif isinstance(node, _SYNTAX):
            for child in ast.iter_child_nodes(node):
                yield from self.risks(child)
        else:
            yield f"Python's {type(node).__name__}"

    def _of_call(self, node: ast.Call, matrix: bool) -> Iterator[str]:
        path, arguments = self._path(node.func), [*node.args, *(k.value for k in node.keywords)]
        if path is None and isinstance(node.func, ast.Attribute):
            path = f"method.{node.func.attr}"
            yield from self.risks(node.func.value)
        if path is None:
            yield from self.risks(node.func)
            yield "a call of a value"
            return
        name, own = path.rpartition(".")[2], _own_name(path)
        if not (_is_listed(path) and (own not in TRANSFORMS or path.startswith("learned."))):
            yield path.removeprefix("builtins.").removeprefix("method")
        elif own in _MATRICES.split() and not matrix:
            yield f"the columns of {own}() as one value"
        elif not own:
            yield from (f"{k.arg}=" for k in node.keywords if k.arg not in _KEYWORDS.split())
            if len(node.args) > _FUNCTIONS[path]:
                yield f"{name}() with {len(node.args)} arguments"
        if not self._has_plain_arguments(path, node):
            yield f"{name.strip('_')}() with such arguments"
        passes = matrix and own in [*_TAKE_MATRICES.split(), *_CONTRASTS.split()]
        for argument in arguments * (path != "method.astype"):
            yield from self.risks(argument, passes)

    def _has_plain_arguments(self, path: str, node: ast.Call) -> bool:
        """For the functions whose cost follows the value of an argument."""
        given = [self._value(a) for a in (*node.args, *(k.value for k in node.keywords))]
        if path == "method.astype":
            dtype = node.args and (self._path(node.args[0]) or given[0])
            return len(given) == 1 and str(dtype).rpartition(".")[2] in _DTYPES.split()
        if path in ("method.contains", "method.split"):
            return (
                not node.args
                or isinstance(given[0], str)
                and bool(_PLAIN_PATTERN.fullmatch(given[0]))
            )
        if path == "method.replace":  # that of a text could double its length again and again
            return getattr(node.func.value, "id", "") in self.columns  # type: ignore[attr-defined]
        if path in ("pandas.cut", "pandas.qcut"):
            bins = [*node.args[1:], *(k.value for k in node.keywords if k.arg in ("bins", "q"))]
            return all(isinstance(b, ast.List | ast.Tuple) or _is_few(self._value(b)) for b in bins)
        if path == "own._range_":
            return all(isinstance(v, int | float) and abs(v) <= _LONGEST_RANGE for v in given)
        return True

    def _of_subscript(self, node: ast.Subscript, matrix: bool) -> Iterator[str]:
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        if self._path(node.value) == "numpy.c_":
            # Given one text and not a tuple, numpy looks it up among the caller's variables. A
            # slice would be a range.
            if not matrix or len(parts) < 2 or any(isinstance(p, ast.Slice) for p in parts):
                yield "numpy.c_"
            yield from (risk for part in parts for risk in self.risks(part))
            return
        if not all(map(self._is_index, parts)):
            yield "an index that is no whole number, slice or comparison"
        one_column = len(parts) == 2 and not isinstance(parts[1], ast.Slice)
        yield from self.risks(node.value, one_column)
        yield from (risk for part in parts for risk in self.risks(part))

    def _is_index(self, node: ast.expr) -> bool:
        """One that cannot add a dimension."""
        compares = isinstance(node, ast.Call) and self._path(node.func) in (
            "own._order_",
            "own._compare_",
        )
        return (
            compares or isinstance(node, ast.Slice | ast.Compare) or type(self._value(node)) is int
        )

    def _path(self, node: ast.AST) -> str | None:
        """The full name, if `node` names a function or a module, with any attributes."""
        if isinstance(node, ast.Attribute):
            start = self._path(node.value)
            return start and f"{start}.{node.attr}"
        if not isinstance(node, ast.Name) or node.id in self.columns or node.id in self.values:
            return None
        return self.paths.get(node.id, f"builtins.{node.id}")

    def _value(self, node: ast.expr) -> Any:
        """That of a constant, or else None."""
        if isinstance(node, ast.Name):
            return self.values.get(node.id)
        return ast.literal_eval(node) if _is_scalar(node) else None


def _own_name(path: str) -> str:
    """That of a function of R's or patsy's, which checks its own arguments. Otherwise empty."""
    library, _, name = path.rpartition(".")
    own = library in ("own", "learned", "patsy", "patsy.builtins") and name != "np"
    return name if own and (name in BUILT_IN or name in TRANSFORMS) else ""


def _is_listed(path: str) -> bool:
    return path in _FUNCTIONS or bool(_own_name(path))


def _is_few(bins: Any) -> bool:
    return np.ndim(bins) == 1 or isinstance(bins, int) and bins <= MOST_COLUMNS


def _is_scalar(node: ast.expr | None) -> bool:
    node = node.operand if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub) else node
    return isinstance(node, ast.Constant) and _is_plain(node.value)


def _is_plain(value: Any) -> bool:
    """A dict may only map to single values: a nested one can describe raw memory to numpy."""
    if isinstance(value, dict):
        return not any(isinstance(v, dict | list | tuple | Imported) for v in value.values())
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    return not isinstance(value, Imported) and not (isinstance(value, int) and abs(value) >= 2**64)
