"""Factors' levels, and R's functions that make them or read them."""

import re
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

State = dict[str, Any]

_DAY = re.compile(r"(\d{4}-\d\d-\d\d)( 00:00:00)?")


@dataclass(frozen=True)
class Categorical:
    """Values that ``C``, ``factor`` or ``relevel`` marked as levels."""

    values: Any
    contrast: Any = None
    levels: Any = None


@dataclass(frozen=True)
class _UsedLevels(Categorical):
    """What ``factor`` gives: a level without rows does not count."""


def unmarked(x: Any) -> Any:
    return x.values if isinstance(x, Categorical) else x


def level(value: Any) -> Any:
    """Convert `value` to a level, which is the same whatever dtype it came in."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float) else str(value)


def printed(value: Any) -> Any:
    """The level of a number is its first 15 digits, as in R, so that 0.1 + 0.2 is 0.3."""
    if type(value) in (int, str):
        return value
    value = level(value)
    return level(float(f"{value:.15g}")) if isinstance(value, float) else value


def same_day(value: Any) -> Any:
    """The other way to write the level of a day. Some libraries give a date as its midnight."""
    if not isinstance(value, str) or not (day := _DAY.fullmatch(value)):
        return value
    return day[1] if day[2] else f"{value} 00:00:00"


def distinct_levels(values: Any) -> list[Any]:
    """Convert each value to a `level`. There are no blanks, and whole numbers take a fast path."""
    numbers = np.asarray(values)
    if numbers.dtype.kind in "if" and (np.abs(numbers) < 2**53).all() and not (numbers % 1).any():
        return list(numbers.astype(np.int64).tolist())
    return [level(value) for value in values]


def levels_of(values: pd.Series, given: Any = None) -> list[Any]:
    """The levels that occur, in the order given, or the categories' order, or sorted."""
    seen = {printed(v) for v in distinct_levels(values.dropna().unique())}
    if given is None and isinstance(values.dtype, pd.CategoricalDtype):
        given = values.cat.categories
    if given is None:
        return sorted(seen, key=lambda level: (isinstance(level, str), level))
    return [v for v in dict.fromkeys(map(printed, given)) if v in seen]


def _text(value: Any) -> str:
    value = printed(value)
    return str(value).upper() if isinstance(value, bool) else str(value)


def as_text(x: Any) -> Any:
    """As R prints it, so that 2.0 matches "2"."""
    if not np.ndim(x):
        return x if pd.isna(x) else _text(x)
    return pd.Series(x).astype(object).map(_text, na_action="ignore")


def _positions(values: Any, levels: Any) -> np.ndarray:
    """Of each value among `levels`, or -1."""
    codes, seen = pd.factorize(pd.Series(values))
    number = {_text(v): k for k, v in enumerate(levels)}
    return np.array([*(number.get(_text(v), -1) for v in seen), -1])[codes]


def _every_level(x: Any) -> list[Any]:
    """With those that have no rows, since R counts them."""
    values = pd.Series(unmarked(x))
    if isinstance(x, _UsedLevels):
        return levels_of(values, x.levels)
    if isinstance(x, Categorical) and x.levels is not None:
        return [level(v) for v in x.levels]
    if isinstance(values.dtype, pd.CategoricalDtype):
        return [level(v) for v in values.cat.categories]
    return levels_of(values)


def _relabelled(positions: np.ndarray, labels: list[Any]) -> Categorical:
    values = pd.Series(np.array([*labels, None], object)[positions], dtype=object)
    return Categorical(values, levels=list(dict.fromkeys(labels)))


def as_factor(x: Any) -> Categorical:
    return x if isinstance(x, Categorical) else Categorical(x)


def combined(*parts: Any) -> Categorical:
    """One level for each combination of the `parts`' levels. It is blank where any of them is."""
    codes, names = np.zeros(len(unmarked(parts[0])), int), [""]
    for k, part in enumerate(parts):
        own, seen = pd.factorize(pd.Series(unmarked(part)))
        texts = [repr(printed(value)) for value in distinct_levels(seen)]
        known, pairs = (codes >= 0) & (own >= 0), codes * len(seen) + own
        codes = np.full(len(codes), -1)
        codes[known], pairs = pd.factorize(pairs[known])
        names = [
            names[a] + ":" * (k > 0) + texts[b] for a, b in zip(*divmod(pairs, len(seen) or 1))
        ]
    return Categorical(pd.Series(np.array([*names, None], object)[codes], dtype=object))


def with_contrast(values: Any, contrast: Any = None, levels: Any = None) -> Categorical:
    """R's and patsy's ``C``."""
    given = {"contrast": contrast, "levels": levels}
    return replace(as_factor(values), **{k: v for k, v in given.items() if v is not None})


