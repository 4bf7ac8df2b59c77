"""One factor of a formula: learned from the training rows, then evaluated on any rows."""

import ast
import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from ..exceptions import InputError, _unknown
from .columns import Label, plain, refuse_containers, refuse_misread
from .functions import capture, namespace
from .levels import Categorical, distinct_levels, level, levels_of, printed, same_day
from .r_functions import SHIFTS, shifts_among
from .reading import ACROSS_ROWS, Reading, read_code, with_marked_summaries
from .syntax import Variable
from .tokens import alias, aliased
from .transforms import Transform, kind_of, stateless

Columns = Mapping[Label, pd.Series]  # each with every row of the frame, numbered from 0
BLANK, UNSEEN = -1, -2  # in place of a level's number
BLANK_LEVEL = "<NA>"
PLACES = "\0places"  # among the `Columns`: a row's lag n is the row whose place is n lower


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
    reading: Reading | None = None  # without one, the code only sees complete rows
    shares: np.ndarray | None = None  # of the training rows at each level
    blank_is_level: bool = False  # then it is BLANK_LEVEL
    orders: dict[str, list[Any]] = field(default_factory=dict)  # of the ordered inputs, by alias
    effects: np.ndarray | None = None  # of each level, for an offset that is an absorbed factor

    @property
    def needs(self) -> list[Label]:
        """The columns in which a blank always makes this factor blank."""
        return [self.inputs[a] for a in (self.reading.needs if self.reading else self.inputs)]

    @property
    def asks_for_curve(self) -> bool:
        """Whether it is written ``s(x)``."""
        return self.code.startswith("s(") and "s" not in self.captured

    @property
    def lags(self) -> bool:
        """Whether it calls our ``lag`` or ``lead``."""
        own = [name for name in SHIFTS if name not in self.captured]
        return any(re.search(rf"(?<![\w.]){name}\(", self.code) for name in own)

    @property
    def reads_other_rows(self) -> bool:
        return bool(self.reading and self.reading.shifts or ACROSS_ROWS.search(self.code))

    def evaluate(self, columns: Columns, wanted: np.ndarray, learn: bool = False) -> Categorical:
        """A value for each row, which may be blank. To `learn` is to fit its transforms anew.

        The code sees every row, as in R, so that a lag finds its neighbour, but only the
        `wanted` rows teach a transform. Python that cannot cope with the other rows sees only
        those that are wanted and complete.
        """
        complete = ~blank_rows([columns[column] for column in self.needs], len(wanted))
        if self.reading:
            try:
                found = self._run(columns, np.ones(len(wanted), bool), wanted, learn)
                blank = blank_rows([found.values], len(wanted))[complete]
                # Blanks that spread a little come from a lag; all or none, from a summary of them.
                if complete.all() or self.reading.shifts or 0 < blank.sum() < len(blank):
                    return _spread(found, np.ones(len(wanted), bool), complete)
            except InputError:
                if self.reading.shifts or (wanted & complete).all():
                    raise
        rows = wanted & complete
        if not rows.any():
            return Categorical(pd.Series(np.full(len(rows), np.nan)))
        return _spread(self._run(columns, rows, wanted[rows], learn), rows, rows)

    def _run(
        self, columns: Columns, rows: np.ndarray, wanted: np.ndarray, learn: bool
    ) -> Categorical:
        for transform in self.transforms if learn else ():
            transform.state.clear()
        data = {name: _rows_of(columns[column], rows) for name, column in self.inputs.items()}
        if learn and re.search("[<>]", self.code):
            self.orders.update(_orders(data))
        else:  # new rows may come as plain text
            data |= {name: _in_order(data[name], order) for name, order in self.orders.items()}
        if self.code in data:
            return Categorical(_as_values(data[self.code]))
        names = namespace(self.captured) | data
        if PLACES in columns:
            shifts = shifts_among(columns[PLACES].to_numpy()[rows])
            names |= {name: shift for name, shift in shifts.items() if name not in self.captured}
        names |= {f"_t{k}_": t.learning_from(wanted) for k, t in enumerate(self.transforms)}
        with _naming(self.label, data, self.inputs):
            value = eval(self.code, names)
            marked = value if isinstance(value, Categorical) else Categorical(value)
            values, count = marked.values, int(rows.sum())
            if np.ndim(values) not in (1, 2) or len(values) != count:
                raise InputError(
                    f"{self.label!r} must give one value for each of the {count} rows."
                )
            if np.ndim(values) == 2:
                return replace(marked, values=np.asarray(values, float))
            values = pd.Series(values).reset_index(drop=True)
            return replace(
                marked, values=values.astype("category") if marked is value else _as_values(values)
            )

    def encode(self, values: Any) -> np.ndarray:
        """Level numbers for a categorical factor, otherwise a rows x width array."""
        if self.levels is not None:
            refuse_containers(values, self.label)
            codes, seen = pd.factorize(values)
            number = {level: k for k, level in enumerate(self.levels)}
            known = [
                number[v]
                if v in number
                else number.get(printed(v), number.get(same_day(v), UNSEEN))
                for v in distinct_levels(seen)
            ]
            return np.array([*known, number[BLANK_LEVEL] if self.blank_is_level else BLANK])[codes]
        if values.ndim == 2:
            if values.shape[1] != self.width:
                raise InputError(
                    f"{self.label!r} gave {values.shape[1]} columns, not {self.width}."
                )
            return values
        if values.dtype.kind not in "bf" and values.notna().any():
            refuse_misread(values, self.label)
            raise InputError(
                f"{self.label!r} must be numeric, but holds {values.dropna().iloc[0]!r}."
            )
        numbers = values.astype(object) if values.dtype.kind not in "bf" else values
        return numbers.to_numpy(float, na_value=np.nan)[:, None].repeat(self.width, axis=1)

    def as_offset(self, encoded: np.ndarray) -> np.ndarray:
        """(rows,). An unseen level has the mean effect."""
        return encoded[:, 0] if self.effects is None else np.r_[self.effects, 0, np.nan][encoded]

    def learned(self, found: Categorical, w: np.ndarray, categorical: bool = True) -> "Factor":
        """Return a copy that knows the levels or the width of the values that were `found`.

        `w` holds the weights of their rows.
        """
        values = found.values
        if values.ndim == 2 or not categorical or values.dtype == float:
            return replace(self, width=values.shape[1] if values.ndim == 2 else 1)
        refuse_misread(values, self.label)
        levels = levels_of(values, found.levels)
        factor = replace(self, levels=levels)
        if values.hasnans and _is_nominal(found.contrast):
            levels = list(dict.fromkeys([*levels, BLANK_LEVEL]))
            factor = replace(self, levels=levels, blank_is_level=True)
        codes = factor.encode(values)
        factor.refuse_unseen(values, codes, "Add it to the levels, or drop those rows.")
        counts = np.bincount(codes[codes >= 0], w[codes >= 0])
        return replace(factor, shares=counts / counts.sum())

    def refuse_unseen(self, values: pd.Series, codes: np.ndarray, advice: str) -> None:
        if self.levels is not None and (codes == UNSEEN).any():
            raise InputError(
                f"{self.label!r} has the level {level(values[codes == UNSEEN].iloc[0])!r}, which "
                f"is not among the fitted levels {self.levels[:10]}. {advice}"
            )


