"""R's functions that learn nothing from their rows, with R's arguments and no others."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError
from .columns import plain
from .levels import Categorical, as_factor, combined, unmarked
from .operators import logical, number


def _of_one(function: np.ufunc) -> Callable[[Any], Any]:
    """numpy would write its result into a second argument."""

    def call(x: Any) -> Any:
        return function(number(x))

    call.__qualname__ = function.__name__
    return call


def log(x: Any, base: Any = None) -> Any:
    if base is None:
        return np.log(number(x))
    if not np.ndim(base) and base in (2, 10):  # exact at the base's powers
        return np.log2(number(x)) if base == 2 else np.log10(number(x))
    return np.log(number(x)) / np.log(base)


def _round(x: Any, digits: int = 0, *, ndigits: int | None = None) -> Any:
    x = number(x)
    if not np.ndim(x) and not digits and ndigits is None and np.isfinite(x):
        return round(x)
    # As in R, 0.35 goes to 0.3, which is the nearer as a float. Only a true tie goes to even.
    power = 10.0 ** int(np.clip(digits if ndigits is None else ndigits, -308, 308))
    low, high = np.floor(x * power) / power, np.ceil(x * power) / power
    down = (x - low < high - x) | (x - low == high - x) & (np.floor(x * power) % 2 == 0)
    rounded = np.where(np.abs(x * power) < 2**53, np.where(down, low, high), x)
    return pd.Series(rounded, x.index) if isinstance(x, pd.Series) else rounded[()]


def _parallel(strict: np.ufunc, lenient: np.ufunc) -> Callable[..., Any]:
    def call(first: Any, *others: Any, na_rm: bool = False) -> Any:
        return reduce(lenient if na_rm else strict, map(number, others), number(first))

    call.__qualname__ = f"p{strict.__name__[:3]}"
    return call


def ifelse(test: Any, yes: Any, no: Any) -> Any:
    test = pd.Series(logical(test), dtype="boolean")
    branches = [unmarked(branch) for branch in (yes, no)]
    # As objects, the branches keep their own types until the choice is made.
    arrays = [pd.Series(b).to_numpy(object, na_value=np.nan) for b in branches]
    chosen = pd.Series(np.where(test.fillna(False).to_numpy(bool), *arrays)).mask(test.isna())
    kinds = {plain(pd.Series(array)).dtype.kind for array in arrays if pd.notna(array).any()}
    return chosen.astype(float) if kinds <= set("bf") and kinds != {"b"} else plain(chosen)


def c(*values: Any) -> np.ndarray:
    flat = [v for value in values for v in np.array(value, object, ndmin=1)]
    if any(isinstance(v, str) or isinstance(v, int) and abs(v) > 2**53 for v in flat):
        return np.array(flat, object)
    return np.array(flat, bool if all(isinstance(v, bool) for v in flat) else float)


def s(x: Any, *others: Any, **options: Any) -> Any:
    """mgcv's mark of a smooth term."""
    if others or options or isinstance(x, Categorical) or np.asarray(x).dtype.kind not in "iuf":
        raise ValueError("s() takes one number alone: method='gam' finds its smoothness and pairs")
    return x


def is_na(x: Any) -> Any:
    return pd.isna(unmarked(x))


def shifts_among(places: np.ndarray | None) -> dict[str, Any]:
    """dplyr's ``lag`` and ``lead``, by the rows' `places`, or else by their order."""

    def lag(x: Any, n: int = 1, default: Any = np.nan) -> Any:
        return _shifted(x, n, default, 1, places)

    def lead(x: Any, n: int = 1, default: Any = np.nan) -> Any:
        return _shifted(x, n, default, -1, places)

    return {"lag": lag, "lead": lead}


def _shifted(x: Any, n: int, default: Any, direction: int, places: np.ndarray | None) -> Any:
    if np.ndim(n) or n < 0 or n != int(n):
        raise ValueError("n must be a whole number from 0; lead() looks ahead, and lag() back")
    values = pd.Series(unmarked(x))
    places = np.arange(len(values)) if places is None else places
    sources = pd.Index(places).get_indexer(places - direction * int(min(n, len(values))))
    taken = values.reset_index(drop=True).reindex(
        sources, **({} if pd.isna(default) else {"fill_value": default})
    )
    shifted = taken.set_axis(values.index)
    return replace(x, values=shifted) if isinstance(x, Categorical) else plain(shifted)


def surv(time: Any, event: Any = 1.0, *more: Any, **named: Any) -> np.ndarray:
    """R's ``Surv``, for right censoring: a column of times and one of events, as they are coded."""
    if more or named:
        raise InputError(
            "Surv() takes a time and an event. Start and stop times, and other kinds of "
            "censoring, are not supported."
        )
    table = pd.DataFrame({"time": time, "event": event})
    for name, column in table.items():
        if plain(column).dtype.kind not in "biuf" and column.notna().any():
            raise InputError(
                f"The {name} in Surv() must be a number, but is {column.dropna().iloc[0]!r}. "
                "Write it as in Surv((end - start).dt.days, status == 'dead')."
            )
    return table.to_numpy(float, na_value=np.nan)


_NUMPY = "sqrt exp abs log2 log10 log1p expm1 sin cos tan tanh sign floor trunc"
# Each gives a blank only for a blank, or for a value outside its domain.
ARITHMETIC: dict[str, Any] = {
    **{name: _of_one(getattr(np, name)) for name in _NUMPY.split()},
    "ceiling": _of_one(np.ceil),
    "log": log,
    "round": _round,
    "pmin": _parallel(np.minimum, np.fmin),
    "pmax": _parallel(np.maximum, np.fmax),
    "ifelse": ifelse,
    "c": c,
    "s": s,
    "Surv": surv,
    "_is_na_": is_na,
    "_as_factor_": as_factor,
    "_combined_": combined,
}
SHIFTS = shifts_among(None)
CONSTANTS = {
    "pi": np.pi, "TRUE": True, "FALSE": False, "T": True, "F": False, "Inf": np.inf, "NA": np.nan,
    "NULL": None,
}  # fmt: skip
