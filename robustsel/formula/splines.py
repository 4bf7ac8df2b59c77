"""Spline bases, which learn their knots. patsy's are only called through their public arguments."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import patsy

from ..exceptions import _warn
from .levels import State

MOST_COLUMNS = 1_000


def bs(
    state: State, x: Any, df: Any = None, knots: Any = None, degree: int = 3,
    include_intercept: bool = False, lower_bound: Any = None, upper_bound: Any = None, *,
    intercept: bool = False, Boundary_knots: Any = None,
) -> np.ndarray:  # fmt: skip
    """B-splines, with patsy's arguments and R's. Beyond the bounds, the end pieces go on."""
    x, intercept = np.ravel(np.asarray(x, float)), include_intercept or intercept
    if not state:
        if np.ndim(lower_bound):  # R's sixth argument
            lower_bound, Boundary_knots = None, lower_bound
        bounds = (lower_bound, upper_bound) if Boundary_knots is None else sorted(Boundary_knots)
        inner = _inner_knots(df, knots, _whole("degree", degree, 0) + intercept)
        found = _knots(x, inner, knots, *bounds)
        found = _off_the_bounds(found) if knots is None else found
        # A knot on the upper bound only adds an empty column, but would blank the rows there.
        idle = np.flatnonzero(found[1:-1] == found[-1]) + 1
        state.update(knots=np.delete(found, idle), idle=len(idle))
    elif np.any((x < state["knots"][0]) | (x > state["knots"][-1])):
        _warn("bs() is extrapolating beyond its training range, where it can be far off; see ns().")
    basis = _b_splines(state["knots"], _whole("degree", degree, 0))(x)[:, not intercept :]
    return np.pad(basis, [(0, 0), (0, state.get("idle", 0))])


def ns(
    state: State, x: Any, df: Any = None, knots: Any = None, intercept: bool = False,
    Boundary_knots: Any = None,
) -> np.ndarray:  # fmt: skip
    """R's natural cubic splines: the B-splines that have no curvature at the bounds or beyond."""
    x = np.asarray(x, float)
    if not state:
        bounds = (None, None) if Boundary_knots is None else sorted(Boundary_knots)
        found = _knots(x, _inner_knots(df, knots, 1 + intercept), knots, *bounds)
        state.update(knots=_off_the_bounds(found) if knots is None else found)
        if np.isin(state["knots"][1:-1], state["knots"][[0, -1]]).any():
            raise ValueError("so many values are tied that a knot lies on a bound; give knots")
    unit = np.ptp(state["knots"]) or 1  # in tiny units, the curvature would overflow
    x, every = x / unit, state["knots"] / unit
    ends, splines = every[[0, -1]], _b_splines(every, 3)
    inside = np.clip(x, *ends)
    basis = splines(inside) + (x - inside)[:, None] * splines(inside, 1)
    straight = np.linalg.qr(splines(ends, 2)[:, not intercept :].T, "complete")[0][:, 2:]
    return basis[:, not intercept :] @ straight


def _b_splines(knots: np.ndarray, degree: int) -> Any:
    from scipy.interpolate import BSpline

    if knots[0] == knots[-1]:
        raise ValueError("a spline needs at least two distinct values")
    every = np.r_[[knots[0]] * degree, knots, [knots[-1]] * degree]
    return BSpline(every, np.eye(len(every) - degree - 1), degree)


def _whole(name: str, value: Any, least: int) -> int:
    if np.ndim(value) or not least <= value <= MOST_COLUMNS or value != int(value):
        raise ValueError(f"{name} must be a whole number from {least} to {MOST_COLUMNS}")
    return int(value)


def _inner_knots(df: Any, knots: Any, least_df: int) -> int:
    count = 0 if df is None else _whole("df", df, least_df) - least_df
    if df is not None and knots is not None and np.size(knots) != count:
        raise ValueError(f"df={df} needs {count} knots; give df or knots alone")
    return count


def _cubic(spline: Callable[..., Any], cyclic: bool) -> Callable[..., Any]:
    def transform(
        state: State, x: Any, df: Any = None, knots: Any = None,
        lower_bound: Any = None, upper_bound: Any = None, constraints: Any = None,
    ) -> Any:  # fmt: skip
        if not state:
            width = spline(x, df, knots, lower_bound, upper_bound, constraints).shape[1]
            inner = width - 2 + cyclic + (constraints is not None) * len(np.atleast_2d(constraints))
            low = np.min(x) if lower_bound is None else lower_bound
            high = np.max(x) if upper_bound is None else upper_bound
            inside = np.unique(np.asarray(x)[np.asarray((x >= low) & (x <= high))])
            every = np.unique(_knots(inside, inner, knots, low, high))
            free = spline(x, None, every[1:-1], low, high)
            state.update(knots=every, constraints=_constraints(free, constraints))
        low, *knots, high = state["knots"]
        return spline(x, None, knots, low, high, state["constraints"])

    return transform


def te(state: State, *bases: Any, constraints: Any = None) -> Any:
    if prod(np.shape(basis)[1] for basis in bases if np.ndim(basis) > 1) > 10 * MOST_COLUMNS:
        raise ValueError(f"it would have over {10 * MOST_COLUMNS} columns")
    if not state:
        state.update(constraints=_constraints(patsy.te(*bases), constraints))
    return patsy.te(*bases, constraints=state["constraints"])


def _knots(x: np.ndarray, count: int, given: Any, low: Any, high: Any) -> np.ndarray:
    """The lower bound, the inner knots (as given, or `count` quantiles) and the upper bound."""
    low, high = x.min() if low is None else low, x.max() if high is None else high
    shares = np.linspace(0, 1, int(count) + 2)[1:-1]
    inner = np.quantile(x[(x >= low) & (x <= high)], shares) if given is None else given
    if np.any((np.asarray(inner) < low) | (np.asarray(inner) > high)):
        raise ValueError(f"the knots must lie between {low:g} and {high:g}")
    return np.sort(np.r_[low, high, np.asarray(inner, float)])


def _off_the_bounds(knots: np.ndarray) -> np.ndarray:
    """As in R, an inner knot on a bound moves an eighth of the way to the next inner one."""
    inner = knots[1:-1].copy()
    for bound in knots[[0, -1]]:
        if len(others := inner[inner != bound]):
            inner[inner == bound] += (others[np.abs(others - bound).argmin()] - bound) / 8
    return np.r_[knots[0], inner, knots[-1]]


def _constraints(basis: Any, given: Any) -> np.ndarray | None:
    if isinstance(given, str) and given == "center":
        return np.asarray(basis).mean(axis=0, keepdims=True)
    return None if given is None else np.array(given, float, ndmin=2)


cr, cc = _cubic(patsy.cr, cyclic=False), _cubic(patsy.cc, cyclic=True)