def factor(state: State, x: Any, levels: Any = None, labels: Any = None) -> Categorical:
    """A value that is not among the given `levels` is blank."""
    if levels is None and labels is None:
        return _UsedLevels(**vars(as_factor(x)))
    if not state:
        own = _every_level(factor({}, x)) if levels is None else levels
        state.update(levels=[level(v) for v in np.atleast_1d(np.array(own, object))])
    known = state["levels"]
    if isinstance(labels, str) and len(known) > 1:
        labels = [f"{labels}{k + 1}" for k in range(len(known))]
    names = known if labels is None else [level(v) for v in np.array(labels, object, ndmin=1)]
    if len(names) != len(known):
        raise ValueError(f"there are {len(known)} levels, but {len(names)} labels")
    return _relabelled(_positions(unmarked(x), known), names)


def relevel(state: State, x: Any, ref: Any) -> Categorical:
    """`ref` is a level's name, or its position from 1. A number beyond those is a name."""
    if not state:
        levels = _every_level(x)
        by_position = isinstance(ref, Real) and not isinstance(ref, bool)
        if by_position and ref in range(1, len(levels) + 1):
            first = int(ref) - 1  # type: ignore[call-overload]
        elif (first := _positions([ref], levels)[0]) < 0:
            raise ValueError(f"ref={ref!r} is not among the levels {levels[:10]}")
        if not (_positions(unmarked(x), levels) == first).any():
            raise ValueError(f"no row has the level {levels[first]!r}")
        state.update(levels=[levels.pop(first), *levels])
    return Categorical(unmarked(x), as_factor(x).contrast, state["levels"])


def as_numeric(state: State, x: Any) -> Any:
    """A factor gives the positions of its levels, from 1. Text that is no number is blank."""
    if not np.ndim(unmarked(x)):
        return as_numeric(state, [x])[0]
    values = pd.Series(unmarked(x))
    if not state:
        is_factor = isinstance(x, Categorical) or isinstance(values.dtype, pd.CategoricalDtype)
        state.update(levels=_every_level(x) if is_factor else None)
    if state["levels"] is not None:
        return pd.Series(_positions(values, state["levels"]) + 1.0).replace(0.0, np.nan)
    if values.dtype.kind in "mM":
        raise ValueError("dates have no one unit; write (day - day.min()).dt.days in the frame")
    return pd.to_numeric(values.astype(object), errors="coerce").astype(float)


def as_integer(state: State, x: Any) -> pd.Series:
    return np.trunc(as_numeric(state, x))


def cut(
    state: State, x: Any, breaks: Any, labels: Any = None, include_lowest: bool = False,
    right: bool = True, dig_lab: int = 3,
) -> Any:  # fmt: skip
    """`breaks` are the intervals' ends, or their number. A value outside them is blank."""
    x = np.asarray(x, float)
    if not state:
        state.update(breaks=_breaks(x, np.array(breaks, float, ndmin=1)))
    ends = state["breaks"]
    positions = np.searchsorted(ends, x, "left" if right else "right") - 1
    if include_lowest:
        positions[x == ends[0 if right else -1]] = 0 if right else len(ends) - 2
    positions[positions >= len(ends) - 1] = -1
    if labels is False:
        return np.where(positions < 0, np.nan, positions + 1)
    names = _intervals(ends, right, include_lowest, dig_lab) if labels is None else labels
    if np.size(names) != len(ends) - 1:
        raise ValueError(f"there are {len(ends) - 1} intervals, but {np.size(names)} labels")
    return _relabelled(positions, [level(v) for v in np.array(names, object, ndmin=1)])


def _breaks(x: np.ndarray, given: np.ndarray) -> np.ndarray:
    if len(given) > 1:
        if len(np.unique(given)) < len(given):
            raise ValueError("the breaks must differ from each other")
        return np.sort(given[~np.isnan(given)])
    if not 2 <= given[0] <= 1e6:
        raise ValueError("breaks must be the intervals' ends, or their number from 2")
    low, high = x.min(), x.max()
    margin = (high - low or abs(low) or 1) / 1000
    ends = np.linspace(
        low - margin * (low == high), high + margin * (low == high), int(given[0]) + 1
    )
    ends[[0, -1]] = low - margin, high + margin
    return ends


def _intervals(ends: np.ndarray, right: bool, closed: bool, digits: int) -> list[str]:
    for digits in range(int(digits), 18):  # noqa: B020
        texts = [f"{end + 0:.{digits}g}".replace("inf", "Inf") for end in ends]
        if len(set(texts)) == len(texts):
            break
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in zip(texts, texts[1:])]
    if closed:
        names[0 if right else -1] = f"[{names[0 if right else -1][1:-1]}]"
    return names
