"""Formula functions that learn from the training rows, and repeat themselves on new ones.

Each takes its state first, and fills it when it is empty. States are saved with a model, so they
hold plain means, knots and levels.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import patsy
from scipy.linalg.blas import dnrm2

from .levels import Categorical, State, as_integer, as_numeric, cut, factor, relevel, unmarked
from .splines import bs, cc, cr, ns, te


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


def scale(state: State, x: Any, center: Any = True, scale: Any = True) -> np.ndarray:
    """R's: `center` and `scale` are numbers, or say whether to use the mean and the sd."""
    x = np.asarray(x, float)
    if not state:
        shift = x.mean(axis=0) * center if _is_flag(center) else np.asarray(center, float)
        size = np.abs(x - shift).max(axis=0)  # so that tiny units do not vanish when squared
        spread = size * np.sqrt((((x - shift) / size) ** 2).sum(axis=0) / (len(x) - 1))
        divisor = np.where(scale & (size > 0), spread, 1.0) if _is_flag(scale) else scale
        if max(np.size(shift), np.size(divisor)) > x[0].size:
            raise ValueError("center and scale must each be TRUE, FALSE or one number")
        state.update(shift=shift, divisor=np.asarray(divisor, float))
    return (x - state["shift"]) / state["divisor"]


def _is_flag(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def poly(state: State, x: Any, degree: int = 1, raw: bool = False) -> np.ndarray:
    """R's ``poly``: orthonormal polynomials, by their three-term recurrence."""
    x, learning = np.asarray(x, float), not state
    if np.ndim(degree) or not 1 <= degree <= 100 or degree != int(degree):
        raise ValueError("poly takes one column, and a whole degree from 1 to 100")
    if raw:
        return x[:, None] ** np.arange(1, degree + 1)
    if learning:
        if degree >= len(np.unique(x)):
            raise ValueError("degree must be below the number of distinct values")
        state.update(centres=[], norms=[float(np.sqrt(len(x)))])
    centres, norms = state["centres"], state["norms"]
    columns = [np.zeros(len(x)), np.full(len(x), 1 / norms[0])]
    for k in range(int(degree)):
        centres += [float(x @ columns[-1] ** 2)] if learning else []
        step = (x - centres[k]) * columns[-1] - norms[k] * columns[-2]
        norms += [float(dnrm2(step))] if learning else []
        columns.append(step / norms[k + 1])
    return np.column_stack(columns[2:])


def summary(state: State, value: Any) -> Any:
    """One value of a whole column, as in ``x - x.mean()``. New rows get the training rows'."""
    if not state and np.ndim(value) == 0:
        state.update(value=value.item() if isinstance(value, np.number | np.bool_) else value)
    return state.get("value", value)


# Those that take numbers, and give a blank only for a blank.
SMOOTH: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (center, standardize, scale, poly, bs, ns, te)},
    "cr": cr,
    "cc": cc,
}
TRANSFORMS = SMOOTH | {
    f.__name__: f for f in (factor, relevel, cut, as_numeric, as_integer, summary)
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

    def learning_from(self, rows: np.ndarray) -> Callable[..., Any]:
        """This transform for columns with blanks, of which only the marked `rows` may teach it."""

        def call(*args: Any, **kwargs: Any) -> Any:
            given: dict[Any, Any] = dict(enumerate(args)) | kwargs
            columns = [k for k, v in given.items() if _is_column(v, len(rows), first=k == 0)]

            def on(part: np.ndarray) -> Any:
                own = given | {k: _take(given[k], part) for k in columns}
                return self(*(own[k] for k in range(len(args))), **{k: own[k] for k in kwargs})

            usable = np.ones(len(rows), bool)
            for k in (
                columns if self.kind in SMOOTH or self.kind == "cut" or callable(self.kind) else ()
            ):
                cells = pd.DataFrame(unmarked(given[k])).replace([-np.inf, np.inf], np.nan)
                usable &= cells.notna().all(axis=1).to_numpy()
            if not self.state and not (usable & rows).all():
                if not (usable & rows).any():
                    raise ValueError("no row has a finite value")
                on(usable & rows)
            if usable.all() or self.kind == "cut":
                return self(*args, **kwargs)
            found = np.asarray(on(usable), float)
            values = np.full((len(rows), *found.shape[1:]), np.nan)
            values[usable] = found
            return pd.Series(values) if values.ndim == 1 else values

        return call


def _is_column(value: Any, rows: int, first: bool) -> bool:
    """A plain vector after the first argument holds knots or the like, whatever its length."""
    value = unmarked(value)
    tabular = isinstance(value, pd.Series) or np.ndim(value) == 2
    return (tabular or first and np.ndim(value) == 1) and len(value) == rows


def _take(value: Any, rows: np.ndarray) -> Any:
    if isinstance(value, Categorical):
        return replace(value, values=_take(value.values, rows))
    if isinstance(value, pd.Series | pd.DataFrame):
        return value[rows].reset_index(drop=True)
    return np.asarray(value)[rows]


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