def make_factor(
    variable: Variable, caller: Mapping[str, Any], positions: dict[Label, int], names: list[Label]
) -> Factor:
    code, text = variable.code, variable.text
    inputs = {alias(j): names[j] for j in aliased(code)}
    if code in inputs:
        return Factor(inputs[code], code, inputs, {}, [])
    if not inputs and re.fullmatch(r"[\w.]+", code):
        raise _unknown("column", text, names)
    # Later edits to the caller's lists and arrays must not reach the model.
    captured = {
        name: copy.deepcopy(value) if isinstance(value, list | dict | np.ndarray) else value
        for name, value in capture(code, caller, positions).items()
    }
    if not inputs:
        raise InputError(f"{text!r} uses no column of the data; put its values in the frame.")
    scope = namespace(captured) | {"_summary_": stateless("summary")}
    numbered, transforms = _with_transforms(with_marked_summaries(code), scope)
    return Factor(text, numbered, inputs, captured, transforms, reading=read_code(code, captured))


def _with_transforms(code: str, names: Mapping[str, Any]) -> tuple[str, list[Transform]]:
    """Give each call that learns from its rows a name and a state of its own, still empty."""
    called = (n.func for n in ast.walk(ast.parse(code, mode="eval")) if isinstance(n, ast.Call))
    text, transforms = code.encode(), list[Transform]()
    for name in sorted(called, key=lambda node: -node.col_offset):
        if isinstance(name, ast.Name) and name.id in names and (kind := kind_of(names[name.id])):
            key = f"_t{len(transforms)}_".encode()
            text = text[: name.col_offset] + key + text[name.end_col_offset :]
            transforms.append(Transform(kind, {}))
    return text.decode(), transforms


def _is_nominal(contrast: Any) -> bool:
    """Whether one more level can join the others, at the end."""
    kind = contrast if isinstance(contrast, type) else type(contrast)
    return contrast is None or kind.__name__ in ("Treatment", "Sum")


def _orders(data: Mapping[str, pd.Series]) -> dict[str, list[Any]]:
    ordered = {name: v for name, v in data.items() if getattr(v.dtype, "ordered", False)}
    return {name: v.cat.categories.tolist() for name, v in ordered.items()}


def _in_order(values: pd.Series, order: list[Any]) -> pd.Series:
    """A value that has no place in the order is blank."""
    codes = pd.Index(order).get_indexer(values.astype(object))
    return pd.Series(pd.Categorical.from_codes(codes, order, ordered=True))


def blank_rows(columns: list[Any], rows: int) -> np.ndarray:
    blank = np.zeros(rows, bool)
    for values in columns:
        values = values.array if isinstance(values, pd.Series) else values
        blank |= np.asarray(pd.isna(values)).reshape(rows, -1 if rows else 0).any(axis=1)
    return blank


def _rows_of(column: pd.Series, rows: np.ndarray) -> pd.Series:
    """Copy these rows, so that no code in a formula can change the caller's data."""
    return plain(column.copy() if rows.all() else pd.Series(column.array[rows], dtype=column.dtype))


def _as_values(values: pd.Series) -> pd.Series:
    values = plain(values)
    return values.astype(float) if values.dtype.kind in "iu" else values


def _spread(found: Categorical, rows: np.ndarray, valid: np.ndarray) -> Categorical:
    """Place the values `found` for some `rows` among all rows. Those not `valid` are blank."""
    if valid.all():
        return found
    places, values = np.where(valid, np.cumsum(rows) - 1, -1), found.values
    if values.ndim == 2:
        return replace(found, values=np.where(valid[:, None], values[places], np.nan))
    array = values.astype("boolean").array if values.dtype == bool else values.array
    return replace(found, values=pd.Series(array.take(places, allow_fill=True)))


@contextmanager
def _naming(
    label: Label, data: Mapping[str, pd.Series], inputs: dict[str, Label]
) -> Iterator[None]:
    """Blame any failure of the formula's code on its term, or on a misread column in it."""
    try:
        with np.errstate(all="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        for name, values in data.items():
            refuse_misread(values, inputs[name])
        raise InputError(f"Cannot evaluate {label!r}: {error}") from error
