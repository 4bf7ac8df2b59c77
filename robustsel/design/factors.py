"""One factor of a formula: learned from the training rows, then evaluated on any rows."""

import ast
import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from patsy import EvalEnvironment, PatsyError

from ..exceptions import InputError
from .frames import Label, plain, refuse_misread
from .functions import Categorical, namespace
from .syntax import ALIAS
from .transforms import Transform, kind_of

Columns = Mapping[Label, pd.Series]


@dataclass(frozen=True)
class Factor:
    """Plain data only, since patsy's own objects neither pickle nor save."""

    label: Label
    code: str
    inputs: dict[str, Label]  # alias in `code` -> column
    captured: dict[str, Any]  # the caller's constants and functions
    transforms: list[Transform]  # `code` calls them _t0_, _t1_, ...
    levels: list[Any] | None = None
    width: int = 1

    def values(self, columns: Columns, rows: int) -> np.ndarray:
        """Level numbers for a categorical factor, otherwise a rows x width array."""
        return self._encode(self._evaluate(columns, rows).values)

    def _evaluate(self, columns: Columns, rows: int) -> Categorical:
        data = {name: columns[column] for name, column in self.inputs.items()}
        if self.code in data:
            return Categorical(data[self.code])
        names = namespace(self.captured) | {f"_t{k}_": t for k, t in enumerate(self.transforms)}
        with _naming(self.label, data, self.inputs):
            value = EvalEnvironment([data, names]).eval(self.code)
        marked = value if isinstance(value, Categorical) else Categorical(value)
        values = marked.values
        if np.ndim(values) not in (1, 2) or len(values) != rows:
            raise InputError(f"{self.label!r} must give one value for each of the {rows} rows.")
        if np.ndim(values) == 2:
            values = np.asarray(values, float)
        elif isinstance(value, Categorical):
            values = pd.Series(values).astype("category")
        else:
            values = plain(pd.Series(values))
        return replace(marked, values=values)

    def _encode(self, values: Any) -> np.ndarray:
        if self.levels is not None:
            codes, seen = pd.factorize(values, use_na_sentinel=False)
            number = {level: k for k, level in enumerate(self.levels)}
            unseen = [v for v in map(_level, seen) if v not in number]
            if unseen:
                raise InputError(
                    f"{self.label!r} has the level {unseen[0]!r}, which is not among the fitted "
                    f"levels {self.levels[:10]}. Recode or drop those rows."
                )
            return np.array([number[_level(v)] for v in seen], int)[codes]
        if values.dtype not in (float, bool):
            refuse_misread(values, self.label)
            raise InputError(f"{self.label!r} must be numeric, but holds {values.iloc[0]!r}.")
        return np.asarray(values, float).reshape(len(values), self.width)


def learn(
    factor: Factor, columns: Columns, rows: int, categorical: bool = True
) -> tuple[Factor, np.ndarray, Any]:
    """Fix the transforms' states and the levels. Gives the factor, its values and its contrast."""
    if not ALIAS.fullmatch(factor.code):
        factor = _with_transforms(factor)
    marked = factor._evaluate(columns, rows)
    values = marked.values
    if values.ndim == 2:
        factor = replace(factor, width=values.shape[1])
    elif categorical and values.dtype != float:
        refuse_misread(values, factor.label)
        factor = replace(factor, levels=_levels(values, marked.levels))
    return factor, factor._encode(values), marked.contrast


def _with_transforms(factor: Factor) -> Factor:
    """Give each call that learns from its rows a state of its own, still empty."""
    tree, names = ast.parse(factor.code, mode="eval"), namespace(factor.captured)
    transforms: list[Transform] = []
    for name in (node.func for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if isinstance(name, ast.Name) and name.id in names and (kind := kind_of(names[name.id])):
            name.id = f"_t{len(transforms)}_"
            transforms.append(Transform(kind, {}))
    # Later edits to the caller's lists and arrays must not reach the model.
    captured = {
        name: copy.deepcopy(value) if isinstance(value, list | dict | np.ndarray) else value
        for name, value in factor.captured.items()
    }
    return replace(factor, code=ast.unparse(tree), transforms=transforms, captured=captured)


def _level(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return value if isinstance(value, str | int | float) else str(value)


def _levels(values: pd.Series, given: Any) -> list[Any]:
    """The levels that occur, in the order given, or the categories' order, or sorted."""
    seen = {_level(v) for v in values.unique()}
    if given is None and isinstance(values.dtype, pd.CategoricalDtype):
        given = values.cat.categories
    if given is None:
        return sorted(seen, key=lambda level: (isinstance(level, str), level))
    return [level for level in map(_level, given) if level in seen]


@contextmanager
def _naming(
    label: Label, data: Mapping[str, pd.Series], inputs: dict[str, Label]
) -> Iterator[None]:
    """Blame any failure of the formula's code on its term, or on a misread column in it."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        for name, values in data.items():
            if values.dtype != float:
                refuse_misread(values, inputs[name])
        cause = error.__cause__ if isinstance(error, PatsyError) and error.__cause__ else error
        raise InputError(f"Cannot evaluate {label!r}: {cause}") from error
