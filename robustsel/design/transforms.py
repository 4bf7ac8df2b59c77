"""Formula functions that learn from the training rows, and repeat themselves on new ones.

Each takes its state first, and fills it when it is empty. States are saved with a model, so they
hold plain means and knots, and patsy's splines are only called through their public arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import patsy

State = dict[str, Any]


def center(state: State, x: Any) -> Any:
    if not state:
        state.update(mean=np.asarray(x, float).mean(axis=0))
    return x - state["mean"]


def standardize(
    state: State, x: Any, center: bool = True, rescale: bool = True, ddof: int = 0
) -> Any:
    if not state:
        values = np.asarray(x, float)
        state.update(mean=values.mean(axis=0), variance=values.var(axis=0), rows=len(values))
    sd = np.sqrt(state["variance"] * state["rows"] / (state["rows"] - ddof))
    return (x - (state["mean"] if center else 0)) / (sd if rescale else 1)


def scale(state: State, x: Any, center: bool = True, scale: bool = True) -> np.ndarray:
    """R's ``scale``: divides by the root mean square with n - 1, after any centring."""
    x = np.asarray(x, float)
    if not state:
        shift = x.mean(axis=0) * center
        spread = np.sqrt(((x - shift) ** 2).sum(axis=0) / (len(x) - 1))
        state.update(shift=shift, divisor=np.where(scale & (spread > 0), spread, 1.0))
    return (x - state["shift"]) / state["divisor"]


def poly(state: State, x: Any, degree: int = 1, raw: bool = False) -> np.ndarray:
    """R's ``poly``: orthonormal polynomials, by their three-term recurrence."""
    x, learning = np.asarray(x, float), not state
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)
    if learning:
        if not 1 <= degree < len(np.unique(x)):
            raise ValueError("degree must be at least 1, and below the number of distinct values")
        state.update(centres=[], norms=[float(np.sqrt(len(x)))])
    centres, norms = state["centres"], state["norms"]
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for k in range(int(degree)):
        centres += [float(x @ columns[-1] ** 2)] if learning else []
        step = (x - centres[k]) * columns[-1] - norms[k] * columns[-2]
        norms += [float(np.linalg.norm(step))] if learning else []
        columns.append(step / norms[k + 1])
    return np.column_stack(columns[2:])


def bs(
    state: State, x: Any, df: Any = None, knots: Any = None, degree: int = 3,
    include_intercept: bool = False, lower_bound: Any = None, upper_bound: Any = None,
) -> Any:  # fmt: skip
    if not state:
        # patsy checks the arguments.
        basis = patsy.bs(x, df, knots, degree, include_intercept, lower_bound, upper_bound)
        inner = basis.shape[1] - degree - include_intercept
        state.update(knots=_knots(np.ravel(x), inner, knots, lower_bound, upper_bound))
    low, *knots, high = state["knots"]
    return patsy.bs(x, None, knots, degree, include_intercept, low, high)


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
    if not state:
        state.update(constraints=_constraints(patsy.te(*bases), constraints))
    return patsy.te(*bases, constraints=state["constraints"])


def _knots(x: np.ndarray, count: int, given: Any, low: Any, high: Any) -> np.ndarray:
    """The lower bound, the inner knots (as given, or `count` quantiles) and the upper bound."""
    inner = np.quantile(x, np.linspace(0, 1, int(count) + 2)[1:-1]) if given is None else given
    ends = x.min() if low is None else low, x.max() if high is None else high
    return np.sort(np.r_[ends, np.asarray(inner, float)])


def _constraints(basis: Any, given: Any) -> np.ndarray | None:
    if isinstance(given, str) and given == "center":
        return np.asarray(basis).mean(axis=0, keepdims=True)
    return None if given is None else np.array(given, float, ndmin=2)


TRANSFORMS: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (center, standardize, scale, poly, bs, te)},
    "cr": _cubic(patsy.cr, cyclic=False),
    "cc": _cubic(patsy.cc, cyclic=True),
}


@dataclass(frozen=True)
class Transform:
    """One call in a formula. `kind` is a key of TRANSFORMS, or the caller's own patsy transform."""

    kind: Any
    state: State

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self.kind, str):
            return TRANSFORMS[self.kind](self.state, *args, **kwargs)
        if not self.state:
            self.state["learned"] = self.kind()
            self.state["learned"].memorize_chunk(*args, **kwargs)
            self.state["learned"].memorize_finish()
        return self.state["learned"].transform(*args, **kwargs)


def stateless(kind: str) -> Callable[..., Any]:
    """The transform as a plain function, marked so that `kind_of` knows it."""

    def call(*args: Any, **kwargs: Any) -> Any:
        return Transform(kind, {})(*args, **kwargs)

    call.__patsy_stateful_transform__ = kind  # type: ignore[attr-defined]
    return call


def kind_of(function: Any) -> Any:
    """The `Transform.kind` of a function that learns from its rows, and None for any other."""
    ours = (name for name in TRANSFORMS if getattr(patsy, name, None) is function)
    return next(ours, None) or getattr(function, "__patsy_stateful_transform__", None)
