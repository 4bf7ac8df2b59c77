"""R's operators on columns. A blank stays blank, unless the answer does not depend on it."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from .columns import beyond_floats, plain
from .levels import Categorical, as_text, unmarked

_COMPARE = {
    "<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge, "==": operator.eq,
    "!=": operator.ne,
}  # fmt: skip
_LONGEST_RANGE = 1e7


def _kind(x: Any) -> str:
    return getattr(getattr(x, "dtype", None), "kind", "")


def number(x: Any) -> Any:
    """TRUE counts as 1, and integers that could overflow become floats."""
    return x.astype(float) if _kind(x) == "b" or np.ndim(x) == 1 and beyond_floats(x) else x


def logical(x: Any) -> Any:
    """`x` as pandas' booleans, which have a third value for a blank."""
    if not np.ndim(x):
        return pd.NA if pd.isna(x) else logical([x]).item()
    values = plain(pd.Series(unmarked(x)))
    if _kind(values) == "b":
        return values.astype("boolean")
    if _kind(values) not in "iuf":
        raise ValueError("'&', '|', '!' and ifelse() need TRUE and FALSE, or numbers")
    return (values != 0).astype("boolean").mask(values.isna())


def settled(x: Any) -> Any:
    """pandas' booleans as numpy's where none is blank, since other code expects those."""
    return plain(x) if np.ndim(x) else np.nan if x is pd.NA else x


def _is_bits(operands: tuple[Any, ...]) -> bool:
    """Whether '&' or '|' is Python's: columns are never integers, sets or matrices."""
    if not any(np.ndim(x) for x in operands):
        return not any(isinstance(x, float) for x in operands)
    return any(np.ndim(x) > 1 or np.ndim(x) and _kind(x) in ("i", "u") for x in operands)


def _connective(join: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    def apply(*operands: Any) -> Any:
        if _is_bits(operands):
            return reduce(join, operands)
        return settled(reduce(join, map(logical, operands)))

    return apply


def negate(x: Any) -> Any:
    x = logical(x)
    return not x if isinstance(x, bool) else settled(~x)


def _holds_text(x: Any) -> bool:
    values = np.asarray(x, object).ravel()
    return any(isinstance(value, str) for value in values[pd.notna(values)][:1])


def _alike(a: Any, b: Any) -> tuple[Any, Any]:
    """As in R, a number is compared with text as text."""
    a, b = unmarked(a), unmarked(b)
    if "M" in (_kind(a), _kind(b)) or "m" in (_kind(a), _kind(b)):
        return a, b
    texts = [_kind(x) not in ("b", "i", "u", "f") and _holds_text(x) for x in (a, b)]
    return (as_text(a), as_text(b)) if texts[0] != texts[1] else (a, b)


def compare(a: Any, how: str, b: Any) -> Any:
    a, b = _alike(a, b) if how in ("==", "!=") else (unmarked(a), unmarked(b))
    found, blank = _COMPARE[how](a, b), pd.isna(a) | pd.isna(b)
    if np.ndim(found) > 1 or not np.any(blank):
        return settled(found) if isinstance(found, pd.Series) else found
    return pd.Series(found, dtype="boolean").mask(blank) if np.ndim(found) else np.nan


def order(a: Any, how: str, b: Any) -> Any:
    """'<' and its like, which would compare a factor's labels by the alphabet."""
    for x in (a, b):
        dtype = getattr(unmarked(x), "dtype", None)
        is_factor = isinstance(x, Categorical) or isinstance(dtype, pd.CategoricalDtype)
        if is_factor and not getattr(dtype, "ordered", False):
            raise ValueError(
                f"{how!r} needs an order, and this factor has none. Compare its as.numeric(), list "
                "levels with %in%, or make the column an ordered pandas.Categorical"
            )
    return compare(a, how, b)


def match(x: Any, table: Any) -> Any:
    """R's %in%: one text makes text of all the values, and a blank matches any other blank."""
    sides = []
    for side in (unmarked(x), list(table) if isinstance(table, set) else unmarked(table)):
        values = pd.Series(side, dtype=object if isinstance(side, list | tuple) else None)
        if values.dtype == object and any(isinstance(v, str) for v in values.unique()):
            values = as_text(values)
        sides.append(values)
    found = is_in(*sides).where(sides[0].notna(), sides[1].hasnans).astype(bool)
    return found if np.ndim(unmarked(x)) else found.item()


def is_in(x: Any, table: Any) -> Any:
    x, table = _alike(x, list(table) if isinstance(table, set) else table)
    found = pd.Series(x).astype(object).isin(pd.Series(table).astype(object))
    return found if np.ndim(x) else found.item()


def whole_numbers(first: float, last: float) -> np.ndarray:
    if np.ndim(first) or np.ndim(last) or not abs(last - first) <= _LONGEST_RANGE:
        raise ValueError("inside a call, ':' is a range of numbers; for a product, write '*'")
    return first + np.sign(last - first) * np.arange(int(abs(last - first) + 1e-10) + 1.0)


def bounded(x: Any, as_float: bool) -> Any:
    """`x`, unless arithmetic on it could grow without bound, as that on text or lists can."""
    if isinstance(x, str | bytes | list | tuple) or _kind(x) in ("O", "S", "T", "U"):
        raise ValueError("arithmetic on text or lists needs load(path, trusted=True)")
    return float(x) if as_float and isinstance(x, int) else x


OPERATORS: dict[str, Any] = {
    "_number_": number,
    "_and_": _connective(operator.and_),
    "_or_": _connective(operator.or_),
    "_not_": negate,
    "_compare_": compare,
    "_order_": order,
    "_in_": is_in,
    "_match_": match,
    "_bounded_": bounded,
    "_range_": whole_numbers,
}
