"""The errors and warnings that robustsel raises."""

import sys
import warnings
from collections.abc import Iterable
from difflib import get_close_matches
from math import inf, isfinite, nan
from numbers import Integral, Real
from typing import Any

__all__ = ["ConvergenceWarning", "DataWarning", "InputError"]


class InputError(ValueError):
    """A formula, a column, an option or a file cannot be used. The message says why."""


class ConvergenceWarning(UserWarning):
    """A solver stopped at its iteration cap. The summary says so too."""


class DataWarning(UserWarning):
    """The data was used, but may not mean what was intended."""


def _warn(message: str, category: type[Warning] = DataWarning) -> None:
    """Warn from the first line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", __name__).startswith("robustsel."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


class _Caution(str):
    """A note that could change a conclusion. The summary puts these first."""


def _caution(message: str) -> _Caution:
    """Warn, and give the message as a note."""
    _warn(message)
    return _Caution(message)


def _unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not in `known`, with the nearest one that is."""
    names = [str(k) for k in known]
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    listing = f" Choose from: {', '.join(names)}." if 0 < len(names) <= 25 else ""
    return InputError(f"Unknown {what} {name!r}.{hint}{listing}")


def _number(
    name: str, value: Any, low: float, high: float = inf, ends: str = "[]", whole: bool = False
) -> Any:
    """`value` as a plain number, if it is in the interval with the given `ends`."""
    numeric = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    x = float(value) if numeric else nan
    above = x >= low if ends[0] == "[" else x > low
    below = x <= high if ends[1] == "]" else x < high
    if not (isfinite(x) and above and below):
        interval = f"{ends[0]}{low:g}, {high:g}{ends[1] if high < inf else ')'}"
        kind = "whole number" if whole else "number"
        raise InputError(f"{name} must be a {kind} in {interval}, not {value!r}.")
    return int(value) if whole else x
